"""The arcs that the lens is learned from."""

import cv2
import numpy as np

from fisheye_pose3d.calibration.circle import field_circle
from fisheye_pose3d.calibration.edges import find_arcs


def test_arcs_do_not_depend_on_where_their_arrays_lie_in_memory():
    tiles = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    picture = cv2.GaussianBlur(cv2.resize(tiles, (960, 720), interpolation=cv2.INTER_NEAREST), (0, 0), 1)
    # Edges that follow the pixels' rows and columns would be left out.
    picture = cv2.warpAffine(picture, cv2.getRotationMatrix2D((480, 360), 10, 1.3), (960, 720))
    circle, found, taken = field_circle(picture), set(), []
    for index in range(12):
        # These shift the alignment of the arrays that are made after them.
        taken += [np.empty(size + 16 * index, np.uint8) for size in (2_000_000, 5_000)]
        arcs = find_arcs(picture, circle)
        found.add(arcs.points.tobytes() + arcs.noise.tobytes())
    assert len(arcs) > 100 and len(found) == 1
