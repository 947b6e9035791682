"""BSPLH_N, a baseline of the IBL paper (Ng, Tian et al., 2019): BSPLH, retrained on the newest chunk alone.

It inherits the choices made for `bsplh`.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.chunks import as_chunks
from hashbench.learning.linear import LinearHasher, Moments
from hashbench.learning.sequential import bsplh


class NewestBSPLH(LinearHasher):
    def __init__(self, bits: int, regulariser: float, seed: int) -> None:
        self.bits, self.regulariser, self.rng = bits, regulariser, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        for chunk in as_chunks(batch, self.rng):
            self.chunk(chunk)

    def chunk(self, batch: Batch) -> None:
        newest = Moments(batch.x)
        self.use(bsplh(batch, newest, self.bits, self.regulariser), newest.mean)
