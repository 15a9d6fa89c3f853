"""Nodes that are started in other ways."""

import array
import signal
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import fisheye_pose3d_msgs.msg
import pytest
from geometry_msgs.msg import Twist
from harness import BLANK, PATIENCE_S, Client, node_arguments
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger
from support import ROOT, SAMPLE, command, frame_of, person

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.files.camera_info import camera_from_info
from fisheye_pose3d.images import read_image
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.node import PoseNode


def test_two_nodes_side_by_side_one_compressed_with_a_calibration_file(threaded, picture, sample, tmp_path):
    sample.camera.save(tmp_path / "lens.yaml")
    given = f"calibration:={tmp_path / 'lens.yaml'}", "up:=[0,0,-1]", "height:=3", "compressed:=true"
    with (
        threaded("left", *given) as (_, left),
        threaded("right", "fixed_frame:=odom", "input_timeout:=0.1") as (right_node, right),
    ):
        left.listen(CameraInfo, "fisheye_pose3d/camera_info")
        publisher = left.node.create_publisher(CompressedImage, "cam/image_raw/compressed", 1)
        jpeg = CompressedImage(
            header=left.header(), format="jpeg", data=array.array("B", SAMPLE.read_bytes())
        )
        assert len(left.result(jpeg, publisher).skeletons) == len(sample.labels)
        assert camera_from_info(left.result(jpeg, publisher, "camera_info")) == sample.camera

        right.node.destroy_publisher(right.camera)
        publisher = right.node.create_publisher(CompressedImage, "cam/image_raw/compressed", 1)
        status = right.status(
            lambda status: "try compressed:=true" in status.message and "nobody" in status.message
        )
        assert "no images on /right/cam/image_raw: nobody publishes it" in status.message
        assert "/right/cam/image_raw/compressed" in status.message
        assert right.got["skeletons"] == []

        # Without tf there is a warning, and output goes on.
        publisher = right.node.create_publisher(Image, "cam/image_raw", 1)
        assert right.result(right.image(picture), publisher).skeletons
        right.until(lambda: "tracking without the camera's pose" in right_node.log)


def test_without_the_message_package_the_rest_runs(running):
    hide = "import sys; sys.modules['fisheye_pose3d_msgs.msg'] = sys.modules['tf2_msgs.msg'] = None\n"
    hide += "from fisheye_pose3d.cli import node_main; node_main()"
    with running("bare", line=[sys.executable, "-c", hide, *node_arguments("bare", [])]) as (node, client):
        client.listen(CameraInfo, "fisheye_pose3d/camera_info")
        assert client.result(client.image(BLANK), topic="camera_info").k[0] > 0
        assert node.log.count("~/skeletons is off") == 1 and "colcon build --base-paths" in node.log


@pytest.mark.parametrize(("name", "code"), [("node", 0), ("run", 130)])
def test_ctrl_c_during_the_first_imports_ends_quietly(name, code):
    interrupt = "sys.addaudithook(lambda _, details: details[:1] == ('typer',) and signal.raise_signal(2))"
    program = f"import signal, sys; {interrupt}; from fisheye_pose3d.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, name], capture_output=True, timeout=PATIENCE_S)
    assert (result.returncode, result.stderr) == (code, b"")


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("calibration:=/no/lens.yaml", "/no/lens.yaml"),
        ("weights:=/no/weights", "/no/weights"),
        ("camera_info:=a b", "parameter camera_info"),
        ("picture:=false", "Did you mean 'pictures'"),
    ],
)
def test_a_bad_parameter_is_named(parameter, cause):
    with closing(Client("bad")), pytest.raises(InputError, match=cause):
        PoseNode(cli_args=node_arguments("bad", [parameter]))


@pytest.mark.parametrize(("parameter", "cause"), [("min_score:=7", "from 0 to 1"), ("oops", "ROS arguments")])
def test_a_bad_parameter_gets_one_line_and_a_failure(parameter, cause):
    result = command("node", "--ros-args", "-p", parameter)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: ") and cause in result.stderr.splitlines()[-1]


def test_the_demo(estimator, tmp_path, sample):
    line = [sys.executable, "-m", "fisheye_pose3d.ros.demo", tmp_path / "demo.jpg"]
    output = subprocess.run(line, capture_output=True, text=True, check=True, timeout=400).stdout
    assert output.count("root at") == len(sample.labels) and f"saved {tmp_path}" in output
    assert read_image(tmp_path / "demo.jpg").std() > 20


def test_the_follower_example_turns_to_the_nearest_person_and_stops_without_one():
    with closing(Client("follow")) as client:
        commands = client.listen(Twist, "cmd_vel")
        publisher = client.node.create_publisher(
            fisheye_pose3d_msgs.msg.SkeletonArray, "fisheye_pose3d/skeletons", 1
        )
        line = [sys.executable, ROOT / "examples/follow_nearest.py", "--ros-args", "-r", "__ns:=/follow"]
        people = make.skeleton_array(client.header(), frame_of(person((4, 0, 4), 1), person((-1, 0, 3), 2)))
        with subprocess.Popen(line) as follower:
            try:
                client.until(
                    lambda: commands and commands[-1].linear.x > 0, lambda: publisher.publish(people)
                )
                assert commands[-1].angular.z > 0
                client.until(lambda: commands[-1] == Twist())
            finally:
                follower.terminate()


def test_the_calibration_is_saved_resumed_and_reset(threaded, picture, tmp_path):
    store = tmp_path / "kept.yaml"
    with threaded("keeper", f"saved_calibration:={store}") as (_, client):
        assert not client.call(Trigger, "save_calibration").success
        client.result(client.image(picture))
        assert client.call(Trigger, "save_calibration").success
    with threaded("keeper", f"saved_calibration:={store}") as (_, client):
        client.listen(CameraInfo, "fisheye_pose3d/camera_info")
        assert camera_from_info(client.result(client.image(picture), topic="camera_info")) == Camera.load(
            store
        )
        values = client.status(lambda status: status.values["calibration"] == "saved").values
        assert values["up source"] == "saved" and 0 < float(values["lens uncertainty (deg)"]) < 2
        assert client.call(Trigger, "reset_calibration").success
        client.result(client.image(picture))
        client.status(lambda status: status.values["calibration"] == "learned")
    assert [path.name for path in tmp_path.iterdir()] == ["kept.yaml.old"]
    store.write_bytes((tmp_path / "kept.yaml.old").read_bytes()[:100])
    with threaded("keeper", f"saved_calibration:={store}") as (node, client):
        assert client.result(client.image(picture)).skeletons
        client.until(lambda: f"is ignored: {store}" in node.log)


def test_play_feeds_the_node_a_looping_bag_on_simulated_time(threaded, walk):
    line = [
        sys.executable,
        "-m",
        "fisheye_pose3d",
        "play",
        walk / "bag",
        "--clock",
        "--loop",
        "--rate",
        "2",
        "--ros-args",
    ]
    line += ["-r", "image:=/replay/cam/image_raw", "-r", "camera_info:=/replay/cam/camera_info"]
    with threaded("replay", "use_sim_time:=true") as (_, client), subprocess.Popen(line) as player:
        try:
            got = client.got["skeletons"]
            client.until(lambda: any(a.header.stamp.sec > b.header.stamp.sec for a, b in pairwise(got)))
            client.status(lambda status: status.values["calibration"] == "camera_info")
            assert any(result.skeletons for result in got)
            assert client.got["diagnostics"][-1].header.stamp.sec < 4
        finally:
            player.send_signal(signal.SIGINT)
    assert player.returncode == 0
