"""Every figure that a dataset's labels allow: the content of `metrics.json`."""

from fisheye_pose3d.evaluation import metrics
from fisheye_pose3d.evaluation.matching import match_boxes, match_in_order, match_joints
from fisheye_pose3d.evaluation.metrics import Figures, mean
from fisheye_pose3d.evaluation.predict import Outcome
from fisheye_pose3d.geometry.fitting import angles_deg

CROWD = 15
"""A frame with more people than this is a crowd, and is reported apart."""


def summarise(outcomes: list[Outcome]) -> Figures:
    by_box = [
        (match_in_order if o.true_boxes else match_boxes)(o.truth.labels, o.frame.people) for o in outcomes
    ]
    crowds = [matching for matching in by_box if len(matching.pairs) + len(matching.missed) > CROWD]
    others = [matching for matching in by_box if len(matching.pairs) + len(matching.missed) <= CROWD]
    figures: Figures = {"2d": metrics.detection_figures(others)}
    if crowds:
        figures |= {
            "2d_crowds": metrics.detection_figures(crowds),
            "2d_with_crowds": metrics.detection_figures(by_box),
        }
    in_3d = [o for o in outcomes if any(label.joints_cam_m is not None for label in o.truth.labels)]
    if in_3d:
        by_joints = [
            (match_in_order if o.true_boxes else match_joints)(o.truth.labels, o.frame.people) for o in in_3d
        ]
        figures["3d"] = metrics.pose_figures(by_joints) | {
            "posture_accuracy": metrics.posture_accuracy(by_joints)
        }
    if outcomes[0].tracked and any(label.person_id is not None for o in outcomes for label in o.truth.labels):
        figures["tracking"] = metrics.tracking_figures(by_box)
    figures["calibration"] = {
        "ray_error_deg": mean(
            metrics.ray_error_deg(o.truth.camera, o.frame.camera) for o in outcomes if o.truth.camera
        ),
        "up_error_deg": mean(angles_deg(o.truth.up, o.frame.up) for o in outcomes if o.truth.up is not None),
        "height_error_share": mean(
            abs(o.frame.height / o.truth.height_m - 1)
            for o in outcomes
            if o.truth.height_m and o.frame.height
        ),
    }
    # The first frame warms the networks up.
    return figures | {"core_ms_per_frame": mean((outcome.core_s for outcome in outcomes[1:]), 1000)}
