"""Several inputs as one rig."""

import shutil

import pytest
from support import SAMPLE

from fisheye_pose3d import InputError
from fisheye_pose3d.calibration.files.rig_file import SavedCamera, write_rig
from fisheye_pose3d.commands.inputs import opened
from fisheye_pose3d.commands.options import CameraOptions, SourceOptions


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("door", "back wall", "door/left", "hall/left", "1", "2"):
        (tmp_path / name).mkdir(parents=True)
        shutil.copy(SAMPLE, tmp_path / name)
    write_rig(dict.fromkeys(("door", "x"), SavedCamera(None, None)), tmp_path / "rig.yaml")


def inputs_of(texts, fps=10, **known):
    with opened(texts, CameraOptions(**known), SourceOptions(fps)) as inputs:
        return inputs


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["door", "back wall"], ["door", "back_wall"]),
        (["door/left", "hall/left"], ["door", "hall"]),
        (["1", "2"], ["camera1", "camera2"]),
        (["1/ceiling.jpg", "b.jpg"], ["camera"]),
    ],
)
def test_cameras_are_named_after_their_inputs_and_image_files_are_one_camera(texts, names):
    inputs = inputs_of(texts, height=[2.5])
    assert list(inputs.sources) == names and len(inputs.paths) == 2
    assert [given.height.value for given in inputs.given.values()] == [2.5, None][: len(names)]


def test_a_rigs_file_is_matched_by_name_or_else_in_order(tmp_path):
    assert list(inputs_of(["1", "2"], camera=[tmp_path / "rig.yaml"]).sources) == ["door", "x"]
    with pytest.raises(InputError, match="has the cameras door, x, but the inputs are back_wall, door"):
        inputs_of(["back wall", "door"], camera=[tmp_path / "rig.yaml"])


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        (["1", "1"], {}, "named twice"),
        (["1", "2"], {"fps": None}, "give --fps"),
        (["1", "2"], {"height": [2, 2, 2]}, "--height is given 3 times, for 2 cameras"),
        (["1/ceiling.jpg", "2/ceiling.jpg"], {}, "the same name"),
        (["1", "2"], {"offset": [float("nan")]}, "finite"),
        (["1"], {"offset": [2]}, "for several cameras"),
    ],
)
def test_what_is_no_rig(texts, options, cause):
    with pytest.raises(InputError, match=cause):
        inputs_of(texts, **options)
