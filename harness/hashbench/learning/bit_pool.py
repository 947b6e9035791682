"""The pool of hash bits that IBL and its variants select from."""

from abc import abstractmethod

import numpy as np

from hashbench.learning.chunks import as_chunks
from hashbench.learning.linear import LinearHasher, Moments
from hashbench.learning.sequential import bsplh
from hashbench.learning.similarity import Similarity
from hashbench.runtime.plugin import Batch


class BitPool:
    """Linear bits, oldest first. Each keeps the mean of the chunk that trained it as its intercept."""

    def __init__(self, width: int) -> None:
        self.w, self.intercepts, self.ids = np.empty((0, width)), np.empty(0), np.empty(0, np.int64)
        self._trained = 0

    def train(self, chunk: Batch, bits: int, regulariser: float) -> None:
        """Add BSPLH bits, trained on the chunk."""
        moments = Moments(chunk.x)
        w = bsplh(chunk, moments, bits, regulariser).T
        self.w, self.intercepts = np.vstack([self.w, w]), np.append(self.intercepts, w @ moments.mean)
        self.ids = np.append(self.ids, self._trained + np.arange(bits))
        self._trained += bits

    def merits(self, chunk: Batch, literal: bool = False, among: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Each bit's preservation P̂ (or the paper's `literal` P) times its balance B, on the chunk."""
        bits = chunk.x @ self.w[among].astype(np.float32).T > self.intercepts[among].astype(np.float32)
        similarity = Similarity(chunk)
        shares = np.stack([bits.mean(axis=0), 1 - bits.mean(axis=0)])
        balance = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=0)
        return balance * (similarity.preservation(bits) if literal else similarity.share_preserved(bits))

    def select(self, merits: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Greedily take the bits with the highest v = merit · (smallest angular difference I to a bit taken).

        Returns them, and every bit's v: as it was when the bit won, or else at the end. Ties go to the oldest bit.
        """
        chosen, v = np.empty(count, np.int64), merits.copy()
        free, difference = np.ones(len(v), np.bool_), np.ones(len(v))
        for i in range(count):
            chosen[i] = winner = np.where(free, v, -np.inf).argmax()
            free[winner] = False
            difference = np.minimum(difference, np.sqrt(np.maximum(1 - (self.w @ self.w[winner]) ** 2, 0)))
            v = np.where(free, merits * difference, v)
        return chosen, v

    def keep(self, bits: np.ndarray) -> None:
        """Drop all the other bits."""
        bits = np.sort(bits)
        self.w, self.intercepts, self.ids = self.w[bits], self.intercepts[bits], self.ids[bits]


class PoolHasher(LinearHasher):
    """A hasher whose `chunk` trains bits into `pool`, and then picks its code with `use_bits`."""

    def __init__(self, bits: int, seed: int, regulariser: float) -> None:
        self.bits, self.regulariser, self.rng = bits, regulariser, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        self.pool = BitPool(batch.x.shape[1])
        for chunk in as_chunks(batch, self.rng):
            self.chunk(chunk)

    @abstractmethod
    def chunk(self, batch: Batch) -> None: ...

    def use_bits(self, chosen: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.planes = np.ascontiguousarray(self.pool.w[chosen].T, np.float32)
        self.intercepts = self.pool.intercepts[chosen].astype(np.float32)
        self.bit_ids, self.bit_weights = self.pool.ids[chosen], weights
