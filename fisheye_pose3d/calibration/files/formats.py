"""Each tool's way of writing a lens down in YAML, JSON or XML."""

import logging
import re
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fisheye_pose3d.calibration.files.camera_info import Readout
from fisheye_pose3d.calibration.files.models import (
    Terms,
    camera_from_model,
    camera_from_terms,
    is_pinhole,
    listed_terms,
    matrix_terms,
    plain,
)
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import Field
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.lens_models import from_scaramuzza
from fisheye_pose3d.geometry.sphere import SPHERICAL

Cameras = dict[str, Callable[[], Camera]]
"""By name. Only the one that is chosen gets fitted."""

_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
_DISTORTION_KEYS = (
    "distortioncoefficients",
    "distortioncoeffs",
    "distcoeffs",
    "distcoeff",
    "distortion",
    "dist",
    "d",
)
_MODEL_KEYS = ("distortionmodel", "cameramodel", "model", "modeltype", "cameratype", "type")
_SIZE_KEYS = ("resolution", "imagesize", "dim")
_SIDE_KEYS = (("imagewidth", "imageheight"), ("width", "height"), ("cols", "rows"))
# Entries that hold one term of some model, and those that hold several.
_TERM = re.compile(r"[fc][xy]|[kps]\d|s[xy]\d|tau[xy]|xi|alpha|beta|omega|skew")
_TERMS = re.compile(
    r"(?!.*(model|type|error|std|flag|fix|undist|zero))(.*(distortion|tangential|prism|skew|tilt(ed)?coef).*|radial.*|alphac)"
)
# How many entries are searched for cameras. YAML's aliases can make a small file endless.
_MAX_ENTRIES = 5000
# Tangential terms are smaller than this, and a fisheye's k3 and k4 seldom both are.
_MAX_TANGENTIAL = 0.01
# A wide pinhole's k1 is below this, and a fisheye's is nearer to 0.
_BARREL_K1 = -0.15
_log = logging.getLogger(__name__)


def cameras_in(document: Field) -> Cameras:
    """The records that describe a lens, at the top or under any names, such as `cameras` and `cam0`."""
    cameras: Cameras = {}
    waiting, room = deque([("camera", document)]), _MAX_ENTRIES
    while waiting and room > 0:
        name, field = waiting.popleft()
        if isinstance(field.value, list):
            waiting += ((f"cam{index}", one) for index, one in enumerate(field))
        elif isinstance(field.value, dict):
            record = _tidied(field)
            if found := _cameras_of(record, name):
                cameras |= {f"{key}_{len(cameras)}" if key in cameras else key: found[key] for key in found}
            else:
                waiting += field.entries().items()
        room -= len(field.value) if isinstance(field.value, list | dict) else 0
    if not cameras:
        raise InputError(
            "it is no calibration of a known tool: there is no camera_matrix, k, intrinsics or fx"
        )
    return cameras


def _cameras_of(record: Field, name: str) -> Cameras:
    name = _word(record, "cameraname") or name
    if "camera.fx" in record or "camera1.fx" in record:
        prefixes = [prefix for prefix in ("camera", "camera1", "camera2") if f"{prefix}.fx" in record]
        return {prefix.title(): partial(_dotted, record, prefix) for prefix in prefixes}
    if "stereorectifier" in record:
        return {side: partial(_stella_raw, record, side) for side in ("left", "right")}
    if "intrinsics" in record and isinstance(lenses := record["intrinsics"].value, list):
        if not lenses or not isinstance(lenses[0], dict):
            return {name: partial(_kalibr, record)}
        pairs = zip(record["intrinsics"], record["resolution"], strict=True)
        return {f"cam{index}": partial(_basalt, *pair) for index, pair in enumerate(pairs)}
    for keys, reader in (
        (("projectionparameters",), _camodocal),
        (("polyparameters",), _camodocal_scaramuzza),
        (("cxoffset",), _woodscape),
        (_MATRIX_KEYS, _matrices),
        (("fx",), _named),
    ):
        if any(key in record for key in keys):
            return {name: partial(reader, record)}
    return {}


def _tidied(record: Field) -> Field:
    return Field({plain(key): one.value for key, one in record.entries().items()}, record.name)


def _first(record: Field, *keys: str) -> Field:
    return next((record[key] for key in keys if record.get(key)), Field(None, keys[0]))


def _word(record: Field, *keys: str) -> str:
    return found.text()[:80].strip() if (found := _first(record, *keys)) else ""


def _numbers(field: Field, *shape: int) -> Array:
    """A list, or a matrix of ROS's or OpenCV's. Nothing counts as an empty list."""
    if "data" not in field:
        return (field if field else Field([], field.name)).numbers(*shape)
    found = Field(field["data"].value, field.name).numbers(*shape)
    rows, columns = field.get("rows", 0).integer(), field.get("cols", 0).integer()
    if found.size < rows * columns:
        raise InputError(f"a {rows}x{columns} matrix has only {found.size} numbers")
    return found


