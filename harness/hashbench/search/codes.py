"""Binary codes as 64-bit words, and the distance between two of them."""

import numpy as np

from hashbench.search.compiled import helper, popcount

TILE_BYTES = 28 << 10
"""How much of the base is rearranged at a time, so that it stays in a first-level cache for all queries."""
UNWEIGHTED = np.empty((0, 256))
"""The byte weights that stand for plain Hamming distance."""


def as_words(packed: np.ndarray) -> np.ndarray:
    """Packed bytes (..., bytes) as uint64 words (..., words), zero-padded; a view where no padding is needed."""
    width = packed.shape[-1]
    packed = np.ascontiguousarray(packed)
    if width in (1, 2, 4):
        return packed.view(f"<u{width}").astype(np.uint64)
    if width % 8:
        padded = np.zeros((*packed.shape[:-1], width + -width % 8), np.uint8)
        padded[..., :width] = packed
        packed = padded
    words = packed.view(np.uint64)
    return words if words.flags.aligned else words.copy()


def byte_weights(weights: np.ndarray | None, size: int) -> np.ndarray:
    """For each of a code's `size` bytes, the summed weight of the set bits of each of its 256 values."""
    if weights is None:
        return UNWEIGHTED
    weights = np.asarray(weights, np.float64)
    if weights.ndim != 1 or (len(weights) + 7) // 8 != size:
        raise ValueError(f"codes of {size} bytes need one weight for each bit, not weights of shape {weights.shape}")
    if not ((weights >= 0).all() and weights.sum() <= np.finfo(np.float32).max):
        raise ValueError("bit weights must be finite and not negative")
    set_bits = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little")
    return np.pad(weights, (0, 8 * size - len(weights))).reshape(size, 8) @ set_bits


@helper
def differing_bits(base: np.ndarray, row: int, query: np.ndarray) -> int:
    """Plain Hamming distance between a row of words and a query's words."""
    if len(query) == 1:
        return popcount(base[row, 0] ^ query[0])
    total = 0
    for word in range(len(query)):
        total += popcount(base[row, word] ^ query[word])
    return total


@helper
def code_distance(base: np.ndarray, row: int, query: np.ndarray, weights: np.ndarray) -> np.float32:
    """Hamming distance under the weights that `byte_weights` gave."""
    if len(weights) == 0:
        return np.float32(differing_bits(base, row, query))
    total = 0.0
    for word in range(len(query)):
        difference = base[row, word] ^ query[word]
        for byte in range(8):
            if 8 * word + byte < len(weights):
                total += weights[8 * word + byte, (difference >> np.uint64(8 * byte)) & np.uint64(255)]
    return np.float32(total)
