"""What the report shows beside the figures, gathered in bounded memory."""

from typing import Any

import numpy as np

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.faults import Faults
from fisheye_pose3d.evaluation.matching import Matching, joint_errors
from fisheye_pose3d.evaluation.metrics import Tally, pose_errors
from fisheye_pose3d.evaluation.pictures import draw
from fisheye_pose3d.evaluation.predict import Outcome
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import ray_fan
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.skeleton import BONES, JOINT_NAMES, LIMBS, mid_hip
from fisheye_pose3d.geometry.views import level_rotation
from fisheye_pose3d.results import Person

_WORST_FRAMES = 6
_MAX_PLAN_POINTS, _MAX_LENSES = 6000, 400
_ANGLE_STEP_DEG, _MAX_RANGE_M = 15, 12
# For ranking frames: a person who is missed or made up counts as an error of this much.
_MISS_M = 1.0


class _Thinned:
    """Every item at first, then every second frame's, and so on, to stay under a limit."""

    def __init__(self, limit: int) -> None:
        self.items: list[tuple[int, Any]] = []
        self._limit, self.stride = limit, 1

    def add(self, frame: int, item: Any) -> None:
        if frame % self.stride == 0:
            self.items.append((frame, item))
        if len(self.items) > self._limit:
            self.stride *= 2
            self.items = [entry for entry in self.items if entry[0] % self.stride == 0]


