"""IBL/L, from the IBL paper (Ng, Tian et al., 2019): IBL with its pool cut to m·b bits after each selection, so that
time and memory do not grow with the stream.

Choice: the cut keeps the selected bits, then those with the highest remaining v. The rest is as in `ibl`.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.bit_pool import PoolHasher


class LightIBL(PoolHasher):
    def __init__(self, bits: int, regulariser: float, m: int, seed: int) -> None:
        super().__init__(bits, seed, regulariser)
        self.m = m

    def chunk(self, batch: Batch) -> None:
        self.pool.train(batch, self.bits, self.regulariser)
        chosen, v = self.pool.select(self.pool.merits(batch), self.bits)
        self.use_bits(chosen, weights=v[chosen])
        v[chosen] = np.inf
        self.pool.keep(np.argsort(-v, kind="stable")[: self.m * self.bits])
