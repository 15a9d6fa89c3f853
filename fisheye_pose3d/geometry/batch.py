"""People travel between stages as one table: a row for each person, an array for each quantity."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from fisheye_pose3d.geometry.arrays import Array

B = TypeVar("B", bound="Batch")


class Batch:
    """The base of dataclasses whose fields are all arrays, or batches, of one length.

    Indexing takes rows, as in NumPy, and `+` puts one batch after another.
    """

    def __len__(self) -> int:
        return len(next(iter(self.__dict__.values())))

    def __getitem__(self: B, rows: Any) -> B:
        if isinstance(rows, np.ndarray):
            return self.take(np.arange(len(self))[rows], 0)
        return self._with({name: column[rows] for name, column in self.__dict__.items()})

    def take(self: B, rows: Array, axis: int) -> B:
        """On small arrays, NumPy's `take` is several times as quick as indexing."""
        return self._with({name: column.take(rows, axis) for name, column in self.__dict__.items()})

    def __iter__(self: B) -> Iterator[B]:
        return (self[row] for row in range(len(self)))

    def __add__(self: B, other: B) -> B:
        return self._joined(other) if self and other else other or self

    def _joined(self: B, other: B) -> B:
        theirs = other.__dict__
        return self._with(
            {
                name: ours._joined(theirs[name])
                if isinstance(ours, Batch)
                else np.concatenate((ours, theirs[name]))
                for name, ours in self.__dict__.items()
            }
        )

    def _with(self: B, columns: dict[str, Any]) -> B:
        """A frozen dataclass's own `__init__` takes several times as long."""
        batch = object.__new__(type(self))
        batch.__dict__.update(columns)
        return batch
