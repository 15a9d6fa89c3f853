import subprocess
import sys

import pytest

from fisheye_pose3d import InputError
from fisheye_pose3d.ros.launch_arguments import POSE_ARGUMENTS, REPLAY_ARGUMENTS, RIG_ARGUMENTS, plan
from fisheye_pose3d.ros.parameters import entries

FILE = """
/robot/left/fisheye_pose3d: {ros__parameters: {height: 2, level_frame: mine, min_score: 5e-1}}
robot: {"*": {fisheye_pose3d: {ros__parameters: {threads: 1}}}}
/**: {ros__parameters: {height: 1, max_people: 7, qos_overrides: {/tf: {depth: 3}}}}
/**/other: {ros__parameters: {preset: accurate}}
fisheye_pose3d: {ros__parameters: {device: cuda}}
"""


def planned(tmp_path, text, **passed):
    (path := tmp_path / "my parameters.yaml").write_text(text)
    return plan(POSE_ARGUMENTS, {"params_file": str(path), "namespace": "left"} | passed, "/robot")


def test_arguments_win_over_the_nodes_section_and_that_over_wildcards(tmp_path):
    expected = {"level_frame": "mine", "min_score": 0.5, "threads": 1, "max_people": 7}
    expected["qos_overrides./tf.depth"] = 3
    assert planned(tmp_path, FILE).parameters == expected | {"height": 2}
    shown = planned(tmp_path, FILE, height="3", rviz="True")
    assert (shown.parameters, shown.rviz_frame, shown.warnings) == (expected | {"height": 3}, "mine", [])
    assert planned(tmp_path, FILE, namespace="/").parameters["device"] == "cuda"


@pytest.mark.parametrize(
    "text", ["", "/**:\n  ros__parameters:\n", "fisheye_pose3d: {ros__parameters: {height: 2}}"]
)
def test_a_file_that_sets_nothing_for_the_node_is_named(tmp_path, text):
    result = planned(tmp_path, text, rviz="true")
    assert result.parameters == {"level_frame": "robot_left_fisheye_pose3d_floor"}
    assert "has no parameters for /robot/left/fisheye_pose3d" in result.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "height: 2",
        "[1]",
        "{",
        "/**: {ros__parameters: 3}",
        "/**: {ros__parameters: {height: tall}}",
        "&a {b: *a}",
    ],
)
def test_a_bad_file_is_named(tmp_path, text):
    with pytest.raises(InputError, match=r"params_file .*my parameters"):
        planned(tmp_path, text)


def test_empty_arguments_are_not_passed():
    assert plan(POSE_ARGUMENTS, dict.fromkeys(POSE_ARGUMENTS, "")) == plan(POSE_ARGUMENTS, {})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("heigth", "2", "did you mean 'height'"),
        ("Namespace", "a", "did you mean 'namespace'"),
        ("param_file", "a", "did you mean 'params_file'"),
        ("rviz", "ture", "true or false"),
        ("params_file", "/no/such.yaml", "/no/such.yaml"),
    ],
)
def test_slips_are_named(name, text, cause):
    with pytest.raises(InputError, match=cause):
        plan(POSE_ARGUMENTS, {name: text})


def test_a_strange_argument_is_mentioned_unless_it_is_launchs_own():
    (warning,) = plan(POSE_ARGUMENTS, {"colour": "red", "launch-prefix": "gdb"}).warnings
    assert "'colour'" in warning


def test_replay_plays_into_the_node_on_its_clock():
    result = plan(REPLAY_ARGUMENTS, {"input": "a bag", "topic": "/a", "rviz": "0"})
    assert result.player == ["play", "a bag", "--clock", "--rate=1.0", "--topic=/a"]
    assert (result.parameters, result.rviz_frame) == ({"use_sim_time": True}, None)


@pytest.mark.parametrize("address", ["rtsp://me:secret@cam/a", "rtsp:/cam/?pwd=secret", "me:secret@cam/a"])
def test_an_address_is_kept_off_the_command_line_even_if_it_is_mistyped(address):
    result = plan(REPLAY_ARGUMENTS, {"input": address, "frame_id": "eye"})
    assert (result.address, result.player) == (address, ["--clock", "--rate=1.0", "--frame-id=eye"])


def test_a_rig_needs_its_images_and_one_camera_ignores_a_files(tmp_path):
    result = plan(RIG_ARGUMENTS, {"images": "[/a/image, '/b/image']", "nav2": "true"})
    assert entries(result.parameters["images"]) == ["/a/image", "/b/image"]
    assert result.remappings == [("~/people", "/people")]
    for passed, cause in (({}, "images:= must list"), ({"image": "/a"}, "did you mean 'images'")):
        with pytest.raises(InputError, match=cause):
            plan(RIG_ARGUMENTS, passed)
    assert planned(tmp_path, "/**: {ros__parameters: {images: [/a, /b], height: 2}}").parameters == {
        "height": 2
    }


def test_launch_needs_only_the_libraries_that_package_xml_gives_the_systems_python():
    program = "import sys; before = set(sys.modules); import fisheye_pose3d.ros.launch_arguments\n"
    program += (
        "print(*(name for name in sys.modules.keys() - before if hasattr(sys.modules[name], '__path__')))"
    )
    names = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    packages = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    assert packages == {"fisheye_pose3d", "numpy", "yaml"}
