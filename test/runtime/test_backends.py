import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import ray

from fisheye_pose3d import InputError, PoseEstimator
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sampling import sampling_maps
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.specs import SHIPPED, SPECS, WINDOW_PX, weights_path
from fisheye_pose3d.runtime.backend import choose_backend
from fisheye_pose3d.runtime.cuda import PaddedRunner
from fisheye_pose3d.runtime.eager import as_input
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.torch_frame import TorchFrame

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    "weights", [None, weights_path(SHIPPED, "student")], ids=["fast", "the student alone"]
)
def test_each_backend_is_within_15_mm_of_float32(device, weights, picture, sample):
    found, exact = (
        PoseEstimator("fast", weights, one)
        .estimate(picture, sample.camera, sample.up, sample.height_m)
        .people
        for one in (device, "eager")
    )
    assert len(found) == len(exact) == len(sample.labels)
    errors_m = [
        min(np.linalg.norm(person.joints - twin.joints, axis=-1).mean() for twin in exact) for person in found
    ]
    assert np.mean(errors_m) < 0.015


def test_views_sampled_on_a_device_are_those_of_the_cpu(picture, sample):
    directions = np.array([ray(10), ray(60, 40), ray(95, 200), ray(170)])
    views = Region(look_at(directions, sample.up + 0.1), np.outer([0.1, 0.5, 1.5, 0.2], [1, 1])).crop(
        (96, 128)
    )
    maps = sampling_maps(views, sample.camera)
    assert len({where.level for where in maps}) > 1
    host = DeviceFrame(picture).sample(maps, mirror=True)
    device = TorchFrame(picture, torch.device("cpu")).sample(maps, mirror=True).numpy()
    assert host[:3].std() > 10 and np.abs(host.astype(int) - device).mean((1, 2, 3)).max() < 0.6


@pytest.mark.parametrize("count", [1, 5, 70])
def test_padding_a_batch_changes_no_result(count):
    lifter, rng = Lifter().eval(), np.random.default_rng(0)
    inputs = [rng.random((count, *tensor.shape[1:])) for tensor in lifter.example_inputs()]
    (padded,) = PaddedRunner(lifter, torch.device("cpu"), lambda function: function)(*inputs)
    np.testing.assert_allclose(padded, lifter(*map(as_input, inputs))[0].detach(), atol=1e-5)


@pytest.mark.parametrize(("name", "size"), [("detector", WINDOW_PX), ("student", (96, 128))])
def test_a_network_compiled_for_fixed_shapes_gives_the_same_outputs(name, size, picture):
    pictures = np.array([picture[400 + 40 * row :, 500:][: size[1], : size[0]] for row in range(5)])
    fixed, free = (
        choose_backend("cpu", threads).load(SPECS[name], weights_path(SHIPPED, name)).forward(pictures)
        for threads in (1, 3)
    )
    for one, other in zip(fixed, free, strict=True):
        # Where there is no joint, the peak of a flat heatmap jumps with the rounding.
        assert np.median(np.abs(one - other)) < 0.02 * other.std()


@pytest.mark.parametrize("device", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there(device):
    with pytest.raises(InputError, match=device):
        choose_backend(device, 0)


FIRST_START = """
import gc, os, signal, sys
def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork"):
        os.write(2, f"tried {event} {arguments}".encode())
        os._exit(9)
sys.addaudithook(audit)
import numpy, fisheye_pose3d
first = fisheye_pose3d.PoseEstimator(device="cpu")
first.estimate(numpy.zeros((64, 64), "uint8"))
assert not [name for name in sys.modules if name.startswith(("rclpy", "torch", "fisheye_pose3d.training"))]

from fisheye_pose3d.networks.specs import SHIPPED, SPECS
from fisheye_pose3d.runtime.backend import choose_backend
second = choose_backend("cpu", 1).load(SPECS["lifter"], SHIPPED / "lifter.safetensors")
del first; gc.collect(); del second; gc.collect()
signal.signal(signal.SIGINT, lambda *_: None)
signal.raise_signal(signal.SIGINT)
"""


def test_a_first_start_needs_no_pytorch_ros_or_network_and_leaves_no_file_or_broken_signal(tmp_path):
    """`CI=true` alone would silence OpenVINO's telemetry, and hide a fault here."""
    hidden = ("CI", "GITHUB_ACTIONS", "OPENVINO_TELEMETRY_OPTOUT", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["HOME"] = str(tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", FIRST_START], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert not list(tmp_path.iterdir())
