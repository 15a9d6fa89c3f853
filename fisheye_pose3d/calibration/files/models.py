"""From a model's name and its named terms to a camera. Every file and every CameraInfo comes this way."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry import lens_models
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.sphere import SPHERICAL, as_projection

Terms = dict[str, float]
_OPENCV = "k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4 taux tauy"


@dataclass(frozen=True)
class _Model:
    names: str
    """What tools call it, in lower case and without punctuation."""
    project: Callable[..., Array]
    required: str
    optional: str = ""
    listed: str = ""
    """The order of its terms in a bare list, where tools agree on one."""
    field_deg: float = lens_models.FIELD_DEG


_KANNALA_BRANDT = _Model(
    "equidistant equi fisheye kannalabrandt kannalabrandt8 kb4 opencvfisheye",
    lens_models.kannala_brandt,
    "k1 k2 k3 k4",
    listed="k1 k2 k3 k4",
)
_PINHOLE = _Model(
    "plumbbob rationalpolynomial radtan radialtangential brownconrady pinhole pinholefull pinholeradtan8 "
    "perspective rectified none",
    lens_models.radial_tangential,
    "",
    _OPENCV,
    _OPENCV,
    lens_models.PINHOLE_FIELD_DEG,
)
_MODELS = {
    name: model
    for model in (
        _KANNALA_BRANDT,
        _PINHOLE,
        _Model("omni omnidir omnidirectional mei", lens_models.omni, "xi", _OPENCV, _OPENCV),
        _Model("ds doublesphere", lens_models.double_sphere, "xi alpha"),
        _Model("eucm", lens_models.extended_unified, "alpha beta"),
        _Model("ucm", lens_models.extended_unified, "alpha"),
        _Model("fov", lens_models.field_of_view, "omega", listed="omega"),
        _Model("division radialdivision", lens_models.division, "k1", listed="k1"),
        _Model("radialpoly", lens_models.angle_polynomial, "k1 k2", "k3 k4 k5 k6"),
        _Model("thinprismfisheye", lens_models.thin_prism_fisheye, "p1 p2 sx1 sy1 k1 k2 k3 k4"),
        _Model("radtanthinprismfisheye", lens_models.fisheye_624, "k0 k1 k2 k3 k4 k5 p0 p1 s0 s1 s2 s3"),
    )
    for name in model.names.split()
}


def plain(name: str) -> str:
    """`Kannala_Brandt`, `kannala-brandt` and `KannalaBrandt` are one name."""
    return re.sub(r"[-_\s]", "", name.lower())


def is_pinhole(model: str) -> bool:
    return _MODELS.get(plain(model)) is _PINHOLE


def camera_from_terms(name: str, terms: Mapping[str, float], width: int, height: int) -> Camera:
    """`terms` has fx, fy, cx, cy, the model's own, and perhaps a skew in pixels. Any other must be 0."""
    model, pinhole = _model(name), ["fx", "fy", "cx", "cy"]
    own = f"{model.required} {model.optional}".split()
    if missing := [key for key in pinhole + model.required.split() if key not in terms]:
        raise InputError(f"{missing[0]} is missing")
    if extra := [key for key, value in terms.items() if value and key not in (*pinhole, *own, "skew")]:
        raise InputError(f"{extra[0]} is {terms[extra[0]]:g}, but the {name} model has no such term")
    (fx, fy, cx, cy), values = (terms[key] for key in pinhole), [terms.get(key, 0.0) for key in own]
    camera, skew_px = Camera(fx, fy, cx, cy, np.zeros(4), width, height), terms.get("skew", 0.0)
    if model is _KANNALA_BRANDT and not skew_px:
        return replace(camera, k=np.array(values))
    return lens_models.fitted(camera, skew_px, lambda rays: model.project(rays, *values), model.field_deg)


def camera_from_model(
    model: str, matrix: ArrayLike, distortion: ArrayLike, width: int, height: int
) -> Camera:
    """A camera matrix and a list of coefficients, as ROS and OpenCV keep them."""
    if model in SPHERICAL:
        return as_projection(model, camera_from_model("equidistant", matrix, [], width, height), distortion)
    if not model.strip() and not np.any(distortion):
        model = "none"
    return camera_from_terms(model, matrix_terms(matrix) | listed_terms(model, distortion), width, height)


def matrix_terms(matrix: ArrayLike) -> Terms:
    k = np.array(matrix, dtype=float)
    if k.size != 9:
        raise InputError(f"the camera matrix has {k.size} numbers, not 9")
    if not np.isfinite(k := k.reshape(3, 3)).all():
        raise InputError(f"the camera matrix must be finite, not {k.ravel().tolist()}")
    # MATLAB and Open3D store it by columns.
    k = k if k[:2, 2].any() else k.T
    if k[1, 0] or k[2, :2].any():
        raise InputError(f"the camera matrix must be 0 below its diagonal, not {k.ravel().tolist()}")
    # Some drivers leave the last entry at 0.
    (fx, skew, cx), (_, fy, cy) = (k[:2] / (k[2, 2] or 1)).tolist()
    return {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "skew": skew}


def listed_terms(name: str, distortion: ArrayLike) -> Terms:
    """Coefficients in the model's own order. Zeros at the end may be added or left out."""
    model, values = _model(name), np.trim_zeros(np.array(distortion, dtype=float).ravel(), "b")
    keys = model.listed.split()
    if values.size and not keys:
        raise InputError(f"the terms of {name} must each be named, since tools list them in different orders")
    if not np.isfinite(values).all():
        raise InputError(f"the distortion coefficients must be finite, not {values.tolist()}")
    if len(values) > len(keys):
        raise InputError(f"{name} has at most {len(keys)} distortion coefficients, not {len(values)}")
    return dict(zip(keys, np.pad(values, (0, len(keys) - len(values))).tolist(), strict=True))


def _model(name: str) -> _Model:
    if plain(name) not in _MODELS:
        raise InputError(
            f"the lens model {name[:40]!r} is none of equidistant, plumb_bob, rational_polynomial, omni, "
            "ds, eucm, ucm, fov and division"
        )
    return _MODELS[plain(name)]
