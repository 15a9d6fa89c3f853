"""Webcams and network cameras: always the newest frame, and a new connection when one is lost."""

import logging
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.images import MAX_PIXELS, Framing
from fisheye_pose3d.io.address import Address
from fisheye_pose3d.io.frames import POLL_S, Source, SourceFrame

# Opening waits for a key frame, which a camera sends every few seconds. Later, silence means a lost link.
_OPEN_TIMEOUT_S, _READ_TIMEOUT_S = 10.0, 5.0
# The pause before each new attempt doubles up to the second figure: cameras lock out eager clients.
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 5.0
# Over UDP, a fisheye's large key frames lose packets and smear. The probe need not count a second of frames.
_OPTIONS = {"rtsp_transport": "tcp", "fpsprobesize": "0"}
# A camera's title need not be UTF-8. PyAV 19 allows that, but Humble's Python gets an older one.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_USUAL_HZ = 30.0
_OWN_CERTIFICATE = "; if it signs its own certificate, set SSL_CERT_FILE to a copy of that"
_log = logging.getLogger(__name__)


class LiveCamera(Source):
    """A thread decodes every frame. Stamps are the time of arrival, and indices count all that arrived.

    FFmpeg's errors name the whole address, so only their `strerror` is passed on. Its log is off in PyAV.
    """

    live = True

    def __init__(self, camera: Address | Path, fps: float | None, framing: Framing) -> None:
        self._camera, self._framing = camera, framing
        stream = (connection := self._connect()).streams.video[0]
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        name = camera if isinstance(camera, Path) else Path(camera.host)
        super().__init__([name], 0, fps or float(stream.average_rate or _USUAL_HZ))
        self._arrived = 0
        self._newest: deque[tuple[int, float, av.VideoFrame]] = deque(maxlen=1)
        # Unix time that never steps, as the system's does when it is set.
        self._epoch_s = time.time() - time.monotonic()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._receive, args=[connection], name="camera", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1.0)  # It may be waiting for a silent camera.

    def note(self, problem: str) -> None:
        """The first is said at once. The others are listed at the end, which may be days away."""
        if not self.problems:
            _log.warning("%s", problem)
        super().note(problem)

    def __iter__(self) -> Iterator[SourceFrame]:
        return self.read_ahead()

    def read_ahead(self, stop: threading.Event | None = None) -> Iterator[SourceFrame]:
        """Nothing is read ahead here: it would be old by the time that it was used."""
        return islice(self._frames(stop or self._closed), self.max_frames)

    def _frames(self, stop: threading.Event) -> Iterator[SourceFrame]:
        while not stop.is_set():
            if frame := self.newest():
                yield frame
            else:
                time.sleep(POLL_S)

    def newest(self) -> SourceFrame | None:
        if not self._newest:
            if not self._thread.is_alive():
                raise RuntimeError(f"the thread that reads {self._camera} has ended")
            return None
        index, stamp_s, picture = self._newest.pop()
        image = self._framing.apply(picture.to_ndarray(format="bgr24"), 1, self._pixel_aspect)
        return SourceFrame(self.paths[0], index, image, stamp_s)

    def _connect(self) -> InputContainer:
        camera = self._camera
        url, kind = (str(camera), "v4l2") if isinstance(camera, Path) else (camera.secret_url, None)
        # FFmpeg would hand the password to any server, whatever its certificate.
        trust = {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}
        try:
            connection = av.open(
                url, "r", kind, _OPTIONS | trust, timeout=(_OPEN_TIMEOUT_S, _READ_TIMEOUT_S), **_ANY_TITLE
            )
        except av.FFmpegError as error:
            advice = _OWN_CERTIFICATE * (isinstance(camera, Address) and camera.uses_tls)
            raise InputError(f"{camera}: the camera can't be opened: {_cause(error)}{advice}") from None
        # A recording has a length. It would be read as fast as it downloads, over and over.
        if not connection.streams.video or (connection.duration or 0) > av.time_base:
            connection.close()
            raise InputError(f"{camera}: it is not a live video; download a recording first")
        connection.streams.video[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        return connection

    def _receive(self, first: InputContainer) -> None:
        connection: InputContainer | None = first
        pause_s, said = _FIRST_PAUSE_S, ""
        while not self._closed.is_set():
            problem = f"{self._camera}: the camera stopped"
            try:
                with connection or self._connect() as opened:
                    for picture in self._pictures(opened):
                        if said:
                            _log.warning("%s: the camera is back", self._camera)
                        pause_s, said = _FIRST_PAUSE_S, ""
                        self._keep(picture)
            except av.FFmpegError as error:
                problem += f": {_cause(error)}"
            except InputError as error:
                problem = str(error)
            if problem != said and not self._closed.is_set():
                _log.warning("%s; trying again", said := problem)
            self._closed.wait(pause_s)
            connection, pause_s = None, min(2 * pause_s, _LONGEST_PAUSE_S)

    def _pictures(self, connection: InputContainer) -> Iterator[av.VideoFrame]:
        for packet in connection.demux(connection.streams.video[0]):
            if self._closed.is_set():
                return
            with suppress(av.InvalidDataError):  # One damaged packet is no reason to start again.
                yield from packet.decode()

    def _keep(self, picture: av.VideoFrame) -> None:
        if self.wants(self._arrived, stamp_s := self._epoch_s + time.monotonic()):
            self._newest.append((self._arrived, stamp_s, picture))
        self._arrived += 1


def _cause(error: av.FFmpegError) -> str:
    return "it does not answer" if isinstance(error, av.ExitError) else str(error.strerror)
