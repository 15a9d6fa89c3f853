"""Against the real packages; each test is skipped where its package is not installed."""

import array

import pytest
from harness import BLANK
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool
from support import video_packets


def test_detections_and_people(threaded, picture):
    vision, people = pytest.importorskip("vision_msgs.msg"), pytest.importorskip("people_msgs.msg")
    with threaded("lists") as (_, client):
        client.listen(vision.Detection3DArray, "fisheye_pose3d/detections")
        lists = client.listen(people.People, "fisheye_pose3d/people")
        message = client.image(picture)
        detections, names, skeletons = (
            client.result(message, topic=topic) for topic in ("detections", "people", "skeletons")
        )
        ids = [str(skeleton.id) for skeleton in skeletons.skeletons]
        assert [one.id for one in detections.detections] == [one.name for one in names.people] == ids != []
        assert all(1 < one.bbox.size.z < 2.2 for one in detections.detections)
        client.call(SetBool, "pause", data=True)
        client.until(lambda: lists[-1].people == [])


def test_rep_155_bodies_come_and_go(threaded, picture):
    hri, tf2 = pytest.importorskip("hri_msgs.msg"), pytest.importorskip("tf2_msgs.msg")
    with threaded("hri") as (_, client):
        client.listen(hri.IdsList, "/humans/bodies/tracked")
        frames = client.listen(tf2.TFMessage, "/tf")
        message = client.image(picture, 10)
        name = client.result(message, topic="tracked").ids[0]
        for kind, topic in (
            (hri.NormalizedRegionOfInterest2D, "roi"),
            (hri.Skeleton2D, "skeleton2d"),
            (Image, "cropped"),
        ):
            client.listen(kind, f"/humans/bodies/{name}/{topic}")
        roi, skeleton, crop = (
            client.result(message, topic=topic) for topic in ("roi", "skeleton2d", "cropped")
        )
        neck = skeleton.skeleton[hri.Skeleton2D.NECK]
        assert roi.xmin < neck.x < roi.xmax and roi.ymin < neck.y < roi.ymax and crop.width == 128
        client.until(lambda: frames, lambda: client.result(message, topic="tracked"))
        assert {f"body_{name}", f"head_{name}"} <= {one.child_frame_id for one in frames[-1].transforms}
        client.listen(hri.BodyPosture, f"/humans/bodies/{name}/posture")
        assert client.result(message, topic="posture").posture == hri.BodyPosture.STANDING
        client.node.create_publisher(hri.IdsList, "/humans/bodies/tracked", 1)
        client.status(lambda status: "rep155:=false on all nodes but one" in status.message)
        assert client.result(client.image(picture * 0, 11), topic="tracked").ids == []
        client.until(lambda: not client.node.count_publishers(f"/humans/bodies/{name}/roi"))


def test_without_pictures_a_body_has_no_crop(threaded, picture):
    hri = pytest.importorskip("hri_msgs.msg")
    with threaded("private", "pictures:=false") as (node, client):
        client.listen(hri.IdsList, "/humans/bodies/tracked")
        assert client.result(client.image(picture), topic="tracked").ids
        kinds = {publisher.msg_type for publisher in node.node.publishers}
        assert hri.Skeleton2D in kinds and Image not in kinds


def test_ffmpeg_packets_are_recognised_on_any_topic(running):
    ffmpeg = pytest.importorskip("ffmpeg_image_transport_msgs.msg")
    with running("packets", "compressed:=true") as (_, client):
        publisher = client.node.create_publisher(ffmpeg.FFMPEGPacket, "cam/image_raw/compressed", 5)
        data = array.array("B", video_packets([BLANK])[0][1])
        assert client.result(
            ffmpeg.FFMPEGPacket(header=client.header(), encoding="libx264", data=data), publisher
        )
