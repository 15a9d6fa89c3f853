"""What the tracker is given: one frame's people, in the world frame."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.perception.pose2d import is_fresh


@dataclass(frozen=True)
class WorldObservations(Batch):
    root: Array
    covariance: Array
    pose: Array
    """The joints, from the root."""
    signature: Array
    postures: Array
    """The probability of each."""
    key: Array
    """Of the track in whose region they were found; 0 for none."""
    look: Array
    stirred: Array
    confidence: Array
    score: Array
    detection_score: Array
    floor_log_size: Array
    floor_gain: Array
    eye: Array
    """Where the camera was."""
    offset: Array
    """From the root to the point behind the centre of the person's region."""
    extent: Array
    """Of that region, in radians."""

    def sideways_m(self, offsets: Array) -> Array:
        """The lengths of `offsets` (..., n, 3) across the lines of sight, where a camera measures best."""
        return np.asarray(np.linalg.norm(cross(offsets, unit(self.root - self.eye)), axis=-1))

    @property
    def fresh(self) -> Array:
        return is_fresh(self.look)
