"""Keeps a stream's calibration: found when people first appear, and refined as they move about."""

from collections import deque
from dataclasses import replace

import numpy as np

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.mount import camera_height, likeliest_up, people_evidence
from fisheye_pose3d.calibration.scene import Calibration
from fisheye_pose3d.calibration.survey import WITNESSES, Survey, survey
from fisheye_pose3d.geometry.sampling import Pyramid
from fisheye_pose3d.hints import Hints
from fisheye_pose3d.lifting import Body, lift
from fisheye_pose3d.pipeline import Pipeline

_SURVEY_EVERY_S = 2.0
_MAX_WITNESSES = 60
_NEW_PLACE_COSINE = np.cos(np.radians(8))
# The same few people are seen again and again, so each new sighting counts for less than one.
_WITNESS_WEIGHT = 0.5
_UP_STEP_COSINE = np.cos(np.radians(1.5))
_BLANK_SPREAD = 4.0


class OnlineCalibrator:
    """Each frame: `calibration_for`, then `learn`. Once people confirm it, only people change it."""

    def __init__(self, pipeline: Pipeline, hints: Hints) -> None:
        self._pipeline = pipeline
        self.hints = hints
        self.confirmed = False
        self._survey: Survey | None = None
        self._surveyed_s = -np.inf
        self._outdated = True
        self._from_this_frame = False
        self._places: list[Array] = []
        self._heights: deque[float] = deque(maxlen=_MAX_WITNESSES)

    @property
    def height(self) -> float | None:
        """As given, or from the feet seen so far."""
        return self.hints.height or (float(np.median(self._heights)) if self._heights else None)

    def calibration_for(self, image: Array, pyramid: Pyramid, now_s: float) -> Calibration:
        size, self._from_this_frame = (image.shape[1], image.shape[0]), False
        if self._survey is None or not self._survey.scene.camera.fits(*size):
            self._survey, self.confirmed, self._outdated = None, False, True
        if not self.confirmed and (self._outdated or now_s - self._surveyed_s >= _SURVEY_EVERY_S):
            self._look_around(image, pyramid, now_s)
        assert self._survey is not None
        camera = self.hints.camera_for(image) or self._survey.scene.camera.resized(*size)
        return replace(self._survey.calibration, camera=camera)

    def learn(self, bodies: list[Body]) -> None:
        """Count each clear person who stands somewhere new, so that sitting still moves nothing."""
        assert self._survey is not None
        clear = [body for body in bodies if body.sighting.score >= WITNESSES.min_score]
        if clear and not self.confirmed and not self._from_this_frame:
            # What was read from an empty or dark room must not be confirmed unseen.
            self._outdated = True
            return
        fresh = [body for body in clear if self._takes_new_place(body.sighting.region.direction)]
        if not fresh:
            return
        up = self._survey.calibration.up
        if height := camera_height(fresh, up):
            self._heights.append(height)
        if self.confirmed and self.hints.up is None:
            lifted = lift(self._pipeline.networks.lifter, [body.sighting for body in fresh], None)
            evidence = self._survey.up_evidence + _WITNESS_WEIGHT * people_evidence(lifted).sum(0)
            better = likeliest_up(evidence)
            calibration = replace(
                self._survey.calibration, up=better if better @ up < _UP_STEP_COSINE else up
            )
            self._survey = replace(self._survey, calibration=calibration, up_evidence=evidence)
        self.confirmed = True

    def _takes_new_place(self, place: Array) -> bool:
        known = self._places and (np.array(self._places) @ place).max() > _NEW_PLACE_COSINE
        if known or len(self._places) >= _MAX_WITNESSES:
            return False
        self._places.append(place)
        return True

    def _look_around(self, image: Array, pyramid: Pyramid, now_s: float) -> None:
        # Cameras often start with black frames, which say nothing of the lens.
        blank = bool(image[::8, ::8].std(axis=(0, 1)).max() < _BLANK_SPREAD)
        if blank and self._survey is not None:
            return
        old, new = self._survey, survey(self._pipeline, image, pyramid, self.hints)
        self._surveyed_s = now_s
        if (
            old is None
            or self._outdated
            or new.witnesses
            or (new.scene.has_circle and not old.scene.has_circle)
        ):
            self._survey, self._outdated, self._from_this_frame = new, blank, True
            self._places.clear()
            self._heights.clear()
