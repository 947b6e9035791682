"""OSH: Leng, Wu, Cheng, Bai and Lu, "Online Sketching Hashing" (2015).

A frequent-directions sketch B of ℓ rows stands for all the centred data so far. After each chunk, the directions are
B's top b right singular vectors under a fresh random rotation.

Choice: ℓ = max(200, 2b), so that a sketch just halved still spans b directions.
"""

import numpy as np

from hashbench import Batch
from hashbench.learning.chunks import as_chunks
from hashbench.learning.linear import LinearHasher, random_rotation, require_dimensions, scatter_rows


class OSH(LinearHasher):
    def __init__(self, bits: int, seed: int) -> None:
        self.bits, self.half, self.rng = bits, max(100, bits), np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        require_dimensions(batch.x, self.bits)
        self.sketch, self.filled = np.zeros((2 * self.half, batch.x.shape[1])), 0
        self.count, self.mean = 0, np.zeros(batch.x.shape[1])
        for chunk in as_chunks(batch, self.rng):
            self.chunk(chunk)

    def chunk(self, batch: Batch) -> None:
        rows, self.mean = scatter_rows(batch.x, self.count, self.mean)
        self.count += len(batch.x)
        while len(rows):
            if self.filled == len(self.sketch):
                self.shrink()
            taken, rows = np.split(rows, [len(self.sketch) - self.filled])
            self.sketch[self.filled : self.filled + len(taken)] = taken
            self.filled += len(taken)
        v = np.linalg.svd(self.sketch.T, full_matrices=False).U[:, : self.bits]
        self.use(v @ random_rotation(self.bits, self.rng), self.mean)

    def shrink(self) -> None:
        """Keep the ℓ/2 rows √(σᵢ² − σ²)·vᵢ, σ being the next singular value. BBᵀ gives them faster than an SVD."""
        squares, u = np.linalg.eigh(self.sketch @ self.sketch.T)
        top, floor = squares[self.half :], max(squares[self.half - 1], 0)
        scale = np.sqrt(np.maximum(top - floor, 0) / np.maximum(top, 1e-300))
        self.sketch[: self.half] = (u[:, self.half :] * scale).T @ self.sketch
        self.sketch[self.half :], self.filled = 0, self.half
