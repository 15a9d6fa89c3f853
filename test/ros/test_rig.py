"""The node with several cameras."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from harness import BLANK, LATCHED, Client, node_arguments, roots, tree
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from fisheye_pose3d import InputError
from fisheye_pose3d.messages.topics import camera_names
from fisheye_pose3d.ros.health import ERROR, OK, WARN
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.node import PoseNode

DOWN = np.diag([1, -1, -1])
TWO = "images:=[cam/image_raw,far/image_raw]", "cameras:=[door,far]"


class Cameras:
    def __init__(self, client):
        self.client, self.statics = client, client.listen(TFMessage, "/tf_static", LATCHED)
        self.publishers = {
            "door": client.camera,
            "far": client.node.create_publisher(Image, "far/image_raw", 5),
        }

    def image(self, name, picture, seconds=None):
        message = self.client.image(picture, seconds)
        message.header.frame_id = f"{name}_optical"
        return message

    def send(self, *names, picture=BLANK):
        for name in names:
            self.publishers[name].publish(self.image(name, picture))


def test_tf_places_the_cameras_and_one_that_fails_leaves_the_other_going(threaded, picture, sample, tmp_path):
    sample.camera.save(tmp_path / "lens.yaml")
    with threaded("hall", *TWO, f"calibration:={tmp_path / 'lens.yaml'}") as (node, client):
        cameras = Cameras(client)
        places = {"door_optical": (0, 0, 3), "far_optical": (30, 0, 3)}
        links = make.transforms(
            Header(frame_id="map"), [*places], np.array([*places.values()]), np.array([DOWN] * 2)
        )
        client.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=links))
        client.until(lambda: "map" in node.node.pipeline.tf.locator.transforms.ancestors("far_optical"))
        both, got = partial(cameras.send, "door", "far", picture=picture), client.got
        for kind, topic in ((PoseStamped, "far/pose"), (CameraInfo, "far/camera_info"), (Image, "overlay")):
            client.listen(kind, f"fisheye_pose3d/{topic}", 1)
        (result, *_) = client.until(
            lambda: [one for one in got["skeletons"] if len(one.skeletons) == 2 * len(sample.labels)], both
        )
        near, far = np.split(np.array(sorted(roots(result).tolist())), 2)
        assert result.header.frame_id == "map"
        np.testing.assert_allclose(far - near, [(30, 0, 0)] * len(near), atol=0.05)
        assert near[:, 2] == pytest.approx(0.8, abs=0.4)

        own = "hall_fisheye_pose3d_floor_far"
        client.until(lambda: got["pose"] and got["camera_info"] and got["overlay"], both)
        assert (got["pose"][-1].pose.position.x, got["overlay"][-1].width) == (30, 1280)
        assert got["camera_info"][-1].header.frame_id == "far_optical"
        client.until(lambda: "map" in tree(cameras.statics).ancestors(own), both)
        np.testing.assert_allclose(tree(cameras.statics).lookup("far_optical", own, 0), np.eye(4), atol=1e-6)

        # The lens that was given doesn't fit these.
        bad = partial(cameras.send, "far", picture=BLANK[:20])
        status = client.status(lambda one: "a frame was dropped" in one.message, bad, of="camera far")
        assert status.level == WARN and status.values["pose source"] == "tf"
        assert client.status(lambda one: "far" in one.message, bad).level == WARN
        got["skeletons"].clear()
        client.until(
            lambda: any(len(one.skeletons) == len(sample.labels) for one in got["skeletons"]),
            lambda: (bad(), cameras.send("door", picture=picture)),
        )


def test_without_tf_the_world_hangs_under_the_first_camera_and_the_rest_are_reported(
    threaded, picture, tmp_path
):
    given = "height:=3", "up:=[0,0,-1]", f"saved_calibration:={tmp_path / 'rig.yaml'}"
    with threaded("room", *TWO, *given) as (_, client):
        cameras, world = Cameras(client), "room_fisheye_pose3d_floor"
        assert client.result(cameras.image("door", BLANK)).header.frame_id == world
        seen = partial(cameras.send, "door", picture=picture)
        client.until(lambda: any(one.skeletons for one in client.got["skeletons"]), seen)
        both = partial(cameras.send, "door", "far")
        assert client.status(lambda one: "is not placed" in one.message, both, of="camera far").level == WARN
        client.until(lambda: "door_optical" in tree(cameras.statics).ancestors(world), both)
        assert tree(cameras.statics).mount(world, "door_optical", 0)[1] == pytest.approx(3)
        assert all(len(tree(cameras.statics).ancestors(f"{name}_optical")) == 1 for name in ("door", "far"))
        assert (
            client.call(Trigger, "save_calibration").success and "door" in (tmp_path / "rig.yaml").read_text()
        )

        def one_lags():
            cameras.send("door")
            cameras.publishers["far"].publish(cameras.image("far", BLANK, 900))

        client.status(lambda one: "behind" in one.message, one_lags, of="camera far")
        client.change("input_timeout", 0.5)
        door = partial(cameras.send, "door")
        assert (
            "no images on /room/far"
            in client.status(lambda one: one.level == ERROR, door, of="camera far").message
        )
        client.status(lambda one: (one.level, one.values["cameras placed"]) == (WARN, "1 of 2"), door)
        client.status(lambda one: one.level == OK, door, of="camera door")
        client.status(lambda one: one.level == ERROR)


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("images:=[/a,/a/compressed]", "one camera twice"),
        ("images:=[/a,b c]", "parameter images"),
        ("cameras:=[a,a]", "2 different names"),
        ("cameras:=[a,b-c]", "'b-c' must be a letter"),
        ("camera_info:=[a,b,c]", "one for each"),
        ("calibration:=/no/rig.yaml", "/no/rig.yaml"),
        ("distance:=door,far", "like .door, window, 4.2"),
    ],
)
def test_a_bad_parameter_is_named(parameter, cause):
    with closing(Client("bad")), pytest.raises(InputError, match=cause):
        PoseNode(cli_args=node_arguments("bad", [*TWO, parameter]))


@pytest.mark.parametrize(
    ("topics", "names"),
    [
        ("/door/image_raw /a/b/image/compressed", "door a_b"),
        ("/left /right/ffmpeg", "left right"),
        ("/cam/left /cam/right", "cam_left cam_right"),
    ],
)
def test_cameras_are_named_by_their_topics(topics, names):
    assert camera_names(topics.split()) == names.split()
