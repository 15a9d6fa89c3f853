"""Large and encoded images on their way to the node."""

import array
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import BLANK
from sensor_msgs.msg import CompressedImage, Image
from support import video_packets

from fisheye_pose3d.ros import transport
from fisheye_pose3d.ros.distributions import profiles_variable
from fisheye_pose3d.ros.health import Losses


@pytest.mark.parametrize(("limit", "by_udp"), [("212992\n", False), ("4194304\n", True)])
def test_udp_is_asked_for_where_the_kernel_allows_a_large_buffer(monkeypatch, limit, by_udp):
    monkeypatch.setattr(Path, "read_text", lambda _: limit)
    assert ("<udpv4/>" in transport.profile(16)) == by_udp


@pytest.mark.parametrize(
    "name", [None, "FASTDDS_BUILTIN_TRANSPORTS", "ROS_LOCALHOST_ONLY", profiles_variable()]
)
def test_the_users_own_settings_are_left_alone(monkeypatch, name):
    monkeypatch.setattr(os, "environ", {name: "1"} if name else {})
    before = dict(os.environ)
    with transport.room_for_images(16):
        assert os.environ == before if name else "SHM" in Path(os.environ[profiles_variable()]).read_text()
    assert os.environ == before


@pytest.mark.parametrize(("missed", "busy_share", "lost"), [(20, 0.2, 2 / 3), (20, 0.9, 0), (3, 0.2, 0)])
def test_frames_count_as_lost_only_if_the_worker_had_time_for_them(missed, busy_share, lost):
    losses = Losses()
    shares = [losses.share(s, Counter(received=30 * s, missed=missed * s), busy_share * s) for s in range(8)]
    assert shares == pytest.approx([0] * 6 + [lost] * 2)


def test_frames_that_are_skipped_stay_in_the_middleware_but_count_towards_the_budget(threaded, gate):
    with threaded("skip", "max_frame_time:=0.2") as (node, client):
        before = client.settled()
        gate.clear()
        sent = []
        client.until(
            lambda: len(sent) == 30, lambda: sent.append(client.camera.publish(client.image(BLANK))), 0.02
        )
        gate.set()
        assert client.settled()["missed"] - before["missed"] >= 15
        assert node.node.pipeline.arrangement.stream.budget_s > 0


def test_every_video_packet_is_decoded_while_frames_are_skipped(threaded, gate):
    packets = video_packets([BLANK + 10 * index for index in range(20)])
    with threaded("video", "compressed:=true") as (_, client):
        overlays = client.listen(Image, "fisheye_pose3d/overlay")
        publisher = client.node.create_publisher(CompressedImage, "cam/image_raw/compressed", 30)
        messages = [
            CompressedImage(header=client.header(), format="h264", data=array.array("B", data))
            for _, data in packets
        ]
        client.status(lambda status: "key frame" in status.message, lambda: publisher.publish(messages[3]))
        client.result(messages[5], publisher, "overlay")
        gate.clear()
        for message in messages[6:]:
            publisher.publish(message)
        client.status(lambda status: float(status.values["input rate (Hz)"]) == 0)
        gate.set()
        client.until(lambda: overlays[-1].header == messages[-1].header)
        assert len({one.header.stamp.nanosec for one in overlays}) <= 3
        assert overlays[-1].data[0] == pytest.approx(190, abs=5)
