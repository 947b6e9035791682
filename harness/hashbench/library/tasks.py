"""`hashbench.load_task`: a dataset as arrays."""

from dataclasses import dataclass
from os import PathLike, fspath
from typing import Literal

import numpy as np

from hashbench.catalogue.datasets import load_dataset
from hashbench.data.task import LiveRows
from hashbench.errors import InputError
from hashbench.jobs.plan import check_seed
from hashbench.runtime.images import Images
from hashbench.runtime.plugin import Batch
from hashbench.scoring.metrics import HEADLINE
from hashbench.search.blocks import read_only


@dataclass(frozen=True, kw_only=True, repr=False)
class Task(Batch):
    """The `Batch` that a method is given, and beside it what only the scorer knows. Arrays are read-only."""

    base: np.ndarray
    """The database's features, in the order of its ids. It is `x`, unless some rows are only learned from."""
    base_labels: np.ndarray | None
    queries: np.ndarray
    query_labels: np.ndarray | None
    base_source_rows: np.ndarray
    """For each row of `base`, its index in the file that was imported. A task is shuffled, so they differ."""
    query_source_rows: np.ndarray
    """The same for `queries`. If they have a file of their own, its rows are counted after the base's."""
    base_images: Images | None
    query_images: Images | None
    headline: str
    """The score that papers report on it."""
    unanswerable: Literal["omit", "zero"]
    """How the dataset scores a query with no relevant image, as `evaluate` takes it."""
    steps: int
    """1, or the length of the stream."""

    def get_source_rows(self, ids: np.ndarray) -> np.ndarray:
        """Map the ids that an index of this task returns to rows of the imported file. The padding stays -1."""
        return np.where(ids < 0, -1, self.base_source_rows[ids])

    def __repr__(self) -> str:
        sizes = f"{len(self.x):,} rows to learn from, {len(self.labelled):,} of them labelled"
        return f"<Task: {sizes}, a database of {len(self.base):,} and {len(self.queries):,} queries>"


def load_task(
    dataset: str | PathLike[str],
    seed: int = 0,
    *,
    split: Literal["test", "validation"] | None = None,
    step: int = 0,
    images: bool = False,
) -> Task:
    """The very rows, labels and queries that `hashbench run` draws for a seed. `dataset` is a name or a file.

    Choose epochs and settings with `split="validation"`, whose arrays hold none of that seed's test queries. Of a
    stream it gives one `step`: its chunk, the database so far and its queries. With `images` it has those too.

    >>> task = load_task("digits")
    >>> task.x.shape, task.labelled.shape, task.queries.shape, task.headline
    ((1438, 64), (145,), (181, 64), 'map')
    """
    found = load_dataset(fspath(dataset))
    found = found if split is None else found.with_split(split)
    collection, protocol, static = found.collection, found.protocol, found.protocol.mode == "static"
    seed = check_seed(seed)
    if images and not collection.has_images:
        raise InputError(f"{found.name} has no images; `hashbench features --keep-images SIZE` stores them")
    steps, live = protocol.steps(collection, seed), LiveRows(collection.total_size)
    if not -len(steps) <= step < len(steps):
        raise InputError(f"{found.name} has the steps 0 to {len(steps) - 1}, not {step}")
    for own in steps[: step % len(steps) + 1]:
        live.follow(own)
    base_is_learned = np.array_equal(live.rows, own.learned)

    def features(rows: np.ndarray) -> np.ndarray:
        return read_only(collection.features(rows, shared=static))

    def labels(rows: np.ndarray) -> np.ndarray | None:
        return None if collection.labels is None else read_only(collection.labels[rows])

    def pictures(rows: np.ndarray) -> Images | None:
        return collection.mapped_images(rows) if images and static else collection.images(rows) if images else None

    x, learned_images, labelled_rows = features(own.learned), pictures(own.learned), own.learned[own.labelled]
    ids = (
        live.ids[len(live) - len(own.joining) :][own.labelled] if own.learns_what_joins else live.ids_of(labelled_rows)
    )
    return Task(
        x,
        labelled=read_only(own.labelled),
        labels=read_only(collection.labels_for_methods(labelled_rows)),
        distance=collection.distance,
        streaming=not static,
        images=learned_images,
        labelled_ids=read_only(ids),
        base=x if base_is_learned else features(live.rows),
        base_labels=labels(live.rows),
        queries=features(own.queries),
        query_labels=labels(own.queries),
        base_source_rows=read_only(collection.get_source_rows(live.rows)),
        query_source_rows=read_only(collection.get_source_rows(own.queries)),
        base_images=learned_images if base_is_learned else pictures(live.rows),
        query_images=pictures(own.queries),
        headline=protocol.headline or HEADLINE[protocol.mode],
        unanswerable=protocol.unanswerable,
        steps=len(steps),
    )
