"""Ground truth: each query's exact neighbours, by float64 distances."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hashbench import keys
from hashbench.data.collection import Collection
from hashbench.files import cached
from hashbench.paths import home
from hashbench.runners.machine import with_free_cores
from hashbench.runtime.progress import track
from hashbench.scoring.gpu import gpu_device, search_on
from hashbench.search.blocks import row_blocks
from hashbench.search.compiled import kernel, reads, writes
from hashbench.search.distances import ANGULAR, distance_kind, distances_to
from hashbench.search.exact import ExactIndex
from hashbench.search.threads import equal_ranges, in_parallel, thread_count, using_threads

_DEPTHS = {"static": 1000, "stream": 200}  # a deep list spares the scoring of large pools most of its distances
_SPREAD_DEPTH = 100
_QUERIES = 500  # searched at once
_GPU_PRODUCTS = 10**12  # fewer are done before PyTorch has started
# Two distances count as tied within what float32 features cannot tell apart, unless the neighbours differ by as little.
_SHARE_OF_DISTANCE, _SHARE_OF_SPREAD, _FLOAT64_ROUNDING = 2e-6, 1e-4, 1e-14


def truth_for(collection: Collection, mode: str, rows: np.ndarray, queries: np.ndarray, largest_k: int) -> Truth:
    """The truth of some rows of a collection. It is searched once, for any order of the same rows, and cached."""
    depth = min(max(_DEPTHS[mode], 2 * largest_k), len(rows))
    base, asked = (collection.features(own, shared=mode == "static") for own in (rows, queries))
    file = home("truth") / f"{keys.truth_name(collection.content, rows, queries, depth)}.npz"
    return Truth(base, asked, collection.distance, np.argsort(rows, kind="stable"), depth, file)


class Truth:
    """`distances` and `ids` hold each query's nearest rows of the base, nearest first, with ties by lowest id.

    Rows that tie with the last of a list may be any of those that do. Nothing that is read from here depends on which.
    """

    def __init__(
        self, base: np.ndarray, queries: np.ndarray, distance: str, order: np.ndarray, depth: int, file: Path
    ) -> None:
        """The file names a row by its place in `order`, which does not depend on how the base is shuffled."""
        self.base, self.queries, self.distance, self.kind = base, queries, distance, distance_kind(distance)

        def write(path: Path) -> None:
            distances, ids = self._search(queries, depth)
            with path.open("wb") as out:
                np.savez(out, distances=distances, places=np.argsort(order).astype(np.int32)[ids])

        with np.load(cached(file, write)) as stored:
            self.distances, self.ids = stored["distances"], order.astype(np.int32)[stored["places"]]
        for query in np.flatnonzero((self.distances[:, 1:] == self.distances[:, :-1]).any(axis=1)):
            self.ids[query] = self.ids[query, np.lexsort((self.ids[query], self.distances[query]))]
        self.certain = np.count_nonzero(self.distances < self.distances[:, -1:], axis=1)
        """How many rows of each list are nearer than any row outside it."""
        if depth == len(base):
            self.certain[:] = depth
        self._nearest: dict[int, np.ndarray] = {}

    def nearest(self, k: int) -> np.ndarray:
        """The k ids that exact search of this base returns."""
        if k not in self._nearest:
            self._nearest[k] = ids = self.ids[:, :k].copy()
            if len(open_ties := np.flatnonzero(self.certain < k)):
                ids[open_ties] = self._search(self.queries[open_ties], k)[1]
        return self._nearest[k]

    def among_the_nearest(self, ids: np.ndarray) -> np.ndarray:
        """Which of each query's k ids are no farther than its k-th exact neighbour."""
        k = ids.shape[1]
        kth, spread = self.distances[:, k - 1], np.ptp(self.distances[:, : max(k, _SPREAD_DEPTH)], axis=1)
        slack = np.minimum(_SHARE_OF_DISTANCE * np.abs(kth), _SHARE_OF_SPREAD * spread)
        slack += _FLOAT64_ROUNDING * (1 if self.kind == ANGULAR else np.abs(kth))
        limits, near = kth + slack, np.empty(ids.shape, np.bool_)
        _among_the_listed(self.distances, self.ids, limits, ids, np.zeros(len(self.base), np.bool_), near)
        beyond_the_list = np.flatnonzero(limits >= self.distances[:, -1])
        for block in row_blocks((len(beyond_the_list), k)):
            own = beyond_the_list[block]
            distances = distances_to(self.base, self.queries[own], ids[own].astype(np.int64), self.kind)
            near[own] = distances <= limits[own, None]
        return near

    def _search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """On every core that no job is using. A GPU helps only while there is no other job, which might be on it."""
        index = ExactIndex(self.base, self.distance)
        with with_free_cores() as cores, using_threads(max(1, len(cores.held))), threadpool_limits(1):
            is_large = self.base.size * len(queries) >= _GPU_PRODUCTS
            if is_large and len(cores.held) == len(cores.among) and (device := gpu_device()):
                return search_on(device, index, queries, k)
            blocks = track(equal_ranges(len(queries), thread_count(), _QUERIES), "ground truth")
            distances, ids = zip(*in_parallel(lambda block: index.search(queries[block], k), blocks), strict=True)
        return np.concatenate(distances), np.concatenate(ids)


@kernel(
    reads("float64", 2), reads("int32", 2), reads("float64"), reads("int32", 2), writes("boolean"), writes("boolean", 2)
)
def _among_the_listed(
    distances: np.ndarray, listed: np.ndarray, limits: np.ndarray, ids: np.ndarray, marks: np.ndarray, near: np.ndarray
) -> None:
    """Which ids are in their query's list within its limit. `marks` is scratch space, false for each row."""
    for q in range(len(ids)):
        count = 0
        while count < listed.shape[1] and distances[q, count] <= limits[q]:
            marks[listed[q, count]] = True
            count += 1
        for at in range(ids.shape[1]):
            near[q, at] = ids[q, at] >= 0 and marks[ids[q, at]]
        for row in listed[q, :count]:
            marks[row] = False
