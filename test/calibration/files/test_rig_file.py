import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from support import LENS, cameras, misshapen, rotations

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.files.rig_file import SavedCamera, is_rig_file, read_rig, write_rig
from fisheye_pose3d.calibration.files.store import SavedCalibration


@settings(max_examples=10)
@given(cameras, rotations)
def test_round_trip(tmp_path_factory, camera, rotation):
    path, pose = tmp_path_factory.mktemp("rig") / "rig.yaml", np.eye(4)
    pose[:3] = np.c_[rotation, (1e-7, -2, 3)]
    saved = SavedCamera(SavedCalibration(camera, 0.5, rotation[2], 0.2, 3.0, 0.01), pose)
    names = ["zone: 1", "Tür", "0", "no"]
    write_rig(dict.fromkeys(names[:3], saved) | {"no": SavedCamera(None, None)}, path)
    found = read_rig(path)
    assert is_rig_file(path) and list(found) == names and found["no"] == SavedCamera(None, None)
    assert found["Tür"].calibration.camera == camera == Camera.load(path, "0")
    np.testing.assert_allclose(found["0"].pose, pose, atol=1e-6)


def test_other_and_broken_files_get_one_line(tmp_path):
    path = tmp_path / "rig.yaml"
    LENS.save(path)
    assert not is_rig_file(path)
    with pytest.raises(InputError, match="not a rig's file"):
        read_rig(path)
    whole = {
        "fisheye_pose3d_rig": {"format_version": 1},
        "cameras": {"a": {"pose": np.eye(4).tolist(), "calibration": None}},
    }
    for document in misshapen(whole):
        path.write_text(yaml.safe_dump(document))
        try:
            read_rig(path)
        except InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
    path.write_text(yaml.safe_dump(whole | {"fisheye_pose3d_rig": {"format_version": 2}}))
    with pytest.raises(InputError, match="rig format 2 needs a newer release"):
        read_rig(path)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [(np.transpose, "position in the last column"), (lambda pose: pose * (1, 1, 1, 100), "in metres")],
)
def test_a_pose_that_was_typed_by_columns_or_in_centimetres_is_refused(tmp_path, typed, cause):
    pose = np.array([(1, 0, 0, 0), (0, -1, 0, 0), (0, 0, -1, 2.8), (0, 0, 0, 1)])
    write_rig({"door": SavedCamera(None, typed(pose))}, tmp_path / "rig.yaml")
    with pytest.raises(InputError, match=cause):
        read_rig(tmp_path / "rig.yaml")
