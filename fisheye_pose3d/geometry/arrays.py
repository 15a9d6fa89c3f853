"""Array aliases, and the switch that lets one formula serve NumPy and PyTorch."""

import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Tensor = TypeVar("Tensor", bound=Any)
"""A NumPy array or a PyTorch tensor; a function returns the kind it was given."""
_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])
# Below this many numbers, `einsum` takes longer to start than it saves.
_FEW = 100


def namespace(array: Any) -> Any:
    """The module, `numpy` or `torch`, whose functions take `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def squared_length(vectors: Tensor) -> Tensor:
    """Along the last axis, over which NumPy's `sum` is slow when it is short."""
    if isinstance(vectors, np.ndarray) and vectors.size > _FEW:
        return np.einsum("...i,...i", vectors, vectors)
    return (vectors * vectors).sum(-1)


def unit(vectors: Tensor) -> Tensor:
    """`vectors` (..., n) scaled to length one; zero stays zero."""
    return vectors / (squared_length(vectors)[..., None] + 1e-24) ** 0.5


def cross(a: Array, b: Array) -> Array:
    """`np.cross` for (..., 3), at a fifth of its overhead on small arrays."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def among(values: Array, others: ArrayLike) -> Array:
    """`np.isin` for flat arrays, at a tenth of its overhead on small ones."""
    return np.asarray((values[:, None] == np.asarray(others)).any(1))