class Details:
    """Without `pictures`, frames are drawn on a plain background."""

    def __init__(self, *, pictures: bool = True) -> None:
        self._tally, self._frames, self._pictures = Tally(), 0, pictures
        self._worst: list[tuple[float, int, Outcome, Matching]] = []
        """Worst first, each with its badness and its second. A stream's neighbouring frames are alike."""
        self._plan, self._lenses = _Thinned(_MAX_PLAN_POINTS), _Thinned(_MAX_LENSES)
        self._faults, self._tracked = Faults(pictures=pictures), False

    def add(self, outcome: Outcome, matching: Matching, time_s: float) -> None:
        truth, frame, number = outcome.truth, outcome.frame, self._frames
        assert frame is not None
        self._frames, self._tracked = number + 1, outcome.tracked
        badness = _MISS_M * (len(matching.missed) + len(matching.false))
        for label, person in [*matching.pairs, *((label, None) for label in matching.missed)]:
            badness += self._count(label, person, _places(label, outcome, truth.camera or frame.camera))
        self._keep_if_worst(badness, int(time_s) if outcome.tracked else number, outcome, matching)
        floor = np.eye(4)
        floor[:3, :3] = _level(outcome).T
        floor = floor if truth.camera_pose is None else truth.camera_pose

        def on_floor(root: Array) -> Any:
            return _listed(transformed(floor, root)[:2]) if np.isfinite(root).all() else None

        roots = [("found", person.id, person.root) for person in frame.people]
        roots += [("camera", index, eye) for index, eye in enumerate(_eyes(outcome))]
        roots += [("true", label.person_id or 0, _root(label)) for label in truth.labels]
        for side, person_id, root in roots:
            if spot := on_floor(root):
                self._plan.add(number, [side, person_id, *spot])
        self._faults.add(
            outcome,
            matching,
            round(time_s, 3) if outcome.tracked else None,
            lambda label: on_floor(_root(label)),
        )
        if number % self._lenses.stride == 0:
            lenses = [(one.lens, one.frame.camera) for one in outcome.cameras if one.frame]
            lenses += [(truth.camera, frame.camera)] if truth.camera and outcome.has_lens else []
            for pair in lenses:
                self._lenses.add(number, _lens_curve(*pair))

    def _keep_if_worst(self, badness: float, second: int, outcome: Outcome, matching: Matching) -> None:
        if all(badness > worse for worse, its, *_ in self._worst if its == second):
            entries = [
                *(one for one in self._worst if one[1] != second),
                (badness, second, outcome, matching),
            ]
            self._worst = sorted(entries, key=lambda one: -one[0])[:_WORST_FRAMES]

    def _count(self, label: Label, person: Person | None, places: dict[str, float]) -> float:
        """Adds one labelled person to the breakdowns, and returns their error."""
        means: dict[str, Any] = {"recall": person is not None}
        error_m = 0.0
        if person and (misses := joint_errors(label, person)).size:
            means["pck"], error_m = (misses < 0.1).mean(), float(misses.mean())
            for joint, miss in zip(np.flatnonzero(label.visibility), misses, strict=True):
                self._tally.mean(("joint", joint, "pck"), miss < 0.1)
        if person and (measured := pose_errors(label, person)):
            relative_mm = 1000 * np.linalg.norm(measured[0] - measured[1], axis=-1)
            means |= {
                "mpjpe_mm": np.nanmean(relative_mm[LIMBS]),
                "mrpe_mm": 1000 * np.linalg.norm(measured[1]),
            }
            error_m = (means["mpjpe_mm"] + means["mrpe_mm"]) / 1000
            for joint in np.flatnonzero(np.isfinite(relative_mm)):
                self._tally.mean(("joint", joint, "error_mm"), relative_mm[joint])
        for axis, place in places.items():
            for name, value in means.items() if np.isfinite(place) else ():
                self._tally.mean((axis, int(place), name), value)
        return error_m

    def as_json(self) -> dict[str, Any]:
        curves: dict[Any, dict[Any, list[Any]]] = {"angle": {}, "range": {}, "joint": {}}
        keys: list[Any] = sorted(key[:3] for key in self._tally if key[3] == "sum")
        for axis, place, name in keys:
            total, count = (self._tally[axis, place, name, part] for part in ("sum", "of"))
            x = {"angle": (place + 0.5) * _ANGLE_STEP_DEG, "range": place + 0.5, "joint": int(place)}[axis]
            curves[axis].setdefault(name, []).append([x, round(total / count, 3), int(count)])
        return {
            "joint_names": JOINT_NAMES,
            "bones": BONES.tolist(),
            "curves": curves,
            "tracked": self._tracked,
            "plan": [item for _, item in self._plan.items],
            "lenses": [item for _, item in self._lenses.items[:: 1 + len(self._lenses.items) // 60]],
            "worst": [_worst_frame(*entry[2:], pictures=self._pictures) for entry in self._worst],
            "pictures": self._pictures,
        } | self._faults.as_json()


def _lens_curve(true: Camera, learned: Camera) -> list[list[float]]:
    """For rings of true rays: their off-axis angle, and by how many degrees the learned lens's exceeds it."""
    rays = ray_fan(0, 90, 19)
    pixels = true.project(rays)
    excess = np.degrees(lens.off_axis_angle(learned.unproject(pixels)) - lens.off_axis_angle(rays))
    seen = true.contains(pixels) & np.isfinite(excess)
    return [
        [5 * ring, round(float(excess[ring, seen[ring]].mean()), 2)]
        for ring in range(1, len(rays))
        if seen[ring].any()
    ]


def _root(label: Label) -> Array:
    return np.full(3, np.nan) if label.joints_cam_m is None else mid_hip(label.joints_cam_m)


def _eyes(outcome: Outcome) -> Array:
    """Where the cameras are, in the frame of the joints."""
    return np.array([one.true.pose[:3, 3] for one in outcome.cameras] or [np.zeros(3)])


def _level(outcome: Outcome) -> Array:
    """Turns that frame so that z is up, as a rig's is already."""
    assert outcome.frame is not None
    up = outcome.frame.up if outcome.truth.up is None else outcome.truth.up
    return np.eye(3) if outcome.cameras else level_rotation(up)


def _places(label: Label, outcome: Outcome, camera: Camera) -> dict[str, float]:
    """The steps of distance and of off-axis angle that a label falls in; NaN where it has none."""
    angle_rad = np.nan if outcome.cameras else camera.off_axis_rad(camera.unproject(label.box[:2]))
    range_m = np.linalg.norm(_root(label) - _eyes(outcome), axis=1).min()
    return {
        "angle": np.floor(np.degrees(angle_rad) / _ANGLE_STEP_DEG),
        "range": np.minimum(np.floor(range_m), _MAX_RANGE_M),
    }


def _worst_frame(outcome: Outcome, matching: Matching, *, pictures: bool) -> dict[str, Any]:
    truth, frame, level = outcome.truth, outcome.frame, _level(outcome)
    assert frame is not None
    true = [one.joints_cam_m for one in truth.labels if one.joints_cam_m is not None and not one.ignore]
    return {
        "name": truth.path.name,
        "people": len(matching.labels),
        "missed": len(matching.missed),
        "false": len(matching.false),
        "jpeg": draw(outcome, matching, pictures=pictures).whole(),
        "height_m": 0 if outcome.cameras else truth.height_m or frame.height,
        "cameras": _listed(_eyes(outcome)),
        "true": [_listed(joints @ level) for joints in true],
        "found": [_listed(person.joints @ level) for person in frame.people],
    }


def _listed(values: Array) -> Any:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values.round(3), None).tolist()  # type: ignore[call-overload]
