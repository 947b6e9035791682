"""IBL: Ng, Tian et al., "Incremental Hash-Bit Learning for Semantic Image Retrieval in Nonstationary Environments"
(2019).

Each chunk adds b BSPLH bits to a pool. The code is the b pooled bits that score best on that chunk, chosen greedily
by v = P·B·I: the labelled pairs a bit preserves, its balance, and its angle to the bits already chosen. v is the
bit's weight in the Hamming distance.

Departure: P is the fraction of labelled pairs that a bit gets right. The paper prints a count that can be negative
and favours the newest bits, and that does not reproduce its Table V; `literal: true` uses it, with weights clipped
at zero. Choices: selected bits return to the pool, and ties go to the oldest bit. These readings were calibrated
against Table V.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.bit_pool import PoolHasher


class IBL(PoolHasher):
    def __init__(self, bits: int, regulariser: float, literal: bool, seed: int) -> None:
        super().__init__(bits, seed, regulariser)
        self.literal = literal

    def chunk(self, batch: Batch) -> None:
        self.pool.train(batch, self.bits, self.regulariser)
        chosen, v = self.pool.select(self.pool.merits(batch, self.literal), self.bits)
        self.use_bits(chosen, weights=np.maximum(v[chosen], 0))
