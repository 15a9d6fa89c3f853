"""The logic behind the outputs, which needs no optional package."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header
from support import LENS, LEVEL, ROOT, STANDING, frame_of, person
from visualization_msgs.msg import Marker, MarkerArray

from fisheye_pose3d import InputError
from fisheye_pose3d.calibration.sources import PROJECTIONS
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.messages.builders import body_boxes
from fisheye_pose3d.messages.markers import marker_array
from fisheye_pose3d.messages.scene import Scene
from fisheye_pose3d.ros import rep155
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.parameters import PARAMETERS, defaults_yaml

HEADER = Header(frame_id="eye")


def test_markers_follow_rvizs_rules_and_keep_one_colour_an_id():
    first = marker_array(make, HEADER, frame_of(person(number=1), person(number=2, velocity=(1, 0, 0))))
    clear, *markers = deserialize_message(serialize_message(first), MarkerArray).markers
    assert (clear.action, clear.ns, clear.header) == (Marker.DELETEALL, "", HEADER)
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers) == 7
    assert all(marker.ns and marker.lifetime.sec and (marker.points or marker.text) for marker in markers)
    later = marker_array(make, HEADER, frame_of(person(number=2))).markers[1]
    same = [
        abs(marker.color.r - later.color.r) + abs(marker.color.g - later.color.g) < 1e-6 for marker in markers
    ]
    assert same == [marker.id == 2 for marker in markers]


@pytest.mark.parametrize("kind", [np.float32, int])
def test_numpy_numbers_survive_serialisation(kind):
    (point,) = make.points(np.array([1, 2, 3], kind))
    assert deserialize_message(serialize_message(point), type(point)).z == 3


@pytest.mark.parametrize("pose", [STANDING, STANDING @ turn("x", np.pi / 2)], ids=["standing", "lying"])
def test_the_3d_box_is_upright_and_holds_the_body(pose):
    someone = person(pose=pose)
    centre, rotation, size = (part[0] for part in body_boxes(someone.joints[None], LEVEL))
    np.testing.assert_allclose(rotation[:, 2], LEVEL, atol=1e-9)
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert (np.abs((someone.joints - centre) @ rotation) < size / 2).all() and size.prod() < 0.5


def test_rep_155_skeleton_has_a_neck_and_stays_in_range():
    someone = person()
    joints = rep155.skeleton_2d(someone, (LENS.width, LENS.height))
    np.testing.assert_allclose(
        joints[[1, 2, 13], :2] * 1280 - 0.5,
        [someone.pixels[5:7].mean(0), someone.pixels[6], someone.pixels[15]],
    )
    assert joints.shape == (18, 3) and rep155.skeleton_2d(someone, (100, 100)).max() == 1


@pytest.mark.parametrize("box", [(50, 50, 20, 60, 0), (-40, 500, 10, 10, 30)])
def test_rep_155_crops_are_128_square(box):
    crop = rep155.cropped(
        np.full((100, 100, 3), 9, np.uint8), rep155.region_of_interest(person(box=box), (100, 100))
    )
    assert crop.shape == (128, 128, 3) and crop[64, 64, 0] == 9


def test_rep_155_heads_look_where_the_face_does():
    turned, flat = STANDING.copy(), STANDING.copy()
    turned[:5], flat[:5] = STANDING[:5] @ turn("y", np.pi / 2), STANDING[0]
    centres, axes = rep155.head_poses(np.array([STANDING, turned, flat]))
    np.testing.assert_allclose(centres[0], (0, -0.67, 0))
    np.testing.assert_allclose(axes[:, :, 0], [(0, 0, -1), (1, 0, 0), (0, 0, -1)], atol=0.11)
    np.testing.assert_allclose(axes[:, :, 2], [LEVEL] * 3, atol=0.11)


def test_a_scene_moves_with_its_velocities_covariances_and_cameras():
    pose, someone = np.eye(4), replace(person(velocity=(1, 0, 0)), root_covariance=np.diag([1.0, 2, 3]))
    pose[:3, :3], pose[:3, 3] = turn("z", np.pi / 2), (10, 0, 0)
    scene = Scene([someone], LEVEL, {"door": np.eye(4)}).moved(pose)
    (moved,) = scene.people
    got = [moved.root, moved.velocity, moved.root_covariance.diagonal(), scene.up]
    np.testing.assert_allclose(got, [(10, 0, 3), (0, 1, 0), (2, 1, 3), (1, 0, 0)], atol=1e-9)
    *_, pyramid, name = marker_array(make, HEADER, scene, scene.cameras).markers
    assert (pyramid.points[0].x, len(pyramid.points), name.text) == (10, 16, "door")


def test_the_projections_are_the_librarys():
    assert PARAMETERS["projection"].choices == PROJECTIONS


def test_rep_155_ids_start_with_a_letter_and_differ_between_nodes():
    prefixes = {rep155.body_prefix(f"/camera{number}/fisheye_pose3d") for number in range(20)}
    assert len(prefixes) == 20 and all(prefix.isalpha() for prefix in prefixes)


def test_the_config_file_holds_the_declared_defaults():
    text = (ROOT / "config/default.yaml").read_text()
    assert text == defaults_yaml()
    assert yaml.safe_load(text)["/**"]["ros__parameters"] == {
        name: one.default for name, one in PARAMETERS.items()
    }


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("height", "3", 3.0),
        ("up", "[0, 0.5, -1]", [0, 0.5, -1]),
        ("up", "0 0 -1", [0, 0, -1]),
        ("compressed", "True", True),
        ("fixed_frame", "1", "1"),
    ],
)
def test_launch_arguments_as_people_type_them(name, text, value):
    assert PARAMETERS[name].parsed(text) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [("height", "2,5"), ("height", ".nan"), ("up", "0 1"), ("max_people", "1.5"), ("preset", "quick")],
)
def test_bad_values_name_the_parameter(name, text):
    with pytest.raises(InputError, match=f"parameter {name} must be"):
        PARAMETERS[name].parsed(text)
