"""A table as rows of features or codes. A column becomes data only if something says that it is."""

import re

import numpy as np

from hashbench.errors import InputError
from hashbench.sources.formats.content import SourceTable
from hashbench.sources.formats.titles import CODE_TITLE, VECTOR_TITLE
from hashbench.sources.own import cells
from hashbench.sources.own.columns import Layout
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Rows

_MIN_RIVAL_COLUMNS = 4  # so many columns of numbers beside a shorter list may be the features
_SERIES_RATIO = 4  # numbered columns are the features if there are so many for each other column of numbers
_FEW_FEATURES = 16
_IDENTIFIER_TITLE = re.compile(r"\w+_(id|idx)|pid")
_ENCODED_VALUES = re.compile(r"(b')?[\w+/=]{129,}'?|\d+:-?\d*\.\d+")  # base64 longer than a checksum, or LIBSVM


def read_feature_rows(layout: Layout, account: Account) -> Rows:
    table, stated = layout.table, account.reading.codes
    indexes = _select_code_columns(layout, stated) if stated else _select_feature_columns(layout)
    if not indexes:
        advice = f"; if {layout.titles_of(others)} are, give --keep-column" if (others := layout.unused) else ""
        raise InputError(f"{layout.origin} has no columns of features{advice}")
    layout.remark_roles(account, unused=[index for index in layout.free if index not in indexes])
    forms = {cells.detect_code_form(layout.get_column(index), stated) for index in indexes}
    if form := forms.pop() if len(forms) == 1 else None:
        if form == "bytes" and not stated:
            advice = "give --codes packed if they are codes, or save numbers as lists"
            raise InputError(f"{layout.origin}: column {layout.titles_of(indexes)} holds bytes; {advice}")
        x = np.hstack([cells.parse_codes(layout.get_column(index), form, table.origin) for index in indexes])
    else:
        x = cells.parse_matrix(table, indexes)
    if form or stated:
        account.remark(f"{layout.origin}: the codes are taken from column {layout.titles_of(indexes)}")
    titles = [str(title) for title in table.frame.columns]
    columns = [titles[index] for index in indexes] if x.shape[1] == len(indexes) else []
    kept = [titles[index] for index in layout.kept]
    return Rows(
        x, layout.described(layout.labels), table.origin, columns, kept, metadata=table.metadata, code_form=form
    )


def _select_feature_columns(layout: Layout) -> list[int]:
    """Return a column of lists, or else of codes, or else columns of numbers."""
    if any(cells.is_vector(layout.get_column(index)) for index in layout.kept):
        return layout.kept
    lists, numbers = _get_first_lists(layout), _find_number_columns(layout, None)
    codes = [index for index in layout.free if cells.detect_code_form(layout.get_column(index), None)]
    if lists:
        real = [index for index, first in lists.items() if first.dtype.kind == "f" and (first % 1).any()]
        vectors = [index for index in lists if VECTOR_TITLE.fullmatch(layout.keys[index])] or real or list(lists)
        rivals = vectors + (numbers if len(numbers) >= max(len(lists[vectors[0]]), _MIN_RIVAL_COLUMNS) else [])
    elif codes and not (layout.kept or layout.get_numbers(numbers).select_dtypes("float").shape[1]):
        vectors, rivals = codes, codes + numbers
    else:
        features = sorted(layout.kept + _select_series(layout, numbers))
        unread = [index for index in layout.free if index not in numbers and _may_be_vectors(layout, index)]
        if unread and len(features) < _FEW_FEATURES:
            raise InputError(
                f"{layout.origin}: column {layout.titles_of(unread)} may hold the features, in a form that cannot be "
                "read; save them as lists of numbers, or give --ignore-column"
            )
        return features
    if len(rivals) > 1:
        raise _make_ambiguity_error(layout, "features", rivals)
    return sorted(layout.kept + vectors)


