"""What the tracker tells the scheduler."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.perception.detection import Detections

# The crop networks find someone who is off-centre by up to about twice this share of their extent.
_ASTRAY_SHARE = 0.13
# Someone's surroundings are wider than their region by this many sigmas of their direction.
_SIGMAS = 2.0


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
    spread_rad: Array
    """The sigma of their direction."""
    seniority: Array
    """Lower for those who have been known longer; infinite for what may be clutter."""

    @property
    def astray(self) -> Array:
        """Who may be so far from their region that a crop of it would miss them."""
        return np.asarray(self.spread_rad > _ASTRAY_SHARE * self.where.region.extent.max(1))

    @property
    def surroundings(self) -> Region:
        """The regions, with room for anywhere that they may be."""
        region = self.where.region
        room = np.minimum(_SIGMAS * self.spread_rad, region.extent.max(1)) * self.astray
        return Region(region.rotation, region.extent + room[:, None])
