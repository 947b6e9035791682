"""Conversions of packed binary codes."""

from typing import Literal

import numpy as np

BitOrder = Literal["little", "big"]
_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def are_whole(x: np.ndarray) -> bool:
    return x.dtype.kind != "f" or all((own == np.floor(own)).all() for own in (x[:1], x))


def get_word_size(low: int, high: int) -> int:
    """Return the bytes of the narrowest integer type that holds the values from `low` to `high`."""
    return np.min_scalar_type(high if low >= 0 else min(low, -high - 1)).itemsize


def convert_words_to_bytes(words: np.ndarray, word_size: int, bit_order: BitOrder) -> np.ndarray:
    """Return uint8 in little bit order. In big bit order, the first bit of a code is the highest bit of its word."""
    words = words.astype(np.int64) if words.dtype.kind == "f" else words
    if bit_order == "little":
        return np.ascontiguousarray(words, f"<u{word_size}").view(np.uint8)
    return _REVERSED_BYTES[np.ascontiguousarray(words, f">u{word_size}").view(np.uint8)]
