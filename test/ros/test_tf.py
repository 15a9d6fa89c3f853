"""The node with tf."""

import numpy as np
import pytest
from harness import BLANK, LATCHED, roots, tree
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.ros.messages import make

# Looking down: an optical frame, and the body frame that goes with it.
OPTICAL = np.diag([1, -1, -1])
BODY = OPTICAL @ np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


def mount(client, height_m, rotation=OPTICAL):
    link = make.transform(Header(frame_id="base"), "eye", np.array([0, 0, height_m]), rotation)
    client.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))
    return client.listen(TFMessage, "/tf_static", LATCHED)


@pytest.mark.parametrize("rotation", [OPTICAL, BODY], ids=["optical", "body"])
def test_people_are_tracked_in_odom_and_are_right_in_the_frame_that_is_named(
    threaded, picture, sample, rotation
):
    with threaded("robot", "level_frame:=floor", "up:=[0,0,-1]", "height:=3.0") as (node, client):
        statics, moving = mount(client, 3, rotation), client.node.create_publisher(TFMessage, "/tf", 100)

        def drive():
            for t in np.arange(0, 3, 0.1):
                header = Header(stamp=client.header(50 + t).stamp, frame_id="odom")
                moving.publish(
                    TFMessage(transforms=[make.transform(header, "base", np.array([0, t, 0]), np.eye(3))])
                )
            client.result(client.image(BLANK, 50))

        client.status(lambda status: status.values["fixed frame"] == "odom", drive)
        client.until(
            lambda: not any(node.node.pipeline.tf.locator.locate("eye", t).problems for t in (50, 52.9)),
            drive,
        )
        # The picture doesn't change as the camera drives, so everyone in it must be keeping pace.
        results = [client.result(client.image(picture, 50 + t)) for t in np.arange(0.1, 2, 0.1)]
        assert len({one.id for result in results for one in result.skeletons}) == len(sample.labels)
        assert all(
            abs(one.velocity.y + 1) < 0.1 and abs(one.velocity.x) < 0.1 for one in results[-1].skeletons
        )

        client.until(
            lambda: "base" in tree(statics).ancestors("floor"),
            lambda: client.result(client.image(picture, 52)),
        )
        np.testing.assert_allclose(tree(statics).lookup("base", "floor", 0)[2], (0, 0, 1, 0), atol=1e-6)
        named = results[-1].header.frame_id
        np.testing.assert_allclose(tree(statics).lookup("base", named, 0)[:3, :3], OPTICAL, atol=1e-6)
        assert (named == "eye") == (rotation is OPTICAL)
        client.result(client.image(BLANK, 54))
        client.until(lambda: "tracking without the camera's pose" in node.log)


def test_the_mount_comes_from_tf_and_no_frame_gets_a_second_parent(threaded):
    with threaded("mounted", "floor_frame:=base", "level_frame:=base") as (_, client):
        statics = mount(client, 2.9)
        status = client.status(
            lambda status: (
                status.values["height source"] == "tf"
                and "already has a frame called 'base'" in status.message
            ),
            lambda: client.result(client.image(BLANK)),
        )
        assert (status.values["up source"], status.values["height (m)"]) == ("tf", "2.90")
        assert tree(statics).ancestors("base") == ["base"]


def test_without_a_fixed_frame_tf_is_not_listened_to(threaded):
    with threaded("still", "fixed_frame:=none") as (node, client):
        assert client.status().values["fixed frame"] == "none"
        assert "/tf" not in [subscription.topic_name for subscription in node.node.subscriptions]


def test_output_frame_is_the_floor_or_a_tf_frame_and_nothing_is_published_in_another(threaded, picture):
    given = "up:=[0,0,-1]", "height:=3.0"
    with threaded("plan", "output_frame:=floor", "pictures:=false", *given) as (node, client):
        floor = client.result(client.image(picture))
        assert floor.header.frame_id == "plan_fisheye_pose3d_floor"
        assert roots(floor)[:, 2] == pytest.approx(0.8, abs=0.4)
        assert Image not in [publisher.msg_type for publisher in node.node.publishers]
    with threaded("mapped", "output_frame:=map", *given) as (_, client):
        client.listen(CameraInfo, "fisheye_pose3d/camera_info")
        assert client.result(client.image(BLANK), topic="camera_info").header.frame_id == "eye"
        status = client.status(
            lambda one: "output_frame" in one.message, lambda: client.camera.publish(client.image(BLANK))
        )
        assert "no transform connects 'eye' to 'map'" in status.message and not client.got["skeletons"]
        link = make.transform(Header(frame_id="map"), "eye", np.array([10, 20, 3]), OPTICAL)
        client.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))
        client.until(lambda: client.got["skeletons"], lambda: client.camera.publish(client.image(BLANK)))
        mapped = client.result(client.image(picture, 10))
        assert mapped.header.frame_id == "map"
        # The floor's x is the top of the picture, which is this map's y.
        np.testing.assert_allclose(
            roots(mapped), roots(floor) @ turn("z", -np.pi / 2) + (10, 20, 0), atol=0.1
        )
