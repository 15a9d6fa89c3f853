"""A bag's images, each with the lens, pose and mount that the bag gives for it."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fisheye_pose3d.calibration.files.camera_info import InfoReader
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.bags.reader import Bag
from fisheye_pose3d.io.bags.salvage import Record
from fisheye_pose3d.io.frames import BagChoices, Source, SourceFrame
from fisheye_pose3d.messages.bag_types import CAMERA_INFO, IMAGE_TYPES
from fisheye_pose3d.messages.decoder import ImageDecoder, Picture
from fisheye_pose3d.messages.locator import Locator
from fisheye_pose3d.messages.topics import base_topic, info_topics
from fisheye_pose3d.messages.transforms import nanoseconds, tf_name

# An image's transforms are often recorded a moment after it.
_HOLD_NS, _MAX_HELD = 200_000_000, 8
_log = logging.getLogger(__name__)


class BagFrames(Source):
    def __init__(self, path: Path, choices: BagChoices, fps: float | None) -> None:
        self.bag, self._choices, self._given_fps = (bag := Bag(path)), choices, fps
        images = bag.topics(*IMAGE_TYPES)
        if choices.topic is None:
            # The same pictures twice, depth, and the node's own overlay are no choice at all.
            images = [
                topic
                for topic in images
                if base_topic(topic) not in set(images) - {topic}
                and not topic.endswith(("/compressedDepth", "fisheye_pose3d/overlay", "/cropped"))
            ] or images
        self.topic = bag.choose(images, choices.topic, "image", "--topic")
        self._info_topic = self._find_info_topic()
        self._tf_topics = [topic for topic in bag.kinds if topic.rpartition("/")[2] in ("tf", "tf_static")]
        self._infos, self.locator = InfoReader(self.topic), Locator(choices.fixed_frame, choices.floor_frame)
        self._camera: Camera | None = None
        self._info: Record | None = None
        self._unsent: list[tuple[Any, bool]] = []
        """The tf messages since the last frame that was given."""
        self._warned: set[str] = set()
        super().__init__(bag.files, bag.counts[self.topic], fps or self._rate(), bag.problems)

    def close(self) -> None:
        self.bag.close()

    def _find_info_topic(self) -> str | None:
        infos, wanted = self.bag.topics(CAMERA_INFO), self._choices.camera_info
        if wanted is not None:
            return self.bag.choose(infos, wanted, "CameraInfo", "--camera-info") if wanted != "none" else None
        return next(
            (topic for one in info_topics(self.topic) for topic in infos if f"/{topic.strip('/')}" == one),
            None,
        )

    def _rate(self) -> float:
        times_ns = [record.logged_ns for record in islice(self.bag.records([self.topic]), 20)]
        return (
            1e9 * (len(times_ns) - 1) / span_ns
            if (span_ns := max(times_ns, default=0) - min(times_ns, default=0))
            else 30.0
        )

    def __iter__(self) -> Iterator[SourceFrame]:
        previous_ns = None
        for index, (picture, logged_ns) in enumerate(self._pictures()):
            if picture is None:
                continue
            # Stamps that a driver left unset would make the result depend on this machine's speed.
            stamp_ns = nanoseconds(picture.header.stamp)
            unset = stamp_ns == previous_ns or (stamp_ns == 0 and logged_ns > 10**9)
            previous_ns, stamp_s = stamp_ns, (logged_ns if unset else stamp_ns) / 1e9
            if index < self.wanted.start:
                self._unsent = [(message, static) for message, static in self._unsent if static]
            stamp_s = index / self._given_fps if self._given_fps else stamp_s
            if not self.wants(index, stamp_s):
                continue
            try:
                image = picture.bgr()
            except InputError as error:
                self.note(f"{self.bag.path}: frame {index}: {error}")
                continue
            frame_id = tf_name(picture.header.frame_id) or "camera"
            self._use_info(self._info, (image.shape[1], image.shape[0]))
            unsent, self._unsent = self._unsent, []
            frame = SourceFrame(
                self.bag.path, index, image, stamp_s, stamp_ns, frame_id, self._camera, unsent
            )
            yield self._located(frame, stamp_ns / 1e9)

    def _pictures(self) -> Iterator[tuple[Picture | None, int]]:
        """Each frame's picture, or None if it is damaged, with the time of recording.

        A video's packets before its first key frame are no frames.
        """
        decoder, count = ImageDecoder(), 0
        for record in self._images():
            try:
                pictures: Sequence[Picture | None] = decoder.feed(self.bag.unpack(record))
            except InputError as error:
                self.note(f"{self.bag.path}: frame {count}: {error}")
                pictures = [None]
            yield from ((picture, record.logged_ns) for picture in pictures)
            count += len(pictures)
        held_back = decoder.flush()
        yield from ((picture, record.logged_ns) for picture in held_back)
        if not count and not held_back and decoder.packets_before_key_frame:
            self.note(f"{self.bag.path}: the video on {self.topic} has no key frame")

    def _images(self) -> Iterator[Record]:
        """Each image, once the messages round it have been read."""
        infos = [self._info_topic] if self._info_topic else []
        held: deque[Record] = deque()
        lenses = deque(islice(self.bag.records(infos), 1))
        for record in chain(self.bag.records({self.topic, *infos, *self._tf_topics}), [None]):
            while held and (
                record is None or len(held) > _MAX_HELD or record.logged_ns > held[0].logged_ns + _HOLD_NS
            ):
                while lenses and (self._info is None or lenses[0].logged_ns <= held[0].logged_ns):
                    self._info = lenses.popleft()
                yield held.popleft()
            if record is None:
                return
            if record.topic in self._tf_topics:
                with suppress(InputError, AttributeError):
                    message, static = self.bag.unpack(record), record.topic.endswith("static")
                    self.locator.transforms.add(message.transforms, static=static)
                    self._unsent += [(message, static)] * (static or bool(held))
            else:
                (held if record.topic == self.topic else lenses).append(record)

    def _use_info(self, record: Record | None, image: tuple[int, int] | None) -> None:
        if record is None:
            return
        try:
            self._camera = self._infos.camera(self.bag.unpack(record), image)
        except InputError as error:
            self._warn("info", f"{record.topic} is ignored: {error}")

    def _located(self, frame: SourceFrame, stamp_s: float) -> SourceFrame:
        locator = self.locator
        if self._choices.in_rig:
            location = locator.locate_in_rig(frame.frame_id, stamp_s)
            location = replace(location, pose=locator.fixed_pose(frame.frame_id, stamp_s, location.problems))
        else:
            location = locator.locate(frame.frame_id, stamp_s)
        for part, problem in location.problems.items():
            self._warn(part, problem)
        return replace(
            frame,
            pose=location.pose,
            up=location.up,
            height_m=location.height_m,
            likely_up=location.likely_up,
            mount=location.mount,
            mount_frame="" if location.mount is None else locator.floor_frame or "",
        )

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            _log.warning("%s: %s", self.bag.path, text)
