"""Which source of the lens, up and the height wins. Every interface goes by this one rule.

The best-ranked claim wins unless the pictures plainly contradict it. What the user gave wins regardless.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.calibration.files.store import read_calibration
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import angles_deg
from fisheye_pose3d.geometry.sphere import SPHERICAL

T_co = TypeVar("T_co", covariant=True)
_NOTHING = Hints()
PROJECTIONS = "auto", Camera.projection, *SPHERICAL
_RANKS = "given", "received", "filed", "saved"
# A verdict holds while its claim changes by less: as refocusing changes a lens, as a robot's mast
# sways, and as it sinks on its springs.
_SAME_LENS_SHARE, _SAME_UP_DEG, _SAME_HEIGHT_SHARE = 0.01, 15, 0.1
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Claim(Generic[T_co]):
    """What one source says of the "lens", "up" or "height". A `value` of None leaves it to be learned."""

    part: str
    rank: str = "learned"
    value: T_co | None = None
    sigma: float = 0.0

    @property
    def source(self) -> str:
        return "saved" if self.rank == "filed" else self.rank

    @property
    def is_live(self) -> bool:
        """Whether the caller sets it, and may change it with every frame."""
        return self.rank in ("given", "received")

    @property
    def key(self) -> tuple[object, ...]:
        """The same for equal claims."""
        return (
            self.part,
            self.rank,
            self.value.tobytes() if isinstance(self.value, np.ndarray) else self.value,
        )

    def is_like(self: "Claim[Any]", other: "Claim[Any] | None") -> bool:
        if other is None or (self.part, self.rank) != (other.part, other.rank):
            return False
        mine, its = self.value, other.value
        if mine is its or mine is None or its is None:
            return mine is its
        if self.part == "lens":
            same_size = (mine.width, mine.height) == (its.width, its.height)
            return bool(same_size and mine.change_from(its) < _SAME_LENS_SHARE)
        if self.part == "up":
            return bool(angles_deg(mine, its) < _SAME_UP_DEG)
        return bool(abs(mine / its - 1) < _SAME_HEIGHT_SHARE)


@dataclass(frozen=True)
class Verdict:
    claim: Claim[Any]
    fault: str | None
    """What is wrong with it; empty if the pictures bear it out, and None if they can't tell."""


