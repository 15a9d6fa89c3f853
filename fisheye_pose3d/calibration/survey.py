"""Where a rig's cameras are: which source of each pose wins, and when the people are consulted.

A given pose ranks above tf's, and that above a saved one. One that is learned takes over only where there
is no other, or where the camera was seen to move, or where people contradict a saved one.
"""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.post import Post
from fisheye_pose3d.calibration.resurvey import Findings, resurvey
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.fitting import angles_deg
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.runtime.frame import DeviceFrame

# A result is taken up this long, for each camera, after its job began, so that runs repeat exactly.
_JOB_S = 0.25
# The wait between jobs grows by this factor from the first figure, up to the second while a camera is
# not placed, and the third after that.
_WAIT_GROWTH, _FIRST_WAIT_S, _UNPLACED_WAIT_S, _PLACED_WAIT_S = 1.3, 0.7, 1.5, 30.0
# A camera shows that the rig as a whole has not moved if it has been steady this long, and is this far
# off. Nearer ones may share a robot that creeps up to a wall, which only one of them would notice.
_WITNESS_S, _WITNESS_M = 2.0, 1.0
# A pose that changes by less, in metres or radians, is the same one.
_SAME_POSE = 0.02
# A camera whose up is this far from its saved pose's was moved while it was off.
_SAME_UP_DEG = 6.0


