"""The answers of every pool of a sweep, from the largest pool alone.

Where each pool is the start of the next, the refiner's answer for a pool is the k nearest of that start. One pass
finds them all, and reads few features: once k of the exact neighbours have been met, no other row can be an answer.
"""

from typing import NamedTuple

import numpy as np

from hashbench.scoring.truth import Truth
from hashbench.search.compiled import helper, kernel, reads, record_of, writes
from hashbench.search.distances import feature_distance, load_ahead
from hashbench.search.heap import keep_if_nearer, new_heaps, sort_heaps


class _Neighbours(NamedTuple):
    """The part of a `Truth` for some queries."""

    queries: np.ndarray
    distances: np.ndarray
    ids: np.ndarray
    certain: np.ndarray


def refine_nested(truth: Truth, queries: slice, pools: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """For some queries' pools, the k nearest of the first `sizes[i]` candidates: (queries, sizes, k). Sizes rise."""
    x = truth.queries[queries].astype(np.float64)
    neighbours = _Neighbours(x, truth.distances[queries], truth.ids[queries], truth.certain[queries])
    distances, ids = new_heaps(len(pools) * len(sizes), k)
    shape, ranks = (len(pools), len(sizes), k), np.full(len(truth.base), -1, np.int32)
    _refine(truth.base, truth.kind, neighbours, pools, sizes, ranks, distances.reshape(shape), ids.reshape(shape))
    sort_heaps(distances, ids)
    return ids.reshape(shape)


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel(
    reads("float32", 2),
    int,
    record_of(_Neighbours, writes("float64", 2), writes("float64", 2), writes("int32", 2), writes("int64")),
    reads("int32", 2),
    reads("int64"),
    writes("int32"),
    writes("float64", 3),
    writes("int64", 3),
)
def _refine(
    base: np.ndarray,
    kind: int,
    neighbours: _Neighbours,
    pools: np.ndarray,
    sizes: np.ndarray,
    ranks: np.ndarray,
    distances: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Fill a heap for each query and size. `ranks` is scratch space, with -1 for each row of the base."""
    for q in range(len(pools)):
        pool, known, met = pools[q], neighbours.ids[q, : neighbours.certain[q]], 0
        for rank in range(len(known)):
            ranks[known[rank]] = rank
        for i in range(len(sizes)):
            if i > 0:
                _copy(distances[q, i - 1], distances[q, i])
                _copy(ids[q, i - 1], ids[q, i])
            for at in range(sizes[i - 1] if i > 0 else 0, sizes[i]):
                row = pool[at]
                if row >= 0 and ranks[row] >= 0:
                    keep_if_nearer(distances[q, i], ids[q, i], neighbours.distances[q, ranks[row]], row)
                    met += 1
                elif row >= 0 and met < ids.shape[2]:
                    load_ahead(base, pool, at)
                    distance = feature_distance(base[row], neighbours.queries[q], kind)
                    keep_if_nearer(distances[q, i], ids[q, i], distance, row)
        for row in known:
            ranks[row] = -1
