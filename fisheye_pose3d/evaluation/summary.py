"""Every figure that a dataset's labels allow, with its interval: the content of `metrics.json`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation import metrics, rigs, video
from fisheye_pose3d.evaluation.matching import (
    Matching,
    across_seams,
    match_boxes,
    match_in_order,
    match_joints,
)
from fisheye_pose3d.evaluation.metrics import Tally
from fisheye_pose3d.evaluation.predict import Outcome
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg
from fisheye_pose3d.results import Person

CROWD = 15
"""A frame with more people than this is a crowd, and is reported apart."""
Figures = dict[str, Any]
_GROUPS = ("2d", "2d_crowds", "2d_with_crowds", "3d", "video", "tracking", "calibration", "delivery")
_RESAMPLES = 1000
_MAX_BLOCKS = 256
# A stream's neighbouring frames err alike, so they are resampled together.
_TRACKED_BLOCK_S = 1.0


class Scorer:
    """A sequence's first `warm_up_s` seconds are left out."""

    def __init__(self, warm_up_s: float = 0.0) -> None:
        self.scored = 0
        """How many frames were, dropped and unlabelled ones included."""
        self.time_s = 0.0
        """Of the last frame, from the first."""
        self._warm_up_s, self._start_s = warm_up_s, np.inf
        self._blocks: list[Tally] = []
        self._block_frames, self._room, self._block_start_s = 1, 0, 0.0
        self._identities, self._postures = metrics.Identities(), video.PostureChanges()
        self._frames, self._core_s = 0, 0.0

    def add(self, outcome: Outcome) -> Matching | None:
        """Returns the matching that the errors are measured on; None for a frame that has none."""
        truth, frame, stamp_s = outcome.truth, outcome.frame, outcome.truth.stamp_s or 0.0
        self._start_s = min(self._start_s, stamp_s)
        self.time_s = round(stamp_s - self._start_s, 6)
        if self.time_s < self._warm_up_s:
            return None
        tally, self.scored = self._block(outcome), self.scored + 1
        if outcome.recorded:
            people = sum(not label.ignore for label in truth.labels)
            tally["delivery", "frames"] += 1
            tally["delivery", "frames_dropped"] += frame is None
            tally["delivery", "people_in_dropped_frames"] += people * (frame is None)
            tally.mean(("delivery", "recall_with_dropped"), 0, people)
        if frame is None:
            return None
        # The first frame warms the networks up.
        self._frames, self._core_s = self._frames + 1, self._core_s + outcome.core_s * (self._frames > 0)
        if outcome.cameras:
            return self._add_rig_frame(tally, outcome, frame.people)
        add = self._add_boxed_frame if truth.labelling == "boxes" else self._add_clip_frame
        return add(tally, outcome, *across_seams(truth.labels, frame.people, truth.camera or frame.camera))

    def _add_boxed_frame(
        self, tally: Tally, outcome: Outcome, labels: list[Label], people: list[Person]
    ) -> Matching:
        matching = (match_in_order if outcome.true_boxes else match_boxes)(labels, people)
        for group in ("2d_crowds" if len(matching.labels) > CROWD else "2d", "2d_with_crowds"):
            metrics.count_2d(tally, group, matching)
            if not outcome.true_boxes:
                metrics.count_ranked(tally, group, labels, people)
        _count_delivered(tally, outcome, matching)
        if outcome.tracked and all(label.person_id is not None for label in labels):
            matching = self._identities.count(tally, matching, by_boxes=True)
            metrics.count_speeds(tally, matching)
        _count_calibration(tally, outcome)
        if any(label.joints_cam_m is not None for label in labels):
            in_3d = (match_in_order if outcome.true_boxes else match_joints)(labels, people)
            metrics.count_3d(tally, in_3d)
            return replace(in_3d, switches=matching.switches)
        return matching

    def _add_clip_frame(
        self, tally: Tally, outcome: Outcome, labels: list[Label], people: list[Person]
    ) -> Matching | None:
        self._postures.count(tally, people, outcome.truth.stamp_s or 0)
        if outcome.truth.labelling == "none":
            return None
        video.count_labelled(tally, matching := video.match_torsos(labels, people))
        _count_delivered(tally, outcome, matching)
        return self._identities.count(tally, matching)

    def _add_rig_frame(self, tally: Tally, outcome: Outcome, people: list[Person]) -> Matching | None:
        rigs.count_poses(tally, outcome.cameras)
        for one in outcome.cameras:
            if one.frame:
                tally.mean(("calibration", "ray_error_deg"), _ray_error_deg(one.lens, one.frame.camera))
        if outcome.truth.labelling == "none":
            return None
        metrics.count_3d(tally, matching := rigs.match_roots(outcome.truth.labels, people))
        metrics.count_false(tally, "3d", matching)
        rigs.count_shared_view(tally, matching)
        return self._identities.count(tally, matching)

    def figures(self) -> Figures:
        """`intervals` holds each mean's 95% bootstrap interval, over frames or blocks of them."""
        total = Tally()
        for block in self._blocks:
            total.absorb(block)
        derive = _Derivation(total)
        point = derive(np.array([list(total.values())]))
        draws = np.random.default_rng(0).multinomial(
            len(self._blocks), np.full(len(self._blocks), 1 / len(self._blocks)), _RESAMPLES
        )
        resampled = derive(draws @ np.array([[block.get(key, 0) for key in total] for block in self._blocks]))
        figures: Figures = {group: {} for group in _GROUPS}
        intervals: Figures = {}
        for (group, *rest), value in total.items():
            if group in figures and len(rest) == 1:
                figures[str(group)][rest[0]] = int(value)
        for (group, name), values in point.items():
            figures[group][name] = round(float(values[0]), 4) if np.isfinite(values[0]) else None
            if len(self._blocks) > 1 and np.isfinite(values[0]):
                intervals.setdefault(group, {})[name] = (
                    np.nanpercentile(resampled[group, name], [2.5, 97.5]).round(4).tolist()
                )
        ids = {side: sum(key[0] == side for key in total) for side in ("found id", "true id")}
        counts = {"ids": ids["found id"], "true_ids": ids["true id"]}
        figures["tracking"] = figures["tracking"] | counts if ids["true id"] else {}
        if figures["tracking"] and not figures["2d_with_crowds"]:  # Boxes overlap whoever passes by.
            figures["tracking"]["shared_ids"] = metrics.shared_ids(total)
        if not figures["2d_crowds"]:
            figures["2d_with_crowds"] = {}
        figures = {group: values for group, values in figures.items() if values}
        core_ms = round(1000 * self._core_s / (self._frames - 1), 2) if self._core_s else None
        return figures | {
            "core_ms_per_frame": core_ms,
            "intervals": {g: v for g, v in intervals.items() if g in figures},
        }

    def _block(self, outcome: Outcome) -> Tally:
        stamp_s = outcome.truth.stamp_s or 0.0
        early = outcome.tracked and 0 < stamp_s - self._block_start_s < _TRACKED_BLOCK_S
        if not self._blocks or (self._room <= 0 and not early):
            if len(self._blocks) == _MAX_BLOCKS:
                for first, second in zip(self._blocks[::2], self._blocks[1::2], strict=True):
                    first.absorb(second)
                self._blocks = self._blocks[::2]
                self._block_frames = 2 * max(self._block_frames, self._frames // _MAX_BLOCKS)
            self._blocks.append(Tally())
            self._room, self._block_start_s = self._block_frames, stamp_s
        self._room -= 1
        return self._blocks[-1]


class _Derivation:
    """From rows of sums, in the order of `total`'s keys, to each figure that is not a plain count."""

    def __init__(self, total: Tally) -> None:
        self._keys, self._pairing = list(total), metrics.best_pairing(total)

    @np.errstate(invalid="ignore", divide="ignore")
    def __call__(self, rows: Any) -> dict[tuple[str, str], Any]:
        sums: Mapping[tuple[Any, ...], Any] = dict(zip(self._keys, rows.T, strict=True))
        figures = {
            key[:2]: sums[key] / sums[(*key[:2], "of")]
            for key in sums
            if key[0] in _GROUPS and key[2:] == ("sum",)
        }
        for group in {key[1] for key in sums if key[0] == "ranked"}:
            scores = sorted({key[2] for key in sums if key[:2] == ("ranked", group)}, reverse=True)
            hits, counts = (
                np.array([sums["ranked", group, score, part] for score in scores]).T for part in ("sum", "of")
            )
            figures[group, "ap50"] = np.array(
                [
                    metrics.average_precision(*row) if row[2] else np.nan
                    for row in zip(hits, counts, sums[group, "people"], strict=True)
                ]
            )
        true, found = ([sums[key] for key in sums if key[0] == side] for side in ("true id", "found id"))
        if true:
            same = sum(sums.get(key, 0) for key in self._pairing)
            figures["tracking", "idf1"] = 2 * same / sum(true + found)
            figures["tracking", "id_recall"] = same / sum(true)
        return figures


def _count_delivered(tally: Tally, outcome: Outcome, matching: Matching) -> None:
    if outcome.recorded:
        tally.mean(("delivery", "recall_with_dropped"), len(matching.pairs), 0)


def _count_calibration(tally: Tally, outcome: Outcome) -> None:
    truth, frame = outcome.truth, outcome.frame
    assert frame is not None
    for name in ("ray_error_deg", "up_error_deg", "height_error_share"):
        tally.mean(("calibration", name), 0, 0)
    if truth.camera and outcome.has_lens:
        tally.mean(("calibration", "ray_error_deg"), _ray_error_deg(truth.camera, frame.camera))
    if truth.up is not None and not outcome.recorded:
        tally.mean(("calibration", "up_error_deg"), angles_deg(truth.up, frame.up))
    if truth.height_m and frame.height:
        tally.mean(("calibration", "height_error_share"), abs(frame.height / truth.height_m - 1))


# One for each camera of a large rig.
_ray_error_deg = lru_cache(maxsize=16)(ray_error_deg)


def summarise(outcomes: Iterable[Outcome]) -> Figures:
    scorer = Scorer()
    for outcome in outcomes:
        scorer.add(outcome)
    return scorer.figures()
