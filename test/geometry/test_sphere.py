from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import LEVEL, directions, ray

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.files.camera_info import camera_from_info
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sampling import SamplingMap
from fisheye_pose3d.geometry.sphere import DualFisheye, Equirectangular
from fisheye_pose3d.geometry.tiling import cover
from fisheye_pose3d.geometry.views import even_directions, look_at
from fisheye_pose3d.messages.bag_types import make

PANORAMA = Equirectangular.filling(720, 360)
DUAL = DualFisheye(104, 104, 179.5, 179.5, [-0.01, 0, 0, 0], 720, 360)
ASKEW = Rotation.from_euler("xz", [179.5, 37], degrees=True).as_rotvec()
STACKED = replace(DUAL, width=360, height=720, back=(0.5, 0.751, 0.99, *ASKEW.tolist()))
CAMERAS = [PANORAMA, DUAL, STACKED]
spheres = st.sampled_from(CAMERAS)


def test_where_the_axes_land():
    ahead, right, up, behind = (0, 0, 1), (1, 0, 0), (0, -1, 1), (0.1, 0, -1)
    assert PANORAMA.project([ahead, right, up]) == pytest.approx(
        np.array([(359.5, 179.5), (539.5, 179.5), (359.5, 89.5)])
    )
    # What is behind and to the right is on the second lens's left.
    assert DUAL.project([ahead, behind]) == pytest.approx(np.array([(179.5, 179.5), (529.1, 179.5)]), abs=0.1)


@given(spheres, directions)
def test_every_ray_is_in_the_picture_and_comes_back_at_any_size(camera, direction):
    pixel = camera.project(direction)
    assert camera.contains(pixel) and camera.unproject(pixel) == pytest.approx(direction, abs=1e-6)
    double = camera.resized(2 * camera.width, 2 * camera.height)
    assert double.project(direction) == pytest.approx(2 * pixel + 0.5)


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("towards", [(1, 0.2, 0), (0.01, 0.3, -1), (0, 1, 0.01)])
def test_a_view_across_a_seam_or_a_pole_shows_what_is_there(camera, towards):
    """Each direction has a colour of its own."""

    def painted(rays):
        return np.nan_to_num(128 + 120 * np.sin(4 * rays))

    def pixels(width, height):
        return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)

    image = painted(camera.unproject(pixels(camera.width, camera.height))).astype(np.uint8)
    view = Region(look_at(np.array(towards, float), LEVEL), np.array([0.6, 0.8])).crop((96, 128))
    assert np.abs(SamplingMap.of(view, camera).picture(image) - painted(view.rays(pixels(96, 128)))).max() < 6


@pytest.mark.parametrize(
    ("camera", "seam"), [(PANORAMA, ray(179)), (DUAL, ray(89, 180)), (STACKED, ray(91, 40))]
)
def test_on_a_seam_a_box_stays_whole_and_a_line_is_cut(camera, seam):
    region = Region(look_at(seam, LEVEL), np.array([0.2, 0.4]))
    box = region.box(camera)
    assert box[2:4].max() < 80 and Region.of_box(box, camera, LEVEL).direction @ seam > 0.999
    ends = camera.project([seam + side * region.rotation[:, 0] for side in (-0.1, 0.1)])
    lengths = np.linalg.norm(np.diff(camera.traced(ends[None]), axis=1), axis=-1)
    assert np.linalg.norm(ends[0] - ends[1]) > 80 and 17 < lengths.sum() < 35


@given(spheres, directions)
def test_the_detector_looks_everywhere_but_overhead(camera, up):
    rays = even_directions(200)
    shown = np.any([tile.view.shows(rays) for tile in cover(camera, up, 100, 32)], 0)
    assert shown[rays @ up < 0.65].all()


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_file_and_a_camera_info_keep_it(tmp_path, camera):
    camera.save(tmp_path / "camera.yaml")
    assert Camera.load(tmp_path / "camera.yaml") == camera
    assert camera_from_info(make.camera_info(make.header(0, "eye"), camera)) == camera
    assert camera != Camera(camera.fx, camera.fy, camera.cx, camera.cy, camera.k, camera.width, camera.height)


def test_a_file_without_the_second_lens_is_refused(tmp_path):
    Camera(104, 104, 179.5, 179.5, np.zeros(4), 720, 360).save(path := tmp_path / "camera.yaml")
    path.write_text(path.read_text().replace("equidistant", "dual_fisheye"))
    with pytest.raises(InputError, match=r"camera\.yaml: the second lens needs 6"):
        Camera.load(path)
