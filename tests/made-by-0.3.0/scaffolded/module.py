"""A starting point: signs of random projections. Name any library that you import in a requirements.txt here."""

import numpy as np

from hashbench import Batch, Hasher


class SignBits(Hasher):
    def __init__(self, bits: int, seed: int) -> None:
        self.bits, self.rng = bits, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        """Learn from batch.x (n, d). The rows batch.labelled have the labels batch.labels."""
        self.mean = batch.x.mean(axis=0)
        self.planes = self.rng.standard_normal((batch.x.shape[1], self.bits), dtype=np.float32)

    def encode(self, x: np.ndarray) -> np.ndarray:
        """Booleans of shape (n, bits), or (n, tables, bits)."""
        return (x - self.mean) @ self.planes > 0
