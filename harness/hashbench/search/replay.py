"""The pools that bucket probing would find, from a scan of the codes. With a large budget this is far quicker.

It serves scoring alone. The cost of enumerating buckets is what `probe` is there to measure.
"""

import numpy as np

from hashbench.search.buckets import flip_masks


class ProbeReplay:
    """For uint64 codes (n, tables) of `bits` bits, and a budget of probes."""

    def __init__(self, codes: np.ndarray, bits: int, budget: int) -> None:
        self.codes, self.tables, self.budget = codes, codes.shape[1], budget
        masks = flip_masks(bits, min(-(-budget // self.tables), 1 << bits))
        self.last_radius = int(masks[-1]).bit_count()
        self.turns = np.argsort(masks)
        self.sorted_masks = masks[self.turns]

    def pools(self, queries: np.ndarray, pool: int) -> np.ndarray:
        ids = np.full((len(queries), pool), -1)
        for own, query in zip(ids, queries, strict=True):
            found = self._in_order_of_probing(query)[:pool]
            own[: len(found)] = found
        return ids

    def _in_order_of_probing(self, query: np.ndarray) -> np.ndarray:
        flips = (self.codes ^ query).ravel()
        near = np.flatnonzero(np.bitwise_count(flips) <= self.last_radius)
        rows, tables = np.divmod(near, self.tables)
        places = np.minimum(np.searchsorted(self.sorted_masks, flips[near]), len(self.turns) - 1)
        probe_numbers = self.turns[places] * self.tables + tables
        reached = (self.sorted_masks[places] == flips[near]) & (probe_numbers < self.budget)
        met = rows[reached][np.argsort(probe_numbers[reached], kind="stable")]
        return met[np.sort(np.unique(met, return_index=True)[1])]