def _select_code_columns(layout: Layout, stated: str) -> list[int]:
    """Return the one column, or the one numbered series of columns, that holds the codes."""
    if layout.kept and (stated == "packed" or any(cells.is_vector(layout.get_column(i), stated) for i in layout.kept)):
        return layout.kept
    vectors = [index for index in layout.free if cells.is_vector(layout.get_column(index), stated)]
    titled = [index for index in layout.free if CODE_TITLE.fullmatch(layout.keys[index])]
    numbers = _find_number_columns(layout, stated)
    if stated == "bits" and not (vectors or titled):
        return _select_feature_columns(layout)
    candidates = titled or (vectors if len(numbers) < _FEW_FEATURES else []) or sorted(vectors + numbers)
    is_untitled_text = bool(vectors) and not isinstance(layout.table.frame.columns[0], str)
    if len(candidates) > 1 and (is_untitled_text or _group_by_series(layout, candidates) != [candidates]):
        raise _make_ambiguity_error(layout, "codes", candidates)
    return candidates


def _get_first_lists(layout: Layout) -> dict[int, np.ndarray]:
    """Return the first list of numbers in each unclaimed column that has some."""
    lists = {}
    for index in layout.free:
        if cells.holds_lists(column := layout.get_column(index)):
            parsed = (cells.parse_list(cell, layout.origin, row) for row, cell in column.dropna().head(50).items())
            if (first := next((own for own in parsed if own.dtype.kind in "biuf" and len(own)), None)) is not None:
                lists[index] = first
    return lists


def _find_number_columns(layout: Layout, stated: str | None) -> list[int]:
    columns = {i: layout.get_column(i) for i in layout.free if not _IDENTIFIER_TITLE.fullmatch(layout.keys[i])}
    return [i for i, column in columns.items() if cells.is_numeric(column) and not cells.is_vector(column, stated)]


def _group_by_series(layout: Layout, indexes: list[int]) -> list[list[int]]:
    """Return the columns grouped by their titles without a final number, as in `f0`, `f1` and `f2`."""
    groups: dict[object, list[int]] = {}
    for index in indexes:
        numbered = re.fullmatch(r"(.*?)\d+\W*", layout.keys[index])
        groups.setdefault(numbered[1] if numbered else index, []).append(index)
    return list(groups.values())


def _select_series(layout: Layout, numbers: list[int]) -> list[int]:
    """Return the numbered columns if there are any, and otherwise all the columns of numbers."""
    series = {index for group in _group_by_series(layout, numbers) if len(group) > 2 for index in group}
    others = [index for index in numbers if index not in series]
    if series and len(series) < _SERIES_RATIO * len(others):
        raise InputError(
            f"{layout.origin}: are {layout.titles_of(others)} features, beside {layout.titles_of(sorted(series))}? "
            "Name each with --keep-column or --ignore-column"
        )
    return sorted(series) or numbers


def _may_be_vectors(layout: Layout, index: int) -> bool:
    """Return whether an unparsed column has the title of features, or cells that look like encoded numbers."""

    def is_encoded(cell: object) -> bool:
        return (
            isinstance(cell, bytes)
            or bool(_ENCODED_VALUES.fullmatch(text := str(cell)))
            or len(re.findall(r"\d\.\d", text)) > 7
        )

    return bool(VECTOR_TITLE.fullmatch(layout.keys[index])) or cells.mostly(layout.get_column(index), is_encoded)


def _make_ambiguity_error(layout: Layout, role: str, indexes: list[int]) -> InputError:
    advice = "name them with --keep-column, or the others with --ignore-column"
    return InputError(f"{layout.origin}: the {role} may be any of {layout.titles_of(indexes)}; {advice}")


def parse_transposed_matrix(table: SourceTable) -> np.ndarray:
    """Return the numbers of a table whose columns are images. A first column may name the features."""
    frame = table.frame
    names_features = len(frame.columns) > 1 and (cells.is_text(frame.iloc[:, 0]) or frame.columns[0] == "")
    return cells.parse_matrix(table, list(range(int(names_features), len(frame.columns))))
