"""IBL with a drift test, which its paper (Ng, Tian et al., 2019) leaves as future work.

The test needs no labels. It compares how often each bit of the code is set in the new chunk, and in the last one that
was trained on: the mean of the squared z-scores, which is about 1 while nothing changes.

- Above `threshold`, the data has changed, and IBL trains and selects on this chunk and the next ones, `settle` in all.
  At ten times the threshold it trains twice as many bits.
- Otherwise the bits stay, so nothing is trained or re-encoded. Only their weights follow the new labels.

A bit's merit is its mean over the chunks since the last change, where IBL takes the newest chunk alone. The defaults
were chosen on `mnist-3`, `cifar10-3` and `cifar100-10`, with seeds from 100.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.bit_pool import PoolHasher


class DriftIBL(PoolHasher):
    def __init__(self, bits: int, regulariser: float, threshold: float, settle: int, seed: int) -> None:
        super().__init__(bits, seed, regulariser)
        if settle < 1 or threshold <= 0:
            raise ValueError("settle must be at least 1, and threshold above 0")
        self.threshold, self.settle = threshold, settle
        self.calm, self.merits, self.counts = 0, np.empty(0), np.empty(0)

    def chunk(self, batch: Batch) -> None:
        change = self.change(batch.x) / self.threshold if self.calm else 0
        if change > 1:
            self.calm, self.counts = 0, np.zeros_like(self.counts)
        self.calm += 1
        if self.calm <= self.settle:
            self.train(batch, 2 * self.bits if change > 10 else self.bits)
        else:
            self.score(batch, self.chosen)
            self.bit_weights = self.merits[self.chosen] * self.differences

    def train(self, batch: Batch, count: int) -> None:
        self.pool.train(batch, count, self.regulariser)
        self.merits, self.counts = np.pad(self.merits, (0, count)), np.pad(self.counts, (0, count))
        self.score(batch, slice(None))
        self.chosen, v = self.pool.select(self.merits, self.bits)
        self.differences = v[self.chosen] / np.maximum(self.merits[self.chosen], 1e-30)
        self.use_bits(self.chosen, weights=v[self.chosen])
        self.shares, self.size = self.encode(batch.x).mean(axis=0), len(batch.x)

    def score(self, batch: Batch, bits: slice | np.ndarray) -> None:
        self.counts[bits] += 1
        self.merits[bits] += (self.pool.merits(batch, among=bits) - self.merits[bits]) / self.counts[bits]

    def change(self, x: np.ndarray) -> float:
        shares = self.encode(x).mean(axis=0)
        both = (shares * len(x) + self.shares * self.size) / (len(x) + self.size)
        variances = both * (1 - both) * (1 / len(x) + 1 / self.size)
        return float(np.mean((shares - self.shares) ** 2 / np.maximum(variances, 1e-30)))
