"""Shows whether a calibration is right: a metre grid on the floor, and views with straight edges."""

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.floor_frame import FloorFrame
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.viz.drawing import lines

_SIDE_PX = 960
# Further from a ceiling camera, the grid's lines run together.
_GRID_REACH_M = 6
# About the rim of the widest lenses. Past it, a learned lens is only a guess.
_MAX_OFF_AXIS_RAD = np.radians(100)
_GRID_COLOUR, _HORIZON_COLOUR = (80, 255, 80), (0, 200, 255)


def calibration_picture(image: Array, camera: Camera, up: Array, height_m: float | None) -> Array:
    """The image with the horizon and the grid, beside four upright pinhole views."""
    zoom = _SIDE_PX / camera.height
    marked = cv2.resize(image, (max(1, round(camera.width * zoom)), _SIDE_PX), interpolation=cv2.INTER_AREA)
    level, turn = FloorFrame().from_camera(up, None)[:3, :3].T, np.linspace(0, 2 * np.pi, 360)
    curves = [(np.column_stack([np.cos(turn), np.sin(turn), 0 * turn]), _HORIZON_COLOUR)]
    along = np.linspace(-_GRID_REACH_M, _GRID_REACH_M, 240)
    for metre in range(-_GRID_REACH_M, _GRID_REACH_M + 1) if height_m else ():
        line = np.column_stack([along, np.full_like(along, metre), np.full_like(along, -(height_m or 0))])
        curves += [(line, _GRID_COLOUR), (line[:, [1, 0, 2]], _GRID_COLOUR)]
    for points, colour in curves:
        pixels = camera.project(points @ level.T)
        seen = camera.contains(pixels) & (camera.off_axis_rad(points @ level.T) < _MAX_OFF_AXIS_RAD)
        pieces = np.stack([pixels[:-1], pixels[1:]], 1)[seen[:-1] & seen[1:]]
        lines(marked, (camera.traced(pieces) + 0.5) * zoom - 0.5, colour, 1)
    reach_rad = min(0.4 * np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2, 0.75)
    sin, cos = np.sin(reach_rad), np.cos(reach_rad)
    directions = np.array([(-sin, 0, cos), (sin, 0, cos), (0, -0.7 * sin, cos), (0, 0.7 * sin, cos)])
    if camera.is_spherical:  # All round, so that the seams show.
        directions = np.array([(1, 0, -0.3), (0, 1, -0.3), (-1, 0, -0.3), (0, -1, -0.3)]) @ level.T
    views = [_pinhole_view(image, camera, direction, up, reach_rad) for direction in directions]
    for view in views:
        view[:4] = view[:, :4] = 255
    return np.hstack([marked, np.vstack([np.hstack(views[:2]), np.hstack(views[2:])])])


def _pinhole_view(image: Array, camera: Camera, direction: Array, up: Array, half_field_rad: float) -> Array:
    steps = np.linspace(-1, 1, _SIDE_PX // 2) * np.tan(half_field_rad)
    x, y = np.meshgrid(steps, steps)
    rays = unit(np.dstack([x, y, np.ones_like(x)])) @ look_at(direction, up).T
    return cv2.remap(
        image, np.nan_to_num(camera.project(rays), nan=-9).astype(np.float32), None, cv2.INTER_LINEAR
    )
