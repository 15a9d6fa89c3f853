"""Finds the circle that a fisheye lens draws on the sensor: an ellipse, if the picture is squeezed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit

# At this size the rim is still sharp, and the room's detail is gone. The tolerance is in its pixels.
_WORK_SIDE_PX, _TOLERANCE_PX = 320, 1.5
# Enough random sets of points that one lies wholly on a rim that is a third of the edge.
_TRIALS = 200
# An ellipse bends to fit more of any edge, so it must follow this many times as much as a circle does,
# and at least this share of its own length.
_OVAL_LEAD, _MIN_OVAL_SUPPORT = 1.25, 0.55
# A square sensor in a 16:9 picture is squeezed by 1.8, and nothing is by much more.
_MAX_SQUEEZE = 2.2
# Video's black is 16, and compression adds a little. Beside a bar, this share of a row is lit; beside
# the black round a whole circle, far less.
_BAR_LEVEL, _LIT_BESIDE_BAR = 22, 0.5
# Grey levels above the corners at which to look for the rim: a dim room's is faint, a noisy sensor's is not.
_STEPS_ABOVE_CORNER = (6, 14, 30)
# Dark furniture hides much of a true rim, but a chance arc follows less of a circle than this share.
_MIN_SUPPORT = 0.3
# Brighter corners are part of the picture.
MAX_CORNER_LEVEL = 100
# The mean direction of a quarter circle's points is 0.9 long, and a half circle's 0.64.
_ONE_SIDED = 0.8
# Outside a true rim there is no picture, so nothing there is much darker than the corners either.
_MAX_DARKER = 20


@dataclass(frozen=True)
class Circle:
    centre: Array
    radius: float
    """Along x."""
    seen: bool = True
    aspect: float = 1.0
    """The radius along y, as a share of that along x."""

    @property
    def radii(self) -> Array:
        return np.array([self.radius, self.radius * self.aspect])

    def distance(self, x: Array, y: Array) -> Array:
        """From the centre, in the picture as it was before it was squeezed along y."""
        return np.asarray(np.hypot(x - self.centre[0], (y - self.centre[1]) / self.aspect))

    def is_near(self, other: "Circle", share: float) -> bool:
        moved = np.abs([self.centre - other.centre, self.radii - other.radii]).max()
        return bool(moved < share * self.radius)

    def to_square(self, side_px: int) -> Array:
        """The affine map (2, 3) from the image to a square that just holds the circle."""
        scale = side_px / 2 / self.radii
        return np.column_stack([scale * np.eye(2), (side_px - 1) / 2 - scale * self.centre])

    def square(self, image: Array, side_px: int) -> Array:
        """The picture of that square, black outside the circle."""
        large = cv2.warpAffine(image, self.to_square(4 * side_px), (4 * side_px,) * 2)
        square = cv2.resize(large, (side_px,) * 2, interpolation=cv2.INTER_AREA)
        offsets = np.arange(side_px) - (side_px - 1) / 2
        square[np.hypot(offsets, offsets[:, None]) > side_px / 2] = 0
        return square


def bars_px(image: Array) -> Array:
    """The width of the black bars at both sides, and of those above and below."""
    step = max(1, max(image.shape[:2]) // _WORK_SIDE_PX)
    lit, widths = image[::step, ::step, 1] > _BAR_LEVEL, []
    for shares in (lit.mean(0), lit.mean(1)):
        # A clock may be burnt into a bar. Past the bar's soft edge, the picture starts at once.
        first, last = (int((side > _LIT_BESIDE_BAR / 4).argmax()) + 1 for side in (shares, shares[::-1]))
        is_bar = min(first, last) > 2 and max(first, last) < len(shares) / 2 - 1 and abs(first - last) < 3
        is_bar = is_bar and min(shares[first], shares[-1 - last]) > _LIT_BESIDE_BAR
        widths.append(step * max(first, last) * is_bar)
    return np.array(widths)


def without_bars(image: Array, bars: Array) -> Array:
    return image[bars[1] : len(image) - bars[1], bars[0] : image.shape[1] - bars[0]]


def field_circle(image: Array) -> Circle:
    """The image circle of a BGR picture or, where it shows none, the circle through its corners."""
    image = without_bars(image, bars := bars_px(image))
    height, width = image.shape[:2]
    scale = min(1.0, _WORK_SIDE_PX / max(width, height))
    corners = Circle((np.array([width, height]) - 1) / 2 + bars, float(np.hypot(width, height) / 2), False)
    if min(width, height) * scale < 16:
        return corners
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    grey = cv2.medianBlur(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), 5)
    rim, support = _best_rim(grey, _MIN_SUPPORT, oval=False)
    if support * _OVAL_LEAD < 1:
        rim = _best_rim(grey, max(support * _OVAL_LEAD, _MIN_OVAL_SUPPORT), oval=True)[0] or rim
    if rim is None:
        return corners
    return replace(rim, centre=(rim.centre + 0.5) / scale - 0.5 + bars, radius=rim.radius / scale)


def _best_rim(grey: Array, min_support: float, *, oval: bool) -> tuple[Circle | None, float]:
    """Also gives the most support that any had."""
    ends = slice(6), slice(-6, None)
    corner_level = sorted(np.median(grey[rows, columns]) for rows in ends for columns in ends)[2]
    best, most = None, 0.0
    for step in _STEPS_ABOVE_CORNER if corner_level < MAX_CORNER_LEVEL else ():
        circle, support = _fit(grey > corner_level + step, grey < corner_level - _MAX_DARKER, oval=oval)
        most = max(most, support)
        if circle and support > min_support:
            # A fainter edge lies farther out and is the truer rim, so a brighter one must beat it clearly.
            best, min_support = circle, support * 1.2
    return best, most


def _fit(lit: Array, darker: Array, *, oval: bool) -> tuple[Circle | None, float]:
    """The rim on the lit area's edge, and the share of its visible arc that the edge follows."""
    size = np.array(lit.shape[::-1])
    contours = cv2.findContours(lit.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    edge = np.concatenate([np.empty((0, 2)), *(contour[:, 0] for contour in contours)])
    edge = edge[((edge > 1) & (edge < size - 2)).all(-1)]
    edge = edge[np.linalg.norm(edge - size / 2, axis=-1) > 0.25 * size.min()]
    if len(edge) < 40:
        return None, 0
    edge = edge[:: 1 + len(edge) // 2000]
    samples = edge[np.random.default_rng(0).integers(len(edge), size=(_TRIALS, 3 + oval))]
    centres, radii, aspects = _through(samples, oval=oval)
    plausible = (np.abs(centres - size / 2) < 0.2 * size).all(-1) & (radii > 0.3 * size.min())
    plausible &= np.abs(np.log(aspects)) < np.log(_MAX_SQUEEZE)
    away = np.hypot(edge[:, 0] - centres[:, :1], (edge[:, 1] - centres[:, 1:]) / aspects[:, None])
    near = (np.abs(away - radii[:, None]) < _TOLERANCE_PX) & plausible[:, None]
    followed = edge[near[near.sum(1).argmax()]]
    if len(followed) < 40:
        return None, 0
    centre, radius, aspect = _through(followed, oval=oval)
    circle = Circle(centre, float(radius) + 0.5, aspect=float(aspect))
    distance = circle.distance(np.arange(size[0]), np.arange(size[1])[:, None])
    outside = distance > radius + 3
    if not outside.any() or (lit | darker)[outside].mean() > 0.15:
        return None, 0
    # The ring that is one pixel wide along x is `aspect` wide along y.
    length = (np.abs(distance - radius) < 0.5).sum() * np.sqrt((1 + aspect**-2) / 2)
    if np.linalg.norm(unit(followed - centre).mean(0)) > _ONE_SIDED:
        if oval:
            return None, 0
        # An arc on one side fits many circles, and the one about the sensor's centre is the likeliest.
        middle = (size - 1) / 2
        circle = Circle(middle, float(np.linalg.norm(followed - middle, axis=-1).mean()) + 0.5)
    return circle, float(len(followed) / max(length, 1))


def _through(points: Array, *, oval: bool) -> tuple[Array, Array, Array]:
    """The centre, radius and aspect that fit each set of points (..., n, 2), by least squares."""
    x, y = points[..., 0], points[..., 1]
    design = np.stack([2 * x, 2 * y, np.ones_like(x), -y * y * oval], -1)
    solution = (np.linalg.pinv(design) @ (x * x + y * y)[..., None])[..., 0]
    stretch = np.maximum(1 + solution[..., 3] * oval, 1e-6)
    cx, cy = solution[..., 0], solution[..., 1] / stretch
    return (
        np.stack([cx, cy], -1),
        np.sqrt(np.abs(solution[..., 2] + cx * cx + stretch * cy * cy)),
        stretch**-0.5,
    )
