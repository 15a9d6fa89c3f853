"""The launch files, where the real launch and launch_ros are installed."""

import shutil
import subprocess

import pytest
from harness import BLANK
from support import ROOT

pytest.importorskip("launch_ros")

from launch import LaunchDescription, LaunchService
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.substitutions import LaunchConfiguration

from fisheye_pose3d.ros import launch_actions


def include(**arguments):
    return IncludeLaunchDescription(str(ROOT / "launch/pose.launch.py"), launch_arguments=arguments.items())


@pytest.fixture
def launched(monkeypatch):
    """Runs a launch up to its nodes. Returns their parameters, and the arguments that are left."""

    def run(*entities):
        plans, left = [], {}

        def planning(context, arguments):
            passed = launch_actions._take_arguments(context, arguments)
            plans.append(launch_actions.plan(arguments, passed).parameters)

        monkeypatch.setattr(launch_actions, "_actions", planning)
        look = OpaqueFunction(function=lambda context: left.update(context.launch_configurations))
        (service := LaunchService()).include_launch_description(LaunchDescription([*entities, look]))
        assert service.run() == 0
        return plans, left

    return run


def test_a_second_camera_gets_nothing_of_the_first_and_nothing_is_left(launched):
    first = include(namespace="a", height="3", calibration="a.yaml")
    assert launched(first, include(namespace="b")) == ([{"height": 3, "calibration": "a.yaml"}, {}], {})


def test_the_including_files_own_arguments_stay_its_own(launched):
    own = {
        "height": "720",
        "device": "/dev/video0",
        "params_file": "nav2.yaml",
        "use_sim_time": "true",
        "preset": "fast",
    }
    declarations = [DeclareLaunchArgument(name, default_value=text) for name, text in own.items()]
    plans, left = launched(*declarations, include(preset=LaunchConfiguration("preset")), include())
    assert (plans, left) == ([{"preset": "fast", "use_sim_time": True}, {"use_sim_time": True}], own)


@pytest.fixture
def installed():
    if (
        not shutil.which("ros2")
        or subprocess.run(["ros2", "pkg", "prefix", "fisheye_pose3d"], capture_output=True).returncode
    ):
        pytest.skip("the package is not built with colcon and sourced")


def test_replay_launch(installed, running, walk):
    line = ["ros2", "launch", "fisheye_pose3d", "replay.launch.py", f"input:={walk / 'bag'}", "rate:=0.5"]
    with running("again", line=[*line, "namespace:=again", "max_people:=2", "nav2:=true"]) as (node, client):
        client.until(lambda: any(len(result.skeletons) == 2 for result in client.got["skeletons"]))
        assert not client.node.count_publishers("/again/fisheye_pose3d/people")
        assert client.status().values["fixed frame"] == "odom"
        client.until(lambda: node.process.poll() == 0)
    assert node.log.count("finished cleanly") == 2


def test_rig_launch(installed, running):
    line = ["ros2", "launch", "fisheye_pose3d", "rig.launch.py", "namespace:=both"]
    with running("both", line=[*line, "images:=[cam/image_raw,/b/image]", "rviz:=true"]) as (_, client):
        assert client.result(client.image(BLANK)).header.frame_id == "both_fisheye_pose3d_floor"
        client.status(lambda status: "no images on /b/image" in status.message, of="camera b")


def test_ros2_launch(installed, running, picture, tmp_path):
    own = "{max_people: 1, height: 3, up: [0, 0, -1], level_frame: '1'}"
    (file := tmp_path / "own.yaml").write_text(f"/launched/fisheye_pose3d: {{ros__parameters: {own}}}")
    line = ["ros2", "launch", "fisheye_pose3d", "pose.launch.py", "namespace:=launched", "max_people:=2"]
    line += ["image:=/launched/cam/image_raw", f"params_file:={file}", "camera_info:=none"]
    with running("launched", line=line) as (node, client):
        assert len(client.result(client.image(picture)).skeletons) == 2
        client.status(lambda status: status.values["height (m)"] == "3.00")
    assert "finished cleanly" in node.log
    for wrong, cause in (("calibration:=/no/lens.yaml", "/no/lens.yaml"), ("heigth:=2", "mean 'height'")):
        failed = subprocess.run([*line, wrong], capture_output=True, text=True, timeout=120)
        assert failed.returncode and cause in failed.stdout
