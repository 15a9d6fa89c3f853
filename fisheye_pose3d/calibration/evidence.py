"""What a stream has learned of its camera, and how a new look at the room or its people changes that.

Nothing here changes in place, so each step can run beside the frames.
"""

from dataclasses import dataclass, replace

from fisheye_pose3d.calibration import checks
from fisheye_pose3d.calibration.adjustment import Belief, adjust
from fisheye_pose3d.calibration.keyframes import Keyframes
from fisheye_pose3d.calibration.lens_belief import LensBelief
from fisheye_pose3d.calibration.lines import LineFit, fit_lines, straightness
from fisheye_pose3d.calibration.room import Room, Up
from fisheye_pose3d.calibration.sources import Sources, Verdict
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.runtime.frame import DeviceFrame

# Later pictures of one building repeat what the earlier ones said.
_MAX_PICTURES = 12
# A new picture replaces what is known if its error is under this share of the old one.
_MUCH_SURER = 0.5
# One picture shows more than another if it has this many times the detail; passers-by change it less.
_FULLER = 1.1
# A picture with under this share of the last one's detail, as when the light goes out, says nothing.
_SPOILED_SHARE = 0.55
# Noise moves an image circle by less than this share of its radius.
_SAME_CIRCLE_SHARE = 0.02
# Pictures are added up under one kind of lens only once the other kinds are this near to ruled out.
_KIND_KNOWN_DEG = 1.0
# Two equally good lenses score within this, as a log, on one picture.
_TIE_LOG_ODDS = 4.0


@dataclass(frozen=True)
class Evidence:
    room: Room
    """The last picture that said anything."""
    base: Belief
    """From pictures alone."""
    best: Belief
    """With the people's keyframes too."""
    people_seen: bool
    """Whether people have shown which way is up."""
    first: LineFit | None = None
    """The fit that the learned lens began with, if there is one yet."""
    detail: float = 0.0
    """Of that fit's picture."""
    pictures: tuple[LensBelief, ...] = ()
    """What that picture, and later ones of other views, made of its prior."""
    restarts: int = 0
    """How often the lens or up was found to be another altogether."""
    verdicts: tuple[Verdict, ...] = ()
    """Of the last step."""


def first_look(room: Room, frame: DeviceFrame, camera: Camera | None, up: Array | None) -> Evidence:
    """Only what is not given is worked out."""
    found = room.find_up(frame, camera) if up is None else Up(up, 90, 0, 0)
    base = Belief(
        LensBelief.certain(camera) if camera else room.lines.belief, found.direction, found.sigma_deg
    )
    evidence = Evidence(room, base, base, found.people > 0)
    return evidence if camera else _starting_from(evidence, room)


def look_again(
    old: Evidence, room: Room, frame: DeviceFrame, sources: Sources, *, turned: bool, seek_up: bool
) -> Evidence:
    """`room` is a new picture, of another view if `turned`; or the old one, if only people have moved."""
    room = room if room.detail > _SPOILED_SHARE * old.room.detail else old.room
    new = _with_lens(old, room, turned=turned) if room is not old.room or not old.pictures else old
    verdicts = [checks.judge_lens(room, claim) for claim in sources.claims("lens")]
    before, sources = sources.lens, sources.judged(verdicts)
    camera = None if sources.is_doubted(sources.lens) else sources.lens.value
    if camera and not camera.fits(*room.size):
        camera = None
    new_lens = not sources.lens.is_like(before) or (camera is None and new.first is not old.first)
    new = replace(new, restarts=old.restarts if sources.lens.value else new.restarts)
    if seek_up or new_lens:
        found = room.find_up(frame, camera, old.best.up if sources.up.value is None else sources.up.value)
        on_up = [checks.judge_up(found, claim) for claim in sources.claims("up")]
        new = _with_up(new, found, learned=sources.judged(on_up).up.value is None, new_lens=new_lens)
        # While a claim is undecided, the search for people goes on.
        new = replace(new, people_seen=new.people_seen and all(one.fault is not None for one in on_up))
        verdicts += on_up
    return replace(new, verdicts=tuple(verdicts))


def with_people(old: Evidence, keyframes: Keyframes, camera: Camera | None, up: Array | None) -> Evidence:
    def as_used(estimate: Belief) -> Belief:
        estimate = replace(estimate, lens=LensBelief.certain(camera)) if camera else estimate
        return estimate if up is None else replace(estimate, up=up, up_sigma_deg=0.01)

    rivals = old.first.rivals if old.first and not camera and len(old.pictures) == 1 else ()
    old = replace(old, verdicts=())
    if (better := adjust(keyframes, as_used(old.base), rivals, as_used(old.best))) is None:
        return old
    if camera:
        better = replace(better, lens=old.best.lens)
    if up is not None:
        better = replace(better, up=old.best.up, up_sigma_deg=old.best.up_sigma_deg)
    return replace(old, best=better)


