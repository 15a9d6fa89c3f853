"""Several cameras that film one scene, written as videos with their true poses and joints."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.random import Generator

from fisheye_pose3d.calibration.files.rig_file import SavedCamera, write_rig
from fisheye_pose3d.calibration.files.store import SavedCalibration
from fisheye_pose3d.files import write_json
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.render.rig import Rig, random_rig
from fisheye_pose3d.training.render.studio import Scene, Studio

# From the middle of the installation: on a ceiling, neighbours share about half of their view.
_RADIUS_M = {"ceiling": 2.0, "wall": 1.5, "robot": 0.1}
# MPEG-4's quantiser, from 1 to 31. At 2 it keeps the sensor's noise, as a good camera's stream does.
_ENCODING = {"qmin": "2", "qmax": "2", "threads": "1"}


def install(rng: Generator, width: int, mount: str, count: int) -> tuple[Rig, list[Rig]]:
    """A camera in the middle to build the room round, and the real ones, each with a lens of its own.

    They are in a ring on a ceiling, in a row on a wall, and face outwards on a robot.
    """
    cameras = [_all_round(rng, width, mount) for _ in range(count)]
    middle = cameras[0]
    for index, camera in enumerate(cameras):
        around = turn("z", 2 * np.pi * index / count)
        if mount == "robot":
            rotation = around @ middle.rotation
            offset = rotation[:, 2] * (1, 1, 0)
        else:
            rotation = camera.rotation
            offset = around[0] if mount == "ceiling" else np.array([0, 2 * index / (count - 1) - 1, 0]) * 2
        position = middle.position + _RADIUS_M[mount] * offset
        position[2] -= rng.uniform(0, 0.2) * (mount != "robot" and index > 0)
        cameras[index] = replace(camera, rotation=rotation, position=position)
    return middle, cameras


def _all_round(rng: Generator, width: int, mount: str) -> Rig:
    """One whose whole image circle, of over 180 degrees, is on a sensor that a video can hold."""
    while True:
        rig = random_rig(rng, width, mount)
        camera = rig.camera
        rim_px = camera.fx * float(lens.distort(np.float64(rig.rim_rad), camera.k))
        if rig.rim_rad > np.pi / 2 and 2 * rim_px < camera.height == camera.width:
            return rig


class Film:
    """Writes `c0.mp4`, `c0.yaml` and so on, `rig.yaml` and `labels.json`, also after an interruption.

    The world is the room's, or on a robot its base's, which was the room's at the first frame.
    """

    def __init__(self, folder: Path, middle: Rig, cameras: list[Rig], fps: float) -> None:
        self._folder, self._middle, self._fps = folder, middle, fps
        self._cameras = {f"c{index}": camera for index, camera in enumerate(cameras)}
        self._frames: dict[str, list[dict[str, Any]]] = {}
        self._rig_poses: dict[str, list[list[float]]] = {}

    def shoot(self, studio: Studio, moments: Iterable[tuple[Scene, ...]], rng: Generator) -> None:
        """Each moment is one scene, as it is meshed for each camera."""
        with ExitStack() as stack:
            stack.callback(self._write_labels)
            videos = {name: self._video(name, stack) for name in self._cameras}
            for number, scenes in enumerate(moments):
                base, seen_by = scenes[0].rig.pose @ np.linalg.inv(self._middle.pose), {}
                for (name, camera), scene in zip(self._cameras.items(), scenes, strict=True):
                    pose, video = base @ camera.pose, videos[name]
                    moved = replace(camera, rotation=pose[:3, :3], position=pose[:3, 3])
                    picture, labels = studio.shoot(replace(scene, rig=moved), rng)
                    layout = "gray" if picture.ndim == 2 else "bgr24"
                    video.container.mux(video.encode(av.VideoFrame.from_ndarray(picture, layout)))
                    seen_by[name] = {label.person_id for label in labels if not label.ignore}
                self._frames[str(number)] = _labels(scenes[0], np.linalg.inv(base), seen_by)
                self._rig_poses[str(number)] = base.round(6).tolist()

    def _video(self, name: str, stack: ExitStack) -> Any:
        camera, rate = self._cameras[name].camera, Fraction(self._fps).limit_denominator(100)
        container = stack.enter_context(av.open(str(self._folder / f"{name}.mp4"), "w"))
        video: Any = container.add_stream("mpeg4", rate, _ENCODING, width=camera.width, height=camera.height)
        stack.callback(lambda: container.mux(video.encode()))
        return video

    def _write_labels(self) -> None:
        cameras, saved = {}, {}
        for name, rig in self._cameras.items():
            rig.camera.save(self._folder / f"{name}.yaml")
            cameras[name] = {"video": f"{name}.mp4", "calibration": f"{name}.yaml", "pose": rig.pose.tolist()}
            mounted = SavedCalibration(rig.camera, up=rig.up, height_m=float(rig.position[2]))
            saved[name] = SavedCamera(mounted, rig.pose)
        write_rig(saved, self._folder / "rig.yaml")
        moving = {"rig_poses": self._rig_poses} if self._middle.mount == "robot" else {}
        document = {"fps": self._fps, "cameras": cameras, "frames": self._frames, **moving}
        write_json(self._folder / "labels.json", document)


def _labels(scene: Scene, to_world: Array, seen_by: dict[str, set[int | None]]) -> list[dict[str, Any]]:
    return [
        {
            "person_id": actor.person_id,
            "keypoints_3d": np.c_[transformed(to_world, actor.joints), np.ones(JOINTS)].round(4).tolist(),
            "posture": actor.posture,
            "seen_by": names,
        }
        for actor in scene.actors
        if (names := [name for name, ids in seen_by.items() if actor.person_id in ids])
    ]
