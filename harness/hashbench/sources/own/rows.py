"""The rows of a user's source, with whatever it says about each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hashbench.data.origin import Origin
from hashbench.search.blocks import row_blocks
from hashbench.sources.formats.content import Metadata
from hashbench.sources.images.pictures import Picture, as_array


@dataclass(frozen=True)
class Labels:
    """What a source says about its rows, beside their content."""

    values: np.ndarray | None = None
    """Numbers, names, lists of either, or a 0/1 matrix. None among names is a row without a label."""
    names: np.ndarray | None = None
    keys: tuple[np.ndarray, ...] = ()
    """Each column by which a row may be found in another file."""
    parts: np.ndarray | None = None
    """The part of the split, by the source's own word for it."""
    times: np.ndarray | None = None
    places: np.ndarray | None = None
    """Where each row is in its file, so that a stream can take the rows of all parts in that order."""
    origin: Origin | None = None
    """Where each of `values` was read."""

    def take(self, rows: np.ndarray) -> Labels:
        arrays: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        origin = self.origin and self.origin.take(rows)
        return replace(self, keys=tuple(key[rows] for key in self.keys), origin=origin, **arrays)


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    """Features (n, d), which may be a mapped file, or n Pictures."""
    labels: Labels
    origin: Origin
    """Where each row of `x` was read."""
    columns: list[str] = field(default_factory=list)
    """What the source calls the features. Without titles they have their numbers, and inside a list nothing."""
    kept: list[str] = field(default_factory=list)
    """The columns of which the user has said that they are features."""
    chosen: np.ndarray | None = None
    """The rows of `x` that these are, if not all. `labels` has those alone."""
    metadata: Metadata = field(default_factory=dict)
    code_form: str | None = None
    """How a table's cells held the rows, if they were codes and not numbers."""

    @property
    def label_origin(self) -> Origin:
        return self.labels.origin or self.origin.take(self.positions)

    @property
    def are_images(self) -> bool:
        return self.x.ndim == 1

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.x)) if self.chosen is None else self.chosen

    def __len__(self) -> int:
        return len(self.x if self.chosen is None else self.chosen)

    def take(self, rows: np.ndarray) -> Rows:
        """Some of the rows. No features are copied."""
        return replace(self, labels=self.labels.take(rows), chosen=self.positions[rows])

    def blocks(self) -> Iterator[np.ndarray]:
        """The features, as float32."""
        positions = self.positions
        for block in row_blocks((len(positions), self.x.shape[1])):
            yield np.ascontiguousarray(self.x[positions[block]], np.float32)

    def pictures(self) -> list[Picture]:
        """The images, with their labels."""
        columns = (self.labels.values, self.labels.times, self.labels.places)
        labels, times, places = ([None] * len(self) if own is None else own for own in columns)
        facts = zip(self.x[self.positions], labels, times, places, strict=True)
        return [replace(picture, label=label, time=time, place=place) for picture, label, time, place in facts]

    def with_name_prefix(self, prefix: str) -> Rows:
        """Two folders may hold images of the same name."""
        if not self.are_images:
            return self
        return replace(self, x=as_array(replace(picture, name=prefix + picture.name) for picture in self.x))
