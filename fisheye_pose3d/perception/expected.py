"""What the tracker tells the scheduler."""

from dataclasses import dataclass

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.perception.detection import Detections


@dataclass(frozen=True)
class Expected(Batch):
    """Regions in which the caller expects someone, or suspects it."""

    where: Detections
    followed: Array
    """Whether someone was there a moment ago. Other regions are only watched."""
    resting: Array
    """Whether they kept still."""
    seated: Array
    """Or lying."""
    seniority: Array
    """Lower for those who have been known longer; infinite for what may be clutter."""
