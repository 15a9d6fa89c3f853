"""The metrics of several cameras, whose labels are joints in the world."""

import numpy as np
from scipy.spatial.transform import Rotation

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.matching import Matching, match_within_reach
from fisheye_pose3d.evaluation.metrics import Tally, pose_errors
from fisheye_pose3d.evaluation.predict import CameraOutcome
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.results import Person

_REACH_M = 1.0


def match_roots(labels: list[Label], people: list[Person]) -> Matching:
    true = np.reshape([mid_hip(np.asarray(label.joints_cam_m)) for label in labels], (-1, 1, 3))
    found = np.reshape([person.root for person in people], (-1, 3))
    return match_within_reach(labels, people, np.linalg.norm(true - found, axis=-1) / _REACH_M)


def count_shared_view(tally: Tally, matching: Matching) -> None:
    for label, person in matching.pairs:
        if len(label.seen_by) > 1 and (measured := pose_errors(label, person)):
            tally.mean(("3d", "shared_view_mrpe_mm"), 1000 * np.linalg.norm(measured[1]))


def count_poses(tally: Tally, cameras: tuple[CameraOutcome, ...]) -> None:
    """The errors are the worst placed camera's. The first, which ties the two worlds together, has none."""
    offs = [np.linalg.inv(one.true.pose) @ one.pose for one in cameras[1:] if one.pose is not None]
    tally.mean(("calibration", "cameras_placed"), sum(one.pose is not None for one in cameras), len(cameras))
    if offs:
        shifts_m, turns = np.array(offs)[:, :3, 3], Rotation.from_matrix(np.array(offs)[:, :3, :3])
        tally.mean(("calibration", "position_error_mm"), 1000 * np.linalg.norm(shifts_m, axis=1).max())
        tally.mean(("calibration", "orientation_error_deg"), np.degrees(turns.magnitude()).max())
