"""Where rows come from, so that an error can name the file and the line, or the argument and the index."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Origin:
    """An argument, whose rows are numbered from 0, or one or more files. It prints as `name`."""

    name: str
    files: tuple[tuple[str, Sequence[int] | np.ndarray], ...] = field(default=(), compare=False)
    """Each file's name, and the line number, row number or name of each of its rows."""
    unit: str = "row"
    selection: np.ndarray | None = field(default=None, compare=False)
    """The indexes of the rows in use, if some were dropped or reordered."""

    @classmethod
    def for_file(cls, name: str, row_count: int) -> Origin:
        """Return the origin of a binary file, whose rows are numbered from 1."""
        return cls(name, ((name, range(1, row_count + 1)),))

    @classmethod
    def concatenate(cls, name: str, shards: Sequence[Origin]) -> Origin:
        return cls(name, tuple(file for shard in shards for file in shard.files), shards[0].unit)

    def __str__(self) -> str:
        return self.name

    def take(self, indexes: np.ndarray) -> Origin:
        return replace(self, selection=indexes if self.selection is None else self.selection[indexes])

    def locate(self, index: int | np.integer, template: str = "{file}, {row}") -> str:
        """Return the location of the row at `index`, such as `queries.txt, line 7`."""
        index = int(index if self.selection is None else self.selection[index])
        for name, numbers in self.files:
            if index < len(numbers):
                return template.format(file=name, row=f"{self.unit} {numbers[index]}")
            index -= len(numbers)
        return template.format(file=self.name, row=f"{self.unit} {index}")