def _size(record: Field) -> tuple[int, int]:
    for width, height in _SIDE_KEYS:
        if width in record and height in record:
            return record[width].integer(), record[height].integer()
    if not (size := _first(record, *_SIZE_KEYS)):
        raise InputError("image_width or image_height is missing")
    wide, high = (Field(side, size.name).integer() for side in _numbers(size, 2))
    return wide, high


def _loose_terms(record: Field, *read: str) -> Terms:
    """Whatever looks like a lens's term and is not among `read`, so that it is used or refused."""
    terms: Terms = {}
    for key, field in record.entries().items():
        if key in read or not field or isinstance(field.value, bool):
            continue
        if _TERM.fullmatch(key):
            values = _numbers(field)
            # K1 and P1 are also the matrices of a stereo pair.
            terms |= {key: float(values[0])} if values.size == 1 else {}
        elif _TERMS.fullmatch(key) and not re.match("[A-Za-z]", str(field.value)):
            parts = (
                field.entries().values() if isinstance(field.value, dict) and "data" not in field else [field]
            )
            terms[key] = float(max((x for part in parts for x in _numbers(part)), key=abs, default=0))
    return terms


def _merged(*parts: Terms) -> Terms:
    """A term may be stated twice, but not differently."""
    terms: Terms = {}
    for key, value in (item for part in parts for item in part.items()):
        if value and terms.get(key) and not np.isclose(value, terms[key], rtol=1e-3):
            raise InputError(f"{key} is both {terms[key]:g} and {value:g}")
        terms[key] = terms.get(key) or value
    return terms


def _matrices(record: Field) -> Camera:
    """ROS's calibration YAML, a printed CameraInfo, and what people write with OpenCV's FileStorage."""
    matrix, listed = _first(record, *_MATRIX_KEYS), _first(record, *_DISTORTION_KEYS)
    if not any(key in record for key in _DISTORTION_KEYS):
        raise InputError("distortion_coefficients is missing")
    if not _numbers(matrix).any():
        raise InputError("the camera matrix is all zeros: the camera was not calibrated")
    pinhole, distortion = matrix_terms(_numbers(matrix)), _numbers(listed)
    loose, model = _loose_terms(record, listed.name), _word(record, *_MODEL_KEYS[:3])
    if model in SPHERICAL:
        return camera_from_model(model, _numbers(matrix), distortion, *_size(record))
    if "xi" in loose and (not model or is_pinhole(model)):
        model = "omni"
    if not model and "fisheyemodel" in record:
        model = "equidistant" if record["fisheyemodel"].integer() else "plumb_bob"
    if not model and len(distortion) == 4:
        if "dt" not in matrix:
            raise InputError(
                "distortion_model is missing, and four coefficients could be equidistant or plumb_bob"
            )
        model = _opencv_model(pinhole, distortion)
    # ROS's own parser takes a file without a model for plumb_bob.
    model = model or "plumb_bob"
    terms = _merged(pinhole, listed_terms(model, distortion), loose)
    if not any(key in record for key in (*_SIZE_KEYS, *(side for pair in _SIDE_KEYS for side in pair))):
        width, height = (Field(np.round(2 * terms[key] + 1), key).integer() for key in ("cx", "cy"))
        return replace(camera_from_terms(model, terms, width, height), size_is_guess=True)
    roi = _tidied(record.get("roi", {}) if isinstance(record.get("roi").value, dict) else Field({}))
    readout = Readout(
        *(record.get(key, 0).integer() for key in ("binningx", "binningy")),
        *(roi.get(key, 0).integer() for key in ("xoffset", "yoffset", "width", "height")),
    )
    return readout.applied(camera_from_terms(model, terms, *_size(record)))


def _opencv_model(pinhole: Terms, distortion: Array) -> str:
    """OpenCV's fisheye functions always write four coefficients, and its pinhole ones seldom do."""
    # A corner within one focal length of the centre is a view of under 115 degrees.
    narrow = np.hypot(pinhole["cx"], pinhole["cy"]) < pinhole["fx"]
    if np.abs(distortion[2:]).max() < _MAX_TANGENTIAL and (narrow or distortion[0] < _BARREL_K1):
        _log.warning(
            "the calibration names no model, and its four coefficients look like a pinhole's; "
            "if it is a fisheye's, add distortion_model: equidistant"
        )
        return "plumb_bob"
    return "equidistant"


