"""One topic's image messages to pictures: raw, JPEG or PNG, and H.264 or H.265 video."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import av
from av.video.codeccontext import VideoCodecContext

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.images import MAX_PIXELS, Levels
from fisheye_pose3d.messages.images import decode_message

# Drivers name the codec or their encoder: h264, H.264, libx264, h264_nvenc, hevc_vaapi, "h264;nv12;bgr8".
_CODECS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc"}
# H.264's units of kind 1 to 5 hold pixels.
_LAST_SLICE_KIND = 5
# Both standards let a picture be held back for at most 16 others. Headers are kept for twice as long.
_MAX_REORDERED = 32
# Ten seconds of a usual camera. Encoders send a key frame more often than that.
_KEY_FRAME_PATIENCE = 300


@dataclass(frozen=True)
class Picture:
    header: Any
    """Of the message that held it."""
    bgr: Callable[[], Array]
    """Makes the 8-bit pixels, or raises `InputError`. A picture that is skipped never pays for this."""


def _bgr(frame: "av.VideoFrame") -> Array:
    return frame.to_ndarray(format="bgr24")


def video_codec(message: Any) -> str | None:
    """FFmpeg's name for the codec, if the message is a packet of a video and not a whole picture."""
    is_packet = hasattr(message, "pts")
    named = message.encoding if is_packet else getattr(message, "format", "")
    codec = next((codec for codec, names in _CODECS.items() if re.search(names, named.lower())), None)
    if is_packet and not codec:
        raise InputError(f"the codec {named[:40]!r} is not supported, only H.264 and H.265")
    return codec


def _only_describes(packet: bytes) -> bool:
    """Some drivers send H.264's parameter sets apart. FFmpeg takes them in, but reports an error."""
    kinds = [header[0] & 0x1F for header in re.findall(rb"\0\0\x01(.)", packet, re.DOTALL)]
    return bool(kinds) and min(kinds) > _LAST_SLICE_KIND


class ImageDecoder:
    """Takes `Image`, `CompressedImage` and `FFMPEGPacket`, from rclpy or from a bag.

    Feed it every message, also those whose picture is not wanted: a video's pictures build on each other.
    """

    def __init__(self) -> None:
        self._levels = Levels()
        self._video: VideoCodecContext | None = None
        self._headers: dict[int, Any] = {}
        self._packets = 0
        self.packets_before_key_frame = 0
        """How many have come in a row that can't be decoded yet. 0 once there are pictures."""
        self._started = False

    def feed(self, message: Any) -> list[Picture]:
        """The pictures that are complete now. A video gives none before a key frame, and may reorder them."""
        if (codec := video_codec(message)) is None:
            return [Picture(message.header, partial(decode_message, message, self._levels))]
        if not len(message.data):
            raise InputError("the video packet is empty")
        if self._video is None or self._video.name != codec:
            self._video, self._started = VideoCodecContext.create(codec, "r"), False  # type: ignore[assignment]
            assert self._video
            self._video.options = {"max_pixels": str(MAX_PIXELS)}
        # FFmpeg hands a packet's pts on to its picture, which so finds its header again.
        packet = av.Packet(bytes(message.data))
        packet.pts = self._packets = self._packets + 1
        self._headers[self._packets] = message.header
        self._headers.pop(self._packets - _MAX_REORDERED, None)
        pictures = self._decode(packet)
        self._started |= bool(pictures)
        self.packets_before_key_frame = 0 if self._started else self.packets_before_key_frame + 1
        if (waited := self.packets_before_key_frame) >= _KEY_FRAME_PATIENCE:
            raise InputError(f"{waited} packets had no key frame, with its SPS and PPS, in Annex B form")
        return pictures

    def flush(self) -> list[Picture]:
        """Call it at the end, for the pictures that were held back, and after a packet was lost.

        Pictures then begin again at the next key frame, since those before it would be smeared.
        """
        if self._video is None or not self._video.is_open:
            return []
        pictures, self._started = self._decode(None), False
        self._video.flush_buffers()
        return pictures

    def _decode(self, packet: "av.Packet[Any] | None") -> list[Picture]:
        assert self._video
        try:
            frames = self._video.decode(packet)
        except av.FFmpegError as error:
            # Whoever joins a running stream can't read its packets until a key frame comes.
            if packet is None or not self._started or _only_describes(bytes(packet)):
                return []
            raise InputError(f"the video packet is corrupt: {error.strerror}") from error
        return [
            Picture(self._headers[frame.pts], partial(_bgr, frame))
            for frame in frames
            if frame.pts in self._headers
        ]
