"""Several cameras' latest pictures as one."""

import math

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array

_TILE_PX = 640


def fitted(image: Array, side_px: int) -> Array:
    """The picture, scaled into the middle of a black square."""
    width, height = np.maximum(np.array(image.shape[1::-1]) * side_px // max(image.shape[:2]), 1).tolist()
    square, x, y = np.zeros((side_px, side_px, 3), np.uint8), (side_px - width) // 2, (side_px - height) // 2
    square[y : y + height, x : x + width] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return square


def caption(tile: Array, name: str) -> None:
    """Writes a camera's name in the top left corner, outlined so that it shows on any picture."""
    for colour, weight in (((0, 0, 0), 5), ((255, 255, 255), 2)):
        cv2.putText(tile, name, (12, 32), cv2.FONT_HERSHEY_SIMPLEX, 0.9, colour, weight, cv2.LINE_AA)


class Mosaic:
    def __init__(self, names: list[str]) -> None:
        self._names, self._columns = names, math.ceil(math.sqrt(len(names))) or 1
        rows = math.ceil(len(names) / self._columns)
        self.picture = np.zeros((rows * _TILE_PX, self._columns * _TILE_PX, 3), np.uint8)

    def show(self, name: str, image: Array) -> None:
        y, x = (_TILE_PX * place for place in divmod(self._names.index(name), self._columns))
        self.picture[y : y + _TILE_PX, x : x + _TILE_PX] = fitted(image, _TILE_PX)
        caption(self.picture[y:, x:], name)
