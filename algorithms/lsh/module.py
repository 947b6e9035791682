"""LSH: Gionis, Indyk and Motwani (1999), in the hyperplane form of Charikar (2002).

Departure: the data is centred first. Cai's code does not centre, which loses precision on non-negative features.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.linear import LinearHasher


class LSH(LinearHasher):
    def __init__(self, bits: int, tables: int, seed: int) -> None:
        self.bits, self.tables, self.rng = bits, tables, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        w = self.rng.standard_normal((self.tables * self.bits, batch.x.shape[1])).T
        self.use(w, batch.x.mean(axis=0, dtype=np.float64))