@dataclass(frozen=True)
class Sources:
    """In order of rank."""

    given: Hints = _NOTHING
    """By the user."""
    received: Hints = _NOTHING
    """From `camera_info` and tf."""
    filed: Hints = _NOTHING
    """The mount in the user's calibration file. The camera may have been moved since."""
    saved: Hints = _NOTHING
    """By an earlier run."""
    doubts: tuple[Verdict, ...] = ()
    """The claims that the pictures plainly contradict."""
    projection: str = "auto"
    """What the user says that the pictures are: one of `PROJECTIONS`."""

    def __post_init__(self) -> None:
        if self.projection not in PROJECTIONS:
            raise InputError(f"projection must be one of {', '.join(PROJECTIONS)}, not {self.projection!r}")
        if (camera := self.given.camera) and self.projection not in ("auto", camera.projection):
            raise InputError(f"projection is {self.projection}, but the given lens is {camera.projection}")

    @staticmethod
    def of_user(
        file: Path | None,
        name: str | None,
        up: ArrayLike | None,
        height_m: float | None,
        projection: str = "auto",
    ) -> "Sources":
        filed: Hints = read_calibration(file, name) if file else _NOTHING
        given = Hints.checked(filed.camera, up, height_m)
        return Sources(given, filed=replace(filed, camera=None), projection=projection)

    @property
    def stated_projection(self) -> str:
        """A given 360° camera settles it too. A single lens may be given in error, so that is looked into."""
        camera = self.given.camera
        return camera.projection if camera and camera.is_spherical else self.projection

    @cached_property
    def lens(self) -> Claim[Camera]:
        return self._winner("lens")

    @cached_property
    def up(self) -> Claim[Array]:
        return self._winner("up")

    @cached_property
    def height(self) -> Claim[float]:
        return self._winner("height")

    def camera_for(self, width: int, height: int) -> Camera | None:
        """The winning lens at this size. Raises if it is for another shape of picture."""
        if (camera := self.lens.value) is None:
            return None
        _mention_fold(camera)
        return camera.resized(width, height)

    def check_size(self, image: Array) -> None:
        """A given lens of another shape is an error. Any other is set aside when it is judged."""
        if self.lens.rank == "given":
            self.camera_for(image.shape[1], image.shape[0])

    def claims(self, part: str) -> list[Claim[Any]]:
        """The ones that need judging: the winner, and those that would win but for a doubt."""
        claims: list[Claim[Any]] = []
        for rank in _RANKS:
            if (claim := self._claim(part, rank)).value is not None:
                claims.append(claim)
                if not self._is_set_aside(claim):
                    break
        return claims

    def is_doubted(self, claim: Claim[Any]) -> bool:
        return any(claim.is_like(doubt.claim) for doubt in self.doubts)

    def judged(self, verdicts: Iterable[Verdict]) -> "Sources":
        """A verdict on a claim that has changed since is passed over."""
        doubts = self.doubts
        for verdict in verdicts:
            claim = verdict.claim
            if verdict.fault == "":
                doubts = tuple(doubt for doubt in doubts if not claim.is_like(doubt.claim))
            elif verdict.fault and claim.is_like(self._claim(claim.part, claim.rank)):
                doubts += (verdict,) * (not self.is_doubted(claim))
        return self if doubts == self.doubts else replace(self, doubts=doubts)

    def with_hints(self, **hints: Any) -> "Sources":
        """What has changed, or a lens that has gone, is judged afresh. A gap in tf changes nothing."""
        new = replace(self, doubts=(), **hints)

        def stands(claim: Claim[Any]) -> bool:
            now = new._claim(claim.part, claim.rank)
            return claim.is_like(now) or (
                now.value is None and claim.rank == "received" and claim.part != "lens"
            )

        return replace(new, doubts=tuple(doubt for doubt in self.doubts if stands(doubt.claim)))

    def without_saved_height(self) -> "Sources":
        return self.with_hints(
            filed=replace(self.filed, height_m=None), saved=replace(self.saved, height_m=None)
        )

    def _claim(self, part: str, rank: str) -> Claim[Any]:
        hints: Hints = getattr(self, rank)
        if part == "lens":
            return Claim(
                part,
                rank,
                hints.camera,
                max(hints.lens_sigma_deg, hints.camera.sigma_deg if hints.camera else 0),
            )
        if part == "up":
            return Claim(part, rank, hints.up, hints.up_sigma_deg)
        return Claim(part, rank, hints.height_m, hints.height_sigma_share)

    def _is_set_aside(self, claim: Claim[Any]) -> bool:
        # A camera that has been turned since it was saved may have been raised too.
        moved = (
            claim.part == "height" and not claim.is_live and self.is_doubted(self._claim("up", claim.rank))
        )
        return claim.rank != "given" and (moved or self.is_doubted(claim))

    def _winner(self, part: str) -> Claim[Any]:
        return next((claim for claim in self.claims(part) if not self._is_set_aside(claim)), Claim(part))


@lru_cache(maxsize=16)
def _mention_fold(camera: Camera) -> None:
    """Cached, so that it is said once for each lens."""
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (camera.width - 1, camera.height - 1)
    # Past a fisheye's rim there is no picture to lose.
    if camera.fold_rad < np.pi / 2 and np.isnan(camera.unproject(corners)).any():
        angle = np.degrees(camera.fold_rad)
        _log.warning(
            "the calibration folds back %.0f degrees off-axis; the picture past that is masked",
            angle,
        )