def _with_lens(old: Evidence, room: Room, *, turned: bool) -> Evidence:
    """A new picture adds to the learned lens, replaces it, or has nothing to say."""
    new, known, circle = replace(old, room=room), old.base.lens, room.circle
    if old.first is None:
        return _starting_from(new, room)
    if room.projection != known.camera.projection:
        return _starting_from(replace(new, best=new.base, restarts=old.restarts + 1), room)
    if known.fixed:
        return new
    # A small tear takes little detail away, but hides the rim.
    rim_gain = circle.seen - known.circle.seen
    fuller = room.detail > (1 if rim_gain > 0 else _FULLER) * old.detail
    poorer = not fuller and (rim_gain != 0 or _FULLER * room.detail < old.detail)
    same_circle = room.size == known.size and circle.is_near(known.circle, _SAME_CIRCLE_SHARE)
    better_start = len(old.pictures) == 1 and not poorer and (fuller or not same_circle)
    if turned and same_circle and not better_start and known.rivals_deg < _KIND_KNOWN_DEG:
        prior = old.first.prior
        lines = fit_lines(room.arcs, [(1, prior)])
        limit_deg = checks.plain_lens_deg(lines.belief.sigma_deg, known.sigma_deg)
        if checks.lenses_apart_deg(lines.belief.camera, known.camera) < limit_deg:
            return _adding(new, prior, lines.belief) if lines.is_room else new
    seen = room.lines.belief
    apart_deg = checks.lenses_apart_deg(seen.camera, known.camera)
    surer = not poorer and seen.fit_sigma_deg < _MUCH_SURER * known.fit_sigma_deg
    # However good the picture, a fit to it may be a vaguer or a worse one than what is known.
    vaguer = (
        same_circle and known.fit_sigma_deg < _MUCH_SURER * seen.fit_sigma_deg and apart_deg < seen.sigma_deg
    )
    better = ((better_start and not vaguer) or surer) and (
        straightness(room.arcs, seen.camera) > room.lines_through(known.camera).score - _TIE_LOG_ODDS
    )
    if better or checks.lens_off_deg(room, known.camera, known.sigma_deg):
        another = apart_deg > checks.plain_lens_deg(seen.sigma_deg)
        return _starting_from(
            replace(new, best=new.base, restarts=old.restarts + 1) if another else new, room
        )
    if poorer or apart_deg < checks.plain_lens_deg(known.sigma_deg):
        return new
    # Two pictures disagree and neither wins, so the truth is likely this far towards the new one.
    doubt_deg = apart_deg * known.sigma_deg**2 / (known.sigma_deg**2 + seen.sigma_deg**2)
    return _using(new, replace(known, rivals_deg=max(known.rivals_deg, doubt_deg)))


def _starting_from(old: Evidence, room: Room) -> Evidence:
    lens = room.lines.belief
    return _using(replace(old, first=room.lines, detail=room.detail, pictures=(lens,)), lens)


def _adding(old: Evidence, prior: LensBelief, seen: LensBelief) -> Evidence:
    new, known, arcs = (
        replace(old, pictures=(*old.pictures, seen)[-_MAX_PICTURES:]),
        old.base.lens,
        old.room.arcs,
    )
    # The earlier pictures' lens must do better on this one, which it has not seen.
    if seen.fit_sigma_deg < _MUCH_SURER * known.fit_sigma_deg or (
        len(new.pictures) > 2
        and straightness(arcs, prior.with_evidence(old.pictures).camera) > straightness(arcs, known.camera)
    ):
        return _using(new, prior.with_evidence(new.pictures))
    return new


def _using(evidence: Evidence, lens: LensBelief) -> Evidence:
    return replace(evidence, base=replace(evidence.base, lens=lens), best=replace(evidence.best, lens=lens))


def _with_up(old: Evidence, found: Up, *, learned: bool, new_lens: bool) -> Evidence:
    """With `new_lens`, the old up was seen through another lens, and its sigma means nothing."""
    new, known = replace(old, people_seen=old.people_seen or found.people > 0), old.best
    moved = checks.up_off_deg(found, known.up, known.up_sigma_deg) > 0
    surer = new_lens or found.sigma_deg < _MUCH_SURER * known.up_sigma_deg
    if not (
        moved or (surer and (found.people or not old.people_seen)) or (found.people and not old.people_seen)
    ):
        return new
    base = replace(old.base, up=found.direction, up_sigma_deg=found.sigma_deg)
    if moved and learned:
        return replace(new, base=base, best=base, restarts=old.restarts + 1)
    return replace(new, base=base, best=replace(known, up=base.up, up_sigma_deg=base.up_sigma_deg))
