"""Upright, roomy pictures of people, with their labels, from which many different crops can be framed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import JOINTS, mid_hip
from fisheye_pose3d.geometry.views import View, to_plane
from fisheye_pose3d.networks.specs import CROP_SIZES
from fisheye_pose3d.training.batches import made_by_workers
from fisheye_pose3d.training.corpus import Shot
from fisheye_pose3d.training.stages.base import Batch, Sample, collate
from fisheye_pose3d.viz.progress import progress_bar

CUTOUT_SIZE = (208, 256)
CROP_HEIGHT_PX = 185
"""How much of a cut-out an unshaken crop shows. Labels are in this unit, from the centre."""
_OUTLINE_POINTS = 16
_CHUNK = 128
_MEMORY_SHARE = 0.6


@dataclass(frozen=True)
class Subject:
    """A labelled person, or a region that holds nobody. `judged` are the joints that their source labels."""

    shot: Shot
    what: Label | Region
    judged: Array | None = None

    def cut(self) -> Sample:
        shot, label = self.shot, self.what
        region = label if isinstance(label, Region) else shot.region(label)
        focal = region.crop(CROP_SIZES["hposenet"]).focal_px / CROP_SIZES["hposenet"][1]

        def spots(rays: Array) -> Array:
            return np.nan_to_num(to_plane(rays @ region.rotation) * focal, nan=-9)

        sample: Sample = {
            "cutout": shot.picture(View(region.rotation, focal * CROP_HEIGHT_PX, CUTOUT_SIZE)),
            "extent": region.extent * focal,
            "spots": np.zeros((JOINTS, 2)),
            "outline": np.zeros((_OUTLINE_POINTS, 2)),
            "visibility": np.zeros(JOINTS),
            "depth_m": np.full(JOINTS, np.nan),
            "judged": np.zeros(JOINTS) if self.judged is None else self.judged.astype(float),
            "person": 0.0,
            "labelled": 1.0,
            "min_scale": 0.35,
        }
        if isinstance(label, Region):
            return sample
        if (joints := label.joints_cam_m) is not None:
            sample["depth_m"] = np.linalg.norm(joints, axis=-1) - np.linalg.norm(mid_hip(joints))
        return sample | {
            "spots": spots(shot.camera.unproject(label.pixels)),
            "outline": np.resize(spots(shot.outline(label)), (_OUTLINE_POINTS, 2)),
            "visibility": label.visibility.astype(float),
            "person": float(label.visibility.any()),
            "labelled": float(label.visibility.any()),
            "min_scale": float(np.clip(36 / label.box[2:4].max(), 0.22, 0.9)),
        }


class Cutouts(Dataset[Batch | InputError]):
    """Subjects by row. The first rows can be held on a GPU; the rest are cut each time they are wanted."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self._held: Batch = {}
        self._held_rows = 0

    def __getitem__(self, first: int) -> Batch | InputError:
        try:
            return collate([subject.cut() for subject in self._subjects[first : first + _CHUNK]])
        except InputError as error:
            return error

    def hold(self, device: torch.device, memory_bytes: int, workers: int) -> None:
        count = min(len(self._subjects), int(_MEMORY_SHARE * memory_bytes / (3 * np.prod(CUTOUT_SIZE))))
        firsts = range(0, count, _CHUNK)
        chunks = made_by_workers(self, firsts, workers)
        with progress_bar() as bar:
            for first, chunk in zip(firsts, bar.track(chunks, description="cutting people out"), strict=True):
                if isinstance(chunk, InputError):
                    raise chunk
                for key, column in chunk.items():
                    if not first:
                        self._held[key] = column.new_empty(count, *column.shape[1:], device=device)
                    self._held[key][first : first + _CHUNK] = column[: count - first]
        self._held_rows = count

    def order(self, rows: Sequence[int]) -> Batch:
        """What a worker sends for `rows`: their numbers, and those of them that are not held."""
        for row in rows:
            self._subjects[row].shot.note_use()
        loose = [self._subjects[row].cut() for row in rows if row >= self._held_rows]
        return {"row": torch.tensor(rows)} | (collate(loose) if loose else {})

    def delivered(self, order: Batch) -> Batch:
        """Every row of an order that is on the device."""
        if not self._held_rows:
            return order
        whole = {key: column[order["row"] % self._held_rows] for key, column in self._held.items()}
        for key in whole.keys() & order.keys():
            whole[key][order["row"] >= self._held_rows] = order[key]
        return order | whole
