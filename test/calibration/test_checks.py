"""What was learned, saved or received gives way to the pictures; what was given gets a warning."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import LEVEL, shared

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.checks import judge_height
from fisheye_pose3d.calibration.files.models import camera_from_model
from fisheye_pose3d.calibration.floor import Floor
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.sources import Claim, Sources
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg
from fisheye_pose3d.runtime.frame import DeviceFrame

BARE = np.broadcast_to(np.linspace(90, 160, 640).astype(np.uint8)[:, None, None], (640, 640, 3)).copy()


@pytest.fixture
def calibrator(edges_only):
    with closing(Calibrator(edges_only, Sources())) as calibrator:
        yield calibrator


def show(calibrator, image, start_s, seconds=0.1):
    frame = DeviceFrame(image)
    return [calibrator.calibration_for(frame, start_s + t) for t in np.arange(0, seconds, 0.25)][-1]


def below(image, share, fill):
    return np.where(np.arange(len(image))[:, None, None] > share * len(image), np.uint8(fill), image)


def compressed(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def glimmering(image):
    """The light is out, and there are a few streaks that are straight in the picture."""
    dark = image // 40
    for x in range(100, 540, 40):
        cv2.line(dark, (x, 200), (x + 10, 420), (60, 60, 60), 3, cv2.LINE_AA)
        cv2.line(dark, (200, x), (420, x - 10), (60, 60, 60), 3, cv2.LINE_AA)
    return dark


SPOILED = {
    "green": lambda image: below(image, 2 / 3, (0, 135, 0)),
    "grey at the very bottom": lambda image: below(image, 0.9, 128),
    "smeared": lambda image: below(image, 0.5, image[320]),
    "half black": lambda image: below(image, 0.45, 0),
    "dark": lambda image: image // 12,
    "dark and compressed": lambda image: compressed(image // 8, 30),
    "glimmering": glimmering,
    "overexposed": lambda image: cv2.convertScaleAbs(image, alpha=5),
    "a hand": lambda image: cv2.circle(image.copy(), (200, 400), 330, (40, 50, 90), -1),
    "a bare wall": lambda image: BARE,
}


@pytest.fixture(scope="module")
def clean(edges_only, small):
    with closing(Calibrator(edges_only, Sources())) as calibrator:
        return show(calibrator, small, 0)


@pytest.mark.parametrize("kind", SPOILED)
def test_a_bad_start_is_as_a_clean_one_within_ten_seconds(calibrator, small, clean, kind):
    show(calibrator, SPOILED[kind](small), 0, 2)
    last = show(calibrator, small, 2, 10)
    assert ray_error_deg(clean.camera, last.camera) < 0.1 and angles_deg(clean.up, last.up) < 0.5


@pytest.mark.parametrize("kind", ["green", "smeared", "a hand", "dark and compressed", "glimmering"])
def test_bad_frames_later_change_nothing(calibrator, small, clean, kind, caplog):
    show(calibrator, small, 0)
    last = show(calibrator, SPOILED[kind](small), 1, 6)
    assert ray_error_deg(clean.camera, last.camera) < 0.1 and not caplog.text


@pytest.mark.parametrize(("dimming", "quality"), [(1, 8), (5, 15), (8, 30)])
def test_compression_blocks_are_not_taken_for_the_rooms_edges(calibrator, small, sample, dimming, quality):
    image, true = compressed(small // dimming, quality), sample.camera.resized(640, 640)
    assert ray_error_deg(true, show(calibrator, image, 0).camera) < 4
    calibrator.use(received=Hints(true))
    assert show(calibrator, image, 1, 3).camera == true


@pytest.mark.parametrize("thickness", [2, cv2.FILLED], ids=["boxes", "privacy masks"])
def test_what_is_drawn_on_the_picture_is_not_taken_for_the_rooms_edges(
    calibrator, picture, sample, thickness
):
    image, true = picture[240:-240, 140:-140].copy(), sample.camera
    true = replace(true, cx=true.cx - 140, cy=true.cy - 240, width=image.shape[1], height=len(image))
    for corner in np.random.default_rng(0).integers(20, 400, (6, 2)):
        cv2.rectangle(image, corner.tolist(), (corner + (110, 90)).tolist(), (0, 255, 0), thickness)
    assert ray_error_deg(true, show(calibrator, image, 0).camera) < 4


def test_a_bare_view_admits_that_the_lens_is_rough(calibrator, small):
    assert show(calibrator, BARE, 0).lens_sigma_deg > 10
    assert "give a calibration" in calibrator.status.warnings[0]
    show(calibrator, small, 1, 3)
    assert calibrator.status.warnings == ()


def pinhole(focal, cx, cy, distortion=(), size=(640, 640)):
    return camera_from_model("plumb_bob", [focal, 0, cx, 0, focal, cy, 0, 0, 1], distortion, *size)


@pytest.mark.parametrize("kind", ["a fisheye as a pinhole", "half the size", "another shape"])
def test_a_wrong_received_lens_is_never_used_and_a_right_one_is(
    calibrator, small, sample, clean, kind, caplog
):
    true = replace(sample.camera.resized(640, 640), sigma_deg=0.4)
    wrong = {
        "a fisheye as a pinhole": pinhole(true.fx, true.cx, true.cy, true.k),
        "half the size": replace(true, fx=true.fx / 2, fy=true.fy / 2, cx=true.cx / 2, cy=true.cy / 2),
        "another shape": pinhole(440, 305, 244, size=(640, 480)),
    }[kind]
    calibrator.use(received=Hints(wrong))
    assert show(calibrator, small, 0).camera == show(calibrator, small, 1, 3).camera == clean.camera
    assert calibrator.status.lens.source == "learned" and len(calibrator.status.warnings) == 1
    calibrator.use(received=Hints(true))
    last = show(calibrator, small, 4, 2)
    assert (last.camera, last.lens_sigma_deg, calibrator.status.warnings) == (true, 0.4, ())
    assert len(caplog.records) == 1 and "camera_info" in caplog.text


def test_a_given_lens_of_another_shape_is_an_error(estimator, small):
    with pytest.raises(InputError, match="640x480"):
        estimator.estimate(small, Camera(200, 200, 320, 240, np.zeros(4), 640, 480))


def test_a_wrong_up_and_height_from_tf_are_replaced(estimator, small, sample, caplog):
    with estimator.stream(sample.camera) as stream:
        stream.receive(None, LEVEL, 9.0)
        frame = [stream.step(small, t) for t in np.arange(0, 3, 0.25)][-1]
    assert angles_deg(frame.up, sample.up) < 1.5 and frame.height == pytest.approx(sample.height_m, rel=0.1)
    assert caplog.text.count("up from tf") == caplog.text.count("height from tf") == 1


def test_a_height_in_feet_is_named_at_once(estimator, small, sample, caplog):
    with estimator.stream(sample.camera, sample.up, sample.height_m / 0.3048) as stream:
        frames = [stream.step(small, t) for t in (0, 0.1, 0.2)]
        (warning,) = stream.calibration_status.warnings
    assert frames[-1].height > 8 and caplog.messages == [warning] and "given height" in warning


@pytest.mark.parametrize(
    ("rank", "people", "wrong"), [("given", 1, False), ("given", 5, True), ("received", 5, False)]
)
def test_children_do_not_overturn_a_height(rank, people, wrong):
    verdict = judge_height(Floor(4.0, 0.05, people, 30), Claim("height", rank, 2.5), Sources())
    assert bool(verdict.fault) == wrong


@pytest.mark.parametrize("part", ["lens", "up", "height", None])
def test_a_wrong_hint_on_stills_is_used_and_named_once(estimator, small, sample, part, caplog):
    zoom = 1.3 if part == "lens" else 1
    camera = replace(sample.camera, fx=zoom * sample.camera.fx, fy=zoom * sample.camera.fy)
    hints = camera, (1, 0, 0) if part == "up" else sample.up, 9.1 if part == "height" else None
    first, second = (estimator.estimate(small, *hints) for _ in range(2))
    assert first.camera == camera.resized(640, 640) and angles_deg(first.up, hints[1]) < 0.01
    np.testing.assert_array_equal(*([one.root for one in frame.people] for frame in (first, second)))
    assert [message.split()[2] for message in caplog.messages] == [part] * bool(part)


def test_a_files_mount_serves_stills_until_they_contradict_it(estimator, small, sample):
    def still(up, height_m, sigma):
        lens, mount = replace(sample.camera, sigma_deg=40 * sigma), Hints(None, 0, up, 0.4, height_m, sigma)
        return estimator.estimate_from(small, Sources(Hints(lens), filed=mount))

    sure, unsure, moved = (
        still(sample.up, sample.height_m, 0),
        still(sample.up, sample.height_m, 0.05),
        still(LEVEL, 1.0, 0),
    )
    assert sure.height == unsure.height == sample.height_m and (sure.up == sample.up).all()
    assert np.trace(unsure.people[0].root_covariance) > 4 * np.trace(sure.people[0].root_covariance)
    assert angles_deg(moved.up, sample.up) < 1.5 and moved.height == pytest.approx(sample.height_m, rel=0.1)


def test_a_real_child_beside_an_adult_stands_on_the_floor(estimator):
    video = cv2.VideoCapture(str(shared("data/eval/video/platform.mp4")))
    # She is half behind the man at first, and a newcomer may take 0.3 s to appear.
    images = [video.read()[1] for _ in range(16)][10:]
    with estimator.stream() as stream:
        tracked = [stream.step(image, index / 12) for index, image in enumerate(images)][-1]
    for frame in (tracked, estimator.estimate(images[-1], tracked.camera, tracked.up)):
        ankles_m = [frame.height + (one.joints[15:] @ frame.up).min() for one in frame.people]
        assert min(ankles_m) > -0.05 and np.linalg.norm(frame.people[1].root) < 3.4
