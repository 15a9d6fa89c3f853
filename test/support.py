"""Shared strategies and small builders."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import fisheye_pose3d
from fisheye_pose3d import Camera, Frame, Person

ROOT = Path(__file__).parents[1]
SAMPLE = Path(fisheye_pose3d.__file__).parent / "samples" / "ceiling.jpg"
LENS = Camera(380, 382, 640.5, 636.0, [0.02, -0.003, 0, 0], 1280, 1280)
LEVEL = np.array([0.0, -1, 0])

# Root-relative, in a level camera's axes, facing the camera.
STANDING = np.array(
    [(0, -0.66, -0.1), (0.03, -0.69, -0.08), (-0.03, -0.69, -0.08), (0.07, -0.67, 0), (-0.07, -0.67, 0),
     (0.17, -0.5, 0), (-0.17, -0.5, 0), (0.21, -0.23, 0), (-0.21, -0.23, 0),
     (0.22, 0, -0.05), (-0.22, 0, -0.05),
     (0.1, 0, 0), (-0.1, 0, 0), (0.1, 0.41, 0), (-0.1, 0.41, 0), (0.1, 0.82, 0), (-0.1, 0.82, 0)]
)  # fmt: skip

seeds = st.integers(0, 2**32 - 1)
rotations = seeds.map(lambda seed: Rotation.random(random_state=seed).as_matrix())
directions = rotations.map(lambda rotation: rotation[0])
cameras = st.builds(
    lambda f, aspect, cx, cy, k1, k2: Camera(f, f * aspect, cx, cy, [k1, k2, 0, 0], 1280, 960),
    st.floats(200, 600),
    st.floats(0.9, 1.1),
    st.floats(560, 720),
    st.floats(400, 560),
    st.floats(-0.04, 0.08),
    st.floats(-0.002, 0.005),
)


def ray(theta_deg, bearing_deg=0.0):
    theta, bearing = np.radians([theta_deg, bearing_deg])
    return np.array([np.sin(theta) * np.cos(bearing), np.sin(theta) * np.sin(bearing), np.cos(theta)])


def person(root=(0, 0, 3), number=1, box=(640, 640, 60, 200, 0), velocity=(0, 0, 0), pose=STANDING):
    joints = pose + root
    fields = np.array(box, float), joints, LENS.project(joints), np.full(17, 0.9), 0.01 * np.eye(3)
    return Person(number, 0.8, *fields, np.array(velocity, float), "standing")


def frame_of(*people):
    return Frame(list(people), LENS, LEVEL, 0.9)


def misshapen(document):
    """Copies of a JSON document, each with one part replaced by something of another kind."""
    yield from (None, "x", -1, 1e300, [], [[]], [None], {}, {"a": []})
    if isinstance(document, dict):
        for key, value in document.items():
            yield from (document | {key: other} for other in misshapen(value))
    elif isinstance(document, list) and document:
        yield from ([other, *document[1:]] for other in misshapen(document[0]))


def shared(relative):
    """A file of the reference data beside the checkout; the test is skipped without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the reference data {relative} is not beside this checkout")
    return path


def command(*arguments, **options):
    line = [sys.executable, "-m", "fisheye_pose3d", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=600, **options)


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def video_packets(pictures, encoder="libx264", **options):
    """Each packet as a camera would send it, with the index of its picture. Every fifth is a key frame."""
    codec = av.CodecContext.create(encoder, "w")
    codec.height, codec.width = pictures[0].shape[:2]
    codec.pix_fmt, codec.gop_size, codec.time_base = "yuv420p", 5, Fraction(1, 30)
    own = {
        "libx264": {"x264-params": "scenecut=0:b-adapt=0"},
        "libx265": {"x265-params": "log-level=none:scenecut=0"},
    }
    codec.options = {"preset": "ultrafast", "crf": "12", "bf": "0"} | own[encoder] | options
    frames = [av.VideoFrame.from_ndarray(picture, "bgr24") for picture in pictures]
    for index, frame in enumerate(frames):
        frame.pts = index
    return [(packet.pts, bytes(packet)) for frame in (*frames, None) for packet in codec.encode(frame)]


def signature(shade, telling=1.0):
    """The likeness of one shade with itself is 5, and with one that is 1 away -2.5, both times `telling`."""
    angle = 2 * np.pi / 3 * shade
    return np.pad(np.sqrt(5 * telling) * np.array([[np.cos(angle), np.sin(angle)]]), ((0, 0), (1, 45)))
