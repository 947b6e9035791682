"""Arrays that a caller passes in."""

import mmap
from typing import Any

import numpy as np

from hashbench.errors import InputError


def as_numpy(given: Any, name: str) -> np.ndarray:
    """An array, a list or a PyTorch tensor on any device, as a NumPy array. It is copied only if it must be."""
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if given.is_floating_point() and given.element_size() < 4 else given  # as bfloat16
    elif hasattr(given, "toarray"):
        given = given.toarray()
    try:
        return np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None


def as_label_array(labels: Any, name: str) -> np.ndarray:
    """Return labels as `as_numpy` does. Lists of several classes for each row may differ in length."""
    if isinstance(labels, list | tuple) and len({len(row) for row in labels if isinstance(row, list | tuple)}) > 1:
        return np.fromiter(labels, object, len(labels))
    return as_numpy(labels, name)


def is_read_only_mapping(array: np.ndarray) -> bool:
    """Return whether the array's memory is a file that is mapped read-only. A view's own flag proves nothing."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap) and memoryview(owner).readonly
