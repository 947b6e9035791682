"""SPLH: Wang, Kumar and Chang, "Sequential Projection Learning for Hashing with Compact Codes" (2010).

Each bit is the top eigenvector of C + η·ZᵀSZ/L. Labelled pairs that it gets wrong then weigh more in S.

Choices: the step is a = 1/max‖z‖², where the authors' code has 1. η = 0.03 was calibrated against Table V of the IBL
paper. S is an L x L matrix, so at most 2,000 labelled images are used.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.lanczos import Sandwich, top_eigenvector
from hashbench.learning.linear import LinearHasher, Moments, project
from hashbench.learning.sequential import Covariance
from hashbench.learning.similarity import share_label

MAX_LABELLED = 2_000


class SPLH(LinearHasher):
    def __init__(self, bits: int, eta: float, seed: int) -> None:
        self.bits, self.eta = bits, eta

    def fit(self, batch: Batch) -> None:
        rows, labels = batch.labelled[:MAX_LABELLED], batch.labels[:MAX_LABELLED]
        if len(rows) < len(batch.labelled):
            self.note = f"trained on {len(rows):,} of the {len(batch.labelled):,} labels"
        moments = Moments(batch.x)
        c = Covariance(moments.covariance, self.bits)
        z = project(batch.x[rows], moments.mean, c.axes)
        s = np.where(share_label(labels, labels), 1.0, -1.0)
        a = 1 / np.square(z).sum(axis=1).max(initial=1e-30)
        directions = []
        for _ in range(self.bits):
            w = top_eigenvector(c.diagonal, c.deflations, Sandwich(z, self.eta / max(1, len(z)) * s))
            s = self.correct(s, z @ w, a)
            c.deflate(w)
            directions.append(c.axes @ w)
        self.use(np.column_stack(directions), moments.mean)

    @staticmethod
    def correct(s: np.ndarray, p: np.ndarray, a: float) -> np.ndarray:
        products = np.outer(p, p)
        return s - a * products * (s * products < 0)
