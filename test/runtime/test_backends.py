import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from fisheye_pose3d import InputError, PoseEstimator
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.weights import SHIPPED, weights_path
from fisheye_pose3d.runtime.backend import choose_backend

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("device", ["eager", pytest.param("cuda", marks=needs_gpu)])
def test_backends_agree(device, estimator, picture, sample):
    hints = sample.camera, sample.up, sample.height_m
    int8, other = (
        one.estimate(picture, *hints).people for one in (estimator, PoseEstimator("fast", device=device))
    )
    assert len(int8) == len(other) > 0
    for person in int8:
        assert min(np.linalg.norm(person.joints - twin.joints, axis=-1).mean() for twin in other) < 0.06


@pytest.mark.parametrize("device", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there(device):
    with pytest.raises(InputError, match=device):
        choose_backend(device, 0)


def test_a_broken_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    inputs = [tensor.numpy() for tensor in Lifter().example_inputs()]

    def lifted():
        return choose_backend("cpu", 1).load(Lifter, weights_path(SHIPPED, Lifter))(*inputs)[0]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = lifted()
    (cached,) = tmp_path.rglob("*.bin")
    cached.write_bytes(cached.read_bytes()[:1000])
    np.testing.assert_array_equal(lifted(), expected)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached))
    np.testing.assert_array_equal(lifted(), expected)


OFFLINE = """
import os, sys
def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork"):
        os.write(2, f"tried {event} {arguments}".encode())
        os._exit(9)
sys.addaudithook(audit)
import numpy, fisheye_pose3d
fisheye_pose3d.PoseEstimator(device="cpu").estimate(numpy.zeros((64, 64), "uint8"))
assert not [name for name in sys.modules if name.startswith(("rclpy", "fisheye_pose3d.training"))]
"""


def test_a_first_start_reaches_for_no_network_and_needs_neither_ros_nor_training(tmp_path):
    """`CI=true` alone would silence OpenVINO's telemetry, and hide a fault here."""
    hidden = ("CI", "GITHUB_ACTIONS", "OPENVINO_TELEMETRY_OPTOUT", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in hidden} | {
        "HOME": str(tmp_path)
    }
    result = subprocess.run([sys.executable, "-c", OFFLINE], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [".cache"]
