"""Video in messages. `test_images` covers the stills."""

import numpy as np
import pytest
from support import video_packets

from fisheye_pose3d import InputError
from fisheye_pose3d.messages.bag_types import FFMPEG_PACKET, make, typestore
from fisheye_pose3d.messages.decoder import ImageDecoder

# Ever redder, so that a picture shows its own index.
PICTURES = [np.full((64, 96, 3), (30, 30, 20 * index), np.uint8) for index in range(12)]


def compressed(index, data, name="h264"):
    return make.types.CompressedImage(
        header=make.header(index, "eye"), format=name, data=np.frombuffer(data, np.uint8)
    )


def packet(index, data, name):
    message = make.types.FFMPEGPacket(
        header=make.header(index, "eye"), encoding=name, data=np.frombuffer(data, np.uint8)
    )
    return typestore().deserialize_cdr(typestore().serialize_cdr(message, FFMPEG_PACKET), FFMPEG_PACKET)


def indices(pictures):
    for picture in pictures:
        np.testing.assert_allclose(picture.bgr(), PICTURES[picture.header.stamp.nanosec], atol=6)
    return [picture.header.stamp.nanosec for picture in pictures]


def decoded(messages, decoder=None):
    decoder = decoder or ImageDecoder()
    return indices([picture for message in messages for picture in decoder.feed(message)] + decoder.flush())


@pytest.mark.parametrize(
    ("wrap", "name", "encoder", "reordered"),
    [
        (compressed, "h264", "libx264", "0"),
        (compressed, "H.264", "libx264", "2"),
        (packet, "h264_nvenc", "libx264", "2"),
        (packet, "hevc;yuv420p;bgr8;bgr8", "libx265", "0"),
    ],
)
def test_each_picture_gets_the_header_of_its_own_packet(wrap, name, encoder, reordered):
    packets = video_packets(PICTURES, encoder, bf=reordered)
    assert (packets != sorted(packets)) == (reordered != "0")
    assert decoded(wrap(*one, name) for one in packets) == list(range(12))


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_pictures_begin_at_a_key_frame_at_the_start_and_after_a_loss(encoder):
    messages = [compressed(*one, encoder) for one in video_packets(PICTURES, encoder)]
    decoder = ImageDecoder()
    assert decoded(messages[2:7], decoder) == [5, 6]
    assert decoded(messages[8:], decoder) == [10, 11]


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_parameter_sets_may_come_in_messages_of_their_own(encoder):
    messages = [
        compressed(index, b"\0\0\1" + unit, encoder)
        for index, data in video_packets(PICTURES, encoder)
        for unit in data.split(b"\0\0\1")[1:]
    ]
    assert len(messages) > 15 and decoded(messages) == list(range(12))


def test_a_picture_comes_with_its_packet_and_the_size_may_change():
    decoder = ImageDecoder()
    for pictures in (PICTURES, [picture[:32] for picture in PICTURES]):
        for one in video_packets(pictures):
            assert [got.bgr().shape for got in decoder.feed(compressed(*one))] == [pictures[0].shape]


def test_bad_packets_are_named_and_the_video_goes_on():
    messages, decoder = [compressed(*one) for one in video_packets(PICTURES)], ImageDecoder()
    with pytest.raises(InputError, match="300 packets had no key frame"):
        decoded([messages[1]] * 300, decoder)
    decoder.feed(messages[0])
    for message, cause in (
        (compressed(0, b""), "empty"),
        (compressed(0, b"no video"), "corrupt"),
        (packet(0, b"x", "libvpx-vp9"), "only H.264"),
    ):
        with pytest.raises(InputError, match=cause):
            decoder.feed(message)
    assert decoded(messages[1:], decoder) == list(range(1, 12))


def test_damaged_packets_raise_nothing_but_input_errors():
    random, decoder, failures = np.random.default_rng(0), ImageDecoder(), 0
    for index, data in video_packets(PICTURES) * 20:
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(len(data), size=2)] = random.integers(256, size=2)
        try:
            assert all(one.bgr().ndim == 3 for one in decoder.feed(compressed(index, damaged.tobytes())))
        except InputError:
            failures += 1
    assert 0 < failures < 240
