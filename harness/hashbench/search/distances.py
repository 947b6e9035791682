"""Distances in feature space. Features are float32, and their distances are summed in float64.

In float32, a cosine or an inner product of features that share a large offset loses the digits that tell neighbours
apart, and squares of very small or very large features leave its range.
"""

import math

import numpy as np

from hashbench.search.compiled import helper, kernel, prefetch, reads, summing_helper, writes

EUCLIDEAN, ANGULAR, INNER_PRODUCT, HAMMING = range(4)
_KINDS = {
    "euclidean": EUCLIDEAN,
    "angular": ANGULAR,
    "cosine": ANGULAR,
    "normalized": ANGULAR,
    "ip": INNER_PRODUCT,
    "hamming": HAMMING,
}
_PREFETCH_BYTES = 4096  # how far loading runs ahead of arithmetic


def distance_kind(distance: str) -> int:
    """The number by which kernels know a distance."""
    if distance not in _KINDS:
        raise ValueError(f"unknown distance {distance!r}: choose from {', '.join(_KINDS)}")
    return _KINDS[distance]


def as_features(base: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both as contiguous float32 matrices of one width."""
    base, queries = np.ascontiguousarray(base, np.float32), np.ascontiguousarray(queries, np.float32)
    if base.ndim != 2 or queries.shape[1:] != base.shape[1:] or base.shape[1] == 0:
        raise ValueError(f"base {base.shape} and queries {queries.shape} must be matrices of one width")
    if not np.isfinite(queries).all():
        raise ValueError("queries hold NaN or infinite values")
    return base, queries


def as_candidates(ids: np.ndarray, queries: int, size: int) -> np.ndarray:
    """A row of ids for each query, as kernels take them, if they are rows of a base of that size or -1."""
    ids = np.asarray(ids)
    if ids.dtype.kind not in "iu" or ids.ndim != 2 or len(ids) != queries:
        raise ValueError(f"candidates must be integers of shape ({queries}, pool), not {ids.dtype} {ids.shape}")
    if ids.size and (ids.min() < -1 or ids.max() >= size):
        raise ValueError(f"candidates must lie between -1 and {size - 1}")
    return np.ascontiguousarray(ids, np.int64)


def distances_to(base: np.ndarray, queries: np.ndarray, ids: np.ndarray, kind: int) -> np.ndarray:
    """`feature_distance` from each query to each of its candidates; infinite for -1."""
    distances = np.empty(ids.shape)
    _fill_distances(base, queries.astype(np.float64), ids, kind, distances)
    return distances


@summing_helper
def feature_distance(row: np.ndarray, query: np.ndarray, kind: int) -> float:
    """Squared Euclidean distance, one minus the cosine, minus the inner product, or the count of unequal values.

    It is not finite if the row is not.
    """
    total = row_square = query_square = 0.0
    if kind == EUCLIDEAN:
        for i in range(len(row)):
            difference = np.float64(row[i]) - query[i]
            total += difference * difference
    elif kind == INNER_PRODUCT:
        for i in range(len(row)):
            total -= np.float64(row[i]) * query[i]
    elif kind == HAMMING:
        for i in range(len(row)):
            total += np.float64(row[i] != query[i]) if abs(row[i]) < np.inf else np.nan
    else:
        for i in range(len(row)):
            total += np.float64(row[i]) * query[i]
            row_square += np.float64(row[i]) * row[i]
            query_square += np.float64(query[i]) * query[i]
        lengths = math.sqrt(row_square * query_square)
        total = 1.0 if lengths == 0 else 1 - total / lengths
    return total


@helper
def load_row(base: np.ndarray, row: int) -> None:
    """Start loading a row into the cache."""
    for column in range(0, min(base.shape[1], _PREFETCH_BYTES // base.itemsize), 64 // base.itemsize):
        prefetch(base, row * base.shape[1] + column)


@helper
def load_ahead(base: np.ndarray, ids: np.ndarray, at: int) -> None:
    """Start loading the rows that are needed soon after that of `ids[at]`."""
    ahead = max(1, min(16, _PREFETCH_BYTES // (base.shape[1] * base.itemsize)))
    for soon in range(at + ahead if at else 0, min(at + ahead + 1, len(ids))):
        if ids[soon] >= 0:
            load_row(base, ids[soon])


@kernel(reads("float32", 2), reads("float64", 2), reads("int64", 2), int, writes("float64", 2))
def _fill_distances(base: np.ndarray, queries: np.ndarray, ids: np.ndarray, kind: int, out: np.ndarray) -> None:
    for q in range(len(queries)):
        for at in range(ids.shape[1]):
            load_ahead(base, ids[q], at)
            out[q, at] = np.inf
            if ids[q, at] >= 0:
                out[q, at] = feature_distance(base[ids[q, at]], queries[q], kind)
                if not abs(out[q, at]) < np.inf:
                    raise ValueError("the base holds NaN or infinite values")
