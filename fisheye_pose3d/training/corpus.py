"""The training data, with photographs and fisheye frames behind one interface."""

from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.datasets.annotations import Label, LabelledImage, read_dataset
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region, box_rays
from fisheye_pose3d.geometry.sampling import SamplingMap
from fisheye_pose3d.geometry.views import Projection, from_plane, look_at
from fisheye_pose3d.images import Framing, list_images, read_image

# COCO stops labelling people one by one at this count, so the rest of such a photo isn't empty.
_CROWD = 13
_PARTIAL_SHARE = 0.4
_MAX_CACHED_PIXELS = 640 * 480
used_images: ContextVar[list[Path]] = ContextVar("used_images")
"""While it is set, it collects the images that samples are made from, so that a bad one can be named."""


@dataclass(frozen=True)
class Shot:
    """A labelled image with the lens and up that its views are taken through."""

    image: LabelledImage
    camera: Camera
    up: Array

    @staticmethod
    def of(image: LabelledImage) -> "Shot":
        return Shot(image, image.assumed_camera(), image.assumed_up())

    @property
    def is_photo(self) -> bool:
        return self.image.camera is None

    @property
    def fully_labelled(self) -> bool:
        return not self.is_photo or len(self.image.labels) < _CROWD

    @property
    def boxed(self) -> list[Label]:
        """The labels whose boxes have a size."""
        return [label for label in self.image.labels if label.box[2:4].min() > 0]

    def outline(self, label: Label) -> Array:
        """Rays round a person."""
        return box_rays(label.box, self.camera)

    def region(self, label: Label) -> Region:
        return Region.of_box(label.box, self.camera, self.up)

    @cached_property
    def boxed_regions(self) -> Region:
        return Region.stack(list(map(self.region, self.boxed)))

    def slipped(self, labels: list[Label], share: float, log_size: float, rng: Generator) -> Region:
        """Their regions, with these sigmas of the centre, as a share of the extent, and of the log size."""
        true = Region.stack(list(map(self.region, labels)))
        shifts = rng.normal(0, share, (len(true), 2)) * true.extent
        centres = (true.rotation @ from_plane(shifts)[..., None])[..., 0]
        return Region(look_at(centres, self.up), true.extent * rng.lognormal(0, log_size, (len(true), 1)))

    def note_use(self) -> None:
        if (paths := used_images.get(None)) is not None:
            paths.append(self.image.path)

    def pixels(self) -> Array:
        self.note_use()
        small = self.camera.width * self.camera.height <= _MAX_CACHED_PIXELS
        image = (_read_cached if small else _read_last)(self.image.path, Framing(self.image.camera))
        if image.shape[:2] != (self.camera.height, self.camera.width):
            raise InputError(f"{self.image.path}: its size is not the one in the annotations")
        return image

    def picture(self, view: Projection) -> Array:
        return SamplingMap.of(view, self.camera).picture(self.pixels())


_read_cached = lru_cache(maxsize=4096)(read_image)
_read_last = lru_cache(maxsize=1)(read_image)


@dataclass(eq=False)
class Source:
    """One annotations file. `partial` says that it leaves bystanders unlabelled."""

    path: Path
    partial: bool = False
    shots: list[Shot] = field(init=False)

    def __post_init__(self) -> None:
        self.shots = [Shot.of(image) for image in read_dataset(self.path)]
        if missing := [shot.image.path for shot in self.shots if not shot.image.path.is_file()]:
            raise InputError(
                f"{self.path}: {missing[0]} is missing"
                + f", and {len(missing) - 1} more" * (len(missing) > 1)
            )

    @property
    def share(self) -> float:
        return _PARTIAL_SHARE if self.partial else 1.0

    @cached_property
    def people(self) -> list[tuple[Shot, Label]]:
        """Everyone with enough keypoints to learn a pose from."""
        return [
            (shot, label)
            for shot in self.shots
            for label in shot.image.labels
            if not label.ignore and (label.visibility > 0).sum() >= 3 and label.box[2:4].min() > 0
        ]

    @cached_property
    def labelled_joints(self) -> Array:
        """The joints that this source labels at all; LSP has no faces."""
        return np.any([label.visibility > 0 for _, label in self.people], axis=0)


@dataclass(frozen=True)
class Corpus:
    sources: list[Source]
    validation: list[Source]
    backgrounds: list[Shot]
    mocap: Path | None

    @staticmethod
    def load(
        data: list[Path],
        pose_data: list[Path],
        validation: list[Path],
        backgrounds: Path | None,
        mocap: Path | None,
    ) -> "Corpus":
        empty = []
        for path in list_images(backgrounds) if backgrounds else []:
            height, width = _read_cached(path).shape[:2]
            empty.append(Shot.of(LabelledImage(path, width, height, [])))
        read = cache(Source)
        sources = [read(path) for path in data] + [read(path, partial=True) for path in pose_data]
        return Corpus(sources, [Source(path) for path in validation], empty, mocap)

    def keeping(self, sources: list[Source], need: str) -> "Corpus":
        """The corpus with only `sources`; `need` says what was wanted if there are none."""
        if not sources:
            raise InputError(f"this stage needs --data with {need}")
        return replace(self, sources=sources)

    def shares(self) -> dict[Source, float]:
        """Each source once, with its share of the people drawn; one named twice has twice the share."""
        total = sum(source.share for source in self.sources)
        return {source: source.share * self.sources.count(source) / total for source in self.sources}

    def pick_source(self, rng: Generator, fisheye_share: float = 1.0) -> Source:
        shares = np.array(
            [source.share * (1 if source.shots[0].is_photo else fisheye_share) for source in self.sources]
        )
        return self.sources[rng.choice(len(shares), p=shares / shares.sum())]
