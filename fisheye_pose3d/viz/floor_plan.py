"""The floor from above: a metre grid, the cameras, each id's path, and where people spent their time."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.viz.drawing import id_colour, lines, text

_SIDE_PX, _MARGIN_PX, _LEGEND_PX = 1000, 56, 44
# About the floor that one person takes up.
_CELL_M = 0.5
# A path grows only by steps of this length, so that someone who sits still leaves no scribble.
_STEP_M = 0.2
# A pause that is longer than this, and than two frames, is missing data: it gets no time and no path.
_MAX_GAP_S = 2.0
# About an hour of five people walking. A camera that runs for weeks shows its latest paths.
_MAX_STEPS = 100_000
# Past about 400 m, paths would hide the time spent, so the older ones are a faint grey.
_BOLD_STEPS, _FAINT_SHARE = 2000, 0.12
# More ids than this would bury the picture, so only the latest are named.
_MAX_LABELS = 40
# The share of the time that may fall off each edge, so that one false alarm far away doesn't shrink the room.
_OUTLIERS = 0.002
_INK, _GRID, _WHITE = (60, 60, 60), (222, 222, 222), (255, 255, 255)
_COLD, _HOT = np.array([(238, 247, 255), (70, 150, 250)])


class FloorPlan:
    """Its memory is bounded, however long it is fed. Positions are x and y in the floor frame."""

    def __init__(self, fps: float | None, *, x_is_up: bool) -> None:
        """`x_is_up` draws it as a camera's own picture lies. Otherwise x is to the right, as on a plan."""
        self.cameras: dict[str, Array] = {}
        """By name, the 4x4 from each optical frame to the floor frame."""
        self._turn = np.array([(0, -1), (-1, 0)] if x_is_up else [(1, 0), (0, -1)])
        self._max_gap_s = max(_MAX_GAP_S, 2 / (fps or np.inf))
        self._time_spent: Counter[tuple[int, int]] = Counter()
        self._steps: deque[tuple[float, ...]] = deque(maxlen=_MAX_STEPS)
        """An id, and the x and y of the step's two ends."""
        self._path_ends: dict[int, tuple[Array, float]] = {}
        self._stamp_s: float | None = None

    def add(self, places_m: dict[int, Array], stamp_s: float | None) -> None:
        """Everyone in a frame, by id. Stills have no stamp and no paths, and count as one each."""
        elapsed_s = 0.0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
        share = 1.0 if stamp_s is None else elapsed_s * (0 < elapsed_s <= self._max_gap_s)
        self._stamp_s, now_s = stamp_s, stamp_s or 0.0
        ends = {key: end for key, end in self._path_ends.items() if 0 < now_s - end[1] <= self._max_gap_s}
        for person, place in places_m.items():
            self._time_spent[tuple(np.floor(place / _CELL_M).astype(int).tolist())] += share  # type: ignore[assignment]
            start = ends[person][0] if person in ends else place
            if steps := person not in ends or np.linalg.norm(place - start) >= _STEP_M:
                self._steps.append((person, *start.tolist(), *place.tolist()))
            ends[person] = place if steps else start, now_s
        self._path_ends = ends

    def picture(self) -> Array:
        """BGR."""
        cells = np.array(list(self._time_spent), float).reshape(-1, 2)
        spent = np.array(list(self._time_spent.values()), float)
        sheet = _Sheet.holding(self._extent(cells, spent), self._turn)
        canvas = np.full((*sheet.size_px[::-1], 3), 255, np.uint8)
        most = spent.max(initial=0)
        for corners, share in zip(
            sheet.pixels((cells[:, None] + [[0], [1]]) * _CELL_M), spent / (most or 1), strict=True
        ):
            near, far = corners.round().astype(int).tolist()
            cv2.rectangle(canvas, near, far, _heat(share).tolist(), cv2.FILLED)
        sheet.draw_grid(canvas)
        self._draw_paths(canvas, sheet)
        for name, pose in self.cameras.items():
            _draw_camera(canvas, sheet, name, pose)
        canvas = sheet.framed(canvas)
        if most:
            counted = "sightings" if self._stamp_s is None else "seconds spent"
            _draw_legend(canvas, f"{counted} in a {_CELL_M:g} m square", most)
        return canvas

    def _extent(self, cells: Array, spent: Array) -> Array:
        """Points that the picture must show."""
        places = [pose[:2, 3] for pose in self.cameras.values()]
        for order in np.argsort(cells, axis=0).T if spent.sum() else ():
            ends = np.searchsorted(spent[order].cumsum() / spent.sum(), (_OUTLIERS, 1 - _OUTLIERS))
            places += list((cells[order[ends]] + 0.5) * _CELL_M)
        return np.array(places + list(cells * _CELL_M) * (not spent.sum()) or [(0, 0)])

    def _draw_paths(self, canvas: Array, sheet: "_Sheet") -> None:
        """Each ends in a dot, with the id."""
        steps = np.array(self._steps).reshape(-1, 5)
        ids, pixels = steps[:, 0].astype(int), sheet.pixels(steps[:, 1:].reshape(-1, 2, 2))
        if self._stamp_s is None:
            lines(canvas, pixels, _INK, 6)
            return
        faint = canvas.copy()
        lines(faint, pixels[:-_BOLD_STEPS], _INK, 1)
        cv2.addWeighted(faint, _FAINT_SHARE, canvas, 1 - _FAINT_SHARE, 0, canvas)
        bold_ids, bold = ids[-_BOLD_STEPS:], pixels[-_BOLD_STEPS:]
        for person in set(bold_ids.tolist()):
            lines(canvas, bold[bold_ids == person], _colour(person), 2)
        ends = dict(zip(ids.tolist(), pixels[:, 1], strict=True))
        latest_first = dict.fromkeys([*self._path_ends, *ids[::-1].tolist()])
        for person in [person for person in latest_first if person in ends][:_MAX_LABELS]:
            lines(canvas, np.array([[ends[person]] * 2]), _colour(person), 9)
            text(canvas, str(person), ends[person] + (7, -7), 0.55, _colour(person), _WHITE)


