"""Network cameras, on loopback: an HTTP one made here, and RTSP where MediaMTX is installed."""

import base64
import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import av
import cv2
import numpy as np
import pytest
from support import results

from fisheye_pose3d import InputError
from fisheye_pose3d.commands.inputs import opened
from fisheye_pose3d.commands.options import CameraOptions, SourceOptions
from fisheye_pose3d.io import live
from fisheye_pose3d.io.address import PASSWORD_VARIABLE
from fisheye_pose3d.io.rig_frames import moments
from fisheye_pose3d.io.sources import open_source

SECRET = "hunter2"
PASSWORD = f"{SECRET}/@ +é"


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Camera(ThreadingHTTPServer):
    """Sends Motion JPEG at 50 Hz. `state` may be set to "silent" or "off"."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host, self.state, self.file = f"127.0.0.1:{self.server_port}", "on", None
        self.url = f"http://admin:{quote(PASSWORD, safe='')}@{self.host}/{SECRET}?pwd={SECRET}"
        self.show(np.zeros((64, 64, 3), np.uint8))

    def show(self, image):
        self.jpeg = cv2.imencode(".jpg", image)[1].tobytes()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        allowed = (
            self.headers["Authorization"]
            == f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}"
        )
        self.send_response(401 if not allowed else 503 if camera.state == "off" else 200)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header(
            "Content-Type", "video/avi" if camera.file else "multipart/x-mixed-replace; boundary=next"
        )
        self.end_headers()
        with suppress(OSError):
            if allowed and camera.file:
                self.wfile.write(camera.file)
            while allowed and camera.state != "off" and not camera.file:
                if camera.state == "on":
                    head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                    self.wfile.write(head % len(jpeg := camera.jpeg) + jpeg + b"\r\n")
                time.sleep(0.02)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Camera() as camera:
        threading.Thread(target=camera.serve_forever, args=[0.01], daemon=True).start()
        yield camera
        camera.state = "off"
        camera.shutdown()


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    with serving() as camera:
        yield camera


def test_a_slow_reader_gets_the_newest_frame(camera):
    with closing(open_source(camera.url, None)) as source:
        frames = source.read_ahead()
        first = next(frames)
        until(lambda: source._arrived > first.index + 20)
        second = next(frames)
    assert second.index >= first.index + 20 and first.stamp_s < second.stamp_s == pytest.approx(
        time.time(), abs=5
    )


@pytest.mark.parametrize(("state", "said"), [("off", "the camera stopped"), ("silent", "it does not answer")])
def test_a_lost_camera_is_found_again(camera, caplog, capfd, monkeypatch, state, said):
    monkeypatch.setattr(live, "_READ_TIMEOUT_S", 0.3)
    with closing(open_source(camera.url, None)) as source:
        frames = source.read_ahead()
        next(frames)
        camera.state = state
        until(lambda: said in caplog.text)
        camera.show(np.full((48, 80, 3), 200, np.uint8))
        camera.state = "on"
        until(lambda: next(frames).image.shape == (48, 80, 3))
    assert f"http://{camera.host}: the camera is back" in caplog.text and not source.problems
    assert SECRET not in caplog.text + "".join(capfd.readouterr())


def test_a_live_rig_goes_on_without_a_lost_camera(camera):
    with serving() as other, opened([camera.url, other.url], CameraOptions(), SourceOptions()) as inputs:
        steps = moments(inputs.sources, inputs.offsets_s, threading.Event())
        until(lambda: "camera2" in next(steps))
        other.state = "off"
        until(lambda: all(list(next(steps)) == ["camera1"] for _ in range(5)))


def test_the_first_frame_that_cannot_be_used_is_named_at_once(camera, caplog):
    with closing(open_source(camera.url, None)) as source:
        for index in range(3):
            source.note(f"frame {index}: the lens is for another shape")
    assert caplog.messages == source.problems[:1] and len(source.problems) == 3


def test_the_password_may_be_in_the_environment(camera, monkeypatch):
    with pytest.raises(InputError, match="401"):
        open_source(f"http://admin@{camera.host}/", None)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with closing(open_source(f"http://admin@{camera.host}/", None)) as source:
        assert next(iter(source)).image.shape == (64, 64, 3)


def test_a_recording_is_no_camera(camera, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.mkv"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (64, 64))
    for _ in range(20):
        video.write(np.zeros((64, 64, 3), np.uint8))
    video.release()
    camera.file = (tmp_path / "a.mkv").read_bytes()
    with pytest.raises(InputError, match="not a live video"):
        open_source(camera.url, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "run http://admin:{secret}@{host}/",
            "http://{host}: the camera can't be opened: Server returned 401",
        ),
        ("calibrate http://admin:1/{secret}@{host}/", "write / as %2F"),
        ("run http://admin:{secret}/video", "is not like rtsp://"),
        ("run htp://admin:{secret}@{host}/", "must start with rtsp"),
        ("run http:/admin:{secret}@{host}/", "<address>: no such file"),
        ("run admin:{secret}@{host}/", "<address>: no such file"),
        ("run a.mp4 --camera http://admin:{secret}@{host}/", "<address>: No such file"),
        ("run a.mp4 --camera=http://{host}/?pwd={secret}", "<address>"),
        ("evaluate http://admin:{secret}@{host}/", "<address>"),
        ("http://admin:{secret}@{host}/", "No such command"),
        ("run /dev/null", "/dev/null: the camera can't be opened"),
    ],
)
def test_no_error_shows_the_password(cli, camera, capfd, line, cause):
    message = cli(*line.format(secret=SECRET, host=camera.host).split(), "--output", "out")
    assert cause.format(host=camera.host) in message and SECRET not in message + "".join(capfd.readouterr())


def test_a_run_stores_no_password_and_ctrl_c_ends_it_while_the_camera_is_away(camera, tmp_path, picture):
    camera.show(cv2.resize(picture, (400, 400), interpolation=cv2.INTER_AREA))
    line = [
        sys.executable,
        "-m",
        "fisheye_pose3d",
        "run",
        camera.url,
        "--output",
        tmp_path,
        "--format",
        "csv,trc,mcap",
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            until((tmp_path / "trc").exists)
            camera.state = "off"
            said = next(line for line in process.stderr if "trying again" in line)
        finally:
            process.send_signal(signal.SIGINT)
        said += "".join(process.communicate())
    assert process.returncode == 0 and "the camera sent" in said and SECRET not in said
    assert results(tmp_path)[0]["source"] == camera.host
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 7 and not any(SECRET.encode() in bytes(path) + path.read_bytes() for path in files)


@contextmanager
def rtsp_camera(folder, port):
    """H.264 through a real server, which asks readers for a password."""
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "admin", "pass": SECRET, "permissions": [{"action": "read"}]},
    ]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"rtspAddress": f"127.0.0.1:{port}"}
    settings |= {"rtspTransports": ["tcp"], "authInternalUsers": users, "paths": {"fisheye": {}}}
    (path := folder / "server.yml").write_text(json.dumps(settings))
    done = threading.Event()

    def publish():
        with av.open(f"rtsp://127.0.0.1:{port}/fisheye", "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
            stream = output.add_stream("libx264", 50, {"tune": "zerolatency", "g": "10"}, width=64, height=48)
            while not done.wait(0.02):
                output.mux(
                    stream.encode(
                        av.VideoFrame.from_ndarray(np.full((48, 64, 3), (0, 0, 200), np.uint8), "bgr24")
                    )
                )

    with subprocess.Popen(["mediamtx", path], stdout=subprocess.PIPE, text=True) as server:
        publisher = threading.Thread(target=publish)
        try:
            next(line for line in server.stdout if "listener opened" in line)
            publisher.start()
            next(line for line in server.stdout if "is publishing" in line)
            yield
        finally:
            done.set()
            with suppress(RuntimeError):
                publisher.join()
            server.terminate()


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="MediaMTX is not installed")
def test_rtsp_across_a_restart_of_the_server(tmp_path, caplog, capfd):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with rtsp_camera(tmp_path, port):
        with pytest.raises(InputError, match="401"):
            open_source(f"rtsp://admin:not{SECRET}@127.0.0.1:{port}/fisheye", None)
        source = open_source(f"rtsp://admin:{SECRET}@127.0.0.1:{port}/fisheye", None)
        first = until(source.newest)
    with closing(source), rtsp_camera(tmp_path, port):
        until(lambda: "is back" in caplog.text)
        assert until(source.newest).index > first.index
    assert first.image[0, 0] == pytest.approx((0, 0, 200), abs=5)
    assert SECRET not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize("trusted", [False, True])
def test_only_a_trusted_certificate_is_sent_a_request(tmp_path, monkeypatch, scheme, trusted):
    key, certificate, heard = tmp_path / "key.pem", tmp_path / "camera.pem", []
    line = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*line.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    def listen(server):
        with suppress(OSError), context.wrap_socket(server.accept()[0], server_side=True) as connection:
            heard.append(connection.recv(1000))

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=listen, args=[server], daemon=True)).start()
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            open_source(f"{scheme}://admin:{SECRET}@localhost:{server.getsockname()[1]}/video", None)
        thread.join(10)
    assert any(heard) == trusted
