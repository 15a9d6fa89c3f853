"""Tiny real bags, in every storage, whole and broken."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from fisheye_pose3d_msgs.msg import SkeletonArray
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rclpy.serialization import deserialize_message
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.typesys import get_types_from_msg
from support import LENS, ROOT, results, video_packets
from visualization_msgs.msg import MarkerArray

from fisheye_pose3d import InputError
from fisheye_pose3d.geometry.floor_frame import FloorFrame, along_floor, transformed
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.io.frames import BagChoices
from fisheye_pose3d.io.sources import open_source
from fisheye_pose3d.messages.bag_types import IMAGE, make, typestore

FRAMES, SECOND = 12, 10**9
CAMERA = LENS.resized(320, 320)
STORAGES = {
    "mcap": (StoragePlugin.MCAP, CompressionMode.NONE),
    "mcap in zstd chunks": (StoragePlugin.MCAP, CompressionMode.STORAGE),
    "mcap as a zstd file": (StoragePlugin.MCAP, CompressionMode.FILE),
    "sqlite3": (StoragePlugin.SQLITE3, CompressionMode.NONE),
    "sqlite3 as a zstd file": (StoragePlugin.SQLITE3, CompressionMode.FILE),
    "sqlite3 of zstd messages": (StoragePlugin.SQLITE3, CompressionMode.MESSAGE),
    "ros1": None,
    "ros1 in lz4": rosbag1.Writer.CompressionFormat.LZ4,
    "ros1 in bz2": rosbag1.Writer.CompressionFormat.BZ2,
}


def noise(index):
    return np.random.default_rng(index).integers(256, size=(320, 320, 3), dtype=np.uint8)


def messages(indices=range(FRAMES), topics=("/cam/image_raw",), stamped=True):
    """The lens and tf come after their image, and the camera climbs a metre a second."""
    for index in indices:
        stamp_ns = 100 * SECOND + index * SECOND // 10
        header = make.header(stamp_ns * stamped, "eye")
        for topic in topics:
            yield topic, stamp_ns, make.image(header, noise(index))
        yield "/cam/camera_info", stamp_ns + 1, make.camera_info(header, CAMERA)
        pose = make.transform(
            make.header(stamp_ns, "odom"), "eye", np.array([0, 0, 2 + index / 10]), np.diag([1, -1, -1])
        )
        yield "/tf", stamp_ns + 2, make.types.TFMessage(transforms=[pose])


def write(path, entries, storage="mcap"):
    store = typestore()
    if ros1 := storage.startswith("ros1"):
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
        if STORAGES[storage]:
            writer.set_compression(STORAGES[storage])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=STORAGES[storage][0])
        writer.set_compression(STORAGES[storage][1], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, logged_ns, message in entries:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore(ros1))
            data = store.serialize_cdr(message, kind)
            writer.write(connections[topic], logged_ns, store.cdr_to_ros1(data, kind) if ros1 else data)
    return path


def read(path, **choices):
    with closing(open_source(path, None, BagChoices(**choices))) as source:
        return list(source.read_ahead()), source.problems


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_same_frames_and_a_cut_one_those_before_the_break(tmp_path, storage):
    path = write(tmp_path / "my bag é", messages(), storage)
    frames, problems = read(path, floor_frame="odom")
    assert (len(frames), problems) == (FRAMES, [])
    for index, frame in enumerate(frames):
        np.testing.assert_array_equal(frame.image, noise(index))
        assert (frame.camera, frame.frame_id, frame.up.tolist()) == (CAMERA, "eye", [0, 0, -1])
        assert (frame.stamp_s, frame.height_m, frame.pose[2, 3]) == pytest.approx(
            (100 + index / 10, *[2 + index / 10] * 2)
        )

    file = path if path.is_file() else next(one for one in path.iterdir() if one.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    (path / "metadata.yaml").unlink() if path.is_dir() else None
    frames, (problem,) = read(path)
    assert file.name in problem and FRAMES // 2 <= len(frames) < FRAMES
    np.testing.assert_array_equal(frames[-1].image, noise(len(frames) - 1))


def test_a_split_bag_is_read_in_order_and_a_missing_part_is_named(tmp_path):
    (whole := tmp_path / "whole").mkdir()
    for part in range(FRAMES):
        shutil.move(
            write(tmp_path / f"p{part}", messages([part])) / f"p{part}.mcap", whole / f"p_{part}.mcap"
        )
    assert [frame.stamp_s for frame in read(whole)[0]] == pytest.approx(100 + np.arange(FRAMES) / 10)
    (whole / "metadata.yaml").write_text(
        "rosbag2_bagfile_information: {relative_file_paths: [p_0.mcap, gone.mcap]}"
    )
    frames, (problem,) = read(whole / "metadata.yaml")
    assert len(frames) == 1 and "gone.mcap" in problem
    assert len(read((whole / "p_3.mcap").rename(tmp_path / "ONE.MCAP"))[0]) == 1


def test_metadata_that_cannot_be_read_is_done_without(tmp_path, caplog):
    path = write(tmp_path / "bag", messages(range(2)))
    (path / "metadata.yaml").write_text("[" * 600 + "]" * 600)
    frames, problems = read(path)
    assert (len(frames), problems) == (2, []) and "metadata.yaml: it is nested too deeply" in caplog.text


def foreign_mcap(path, schema, encoding, data):
    with path.open("wb") as file:
        (writer := McapWriter(file)).start()
        channel = writer.register_channel("/image", encoding, writer.register_schema(schema, "", b""))
        writer.add_message(channel, SECOND, data, SECOND)
        writer.finish()
    return path


@pytest.mark.parametrize("encoding", ["json", "protobuf"])
def test_foxgloves_schemas_are_named_as_the_cause(tmp_path, encoding):
    with pytest.raises(InputError, match=rf"/image \(foxglove.RawImage in {encoding}\); .* only ROS's$"):
        read(foreign_mcap(tmp_path / "a.mcap", "foxglove.RawImage", encoding, b"{}"))


@pytest.mark.parametrize(("schema", "encoding"), [("sensor_msgs/Image", "ros1"), (IMAGE, "cdr")])
def test_ros_messages_in_another_tools_mcap(tmp_path, schema, encoding):
    data = typestore().serialize_cdr(next(messages())[2], IMAGE)
    data = typestore().cdr_to_ros1(data, IMAGE) if encoding == "ros1" else data
    (frame,), problems = read(foreign_mcap(tmp_path / "a.mcap", schema, encoding, bytes(data)))
    assert (frame.image == noise(0)).all() and not problems


def test_16_bits_are_steady_along_a_bag(tmp_path):
    entries = list(messages(range(2)))
    for (_, _, image), lamp in zip(entries[::3], (0, 2000), strict=True):
        pixels = 29000 + 5 * noise(0)[..., 0].astype("<u2")
        pixels[:10] += lamp
        image.encoding, image.step, image.data = "mono16", 640, pixels.view(np.uint8).ravel()
    first, second = (frame.image[10:] for frame in read(write(tmp_path / "bag", entries))[0])
    assert (first == second).all() and first.std() > 60


@pytest.mark.parametrize("kind", ["CompressedImage", "FFMPEGPacket"])
def test_h264_begins_at_a_key_frame_and_skipped_frames_are_still_decoded(tmp_path, kind):
    entries = []
    shades = [np.full((48, 64, 3), 20 * index, np.uint8) for index in range(12)]
    for order, (index, data) in enumerate(video_packets(shades, bf="2")[2:]):
        fields = {"header": make.header((100 + index) * SECOND, "eye"), "data": np.frombuffer(data, np.uint8)}
        fields |= {"format": "h264"} if kind == "CompressedImage" else {"encoding": "libx264"}
        entries.append(("/cam/video", (100 + order) * SECOND, getattr(make.types, kind)(**fields)))
    with closing(open_source(write(tmp_path / "bag", entries), None)) as source:
        source.select(2, 2, None)
        frames = list(source.read_ahead())
    assert [frame.stamp_s for frame in frames] == [107, 109, 111] and not source.problems
    assert [frame.image.mean() for frame in frames] == pytest.approx([140, 180, 220], abs=4)


def test_a_later_start_keeps_the_static_transforms(tmp_path):
    link = make.transform(make.header(0, "map"), "odom", np.zeros(3), np.eye(3))
    static = "/tf_static", SECOND, make.types.TFMessage(transforms=[link])
    with closing(open_source(write(tmp_path / "bag", [static, *messages()]), None)) as source:
        source.select(4, 1, 2, start_s=0.6)
        frames = list(source.read_ahead())
    assert [frame.index for frame in frames] == [6, 7] and [one[1] for one in frames[0].transforms][:2] == [
        True,
        False,
    ]


def test_several_topics_are_one_rig_placed_by_tf(cli, tmp_path, picture, sample, capsys):
    """Two cameras 20 m apart on a platform that odom has at x = 100. They show the same picture."""
    image, lens = (
        cv2.resize(picture, (640, 640), interpolation=cv2.INTER_AREA),
        sample.camera.resized(640, 640),
    )
    mount, start = FloorFrame().from_camera(sample.up, sample.height_m), make.time(SECOND)
    links = {"base_footprint": ("odom", along_floor(0, 100))}
    links |= {
        name: ("base_footprint", along_floor(0, y * 1j) @ mount) for name, y in (("door", 0), ("hall", 20))
    }
    entries = [("/tf_static", SECOND, make.types.TFMessage(transforms=make.links(start, links)))]
    for tick in range(8):
        name, stamp_ns = ("door", "hall")[tick % 2], SECOND + tick * SECOND // 20
        header = make.header(stamp_ns, name)
        entries += [(f"/{name}/camera_info", stamp_ns, make.camera_info(header, lens))]
        entries += [(f"/{name}/image", stamp_ns, make.image(header, image))]
    topics = "--topic", "/door/image", "--topic", "/hall/image"
    assert cli("run", write(tmp_path / "in", entries), *topics, "--output", ".", "--format", "mcap,csv") == 0

    *_, last = records = results(tmp_path)
    assert len(records) == 4 and last["cameras"]["door"]["pose"] == pytest.approx(mount, abs=1e-4)
    assert len({one["id"] for one in last["people"]}) == 2 * len(sample.labels)
    for name, y in (("door", 0), ("hall", 20)):
        found = np.array(
            [(one["floor_x"], one["floor_y"]) for one in last["people"] if one["seen_by"] == [name]]
        )
        for label in sample.labels:
            truth = transformed(mount, mid_hip(label.joints_cam_m))[:2] + (100, y)
            assert np.linalg.norm(found - truth, axis=1).min() < 0.25
    assert "hall (received): at 0.00 20.00 2.80 m" in capsys.readouterr().out
    written = {channel.topic: message for _, channel, message in recorded(tmp_path)}
    assert (
        deserialize_message(written["/fisheye_pose3d/skeletons"].data, SkeletonArray).header.frame_id
        == "base_footprint"
    )
    assert "/fisheye_pose3d/hall/camera_info" in written
    assert cv2.VideoCapture("overlay.mp4").read()[1].shape == (640, 1920, 3)


def test_a_rectified_topic_is_a_pinholes(tmp_path):
    (frame,), _ = read(write(tmp_path / "bag", messages([0], ["/cam/image_rect_color"])))
    assert frame.camera.project([1, 0, 1])[0] == pytest.approx(CAMERA.cx + CAMERA.fx, abs=0.5)


def test_several_image_topics_are_listed(tmp_path):
    path = write(
        tmp_path / "two", messages(range(2), ("/cam/image_raw", "/rear/image", "/fisheye_pose3d/overlay"))
    )
    with pytest.raises(InputError, match=r"--topic from: /cam/image_raw, /rear/image$"):
        read(path)
    assert [read(path, topic=topic)[0][0].camera for topic in ("cam/image_raw", "/rear/image")] == [
        CAMERA,
        None,
    ]


def test_unset_stamps_give_way_to_the_recorded_time_and_a_bad_frame_is_named(tmp_path):
    entries = list(messages(range(3), stamped=False))
    entries[3][2].step = 1
    frames, (problem,) = read(write(tmp_path / "odd", entries))
    assert [frame.stamp_s for frame in frames] == [100, 100.2] and "frame 1: the step" in problem


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "a.db3.zstd"])
def test_a_file_that_is_no_bag(tmp_path, name):
    (tmp_path / name).write_bytes(noise(0).tobytes())
    with pytest.raises(InputError, match=f"{name}: it is not a bag"):
        read(tmp_path / name)


@pytest.mark.parametrize("path", sorted((ROOT / "interfaces/msg").iterdir()), ids=lambda path: path.stem)
def test_the_bags_types_are_the_message_packages(path):
    name = f"fisheye_pose3d_msgs/msg/{path.stem}"
    assert get_types_from_msg(path.read_text(), name)[name] == typestore().fielddefs[name]


def recorded(folder):
    with (folder / "bag/bag.mcap").open("rb") as file:
        return list(make_reader(file, validate_crcs=True).iter_messages())


def test_run_repeats_exactly_and_ros_reads_its_bag(cli, tmp_path, walk):
    for folder in ("first", "second", "second"):
        assert (
            cli(
                "run",
                walk / "bag",
                "--camera-info",
                "none",
                "--output",
                folder,
                "--format",
                "mcap",
                "--no-draw",
            )
            == 0
        )
    records = results(tmp_path / "first")
    assert len(records) == 40 and records == results(tmp_path / "second")
    last = {
        channel.topic.rpartition("/")[2]: (schema, message)
        for schema, channel, message in recorded(tmp_path / "second")
    }
    assert b"float32[17] confidence" in last["skeletons"][0].data
    skeletons = deserialize_message(last["skeletons"][1].data, SkeletonArray).skeletons
    assert (
        [round(one.joints[9].z, 4) for one in skeletons]
        == [one["joints"][9][2] for one in records[-1]["people"]]
        != []
    )
    assert len(deserialize_message(last["markers"][1].data, MarkerArray).markers) > 3 * len(skeletons)
    assert "is an input" in cli(
        "run", shutil.copytree(walk / "bag", tmp_path / "third/bag"), "--output", "third", "--format", "mcap"
    )


def test_ctrl_c_leaves_every_output_whole(tmp_path, walk):
    line = [
        sys.executable,
        "-m",
        "fisheye_pose3d",
        "run",
        walk / "bag",
        "--output",
        tmp_path,
        "--format",
        "mcap,trc,csv",
    ]
    with subprocess.Popen(line) as process:
        while process.poll() is None and not (tmp_path / "overlay.mp4").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    count = len(results(tmp_path))
    assert process.returncode == 130 and 0 < count < 40 and len(recorded(tmp_path)) == 4 * count
    assert cv2.VideoCapture(str(tmp_path / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == count
    assert len((tmp_path / "trc/person_1.trc").read_text().splitlines()) == 6 + count
