"""Re-ranking with an 8-bit copy of the features: beside them, for the same answers sooner, or in their place."""

import math

import numpy as np

from hashbench.search.blocks import aligned_zeros, row_blocks
from hashbench.search.compiled import kernel, reads, summing_helper, writes
from hashbench.search.distances import (
    ANGULAR,
    EUCLIDEAN,
    INNER_PRODUCT,
    as_candidates,
    as_features,
    distance_kind,
    distances_to,
    load_ahead,
)
from hashbench.search.scan import chosen_ids, nearest_of, without_repeats
from hashbench.search.selection import Found, in_blocks, positive

_SMALLEST, _LARGEST = 1e-15, 1e15  # outside these, squares leave the range of float32
_POOLS_PER_K = 6  # in a smaller pool, too few candidates are ruled out
_SAMPLE_ROWS, _TOLERATED_COARSENING = 1000, 1.25  # far rows that widen the grid by less are not outliers


def _get_ranges(rows: np.ndarray) -> np.ndarray:
    return np.array([rows.min(axis=0, initial=np.inf), rows.max(axis=0, initial=-np.inf)])


def _join_ranges(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


class ByteCopy:
    """A matrix with one byte for each value: low + step * codes, on a grid for each column.

    `errors` bounds each row's distance from its original. With `unit`, rows are scaled to length 1 first. Outliers
    would make the grid coarse for every row, so it leaves them out, and `outlier_rows` holds them as floats.
    """

    outlier_ids, outlier_rows = np.empty(0, np.int64), np.empty((0, 0), np.float32)

    def __init__(self, x: np.ndarray, unit: bool = False) -> None:
        self.unit = unit
        self.low, high = self._fit_grid(x)
        self.step = np.maximum((high - self.low) / 255, np.float32(1e-30))
        self.codes, self.errors = aligned_zeros(x.shape, np.uint8), np.empty(len(x), np.float32)
        for block in row_blocks(x.shape, 1 << 16):
            rows = self.scaled(x[block])
            shifted = rows - self.low
            on_grid = shifted.clip(0, high - self.low) if len(self.outlier_ids) else shifted
            self.codes[block] = levels = np.rint(on_grid / self.step)
            shifted -= levels * self.step
            self.errors[block] = np.sqrt(np.vecdot(shifted, shifted))
            if unit:
                self.errors[block][~rows.any(axis=1)] = 3  # no direction, so nothing is known of its distance
        self.errors += 2.0**-12 * np.linalg.norm(self.step) + _SMALLEST  # for the rounding of all these
        self.nbytes = self.codes.nbytes + self.errors.nbytes + self.outlier_ids.nbytes + self.outlier_rows.nbytes

    def _fit_grid(self, x: np.ndarray) -> np.ndarray:
        """Return each column's lowest and highest value, as two rows, and set the outliers that those leave out."""
        ranges = inlier_ranges = np.full((2, x.shape[1]), [[np.inf], [-np.inf]], np.float32)
        if not len(x):
            return ranges
        sample = self.scaled(x[:: 1 + len(x) // _SAMPLE_ROWS])
        centre, far_ids = np.median(sample, axis=0), []
        q90, q99 = np.quantile(np.abs(sample - centre).max(axis=1), [0.9, 0.99], method="lower")
        limit = min(2 * q99, 4 * q90)  # of a row's largest difference from the centre
        for block in row_blocks(x.shape):
            rows = self.scaled(x[block])
            extremes = _get_ranges(rows)
            if not np.abs(extremes).max() <= _LARGEST:
                raise ValueError(f"the base holds NaN, or values beyond {_LARGEST:g}")
            ranges = _join_ranges(ranges, extremes)
            if np.abs(extremes - centre).max() > limit:
                is_far = np.abs(rows - centre).max(axis=1) > limit
                far_ids.append(block.start + np.flatnonzero(is_far))
                extremes = _get_ranges(rows[~is_far])
            inlier_ranges = _join_ranges(inlier_ranges, extremes)
        widths, inlier_widths = (np.linalg.norm(np.diff(own.astype(float), axis=0)) for own in (ranges, inlier_ranges))
        if widths <= _TOLERATED_COARSENING * inlier_widths:
            return ranges
        self.outlier_ids = np.concatenate(far_ids)
        self.outlier_rows = self.scaled(x[self.outlier_ids])
        return inlier_ranges

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Rows as they are compared."""
        if not self.unit:
            return x
        lengths = np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
        return x / np.where((lengths > _SMALLEST) & (lengths < _LARGEST), lengths, np.inf)


class Reranker:
    """`rerank` over one base. Bounds from an 8-bit copy rule out most candidates, and the rest are measured exactly.

    The copy serves the Euclidean and angular distances, and takes `nbytes`.

    >>> Reranker(np.array([[0.0], [5.0], [2.0]])).rerank(np.array([[4.0]]), np.array([[0, 2, -1, 0, 1]]), k=1)
    array([[1]])
    """

    def __init__(self, base: np.ndarray, distance: str = "euclidean") -> None:
        self.base, _ = as_features(base, base[:0])
        self.kind = distance_kind(distance)
        self._copy = ByteCopy(self.base, self.kind == ANGULAR) if self.kind in (EUCLIDEAN, ANGULAR) else None
        self.nbytes = self._copy.nbytes if self._copy else 0

    def uses_byte_copy(self, pool: int, k: int) -> bool:
        return self._copy is not None and pool >= _POOLS_PER_K * k

    def on_bytes(self) -> "ByteReranker":
        """A re-ranker that has the 8-bit copy alone."""
        return ByteReranker(self._copy or ByteCopy(self.base), self.kind)

    def bytes_read(self, pool: int, k: int) -> int:
        """The size of all that re-ranking such a pool can read."""
        return self.base.nbytes + (self.nbytes if self.uses_byte_copy(pool, k) else 0)

    def rerank(self, queries: np.ndarray, candidates: np.ndarray, k: int, *, threads: int | None = None) -> np.ndarray:
        """What `rerank` returns."""
        _, queries = as_features(self.base, queries)
        candidates = as_candidates(candidates, len(queries), len(self.base))
        k, pool = positive(k, "k"), candidates.shape[1]

        def search(block: slice) -> Found:
            x, ids = queries[block], without_repeats(candidates[block])
            if self._copy and self.uses_byte_copy(pool, k):
                ids = self._survivors(self._copy, x, ids, k)
            return nearest_of(distances_to(self.base, x, ids, self.kind), ids, k)

        return in_blocks(search, len(queries), max(k, pool), threads=threads)[1]

    def _survivors(self, copy: ByteCopy, queries: np.ndarray, ids: np.ndarray, k: int) -> np.ndarray:
        """The candidates that may be as near as the k-th smallest upper bound, padded with -1."""
        rounding = (self.base.shape[1] + 16) * 2.0**-22
        lower, upper = np.empty((2, *ids.shape), np.float32)
        _bounds(copy.codes, copy.step, copy.errors, copy.scaled(queries) - copy.low, ids, rounding, lower, upper)
        upper.partition(k - 1)
        limits = upper[:, k - 1]
        if copy.unit:  # rows are scaled in float32, whose rounding does not shrink with the distance
            limits = np.sqrt(limits**2 + 4 * rounding)
        return chosen_ids(ids, ~(lower > limits[:, None]))  # a bound that overflowed is NaN, and rules out nothing


class ByteReranker:
    """Re-ranking by the distances to the rows of an 8-bit copy. Close neighbours may change places."""

    def __init__(self, copy: ByteCopy, kind: int) -> None:
        self.copy, self.kind = copy, kind

    def bytes_read(self, pool: int, k: int) -> int:
        return self.copy.nbytes + self.copy.low.nbytes + self.copy.step.nbytes

    def rerank(self, queries: np.ndarray, candidates: np.ndarray, k: int, *, threads: int | None = None) -> np.ndarray:
        """The ids of each query's k nearest candidates: nearest first, ties by lowest id, padded with -1."""
        copy, products = self.copy, self.kind == INNER_PRODUCT
        _, queries = as_features(copy.low[None], queries)
        candidates, k = as_candidates(candidates, len(queries), len(copy.codes)), positive(k, "k")

        def search(block: slice) -> Found:
            x, ids = queries[block], without_repeats(candidates[block])
            x = x if products else copy.scaled(x) - copy.low  # a product with `low` is the same for every row
            distances = np.empty(ids.shape)
            _fill_byte_distances(copy.codes, copy.step, x, ids, int(products), distances)
            if len(copy.outlier_ids):
                self._measure_outliers(x, ids, distances)
            return nearest_of(distances, ids, k)

        return in_blocks(search, len(queries), max(k, candidates.shape[1]), threads=threads)[1]

    def _measure_outliers(self, queries: np.ndarray, ids: np.ndarray, distances: np.ndarray) -> None:
        """Replace the `distances` to outliers, whose bytes are clipped, by those to their float rows."""
        copy = self.copy
        indices = np.minimum(np.searchsorted(copy.outlier_ids, ids), len(copy.outlier_ids) - 1)
        is_outlier = copy.outlier_ids[indices] == ids
        for query in np.flatnonzero(is_outlier.any(axis=1)):
            rows, x = copy.outlier_rows[indices[query, is_outlier[query]]] - copy.low.astype(float), queries[query]
            exact = -rows @ x if self.kind == INNER_PRODUCT else np.square(rows - x).sum(axis=1)
            distances[query, is_outlier[query]] = exact


@summing_helper
def _byte_product(codes: np.ndarray, step: np.ndarray, query: np.ndarray) -> np.float32:
    """The product of a query with a row of a `ByteCopy` less its `low`."""
    total = np.float32(0)
    for i in range(len(codes)):
        total += query[i] * step[i] * np.float32(np.int32(codes[i]))
    return total


@summing_helper
def _byte_distance(codes: np.ndarray, step: np.ndarray, shifted: np.ndarray) -> np.float32:
    """The squared distance between a row of a `ByteCopy` and a query less its `low`."""
    total = np.float32(0)
    for i in range(len(codes)):
        difference = shifted[i] - step[i] * np.float32(np.int32(codes[i]))
        total += difference * difference
    return total


@kernel(reads("uint8", 2), reads("float32"), reads("float32", 2), reads("int64", 2), int, writes("float64", 2))
def _fill_byte_distances(
    codes: np.ndarray, step: np.ndarray, queries: np.ndarray, ids: np.ndarray, products: int, out: np.ndarray
) -> None:
    for q in range(len(ids)):
        for at in range(ids.shape[1]):
            load_ahead(codes, ids[q], at)
            if ids[q, at] < 0:
                out[q, at] = np.inf
            elif products:
                out[q, at] = -_byte_product(codes[ids[q, at]], step, queries[q])
            else:
                out[q, at] = _byte_distance(codes[ids[q, at]], step, queries[q])


@kernel(
    *(reads("uint8", 2), reads("float32"), reads("float32"), reads("float32", 2), reads("int64", 2), float),
    *(writes("float32", 2), writes("float32", 2)),
)
def _bounds(
    codes: np.ndarray,
    step: np.ndarray,
    errors: np.ndarray,
    shifted: np.ndarray,
    ids: np.ndarray,
    rounding: float,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """By the triangle inequality, a distance lies within the row's error of the distance to its copy."""
    for q in range(len(ids)):
        for at in range(ids.shape[1]):
            load_ahead(codes, ids[q], at)
            upper[q, at] = _byte_distance(codes[ids[q, at]], step, shifted[q]) if ids[q, at] >= 0 else np.inf
        for at in range(ids.shape[1]):
            distance = math.sqrt(upper[q, at])
            margin = (1 + rounding) * errors[ids[q, at]] + rounding * distance if ids[q, at] >= 0 else 0
            lower[q, at], upper[q, at] = distance - margin, distance + margin
