"""IsoH: Kong and Li, "Isotropic Hashing" (2012), by lift and projection.

It rotates the top principal axes until all projections have the same variance. Each table has its own random start.

Choice: we follow the paper's T = QΛQᵀ with eigenvalues in falling order, and test that the variances come out equal.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.linear import LinearHasher, principal_axes, random_rotation


class IsoH(LinearHasher):
    def __init__(self, bits: int, tables: int, iterations: int, seed: int) -> None:
        self.bits, self.tables, self.iterations, self.rng = bits, tables, iterations, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        mean, eigenvalues, v = principal_axes(batch.x, self.bits)
        self.use(np.hstack([v @ self.isotropic_rotation(eigenvalues).T for _ in range(self.tables)]), mean)

    def isotropic_rotation(self, eigenvalues: np.ndarray) -> np.ndarray:
        q = random_rotation(self.bits, self.rng)
        for _ in range(self.iterations):
            t = (q * eigenvalues) @ q.T
            np.fill_diagonal(t, eigenvalues.mean())  # lift
            q = np.linalg.eigh(t).eigenvectors[:, ::-1]  # projection
        return q
