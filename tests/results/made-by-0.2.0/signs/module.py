"""A hasher that uses each optional member of 0.2.0's interface."""

import numpy as np

from hashbench import Batch, Hasher, Skip
from hashbench.learning.chunks import as_chunks


class Signs(Hasher):
    note = "one bit is replaced for each chunk"

    def __init__(self, bits, seed):
        self.rng = np.random.default_rng(seed)
        self.bit_ids, self.bit_weights = np.arange(bits), np.linspace(1, 2, bits)

    def fit(self, batch: Batch):
        if batch.distance != "euclidean" or batch.images is not None:
            raise Skip("it takes Euclidean features")
        self.mean = next(as_chunks(batch, self.rng)).x.mean(axis=0)
        self.planes = self.rng.standard_normal((batch.x.shape[1], len(self.bit_ids)), dtype=np.float32)

    def chunk(self, batch):
        self.planes[:, 0], self.bit_ids[0] = self.rng.standard_normal(len(self.planes)), self.bit_ids.max() + 1

    def embed(self, x):
        return x - self.mean

    def encode(self, x):
        return self.embed(x) @ self.planes > 0

    def encode_bits(self, x, columns):
        return self.embed(x) @ self.planes[:, columns] > 0

    def encode_base(self, x, first_id):
        return self.encode(x)
