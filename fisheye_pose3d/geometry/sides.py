"""The networks sometimes swap left and right, of a whole body or of its legs. Two views must agree."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.skeleton import JOINTS, KNEES, MIRRORED

# Sides are swapped only if that leaves under this share of the squared mismatch.
_SWAP_MARGIN = 0.7
_LEGS = np.arange(JOINTS) >= KNEES.start


def order_like(reference: Array, confidence: Array, joints: Array, sights: Array, baseline: Array) -> Array:
    """The order (n, 17) in which `joints` (n, 17, 3) have the sides that `reference` has.

    `sights` are the reference's lines of sight, and `baseline` (n, 3) joins the two cameras.
    """
    normals = unit(cross(sights, baseline[:, None]))

    def mismatch(points: Array) -> Array:
        gaps = points - reference
        # The part of a gap that no change of depth in either view can close counts most.
        return np.asarray((gaps * normals).sum(-1) ** 2 + (gaps * gaps).sum(-1) / 4) * confidence

    as_is, swapped, swap = mismatch(joints), mismatch(joints[:, MIRRORED]), np.zeros(confidence.shape, bool)
    for part in (_LEGS, ~_LEGS):
        swap[:, part] = (swapped[:, part].sum(1) < _SWAP_MARGIN * as_is[:, part].sum(1))[:, None]
    return np.where(swap, MIRRORED, np.arange(JOINTS))
