"""Sequential projection learning: one direction at a time, each correcting the errors of those before it.

X is the centred data, C its covariance, and Z holds its L labelled rows. S⁰ is +1 where two of those share a label and
−1 elsewhere. All the work is done in the eigenbasis of C, where no d x d matrix has to be formed again.
"""

import numpy as np

from hashbench.learning.lanczos import LowRank, Sandwich, top_eigenvector
from hashbench.learning.linear import Moments, project
from hashbench.learning.similarity import Similarity
from hashbench.runtime.plugin import Batch


class Covariance:
    """C in its eigenbasis `axes`: a diagonal, plus two rank-one terms for each of up to `bits` deflations."""

    def __init__(self, matrix: np.ndarray, bits: int) -> None:
        self.diagonal, self.axes = np.linalg.eigh(matrix)
        self._room, self._size = LowRank.zeros(2 * bits, len(matrix)), 0

    @property
    def deflations(self) -> LowRank:
        return self._room.first(self._size)

    def deflate(self, w: np.ndarray) -> None:
        """C ← (I − wwᵀ)C(I − wwᵀ), which is C − gwᵀ − wgᵀ, which is a difference of two squares."""
        factors, vectors = self.deflations
        cw = self.diagonal * w + (factors * (vectors @ w)) @ vectors
        g = cw - (w @ cw) / 2 * w
        length = float(np.linalg.norm(g))
        if length > 0:
            new = slice(self._size, self._size + 2)
            self._room.vectors[new] = g / length + w, g / length - w
            self._room.factors[new] = -length / 2, length / 2
            self._size += 2


class BootstrapSimilarity:
    """ZᵀSZ/L², for BSPLH's S, which starts as S⁰.

    S is always a·S⁰ − Σ cᵢyᵢyᵢᵀ, so only a, the cᵢ and the vectors Zᵀyᵢ are kept, and no L x L matrix.
    """

    def __init__(self, similarity: Similarity, z: np.ndarray, bits: int) -> None:
        self._z = z / max(1, len(z))
        self._labels = Sandwich(similarity.sums(self._z), similarity.between)
        if len(self._labels.z) > z.shape[1]:  # more label sets than features: the d x d product is the smaller form
            sums, between = self._labels
            self._labels = Sandwich(np.eye(z.shape[1]), sums.T @ between @ sums)
        self._a, self._k, self._room = 1.0, 0, LowRank.zeros(bits, z.shape[1])

    @property
    def label_term(self) -> Sandwich:
        return Sandwich(self._labels.z, self._a * self._labels.s)

    @property
    def corrections(self) -> LowRank:
        return self._room.first(self._k)

    def correct(self, y: np.ndarray) -> None:
        """Take bit k's values y on the labelled rows: S ← S + (S⁰ − H/k)/2, where H is the sum of yyᵀ so far."""
        self._room.vectors[self._k] = y @ self._z
        self._k += 1
        self._a += 1 / 2
        self._room.factors[: self._k] -= 1 / (2 * self._k)


def bsplh(batch: Batch, moments: Moments, bits: int, regulariser: float) -> np.ndarray:
    """BSPLH's directions (d, bits), from the batch's labels and the covariance of `moments`. λ is `regulariser`."""
    similarity = Similarity(batch)
    c = Covariance(regulariser * moments.covariance, bits)
    z = project(batch.x[similarity.rows], moments.mean, c.axes)
    s = BootstrapSimilarity(similarity, z, bits)
    directions = []
    for _ in range(bits):
        w = top_eigenvector(c.diagonal, c.deflations, s.label_term, s.corrections)  # of λC + ZᵀSZ/L²
        y = np.where(z @ w > 0, 1.0, -1.0)
        s.correct(y)
        c.deflate(w)
        directions.append(w)
    return c.axes @ np.column_stack(directions)
