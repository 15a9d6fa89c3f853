"""What the tracker keeps of each person, in the world frame."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.posture import LYING, SITTING
from fisheye_pose3d.tracking.appearance import Appearance
from fisheye_pose3d.tracking.existence import Existence
from fisheye_pose3d.tracking.limbs import Limbs
from fisheye_pose3d.tracking.motion import Motion
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.posture import Posture
from fisheye_pose3d.tracking.size import Size

# The share of a root's variance that is new in each frame. The rest is the person's unknown size.
_FLICKER_SHARE = 0.35
# Each look's share in a person's usual score, and the most that a look counts as falling short of it.
_SCORE_RATE, _MAX_DOUBT = 0.15, 2.0
# Slower than this is swaying or leaning, and not walking.
_RESTING_M_PER_S = 0.3
# Few walk faster indoors. Someone who was hurrying already may go this many times as fast.
_BRISK_M_PER_S, _HASTE = 2.2, 1.6
# Someone who has kept to one spot this long has settled there; sooner if they sit or lie.
_SPOT_M, _SETTLED_S, _SEATED_S = 0.4, 8.0, 2.0
# The share of a faint look's score that counts, by the nats by which it falls short of resembling its person.
_SHARE_BY_RESEMBLANCE = (-2.0, 0.0), (0.4, 1.0)


@dataclass(frozen=True)
class Tracks(Batch):
    key: Array
    id: Array
    """0 until they are confirmed, so that clutter uses up no ids."""
    age_s: Array
    """From the first observation to the last."""
    unseen_s: Array
    missed: Array
    """Whether the cameras' last frames lacked them."""
    hidden: Array
    """Whether they were missed because somebody else was in front of them."""
    hidden_s: Array
    """The part of `unseen_s` that is accounted for so."""
    spot: Array
    stayed_s: Array
    """How long they have been near `spot`."""
    seat: Array
    """Where they last settled on a seat or a bed; NaN if nowhere."""
    vacated: Array
    """Whether this row only holds the spot that another track, with the same id, has just left."""
    mean_score: Array
    size: Size
    existence: Existence
    appearance: Appearance
    posture: Posture
    motion: Motion
    limbs: Limbs
    last: WorldObservations

    @staticmethod
    def start(seen: WorldObservations, keys: Array, min_score: float) -> "Tracks":
        zeros = np.zeros(len(seen))
        return Tracks(
            key=keys,
            id=zeros.astype(int),
            age_s=zeros,
            unseen_s=zeros,
            missed=zeros.astype(bool),
            hidden=zeros.astype(bool),
            hidden_s=zeros,
            spot=seen.root,
            stayed_s=zeros,
            seat=np.full_like(seen.root, np.nan),
            vacated=zeros.astype(bool),
            mean_score=seen.score,
            size=Size.start(len(seen)),
            existence=Existence.start(seen.score / min_score),
            appearance=Appearance.start(seen),
            posture=Posture.start(seen.postures),
            motion=Motion.start(seen.root, seen.covariance * _FLICKER_SHARE),
            limbs=Limbs.start(seen.pose),
            last=seen,
        )

    @property
    def absent_s(self) -> Array:
        """For how long they have been unseen with nothing in the way."""
        return np.asarray(self.unseen_s - self.hidden_s)

    @property
    def resting(self) -> Array:
        return self.settled | (self.motion.speed() < _RESTING_M_PER_S)

    @property
    def top_speed(self) -> Array:
        """In metres a second: how fast they may have gone while unseen."""
        return np.asarray(np.maximum(_BRISK_M_PER_S, _HASTE * self.motion.speed()))

    @property
    def seated(self) -> Array:
        """Or lying."""
        return np.asarray((self.posture.current == SITTING) | (self.posture.current == LYING))

    @property
    def settled(self) -> Array:
        return np.asarray(self.stayed_s >= np.where(self.seated, _SEATED_S, _SETTLED_S))

    def pinned(self) -> "Tracks":
        """Expected at their spot, however long they have been unseen."""
        return replace(self, motion=Motion.start(self.spot, self.last.covariance * _FLICKER_SHARE))

    def corrected(self, seen: WorldObservations, min_score: float, crowded: Array) -> "Tracks":
        """Each track, with the observation in the same row. `crowded` says who has somebody beside them."""
        scale = self.size.scale(seen.floor_gain)[:, None]
        root = seen.eye + (seen.root - seen.eye) * scale
        seen = replace(seen, root=root, pose=seen.pose * scale[..., None], offset=seen.offset * scale)
        # A pose that scores less than the person usually does is often of only a part of them.
        doubt = np.clip(seen.fresh * self.mean_score / np.maximum(seen.score, 1e-3), 1, _MAX_DOUBT)
        noise = seen.covariance * (_FLICKER_SHARE * doubt**4)[:, None, None]
        motion = self.motion.corrected(seen.root, noise)
        place = motion.mean()[:, :3]
        stayed = seen.sideways_m(place - self.spot) < _SPOT_M
        stayed_s = stayed * (self.stayed_s + self.unseen_s)
        drawn = np.where(stayed, np.minimum(self.unseen_s / np.clip(stayed_s, 1e-6, _SETTLED_S), 1), 1)
        # A track slides only in company or across a gap. Anyone else who looks changed is in other light.
        exposed = self.missed | crowded
        # Someone who gets up can leave their track on the chair, which scores faintly and is not like them.
        score = seen.score / min_score
        score *= np.where(score < 1, np.interp(self.appearance.resemblance(seen), *_SHARE_BY_RESEMBLANCE), 1)
        return Tracks(
            key=self.key,
            id=self.id,
            age_s=self.age_s + self.unseen_s,
            unseen_s=np.zeros(len(seen)),
            missed=np.zeros(len(seen), bool),
            hidden=np.zeros(len(seen), bool),
            hidden_s=np.zeros(len(seen)),
            spot=self.spot + drawn[:, None] * (place - self.spot),
            stayed_s=stayed_s,
            seat=np.where((self.settled & self.seated)[:, None], self.spot, self.seat),
            vacated=np.zeros(len(seen), bool),
            mean_score=self.mean_score + _SCORE_RATE * seen.fresh * (seen.score - self.mean_score),
            size=self.size.corrected(seen.floor_log_size, seen.floor_gain),
            existence=self.existence.moved(~stayed).corrected(
                score, seen.detection_score, seen.look, seen.stirred, self.unseen_s
            ),
            appearance=self.appearance.corrected(seen, exposed, self.unseen_s),
            posture=self.posture.corrected(seen.postures, self.unseen_s),
            motion=motion,
            limbs=self.limbs.corrected(seen.pose, self.unseen_s),
            last=replace(seen, score=np.where(seen.fresh, seen.score, self.last.score)),
        )
