"""Which database images are relevant to a query: those that share a label with it."""

from typing import NamedTuple

import numpy as np

from hashbench.data.labels import is_distractor
from hashbench.search.blocks import read_only
from hashbench.search.codes import as_words
from hashbench.search.compiled import helper, kernel, popcount, reads, record_of, writes


class LabelWords(NamedTuple):
    """The labels of a database and its queries, as words: one class id, or with `multi` a bit for each class."""

    base: np.ndarray
    queries: np.ndarray
    multi: bool
    grades: int
    """An image's grade is the number of labels that it shares with a query. It is below this."""


LABEL_WORDS = record_of(LabelWords, reads("uint64", 2), reads("uint64", 2), bool, int)


class Relevance:
    def __init__(self, base_labels: np.ndarray, query_labels: np.ndarray) -> None:
        multi = base_labels.ndim == 2
        unused_id = 0 if multi else int(max(base_labels.max(initial=0), query_labels.max(initial=0))) + 1
        base_labels, query_labels = (  # a distractor shares its id with nothing on the other side
            labels if multi else np.where(is_distractor(labels), unused_id + side, labels.astype(np.int64))
            for side, labels in enumerate((base_labels, query_labels))
        )
        base, queries = (
            read_only(as_words(np.packbits(labels, axis=1)) if multi else labels.astype(np.uint64)[:, None])
            for labels in (base_labels, query_labels)
        )
        most = min(int(np.bitwise_count(own).sum(axis=1).max()) for own in (base, queries)) if multi else 1
        self.labels = LabelWords(base, queries, multi, max(most, 1) + 1)
        self._counts: dict[int, np.ndarray] = {}

    def hits(self, ids: np.ndarray) -> np.ndarray:
        """Which of each query's ids are relevant. The padding -1 is a miss."""
        hits = np.empty(ids.shape, np.bool_)
        _hits(self.labels, ids, hits)
        return hits

    def counts(self, most: int) -> np.ndarray:
        """How many images are relevant to each query, counted up to `most`."""
        if most not in self._counts:
            self._counts[most] = np.zeros(len(self.labels.queries), np.int64)
            _counts(self.labels, most, self._counts[most])
        return self._counts[most]


@helper
def grade_of(base: np.ndarray, row: int, query: np.ndarray, multi: bool) -> int:
    """The number of labels that a database row shares with the query."""
    if not multi:
        return int(base[row, 0] == query[0])
    shared = 0
    for word in range(len(query)):
        shared += popcount(base[row, word] & query[word])
    return shared


@helper
def related(base: np.ndarray, row: int, query: np.ndarray, multi: bool) -> bool:
    return grade_of(base, row, query, multi) > 0


@kernel(LABEL_WORDS, reads("int32", 2), writes("boolean", 2))
def _hits(labels: LabelWords, ids: np.ndarray, hits: np.ndarray) -> None:
    for q in range(len(ids)):
        for at in range(ids.shape[1]):
            hits[q, at] = ids[q, at] >= 0 and related(labels.base, ids[q, at], labels.queries[q], labels.multi)


@kernel(LABEL_WORDS, int, writes("int64"))
def _counts(labels: LabelWords, most: int, counts: np.ndarray) -> None:
    for q in range(len(counts)):
        count = 0
        for start in range(0, len(labels.base), 256):
            rows = labels.base[start : start + 256]
            for row in range(len(rows)):
                count += related(rows, row, labels.queries[q], labels.multi)
            if count >= most:
                break
        counts[q] = min(count, most)
