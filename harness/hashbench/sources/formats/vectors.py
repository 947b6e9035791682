"""Vectors in one cell of text, as Python, NumPy, PyTorch, MATLAB and PostgreSQL print them."""

import re

import numpy as np

_WRAPPER = re.compile(r",\s*\w+=(?:\([^)]*\)|[^,)]*)|\b[A-Za-z_][\w.]*\(")  # `, dtype=float32` and `np.float32(`
_BRACKETS = str.maketrans(dict.fromkeys("[](){}'\"", " "))
_SEPARATORS = str.maketrans(dict.fromkeys(",;|", " "))
_VALUE = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)|(np\.)?(true|false)_?|\.\.\.", re.IGNORECASE)
_DECIMAL_COMMAS = re.compile(r"(?:[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?(?:[\s;|]+|$)){2,}+")
_BOOLEANS = {"true": "1", "false": "0", "np.true_": "1", "np.false_": "0"}


def _split_values(text: str) -> list[str]:
    text = (_WRAPPER.sub(" ", text) if "(" in text else text).translate(_BRACKETS).strip()
    return (text.replace(",", ".") if _DECIMAL_COMMAS.fullmatch(text) else text).translate(_SEPARATORS).split()


def is_vector_text(text: str) -> bool:
    """Return whether a cell is a list of numbers. `(1.5)`, `1,5` and `1,234,567` are single numbers."""
    values = _split_values(text)
    min_length = 0 if text.lstrip().startswith(("[", "{")) else 2 if re.search(r"[\s;|(]", text.strip()) else 4
    return len(values) >= min_length and all(map(_VALUE.fullmatch, values))


def parse_vector(text: str) -> np.ndarray:
    """Return a cell's numbers, of which integers keep all 64 bits. Raise ValueError for anything else."""
    values = _split_values(text)
    if "..." in values:
        raise ValueError("the vector was printed with `...` in place of some values; save it as `vector.tolist()`")
    if values and values[0].lower() in _BOOLEANS:
        values = [_BOOLEANS.get(value.lower(), value) for value in values]
    if not all(value.lstrip("+-").isdecimal() and len(value) <= 20 for value in values):
        return np.array(values, float)
    integers = list(map(int, values))
    is_unsigned = min(integers, default=0) >= 0 and 2**63 <= max(integers, default=0) < 2**64
    return np.array(integers, np.uint64 if is_unsigned else None)
