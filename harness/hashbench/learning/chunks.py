"""How a streaming method takes a static dataset."""

from collections.abc import Iterator

import numpy as np

from hashbench.runtime.plugin import Batch
from hashbench.runtime.progress import track

CHUNKS = 21
MAX_CHUNK_LABELS = 2_000
_LABELS_PER_CLASS = 10
_MIN_ROWS, _MAX_ROWS = 1_000, 10_000


def as_chunks(batch: Batch, rng: np.random.Generator) -> Iterator[Batch]:
    """A stream's batch as it is, or a static one as CHUNKS shuffled chunks of bounded size.

    Each chunk has its share of the labels, but at least ten for each class so that it holds similar pairs, and at
    most MAX_CHUNK_LABELS. Rows and labels are dealt in turn, and come round again when they run out.
    """
    if batch.streaming:
        yield batch
        return
    classes = batch.labels.shape[1] if batch.labels.ndim == 2 else len(np.unique(batch.labels))
    label_count = min(max(len(batch.labels) // CHUNKS, _LABELS_PER_CLASS * classes), MAX_CHUNK_LABELS)
    row_count = min(max(len(batch.x) // CHUNKS, _MIN_ROWS), _MAX_ROWS)
    label_hands, row_hands = _hands(len(batch.labels), label_count, rng), _hands(len(batch.x), row_count, rng)
    for _ in track(range(CHUNKS), "learning"):
        chosen = next(label_hands)
        labelled = batch.labelled[chosen]
        others = np.setdiff1d(next(row_hands), labelled, assume_unique=True)[: max(0, row_count - len(labelled))]
        x = batch.x[np.concatenate([labelled, others])]
        yield Batch(x, np.arange(len(labelled)), batch.labels[chosen], batch.distance, streaming=True)


def _hands(total: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    size = max(1, min(size, total))
    while True:
        deck = rng.permutation(total)
        for start in range(0, max(1, total - size + 1), size):
            yield deck[start : start + size]