@dataclass(frozen=True)
class _Sheet:
    """The part of the floor that is drawn. `low_m` and `high_m` are along the picture's right and down."""

    turn: Array
    low_m: Array
    high_m: Array

    @staticmethod
    def holding(points_m: Array, turn: Array) -> "_Sheet":
        turned = points_m @ turn
        low, high = np.floor(turned.min(0) - 1), np.ceil(turned.max(0) + 1)
        # A corridor still needs room for the legend.
        lacking = np.ceil((0.6 * (high - low).max() - (high - low)).clip(0) / 2)
        return _Sheet(turn, low - lacking, high + lacking)

    @property
    def px_per_m(self) -> float:
        return float(_SIDE_PX / (self.high_m - self.low_m).max())

    @property
    def size_px(self) -> list[int]:
        return (((self.high_m - self.low_m) * self.px_per_m).round() + 1).astype(int).tolist()

    def pixels(self, points_m: Array) -> Array:
        return np.clip((points_m @ self.turn - self.low_m) * self.px_per_m, -1e5, 1e5)

    def _ticks(self, axis: int, least_px: float) -> Iterable[tuple[float, int]]:
        """Values along a side of the picture, at least that far apart, with their pixels."""
        steps_m = np.outer(10.0 ** np.arange(20), (1, 2, 5)).ravel()
        step_m, low_m = steps_m[np.searchsorted(steps_m, least_px / self.px_per_m)], self.low_m[axis]
        for metres in np.arange(np.ceil(low_m / step_m), self.high_m[axis] // step_m + 1) * step_m:
            yield metres * self.turn[:, axis].sum() + 0.0, round((metres - low_m) * self.px_per_m)

    def draw_grid(self, canvas: Array) -> None:
        for axis, side in enumerate((canvas.swapaxes(0, 1), canvas)):
            for value, pixel in self._ticks(axis, 8):
                side[pixel] = np.minimum(side[pixel], _GRID if value else 150)

    def framed(self, canvas: Array) -> Array:
        """With margins that number the grid."""
        width, height = self.size_px
        margins = _MARGIN_PX, _MARGIN_PX + _LEGEND_PX, _MARGIN_PX, _MARGIN_PX
        canvas = cv2.copyMakeBorder(canvas, *margins, cv2.BORDER_CONSTANT, value=_WHITE)
        for value, pixel in self._ticks(0, 45):
            text(canvas, f"{value:g}", (_MARGIN_PX + pixel - 8, _MARGIN_PX + height + 20), 0.5, _INK)
        for value, pixel in self._ticks(1, 45):
            text(canvas, f"{value:g}", (_MARGIN_PX - 36, _MARGIN_PX + pixel + 5), 0.5, _INK)
        across, down = "xy" if self.turn[0, 0] else "yx"
        text(canvas, f"{across} (m)", (_MARGIN_PX + width - 24, _MARGIN_PX + height + 44), 0.55, _INK)
        text(canvas, f"{down} (m)", (12, _MARGIN_PX - 20), 0.55, _INK)
        return canvas


def _colour(person: int) -> tuple[float, ...]:
    """The overlay's, but dark enough for white paper."""
    return tuple(170 * value for value in id_colour(person)[::-1])


def _heat(share: Array) -> Array:
    """By the square root, or one person at a desk would hide everywhere that others only pass."""
    return (_COLD + np.sqrt(share)[..., None] * (_HOT - _COLD)).astype(np.uint8)


def _draw_camera(canvas: Array, sheet: _Sheet, name: str, pose: Array) -> None:
    """A ring, with a line the way that it looks; towards its picture's top, if it looks down."""
    forward, top = unit(pose[:3, 2]), -unit(pose[:3, 1])
    centre, ahead = sheet.pixels(pose[:2, 3]), unit(forward[:2] - top[:2] * forward[2]) @ sheet.turn
    lines(canvas, np.array([[centre, centre + 26 * ahead]]), _INK, 3)
    for colour, thickness in ((_INK, 20), (_WHITE, 12)):
        lines(canvas, np.array([[centre, centre]]), colour, thickness)
    text(canvas, name, centre + (-12, 30 if ahead[1] < 0.3 else -18), 0.5, _INK, _WHITE)


def _draw_legend(canvas: Array, label: str, most: float) -> None:
    x, y, width = _MARGIN_PX, len(canvas) - _LEGEND_PX, 200
    canvas[y : y + 14, x : x + width] = _heat(np.linspace(0, 1, width))
    text(canvas, "0", (x, y + 32), 0.5, _INK)
    text(canvas, f"{most:.{int(most < 100)}f}".removesuffix(".0"), (x + width - 20, y + 32), 0.5, _INK)
    text(canvas, label, (x + width + 12, y + 12), 0.5, _INK)
