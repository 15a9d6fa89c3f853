"""People travel between stages as one table: a row for each person, an array for each quantity."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

B = TypeVar("B", bound="Batch")


class Batch:
    """The base of dataclasses whose fields are all arrays, or batches, of one length.

    Indexing takes rows, as in NumPy, and `+` puts one batch after another.
    """

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: B, rows: Any) -> B:
        return self._with({name: column[rows] for name, column in vars(self).items()})

    def __iter__(self: B) -> Iterator[B]:
        return (self[row] for row in range(len(self)))

    def __add__(self: B, other: B) -> B:
        if not (self and other):
            return other or self
        return self._with({name: _joined(column, vars(other)[name]) for name, column in vars(self).items()})

    def _with(self: B, columns: dict[str, Any]) -> B:
        """A frozen dataclass's own `__init__` takes several times as long."""
        batch = object.__new__(type(self))
        vars(batch).update(columns)
        return batch


def _joined(first: Any, second: Any) -> Any:
    return first + second if isinstance(first, Batch) else np.concatenate((first, second))
