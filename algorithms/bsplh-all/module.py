"""BSPLH_A, a baseline of the IBL paper (Ng, Tian et al., 2019): BSPLH, retrained at every step with the mean and
covariance of all chunks so far and the labels of the newest.

It inherits the choices made for `bsplh`.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.chunks import as_chunks
from hashbench.learning.linear import LinearHasher, Moments
from hashbench.learning.sequential import bsplh


class AllBSPLH(LinearHasher):
    def __init__(self, bits: int, regulariser: float, seed: int) -> None:
        self.bits, self.regulariser, self.rng = bits, regulariser, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        self.seen = Moments(batch.x[:0])
        for chunk in as_chunks(batch, self.rng):
            self.chunk(chunk)

    def chunk(self, batch: Batch) -> None:
        self.seen.add(batch.x)
        self.use(bsplh(batch, self.seen, self.bits, self.regulariser), self.seen.mean)
