"""Checks of the columns of imported features. Each stops what would give a score that means nothing."""

from shlex import quote

import numpy as np

from hashbench.errors import InputError
from hashbench.sources.own.rows import Rows

_SWAMPING = 100  # times the variance of all the other columns together
_ROUNDING = 1e-3  # the share of a column's mean that counts as its spread, for what float32 loses beside it
_SUSPECTS, _SAMPLE_VALUES = 3, 1 << 22


def check_columns(base: Rows, distance: str) -> None:
    """Refuse a column that counts the rows, that looks like labels, or beside which the others have no say."""
    x, width, names = base.x, base.x.shape[1], base.columns
    judged = np.array([i for i, name in enumerate(names) if name not in base.kept], int)
    sample = np.asarray(x[:: max(1, len(x) * width // _SAMPLE_VALUES)], np.float64)[:, judged]
    counting = (np.diff(np.asarray(x[:1000], np.float64)[:, judged], axis=0) == 1).all(axis=0)
    if len(x) > 8 and counting.any():
        name = names[judged[counting.argmax()]]
        raise InputError(f"{base.origin}: column {name} counts the rows. {_advice(name)}")
    offset = sample.mean(axis=0) * (_ROUNDING if distance == "euclidean" else 1)
    weights = sample.var(axis=0) + offset**2
    order = np.argsort(-weights)
    for count in range(1, min(_SUSPECTS, len(order) // 2) + 1):
        if weights[order[count - 1]] > _SWAMPING * weights[order[count:]].sum() > 0:
            name, largest = names[judged[order[0]]], np.abs(sample[:, order[0]]).max()
            raise InputError(
                f"{base.origin}: column {name} would swamp the distance, with values up to {largest:.3g} beside others "
                f"up to {np.abs(sample[:, order[count:]]).max():.3g}. {_advice(name)}"
            )
    if all(map(str.isdecimal, names)) and len(sample) > 8 and (column := _find_integer_column(sample)) is not None:
        name = names[judged[column]]
        raise InputError(
            f"{base.origin}: column {name} has no title, and has integers where the others have fractions. Give "
            f"--label-column {name} if it has the labels. {_advice(name)}"
        )


def _find_integer_column(sample: np.ndarray) -> int | None:
    """Return a first or last column of varied integers, if nearly all other columns have fractions."""
    is_whole = (sample % 1 == 0).all(axis=0) & (np.ptp(sample, axis=0) > 0)
    if is_whole.sum() > _SUSPECTS or (sample % 1 != 0).any(axis=0).sum() <= _SUSPECTS:
        return None
    edges = (column for column in (len(is_whole) - 1, 0) if is_whole[column])
    return next((column for column in edges if np.mean(sample[:, column] != np.median(sample[:, column])) > 0.05), None)


def _advice(column: str) -> str:
    return f"Give --ignore-column {quote(column)} to leave it out, or --keep-column {quote(column)} if it is a feature"