def _kalibr(record: Field) -> Camera:
    model, distortion_model = plain(_word(record, "cameramodel")), _word(record, "distortionmodel")
    shapes = {"pinhole": "", "omni": "xi", "ds": "xi alpha", "eucm": "alpha beta"}
    if model not in shapes:
        raise InputError(f"camera_model {model!r} is none of {', '.join(shapes)}")
    keys, listed = f"{shapes[model]} fx fy cx cy".split(), _first(record, *_DISTORTION_KEYS)
    intrinsics = dict(zip(keys, record["intrinsics"].numbers(len(keys)).tolist(), strict=True))
    if (distortion := _numbers(listed)).any() and model != "pinhole" and not is_pinhole(distortion_model):
        raise InputError(f"camera_model {model} with distortion_model {distortion_model!r} is not supported")
    if not listed and plain(distortion_model) not in ("", "none"):
        raise InputError("distortion_coeffs is missing")
    distortion_model = distortion_model or "none" * (not distortion.any())
    terms = _merged(intrinsics, listed_terms(distortion_model, distortion), _loose_terms(record, listed.name))
    return camera_from_terms(distortion_model if model == "pinhole" else model, terms, *_size(record))


def _basalt(record: Field, resolution: Field) -> Camera:
    terms = {key: one.number() for key, one in record["intrinsics"].entries().items()}
    terms.pop("rpmax", None)  # The radius within which the model holds.
    return camera_from_terms(
        record["camera_type"].text(), terms, *_size(Field({"resolution": resolution.value}))
    )


def _named(record: Field) -> Camera:
    """One entry for each term, as stella_vslam and ORB-SLAM have them."""
    model, terms = _word(record, *_MODEL_KEYS), _loose_terms(record)
    if plain(model) == "radialdivision":
        terms["k1"] = terms.pop("distortion", 0.0)
    # ORB-SLAM2 names no model, and has only pinholes. Without p1, the k terms could be a fisheye's.
    if not model and terms.get("k1") and "p1" not in terms:
        raise InputError("model is missing, and k1 could be a fisheye's or a pinhole's")
    return camera_from_terms(model or "pinhole", terms, *_size(record))


def _stella_raw(record: Field, side: str) -> Camera:
    """With a `StereoRectifier`, stella's `Camera` is the rectified lens, which no camera's pictures have."""
    pair = _tidied(record["stereorectifier"])
    model, size = _word(pair, "model") or "perspective", _size(record["camera"])
    return camera_from_model(model, _numbers(pair[f"k{side}"]), _numbers(pair[f"d{side}"]), *size)


def _dotted(record: Field, prefix: str) -> Camera:
    """ORB-SLAM and OpenVSLAM: `Camera.type` and `Camera.width` are shared, and `Camera1.fx` is not."""
    parts = [(*key.partition(".")[::2], one.value) for key, one in record.entries().items()]
    shared = {key: value for start, key, value in parts if start == "camera" and not _TERM.fullmatch(key)}
    return _named(Field(shared | {key: value for start, key, value in parts if start == prefix}))


def _camodocal(record: Field) -> Camera:
    """VINS's. Its Kannala-Brandt terms count from k2, and its default model is Mei's."""
    model = _word(record, "modeltype") or "mei"
    groups = ("projectionparameters", "distortionparameters", "mirrorparameters")
    names = {"mu": "fx", "mv": "fy", "gamma1": "fx", "gamma2": "fy", "u0": "cx", "v0": "cy"}
    if plain(model) == "kannalabrandt":
        names |= {"k1": "k0"} | {f"k{n + 1}": f"k{n}" for n in range(1, 9)}
    entries = (item for group in groups for item in record.get(group, {}).entries().items())
    terms = {names.get(key, key): one.number() for key, one in entries}
    return camera_from_terms(model, _merged(terms, _loose_terms(record, *groups)), *_size(record))


def _camodocal_scaramuzza(record: Field) -> Camera:
    terms = record["polyparameters"]
    polynomial = np.array([terms[f"p{n}"].number() for n in range(max(len(terms.entries()), 1))])
    c, d, e, cx, cy = (record["affineparameters"][key].number() for key in ("ac", "ad", "ae", "cx", "cy"))
    return from_scaramuzza(polynomial, np.array([cx, cy]), np.array([[c, d], [e, 1]]), *_size(record))


def _woodscape(record: Field) -> Camera:
    """Its polynomial gives pixels, and its centre is an offset from the picture's."""
    (width, height), terms = _size(record), _loose_terms(record)
    focal = record["k1"].number()
    terms = {key: value / (focal or 1) for key, value in terms.items()} | {
        "fx": focal,
        "fy": focal * record["aspectratio"].number(),
        "cx": (width - 1) / 2 + record["cxoffset"].number(),
        "cy": (height - 1) / 2 + record["cyoffset"].number(),
    }
    return camera_from_terms(_word(record, "model") or "radial_poly", terms, width, height)
