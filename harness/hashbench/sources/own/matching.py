"""Matching the rows or the columns of two files by their names."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import PurePosixPath

import numpy as np

from hashbench.errors import InputError
from hashbench.sources.formats.titles import title_key
from hashbench.sources.own.rows import Labels, Rows

_SPELLINGS: list[Callable[[str], str]] = [
    str,
    lambda name: PurePosixPath(name.replace("\\", "/")).name,
    lambda name: PurePosixPath(name.replace("\\", "/")).stem,
    lambda name: PurePosixPath(name.replace("\\", "/")).stem.lstrip("0"),  # a spreadsheet drops leading zeros
]


def with_labels(rows: Rows, labels: Labels, origin: str, need_names: bool = False) -> Rows:
    """The rows with another file's labels: by name where both have names, and otherwise in order."""
    order = _order(rows.labels, labels)
    if order is not None:
        labels = labels.take(order)
    elif rows.labels.names is not None and labels.names is not None:
        present = {spell(name) for name in labels.names for spell in _SPELLINGS}
        missing = [name for name in rows.labels.names if not any(spell(name) in present for spell in _SPELLINGS)]
        fault = f"has no row {missing[0]!r}" if missing else "repeats a name"
        raise InputError(f"{origin} {fault}, so its rows cannot be matched with those of {rows.origin}")
    elif need_names:
        raise InputError(f"{origin} must name the images of {rows.origin}, which have no order")
    elif any(map(_is_shuffled_count, labels.keys)):
        raise InputError(
            f"{origin} numbers its rows out of order, and {rows.origin} has no such numbers. Sort it, or leave the "
            "column out with --ignore-column if both files are in one order"
        )
    own = rows.labels
    missing_here = {name: getattr(labels, name) for name in ("names", "parts", "times") if getattr(own, name) is None}
    labelled = own if labels.values is None else labels
    joined = replace(rows, labels=replace(own, values=labelled.values, origin=labelled.origin, **missing_here))
    for values in (labels.values, labels.parts, labels.names, labels.times):
        if values is not None and len(values) != len(rows):
            hint = "; if its images are columns, give --transpose" if len(values) in rows.x.shape[1:] else ""
            raise InputError(f"{rows.origin} has {len(rows):,} rows but {origin} has {len(values):,} labels{hint}")
    return joined


def _order(wanted: Labels, present: Labels) -> np.ndarray | None:
    """Where each wanted row is. Row numbers do not count where both files have names."""
    pairs = list(product(wanted.keys, present.keys))
    if wanted.names is not None and present.names is not None:
        pairs = [pair for pair in pairs if not any(map(_counts_up, pair))] or pairs
    for (ours, theirs), spell in product(pairs, _SPELLINGS):
        if np.array_equal(ours, theirs):
            return np.arange(len(ours))
        place = {spell(name): position for position, name in enumerate(theirs)}
        names = [spell(name) for name in ours]
        if len(place) == len(theirs) and len(set(names)) == len(set(ours)) and place.keys() >= set(names):
            return np.array([place[name] for name in names])
    return None


def _counts_up(key: np.ndarray) -> bool:
    return all(name.isdecimal() for name in key) and bool((np.diff(key.astype(float)) == 1).all())


def _is_shuffled_count(key: np.ndarray) -> bool:
    if not all(name.isdecimal() for name in key):
        return False
    numbers = key.astype(float)
    return numbers.min() <= 1 and (np.diff(np.sort(numbers)) == 1).all() and not _counts_up(key)


def with_columns_of(rows: Rows, base: Rows) -> Rows:
    """Features in the order of the base's, where both have titles."""
    if rows.x.shape[1] != base.x.shape[1]:
        raise InputError(f"{rows.origin} has {rows.x.shape[1]} values in each row, and the base has {base.x.shape[1]}")
    wanted, present = ([title_key(title) for title in own.columns] for own in (base, rows))
    if wanted == present or any(all(map(str.isdecimal, titles)) for titles in (wanted, present)):
        return rows
    place = {title: position for position, title in enumerate(present)}
    if len(place) < len(present):
        raise InputError(
            f"{rows.origin} has its columns in another order and repeats a title, so they cannot be matched"
        )
    if missing := [title for title in wanted if title not in place]:
        raise InputError(f"{rows.origin} has no column {missing[0]!r}")
    return replace(rows, x=rows.x[:, [place[title] for title in wanted]], columns=base.columns)
