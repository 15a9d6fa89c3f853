"""What one picture says of the lens and of up."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fisheye_pose3d.calibration import mount
from fisheye_pose3d.calibration.circle import Circle
from fisheye_pose3d.calibration.edges import Arcs
from fisheye_pose3d.calibration.lens_belief import LensBelief
from fisheye_pose3d.calibration.lines import LineFit, bend_lag, fit_lines
from fisheye_pose3d.calibration.recognition import layout_of
from fisheye_pose3d.calibration.scene import read_scene
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.perception.lifting import Pose3D
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

# The search for up ends at this probability; every further mount costs a search of the whole picture.
_SETTLED = 0.995
# With fewer, the lens is covered or the light is off.
_MIN_ARCS = 20
# As a log. A true lens seldom lags behind the best of a grid by more, and a wrong one seldom by less.
_GLANCE_LAG = 0.6
# Detail is measured in this many cells along each side, so that a sharp corner can't make up for a hand.
_CELLS = 10
# From this grey level on, a colour is clipped.
_BURNT_LEVEL = 235


@dataclass(frozen=True)
class Senses:
    """All that calibrating needs of the networks."""

    scene_branch: Model
    find_people: Callable[[DeviceFrame, Camera, Iterable[Array]], Iterator[Pose3D | None]]
    """Searches under each up in turn, and gives everyone found so far."""


@dataclass(frozen=True)
class Up:
    direction: Array
    sigma_deg: float
    people: int
    """How many people it rests on."""
    certainty: float
    """The probability that it is not another direction altogether."""


class Room:
    """One picture, and what it says of the lens. Each part is worked out when it is first asked for."""

    def __init__(self, senses: Senses, image: Array, projection: str = "auto") -> None:
        self._senses, self._image, self._layout = senses, image, layout_of(image, projection)
        self.projection = self._layout.projection
        self.size = image.shape[1], image.shape[0]
        self.scene = read_scene(senses.scene_branch, *self._layout.fisheye())
        self._lines_through: tuple[Camera, LineFit] | None = None

    @cached_property
    def arcs(self) -> Arcs:
        return self._layout.arcs()

    @property
    def circle(self) -> Circle:
        """The one that a lens learned from this picture is measured by."""
        return self._priors[0][1].circle

    @property
    def has_edges(self) -> bool:
        return len(self.arcs.length) >= _MIN_ARCS

    @cached_property
    def detail(self) -> float:
        """How much it shows. Parts that are torn, smeared, covered, dark or burnt out add little."""
        grey = cv2.cvtColor(DeviceFrame(self._image).thumbnail, cv2.COLOR_BGR2GRAY).astype(np.float32)
        slopes = [np.abs(cv2.Sobel(grey, -1, dx, 1 - dx, ksize=1)) for dx in (0, 1)]
        unburnt = (grey < _BURNT_LEVEL).astype(np.float32)
        *cells, kept = (
            cv2.resize(one, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) for one in (*slopes, unburnt)
        )
        return float((np.log1p(np.min(cells, 0)) * kept).mean()) * self.has_edges

    @cached_property
    def lines(self) -> LineFit:
        return fit_lines(self.arcs, self._priors)

    @cached_property
    def _priors(self) -> list[tuple[float, LensBelief]]:
        return self._layout.priors(self.scene.rim_rad)

    def looks_straight_through(self, camera: Camera) -> bool:
        return bend_lag(self.arcs, camera.resized(*self.size), self._priors) < _GLANCE_LAG

    def lines_through(self, camera: Camera | None) -> LineFit:
        """The room's directions through a known lens, or through the one that it suggests."""
        if camera is None:
            return self.lines
        if self._lines_through is None or self._lines_through[0] != camera:
            own_size = camera.resized(*self.size)
            self._lines_through = camera, fit_lines(self.arcs, [(1, LensBelief.certain(own_size))])
        return self._lines_through[1]

    def guess_up(self, camera: Camera | None) -> Up:
        """From the room's look and edges alone, which is quick."""
        lines = self.lines_through(camera)
        return _likeliest(self._up_evidence(lines), lines, 0)

    def _up_evidence(self, lines: LineFit) -> Array:
        room = mount.room_evidence(self.scene.up_probabilities, self.projection)
        return np.asarray(room + mount.axes_evidence(lines))

    def find_up(self, frame: DeviceFrame, camera: Camera | None, first: Array | None = None) -> Up:
        """Looks for people under one mount after another, from `first` on, until they settle it."""
        lines = self.lines_through(camera)
        camera = lines.belief.camera.resized(frame.image.shape[1], frame.image.shape[0])
        evidence = room = self._up_evidence(lines)
        ups, people = mount.ups_to_try(room, lines, first, self.projection), None
        for up, people in zip(ups, self._senses.find_people(frame, camera, ups), strict=False):
            if people:
                evidence = room + mount.people_evidence(people).sum(0)
                if mount.certainty(evidence, up) > _SETTLED:
                    break
        return _likeliest(evidence, lines, len(people or ()))


def _likeliest(evidence: Array, lines: LineFit, people: int) -> Up:
    up, sigma_deg = mount.likeliest_up(evidence, lines)
    return Up(up, sigma_deg, people, mount.certainty(evidence, up))
