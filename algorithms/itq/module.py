"""ITQ: Gong and Lazebnik, "Iterative Quantization" (2011).

It rotates the top principal axes so that the projections lie close to the corners of the binary cube.

Choice: the rotation starts at random and takes 50 iterations.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.linear import LinearHasher, principal_axes, project, random_rotation


class ITQ(LinearHasher):
    def __init__(self, bits: int, iterations: int, seed: int) -> None:
        self.bits, self.iterations, self.rng = bits, iterations, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        mean, _, v = principal_axes(batch.x, self.bits)
        xv = project(batch.x, mean, v)
        r = random_rotation(self.bits, self.rng)
        for _ in range(self.iterations):
            b = np.where(xv @ r > 0, 1.0, -1.0)
            u, _, qt = np.linalg.svd(xv.T @ b)
            r = u @ qt
        self.use(v @ r, mean)
