"""The metrics of a video whose labels are torsos in some of its frames."""

import numpy as np

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.matching import Matching, match_within_reach
from fisheye_pose3d.evaluation.metrics import Tally, count_false, count_found, count_postures
from fisheye_pose3d.geometry.skeleton import TORSO
from fisheye_pose3d.results import Person


def match_torsos(labels: list[Label], people: list[Person]) -> Matching:
    boxes = np.reshape([label.box for label in labels], (-1, 1, 5))
    torsos = np.reshape([person.pixels[TORSO].mean(0) for person in people], (-1, 2))
    return match_within_reach(
        labels, people, np.linalg.norm(boxes[..., :2] - torsos, axis=-1) / (boxes[..., 2] / 2)
    )


def count_labelled(tally: Tally, matching: Matching) -> None:
    tally["video", "labelled_frames"] += 1
    count_found(tally, "video", matching)
    count_false(tally, "video", matching)
    count_postures(tally, "video", matching)


class PostureChanges:
    """Counts them over every frame, labelled or not."""

    def __init__(self) -> None:
        self._postures: dict[int, str] = {}
        self._stamp_s: float | None = None

    def count(self, tally: Tally, people: list[Person], stamp_s: float) -> None:
        elapsed_s, self._stamp_s = 0 if self._stamp_s is None else stamp_s - self._stamp_s, stamp_s
        changes = sum(self._postures.get(one.id, one.posture) != one.posture for one in people)
        self._postures |= {one.id: one.posture for one in people}
        tally.mean(("video", "posture_changes_per_minute"), changes, len(people) * elapsed_s / 60)
