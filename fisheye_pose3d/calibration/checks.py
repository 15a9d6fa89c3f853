"""Holds a lens, an up or a height against the pictures, for stills and streams alike."""

import numpy as np

from fisheye_pose3d.calibration.floor import Floor
from fisheye_pose3d.calibration.lines import straightness
from fisheye_pose3d.calibration.room import Room, Up
from fisheye_pose3d.calibration.sources import Claim, Sources, Verdict
from fisheye_pose3d.calibration.status import ROUGH_LENS_DEG
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg
from fisheye_pose3d.geometry.root import SIZE_SIGMA

# Two estimates are plainly apart past this many sigmas. Two good calibrations of one lens differ by
# under a degree, so two lenses are also at least this far apart.
_PLAIN_SIGMAS, PLAIN_LENS_DEG = 3.0, 2.0
# Edges plainly bend through a lens if another makes them likelier by this, as a log, and by this share
# of all that they say: a true calibration that is poor near the rim loses less.
_PLAIN_LOG_ODDS, _PLAIN_SHARE = 12.0, 0.1
# An up that is less probable than this overturns nothing.
_SURE = 0.9
# An empty room's edges show a tilt up to this, but only people can tell its floor from a wall.
_MAX_TILT_DEG, _EDGES_SIGMA_DEG = 30, 1.5
# The errors of an up that is typed in, and of tf's, which is worth keeping for following the camera.
_UP_SIGMA_DEG, _TF_SIGMA_DEG = 1.0, 3.0
# A height is contradicted past this many sigmas, which a roomful of tall people doesn't reach.
_PLAIN_HEIGHT_SIGMAS = 3.5
# One person may be a child, or stand on a step. As a sigma, this lets them be off by a factor of two.
_LONE_SIGMA_SHARE = 0.18
_PICTURES = {
    "single": "one lens's images",
    "dual_fisheye": "dual-fisheye frames",
    "equirectangular": "panoramas",
}


def judge_lens(room: Room, claim: Claim[Camera], *, at_a_glance: bool = False) -> Verdict:
    """With `at_a_glance`, a lens through which the edges look straight is not looked into further."""
    camera = claim.value
    assert camera is not None
    if not camera.fits(*room.size):
        width, height = room.size
        return Verdict(claim, f"is for {camera.width}x{camera.height} images, and these are {width}x{height}")
    if not room.has_edges:
        return Verdict(claim, None)
    if camera.projection != room.projection:
        return Verdict(
            claim, f"is for {_PICTURES[camera.projection]}, and these are {_PICTURES[room.projection]}"
        )
    rough = claim.rank == "saved" and claim.sigma > ROUGH_LENS_DEG
    if at_a_glance and not rough and room.looks_straight_through(camera):
        return Verdict(claim, "")
    seen = room.lines.belief
    if rough and seen.sigma_deg < claim.sigma / 2:
        return Verdict(claim, "is rougher than what the images show")
    if off_deg := lens_off_deg(room, camera, claim.sigma):
        return Verdict(claim, _contradicts_by(off_deg))
    agrees = not rough and seen.sigma_deg < ROUGH_LENS_DEG and lens_misfit(room, camera, claim.sigma) < 2 / 3
    return Verdict(claim, "" if agrees else None)


def lenses_apart_deg(seen: Camera, other: Camera) -> float:
    return ray_error_deg(seen, other.resized(seen.width, seen.height), 16)


def plain_lens_deg(*sigmas_deg: float) -> float:
    return max(PLAIN_LENS_DEG, _PLAIN_SIGMAS * float(np.linalg.norm(sigmas_deg)))


def lens_misfit(room: Room, camera: Camera, sigma_deg: float) -> float:
    """How far a lens is from the picture's own. Above 1, they are plainly apart."""
    seen = room.lines.belief
    return lenses_apart_deg(seen.camera, camera) / plain_lens_deg(seen.sigma_deg, sigma_deg)


def lens_off_deg(room: Room, camera: Camera, sigma_deg: float) -> float:
    """How far a lens is from the picture's own, if that is far and its edges plainly bend; else 0."""
    seen, misfit = room.lines.belief.camera, lens_misfit(room, camera, sigma_deg)
    apart_deg = lenses_apart_deg(seen, camera)
    if misfit < 1 and apart_deg < 2 * plain_lens_deg(sigma_deg):
        return 0
    # The farther off it is, the less the edges need say; a rough fit of our own is no excuse for bent ones.
    best, factor = straightness(room.arcs, seen), np.interp(misfit, [0.5, 1, 2], [2, 1, 1 / 3])
    needed = factor * max(_PLAIN_LOG_ODDS, _PLAIN_SHARE * best)
    return apart_deg * bool(best - room.lines_through(camera).score > needed)


def judge_up(found: Up, claim: Claim[Array]) -> Verdict:
    assert claim.value is not None
    sigma_deg = max(claim.sigma, _TF_SIGMA_DEG if claim.rank == "received" else _UP_SIGMA_DEG)
    if off_deg := up_off_deg(found, claim.value, sigma_deg):
        return Verdict(claim, _contradicts_by(off_deg))
    agrees = angles_deg(found.direction, claim.value) < min(_plain_up_deg(found, sigma_deg), _MAX_TILT_DEG)
    return Verdict(claim, "" if agrees and found.certainty > 0.5 else None)


def up_off_deg(found: Up, up: Array, sigma_deg: float) -> float:
    """How far an up is from the one that was found, if that plainly contradicts it; else 0."""
    apart_deg = float(angles_deg(found.direction, up))
    tilted = found.sigma_deg < _EDGES_SIGMA_DEG and apart_deg < _MAX_TILT_DEG
    believed = found.certainty > _SURE and (found.people > 0 or tilted)
    return apart_deg * (believed and apart_deg > _plain_up_deg(found, sigma_deg))


def _plain_up_deg(found: Up, sigma_deg: float) -> float:
    return 1 + _PLAIN_SIGMAS * float(np.hypot(found.sigma_deg, sigma_deg))


def judge_height(floor: Floor | None, claim: Claim[float], sources: Sources) -> Verdict:
    assert claim.value is not None
    if sources.is_doubted(sources.lens) or sources.is_doubted(sources.up):
        return Verdict(claim, "")  # Through a wrong lens or up, feet say nothing against it.
    if floor is None:
        return Verdict(claim, None)
    # Children make the camera seem higher, and a step makes it seem lower. A room may be full of
    # children, so however many people say so, they don't talk tf into putting them farther away.
    higher = floor.height_m > claim.value
    witnesses = floor.places if not higher else 1 if claim.rank == "received" else floor.people
    sigma = np.linalg.norm([floor.sigma_share, claim.sigma or SIZE_SIGMA, _LONE_SIGMA_SHARE / witnesses])
    misfit = abs(np.log(floor.height_m / claim.value)) / (_PLAIN_HEIGHT_SIGMAS * sigma)
    if misfit > 1:
        return Verdict(claim, f"contradicts the images: their people say {floor.height_m:.1f} m")
    return Verdict(claim, "" if misfit < 0.5 else None)


def _contradicts_by(degrees: float) -> str:
    return f"contradicts the images, by {degrees:.0f} degrees"
