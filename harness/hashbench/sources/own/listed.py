"""A table without features: a list of images, or the labels of another source."""

from pathlib import Path

import pandas as pd

from hashbench.errors import InputError
from hashbench.sources.formats.lists import find_images
from hashbench.sources.images.pictures import Picture, as_array, picture_file
from hashbench.sources.own import cells
from hashbench.sources.own.columns import Layout
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Labels, Rows

_FEW_COLUMNS = 8
_ADVICE = "Use `hashbench features` for the first, and for the second give"


def is_image_list(layout: Layout, folder: Path) -> bool:
    """Whether a table that names images is a list of them. It may also hold their features."""
    if not layout.images or layout.kept:
        return False
    others = [layout.get_column(index) for index in layout.free]
    if vectors := [column for column in others if cells.holds_lists(column)]:
        return all(cells.mostly_match(column, r"[01]( +[01])+") for column in vectors)  # a 0 or 1 for each class
    first = layout.get_column(layout.images[0]).iloc[0]
    is_there = isinstance(first, Picture) or (folder / str(first).strip()).is_file()
    if codes := [column.name for column in others if cells.detect_code_form(column, None)]:
        if is_there:
            raise InputError(f"{layout.origin} may list images, or hold the codes {codes[0]}. {_ADVICE} --codes")
        return False
    numbers = layout.get_numbers(layout.free)
    if numbers.shape[1] <= 1 or numbers.isin([0, 1]).all(axis=None):
        return True
    if is_there and numbers.shape[1] < _FEW_COLUMNS and (numbers % 1 == 0).all(axis=None):
        features = layout.titles_of(layout.free)
        raise InputError(f"{layout.origin} may list images, or hold the features {features}. {_ADVICE} --keep-column")
    return False


def is_unique(column: pd.Series) -> bool:
    return not cells.holds_lists(column) and column.astype(str).is_unique


def image_rows(layout: Layout, folder: Path, account: Account) -> Rows:
    """A list's images. Its paths start at `--root`, or else at `folder`."""
    if len(layout.images) != 1:
        columns = layout.titles_of(layout.images)
        raise InputError(f"{layout.origin} has images in the columns {columns}; it must have one such column")
    column, root = layout.get_column(layout.images[0]), account.reading.root
    cells.require_filled(column.to_frame(), layout.origin)
    labels = layout.described(_label_columns(layout, account))
    assert labels.names is not None
    if isinstance(column.iloc[0], Picture):
        return Rows(column.to_numpy(object), labels, layout.origin)
    account.applied.add("root")
    paths = find_images(labels.names.tolist(), Path(root or folder), is_root=root is not None)
    names = [name.replace("\\", "/") for name in labels.names]
    return Rows(as_array(map(picture_file, paths, names, strict=True)), labels, layout.origin)


def table_labels(layout: Layout, account: Account) -> Labels:
    """The labels in a table of their own. A first column of numbers that all differ tells the rows apart."""
    if len(layout.keys) == 1 and not layout.images:
        return Labels(cells.parse_labels(layout.table, [0]), origin=layout.origin)
    first = layout.get_column(0)
    if 0 in layout.free and len(layout.free + layout.labels) > 1 and is_unique(first) and len(first) > 3:
        layout.counters.append(layout.free.pop(0))
    columns = _label_columns(layout, account)
    if not (columns or layout.split or layout.times):
        raise InputError(f"{layout.origin} has no column of labels")
    return layout.described(columns)


def _label_columns(layout: Layout, account: Account) -> list[int]:
    """Where there are no features, the columns without a role are the labels, unless they have other titles."""
    titled = isinstance(layout.table.frame.columns[0], str)
    is_unclaimed = False
    if titled and layout.images and len(layout.free) > 1 and not layout.labels:
        numbers = layout.get_numbers(layout.free)
        is_unclaimed = numbers.shape[1] < len(layout.free) or not numbers.isin([-1, 0, 1]).all(axis=None)
    if layout.labels or is_unclaimed or (layout.unused and not layout.free):
        layout.remark_roles(account, unused=layout.free)
        return layout.labels
    if titled and layout.free:
        account.remark(f"{layout.origin}: column {layout.titles_of(layout.free)} is taken as labels")
    return layout.free
