"""Notices that one camera of a rig has been moved: its picture is another, and the others' are not."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.perception.change import differs_all_over, is_blank, outlines
from fisheye_pose3d.runtime.frame import DeviceFrame

# A picture that is another for two looks in a row, this far apart, was not just someone passing close by.
_LOOK_EVERY_S = 0.4
# The picture to compare with is renewed this often, so that daylight and furniture can change.
_RENEW_S = 10.0


class Steadiness:
    """Of one camera."""

    def __init__(self) -> None:
        self.displaced = False
        """Whether it shows something else than it did."""
        self.settled = False
        """Whether it has also come to rest there."""
        self.steady_since_s = np.inf
        self._home: Array | None = None
        self._last: Array | None = None
        self._looked_s = self._renewed_s = -np.inf

    def look(self, frame: DeviceFrame, now_s: float) -> None:
        if now_s < self._looked_s + _LOOK_EVERY_S or is_blank(frame.thumbnail):
            return
        picture, self._looked_s = outlines(frame.thumbnail), now_s
        self.displaced = _differ(picture, self._home)
        self.settled = self.displaced and not _differ(picture, self._last)
        self.steady_since_s = np.inf if self.displaced else min(self.steady_since_s, now_s)
        self._last = picture
        if self._home is None or (not self.displaced and now_s > self._renewed_s + _RENEW_S):
            self._home, self._renewed_s = picture, now_s

    def accept(self) -> None:
        """Take where it is now for where it belongs."""
        self._home, self.displaced, self.settled = None, False, False


def _differ(picture: Array, other: Array | None) -> bool:
    return other is not None and (picture.shape != other.shape or differs_all_over(picture, other))
