"""The top eigenvector of a matrix that is a sum of simple terms, by reorthogonalised Lanczos, without forming it."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hashbench.search.compiled import helper, kernel, record_of, summing_helper, writes

_TOLERANCE = 1e-10  # of the residual, against the matrix's norm


class LowRank(NamedTuple):
    """Σ factors[i] · vᵢvᵢᵀ, where the vᵢ are the rows of `vectors`."""

    factors: np.ndarray
    vectors: np.ndarray

    @classmethod
    def zeros(cls, rank: int, size: int) -> "LowRank":
        return cls(np.zeros(rank), np.zeros((rank, size)))

    def first(self, count: int) -> "LowRank":
        return LowRank(self.factors[:count], self.vectors[:count])


class Sandwich(NamedTuple):
    """ZᵀSZ."""

    z: np.ndarray
    s: np.ndarray


class _Terms(NamedTuple):
    diagonal: np.ndarray
    low_rank: LowRank
    sandwich: Sandwich
    more_low_rank: LowRank


def top_eigenvector(
    diagonal: np.ndarray, low_rank: LowRank, sandwich: Sandwich, more_low_rank: LowRank | None = None
) -> np.ndarray:
    """The unit eigenvector with the largest algebraic eigenvalue, of the sum of these terms."""
    size = len(diagonal)
    basis, w = np.empty((size + 1, size)), np.zeros(size)
    basis[0] = _start(size)
    terms = _Terms(diagonal, low_rank, sandwich, more_low_rank or LowRank.zeros(0, size))
    _lanczos(terms, basis, np.empty((4, size)), np.empty(len(sandwich.z)), w)
    return w / np.linalg.norm(w)


@cache
def _start(size: int) -> np.ndarray:
    start = np.random.default_rng(0).standard_normal(size)
    return start / np.linalg.norm(start)


@summing_helper
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing_helper
def _add(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * vector[i]


@helper
def _factor(alpha: np.ndarray, beta: np.ndarray, shift: float, pivots: np.ndarray) -> bool:
    """LDLᵀ of shift·I − T, for the tridiagonal T. False if that is not positive definite."""
    for i in range(len(alpha)):
        pivots[i] = shift - alpha[i] - (beta[i - 1] ** 2 / pivots[i - 1] if i else 0.0)
        if pivots[i] <= 0:
            return False
    return True


@helper
def _top_of_tridiagonal(alpha: np.ndarray, beta: np.ndarray, norm: float, pivots: np.ndarray, y: np.ndarray) -> None:
    """Bisect for a shift just above T's top eigenvalue, then find its eigenvector y by inverse iteration."""
    low, high = -norm, 2 * norm
    for _ in range(46):
        middle = (low + high) / 2
        low, high = (low, middle) if _factor(alpha, beta, middle, pivots) else (middle, high)
    _factor(alpha, beta, high + 1e-14 * norm, pivots)
    y[:] = 1.0  # every β is positive, so the eigenvector has no negative entry
    for _ in range(3):
        for i in range(1, len(y)):
            y[i] += beta[i - 1] * y[i - 1] / pivots[i - 1]
        y[-1] /= pivots[len(y) - 1]
        for i in range(len(y) - 2, -1, -1):
            y[i] = (y[i] + beta[i] * y[i + 1]) / pivots[i]
        length = math.sqrt(_dot(y, y))
        for i in range(len(y)):
            y[i] /= length


@helper
def _multiply(terms: _Terms, q: np.ndarray, zq: np.ndarray, out: np.ndarray) -> None:
    """Write the matrix times q. `zq` is scratch space."""
    for i in range(len(out)):
        out[i] = terms.diagonal[i] * q[i]
    for factors, vectors in (terms.low_rank, terms.more_low_rank):
        for i in range(len(vectors)):
            _add(out, factors[i] * _dot(vectors[i], q), vectors[i])
    z, s = terms.sandwich
    for i in range(len(z)):
        zq[i] = _dot(z[i], q)
    for i in range(len(z)):
        _add(out, _dot(s[i], zq), z[i])


_VECTOR, _MATRIX = writes("float64"), writes("float64", 2)
_LOW_RANK = record_of(LowRank, _VECTOR, _MATRIX)
_TERMS = record_of(_Terms, _VECTOR, _LOW_RANK, record_of(Sandwich, _MATRIX, _MATRIX), _LOW_RANK)


@kernel(_TERMS, _MATRIX, _MATRIX, _VECTOR, _VECTOR)
def _lanczos(terms: _Terms, basis: np.ndarray, work: np.ndarray, zq: np.ndarray, w: np.ndarray) -> None:
    alpha, beta, pivots, y = work[0], work[1], work[2], work[3]
    norm = 1e-100
    for step in range(len(w)):
        q, r = basis[step], basis[step + 1]
        _multiply(terms, q, zq, r)
        alpha[step] = _dot(r, q)
        _add(r, -alpha[step], q)
        for i in range(step + 1):
            earlier = basis[(step - 1 - i) % (step + 1)]  # the previous vector first: it holds the most
            _add(r, -_dot(r, earlier), earlier)
        beta[step] = math.sqrt(_dot(r, r))
        norm = max(norm, abs(alpha[step]) + beta[step] + (beta[step - 1] if step else 0.0))
        exhausted = beta[step] <= _TOLERANCE * norm or step == len(w) - 1
        if exhausted or step % 3 == 2:
            _top_of_tridiagonal(alpha[: step + 1], beta, norm, pivots, y[: step + 1])
            if exhausted or beta[step] * y[step] <= _TOLERANCE * norm:
                for i in range(step + 1):
                    _add(w, y[i], basis[i])
                return
        for i in range(len(r)):
            r[i] /= beta[step]
