"""Calibrates from one frame for whatever no source gives, and holds the sources against it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fisheye_pose3d.calibration.checks import judge_height, judge_lens, judge_up
from fisheye_pose3d.calibration.floor import floor_drops, floor_under
from fisheye_pose3d.calibration.notices import Notices
from fisheye_pose3d.calibration.room import Room, Senses, Up
from fisheye_pose3d.calibration.sources import Claim, Sources, Verdict
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.runtime.frame import DeviceFrame

# A hint that this many stills could not judge is left alone. The last few dozen hints are remembered.
_TRIES, _REMEMBERED = 3, 192


class StillCalibrator:
    """Remembers which given hints it has judged. They are used regardless, so no result depends on that."""

    def __init__(self, senses: Senses) -> None:
        self._senses, self._notices = senses, Notices()
        self._tries: deque[object] = deque(maxlen=_REMEMBERED)

    def observe(
        self,
        frame: DeviceFrame,
        sources: Sources,
        find: Callable[[Calibration], Observations],
        *,
        check: bool,
    ) -> tuple[Calibration, Observations, float | None]:
        """The calibration, whom `find` sees under it, and the height. `check` is for what was given."""
        sources.check_size(frame.image)
        room = Room(self._senses, frame.image, sources.stated_projection)

        def judged(claim: Claim[Any], judge: Callable[[], Verdict]) -> Sources:
            given = claim.rank == "given"
            if claim.value is None or (given and (not check or self._tries.count(claim.key) >= _TRIES)):
                return sources
            verdict = judge()
            self._tries.extend([claim.key] * given * (1 if verdict.fault is None else _TRIES))
            return sources.judged([verdict])

        sources = judged(sources.lens, lambda: judge_lens(room, sources.lens, at_a_glance=True))
        camera, found = sources.camera_for(*room.size), list[Up]()

        def on_up() -> Verdict:
            if sources.up.rank == "given" and sources.is_doubted(sources.lens):
                return Verdict(sources.up, "")  # Through a wrong lens, the picture says nothing against it.
            if (verdict := judge_up(room.guess_up(camera), sources.up)).fault == "":
                return verdict
            found.append(room.find_up(frame, camera, sources.up.value))
            return judge_up(found[0], sources.up)

        sources = judged(sources.up, on_up)
        up, up_sigma_deg = sources.up.value, sources.up.sigma
        if up is None:
            learned = found[0] if found else room.find_up(frame, camera)
            up, up_sigma_deg = learned.direction, learned.sigma_deg
        lens_sigma_deg = sources.lens.sigma if camera else room.lines.belief.sigma_deg
        while True:
            height = sources.height
            calibration = Calibration(
                camera or room.lines.belief.stated_camera,
                up,
                height.value,
                lens_sigma_deg,
                height.sigma,
                up_sigma_deg,
                room.scene.features,
            )
            seen = find(calibration)
            floor = floor_under(floor_drops(seen, calibration), np.arange(len(seen)))
            sources = judged(height, partial(judge_height, floor, height, sources))
            if sources.height.is_like(height):
                self._notices.say(sources, lens_sigma_deg)
                return calibration, seen, height.value or (floor.height_m if floor else None)
