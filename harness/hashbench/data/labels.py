"""Labels in the two forms that the harness uses: class ids (n,), or a 0/1 matrix (n, classes)."""

from collections.abc import Sequence

import numpy as np

from hashbench.data.origin import Origin
from hashbench.errors import InputError

DISTRACTOR = -1
"""The class id of a row that stays in the database, is relevant to no query and is never labelled for a method."""


def require_valid_labels(labels: np.ndarray, origin: Origin) -> None:
    """Raise InputError unless the array is class ids or a 0/1 matrix."""
    if labels.dtype.kind not in "biuf" or labels.ndim not in (1, 2):
        raise InputError(f"{origin} must be class ids, class names or a 0/1 matrix, not {labels.dtype} {labels.shape}")
    if labels.ndim == 2:
        is_valid, rule = (labels == 0) | (labels == 1), "the values of a label matrix must be 0 or 1"
    else:
        numbers = labels.astype(np.float64)
        is_valid = (numbers >= DISTRACTOR) & (numbers < 2.0**62) & (numbers == np.floor(numbers))
        rule = "class ids must be whole numbers from 0 up, or -1 for a distractor"
    if not is_valid.all():
        index = tuple(np.argwhere(~is_valid)[0])
        raise InputError(f"{origin.locate(index[0])}: {rule}, not {labels[index]}")


def clean_labels(raw: np.ndarray, origin: str) -> np.ndarray:
    """Labels in one of the two forms. Names become ids in sorted order, and so do one-hot rows and -1 beside +1."""
    if raw.ndim == 2 and raw.shape[1] == 1:
        raw = raw[:, 0]
    if raw.dtype.kind in "OSU" and raw.ndim == 1:
        return np.unique(raw, return_inverse=True)[1].astype(np.int64)
    require_valid_labels(raw, Origin(origin))
    if raw.ndim == 2:
        flags = raw == 1
        is_one_hot = np.count_nonzero(flags) == len(flags) and flags.any(axis=1).all()
        return flags.argmax(axis=1) if is_one_hot else flags.view(np.uint8)
    ids = raw.astype(np.int64)
    is_binary = len(ids) > 0 and ids.min() == -1 and ids.max() == 1 and ids.all()
    return np.maximum(ids, 0) if is_binary else ids


def is_distractor(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the distractors. Only class ids can mark them."""
    return labels == DISTRACTOR if labels.ndim == 1 and labels.dtype.kind == "i" else np.zeros(len(labels), np.bool_)


def describe_label(label: np.ndarray, names: Sequence[str]) -> str:
    """A class id or a row of a 0/1 matrix in words. A class without a name goes by its number."""
    ids = np.flatnonzero(label).tolist() if label.ndim else [int(label)]
    if ids == [DISTRACTOR]:
        return "distractor"
    return ", ".join(names[number] if number < len(names) else f"class {number}" for number in ids)


def class_ids(labels: np.ndarray) -> np.ndarray:
    """The classes that occur. A distractor has none."""
    return np.unique(labels[~is_distractor(labels)]) if labels.ndim == 1 else np.flatnonzero(labels.any(axis=0))


def has_class(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which rows have one of these classes."""
    return np.isin(labels, classes) if labels.ndim == 1 else np.count_nonzero(labels[:, classes], axis=1) > 0


def count_of_each_class(
    labels: np.ndarray, classes: np.ndarray, count: int, rng: np.random.Generator, purpose: str
) -> np.ndarray:
    """Sorted random rows, `count` for each of the classes. A row with several labels is drawn for one of them."""
    shuffled = rng.permutation(len(labels))
    if labels.ndim == 1:
        order = shuffled[np.argsort(labels[shuffled], kind="stable")]
        starts, stops = (np.searchsorted(labels[order], classes, side) for side in ("left", "right"))
        drawn = {name: order[start:stop][:count] for name, start, stop in zip(classes, starts, stops, strict=True)}
    else:
        free, drawn = np.ones(len(labels), np.bool_), {}
        for name in classes[np.argsort(np.count_nonzero(labels[:, classes], axis=0), kind="stable")]:  # rarest first
            drawn[name] = rng.permutation(np.flatnonzero(free & (labels[:, name] > 0)))[:count]
            free[drawn[name]] = False
    for name, rows in drawn.items():
        if len(rows) < count:
            raise InputError(f"{purpose} is {count:,}, and class {name} has only {len(rows):,} images left for that")
    return np.sort(np.concatenate(list(drawn.values())))


def share_of_each_class(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Sorted random rows: that share of each class, and at least one. Multi-label rows count as one class."""
    groups = labels if labels.ndim == 1 else np.zeros(len(labels), np.int64)
    shuffled = rng.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    wanted = np.maximum(1, np.floor(share * sizes + 0.5))
    return np.sort(order[np.arange(len(order)) - np.repeat(starts, sizes) < np.repeat(wanted, sizes)])
