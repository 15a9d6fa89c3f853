import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import LENS, cameras, ray

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.geometry import lens


@given(cameras, st.floats(0, 105), st.floats(0, 360))
def test_rays_and_pixels_round_trip(camera, theta, bearing):
    pixel = camera.project(3 * ray(theta, bearing))
    np.testing.assert_allclose(camera.unproject(pixel), ray(theta, bearing), atol=1e-7)
    np.testing.assert_allclose(camera.project(camera.unproject(pixel)), pixel, atol=0.01)


@given(cameras, st.floats(0, 85), st.floats(0, 360))
def test_agrees_with_opencv_where_that_is_defined(camera, theta, bearing):
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    point = ray(theta, bearing)
    expected = cv2.fisheye.projectPoints(point[None, None], np.zeros(3), np.zeros(3), matrix, camera.k.copy())
    np.testing.assert_allclose(camera.project(point), expected[0].ravel(), atol=1e-5)


def test_radius_keeps_growing_past_90_degrees():
    assert (np.diff(LENS.project([ray(80), ray(90), ray(100)])[:, 0]) > 50).all()


def test_centre_pixel_is_the_axis():
    np.testing.assert_allclose(LENS.unproject([LENS.cx, LENS.cy]), [0, 0, 1])


def test_past_the_fold_is_masked_not_mirrored():
    folding = Camera(1133, 1133, 960, 600, [-1.15, 2.91, -2.48, 0.18], 1920, 1200)
    pixels = np.column_stack([np.arange(960, 1920), np.full(960, 600)])
    rays = folding.unproject(pixels)
    valid = np.isfinite(rays).all(-1)
    assert valid[:700].all() and not valid[-1]
    assert (np.diff(rays[valid, 0]) > 0).all()
    np.testing.assert_allclose(folding.project(rays[valid]), pixels[valid], atol=0.01)
    assert np.isnan(folding.project(ray(70))).all()
    assert folding.project_clamped(ray(70))[0] > 1600


def test_projection_has_the_right_gradient_even_on_the_axis():
    points = torch.tensor([[0.3, -0.2, 1], [2, 1, -0.4], [0, 0, 2]], dtype=torch.float64, requires_grad=True)
    intrinsics = torch.tensor(LENS.intrinsics, requires_grad=True)
    assert torch.autograd.gradcheck(lens.project, (points, intrinsics), atol=1e-3)


@given(cameras, st.floats(0, 90), st.floats(0, 360))
def test_half_size_pictures_see_the_same_rays(camera, theta, bearing):
    pixel = camera.project(ray(theta, bearing))
    np.testing.assert_allclose(
        camera.resized(640, 480).unproject((pixel - 0.5) / 2), ray(theta, bearing), atol=1e-7
    )


def test_another_aspect_ratio_names_both_sizes():
    with pytest.raises(InputError, match=r"640x480.*1280x1280"):
        LENS.resized(640, 480)


@pytest.mark.parametrize("change", [{"fx": 0}, {"cy": np.nan}, {"k": [0, 0]}, {"width": 0}])
def test_nonsense_is_refused(change):
    with pytest.raises(InputError):
        Camera(**{"fx": 1, "fy": 1, "cx": 0, "cy": 0, "k": [0] * 4, "width": 9, "height": 9} | change)