class Survey:
    """Each step: `advance`, and then for each frame `offer`."""

    def __init__(
        self, calibrators: Mapping[str, Calibrator], distance: tuple[str, str, float] | None
    ) -> None:
        self.posts = {name: Post(calibrator) for name, calibrator in calibrators.items()}
        self.world_is_new = False
        """Set when the world frame is replaced by another, for the caller to clear."""
        self._distance, self._pool = distance, ThreadPoolExecutor(1, "survey")
        self._carried = False
        """Whether the rig as a whole has been known to move."""
        self._job: tuple[float, list[Post], Future[Findings]] | None = None
        self._began_s, self._wait_s, self._support, self._news = -np.inf, _FIRST_WAIT_S, 0.0, False
        self.reset()

    def close(self) -> None:
        self._pool.shutdown()

    def reset(self, saved: Mapping[str, Array] | None = None) -> None:
        """Start again, from `saved` poses or from nothing but what the caller sets."""
        for name, post in self.posts.items():
            post.claims.pop("saved", None)
            post.claims |= {"saved": saved[name]} if saved and name in saved else {}
        self._drop_saved_unless_alike()
        self.world_is_new |= not any(post.claims.keys() - {"saved"} for post in self.posts.values())
        self._start_again()

    def scale_for(self, saved: Mapping[str, Array]) -> float:
        """The factor that makes saved poses agree with a distance or a height that is given now."""
        if any(post.claims.keys() - {"saved"} for post in self.posts.values()):
            return 1.0
        lengths_m = [
            (post.calibrator.sources.given.height_m, saved[name][2, 3])
            for name, post in self.posts.items()
            if name in saved
        ]
        if self._distance and set(self._distance[:2]) <= saved.keys():
            first, second, distance_m = self._distance
            lengths_m.insert(0, (distance_m, np.linalg.norm((saved[first] - saved[second])[:3, 3])))
        return next((float(given / was) for given, was in lengths_m if given and was > 0), 1.0)

    def claim(self, name: str, rank: str, pose: Array | None) -> None:
        """A pose that is "given" or "received"; None takes it back."""
        post, ranks = self.posts[name], {rank for post in self.posts.values() for rank in post.claims}
        before = post.claims.pop(rank, None)
        if pose is not None:
            post.claims[rank] = pose
        if not _same(post.noted.get(rank), pose):
            post.noted[rank] = pose
            post.place, post.moved, self._job = None, False, None
            post.steadiness.accept()
            post.forget_glimpses()
            replaced = self._drop_saved_unless_alike()
            if replaced or not ranks or not any(other.claims for other in self.posts.values()):
                self.world_is_new = True
                self._start_again()
        if rank == "given" and not (before is pose is None):
            post.state_mount()

    @property
    def pivot(self) -> str | None:
        """The camera whose floor frame is the world, while it is the only one in it."""
        mounted = [name for name, post in self.posts.items() if post.place is not None or post.claims]
        return mounted[0] if len(mounted) == 1 and self.posts[mounted[0]].place is not None else None

    def offer(self, name: str, frame: DeviceFrame, seen: Observations, keys: Array, stamp_s: float) -> None:
        if len(self.posts) > 1:
            post = self.posts[name]
            self._news |= post.offer(seen, keys, stamp_s)
            if not self._carried:
                post.steadiness.look(frame, stamp_s)

    def advance(self, now_s: float, live: list[str], *, carried: bool) -> None:
        """`live` are the cameras that deliver frames. `carried` says that the rig may be moving."""
        self._carried |= carried
        self._notice_moves(now_s, [self.posts[name] for name in live])
        self._collect(now_s)
        if self._job is None and self._news and now_s >= self._began_s + self._wait_s:
            placed = all(self.posts[name].source != "unknown" for name in live)
            longest_s = _PLACED_WAIT_S if placed else _UNPLACED_WAIT_S
            self._began_s, self._wait_s = now_s, min(_WAIT_GROWTH * self._wait_s, longest_s)
            self._begin(now_s + _JOB_S * len(self.posts))

    def conclude(self) -> None:
        """Use everything seen so far, at once."""
        self._collect()
        self._support = 0.8 * self._support
        self._begin(0)
        self._collect()

    def _start_again(self) -> None:
        for post in self.posts.values():
            was_moved, post.place, post.moved = post.source != "given", None, False
            post.calibrator.use_surveyed(Hints())
            post.steadiness.accept()
            post.forget_glimpses()
            if was_moved and "given" in post.claims:
                post.state_mount()
        if not any(post.claims for post in self.posts.values()):
            next(iter(self.posts.values())).place = np.eye(4)
        self._hurry()

    def _hurry(self) -> None:
        """Something has changed, which outdates a job that is under way."""
        self._job, self._wait_s, self._support = None, _FIRST_WAIT_S, 0.0

    def _drop_saved_unless_alike(self) -> bool:
        """Saved poses are of another world if none of them is borne out by a better one of its camera."""
        claims = [post.claims for post in self.posts.values() if "saved" in post.claims]
        checks = [
            _same(own["saved"], own.get("given", own.get("received"))) for own in claims if len(own) > 1
        ]
        if not checks or any(checks):
            return False
        for own in claims:
            del own["saved"]
        return True

    def _notice_moves(self, now_s: float, live: list[Post]) -> None:
        if len(live) > 1 and all(post.steadiness.displaced for post in live):
            self._carried = True
        for post in live:
            steadiness, now = post.steadiness, post.calibrator.now
            if post.moved:
                if self._carried or not steadiness.displaced:
                    self._set_moved(post, moved=False)
            elif post.source == "saved" and now and self._has_turned(post, now.up):
                del post.claims["saved"]
                self._hurry()
            elif steadiness.settled and not self._carried:
                if post.source not in ("unknown", "received") and self._is_witnessed(post, live, now_s):
                    self._set_moved(post, moved=True)
                else:
                    steadiness.accept()
                    post.forget_glimpses()

    def _has_turned(self, post: Post, up: Array) -> bool:
        """The last camera that has a pose keeps it, since the world would be lost with it."""
        others = any(other.source != "unknown" for other in self.posts.values() if other is not post)
        sure = post.calibrator.sources.up.rank != "saved" and post.calibrator.status.confirmed
        return others and sure and bool(angles_deg(up, post.claims["saved"][2, :3]) > _SAME_UP_DEG)

    def _is_witnessed(self, post: Post, live: list[Post], now_s: float) -> bool:
        own = post.mount
        return own is not None and any(
            other.steadiness.steady_since_s < now_s - _WITNESS_S
            and (mount := other.mount) is not None
            and np.linalg.norm((mount - own)[:3, 3]) > _WITNESS_M
            for other in live
        )

    def _set_moved(self, post: Post, *, moved: bool) -> None:
        post.moved, surveyed = moved, post.calibrator.surveyed
        post.calibrator.use_surveyed(Hints(surveyed.camera, surveyed.lens_sigma_deg))
        post.forget_glimpses()
        if "given" in post.claims:
            post.state_mount()
        self._hurry()

    def _begin(self, due_s: float) -> None:
        ready = {
            name: post
            for name, post in self.posts.items()
            if post.calibrator.now and post.calibrator.height_m
        }
        posts, names, self._news = list(ready.values()), list(ready), False
        if len(posts) < 2:
            return
        distance = None
        if self._distance and set(self._distance[:2]) <= set(names):
            distance = names.index(self._distance[0]), names.index(self._distance[1]), self._distance[2]
        binding = {index for index, post in enumerate(posts) if post.source in ("given", "received")}
        makers, job = (
            [post.station() for post in posts],
            partial(resurvey, distance=distance, binding=binding, support=self._support),
        )
        self._job = due_s, posts, self._pool.submit(lambda: job([make() for make in makers]))

    def _collect(self, now_s: float = np.inf) -> None:
        """Take up the result of a job that is due, waiting for it if need be."""
        if self._job is None or now_s < self._job[0]:
            return
        (_, posts, future), self._job = self._job, None
        findings = future.result()
        anchor = (
            None
            if any(station.fixed for station in findings.stations)
            else next((post for post in posts if post.source == "learned"), None)
        )
        before = anchor.place if anchor else None
        for index, (post, station) in enumerate(zip(posts, findings.stations, strict=True)):
            post.contradicted = index in findings.contradicted
            if index in findings.changed:
                self._wait_s = self._wait_s if post.source == "learned" or station.fixed else _FIRST_WAIT_S
                post.take(station)
        if anchor and anchor.place is not None and before is not None:
            # Nothing else holds the world in place.
            back = before @ np.linalg.inv(anchor.place)
            for post in posts:
                post.place = None if post.place is None else back @ post.place
        self._support = findings.support


def _same(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return bool(np.abs(first - second).max() < _SAME_POSE)
