"""From a table's cells to numbers, codes and labels, once their column has its role."""

import re
from collections.abc import Callable
from numbers import Number
from typing import Literal

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.content import SourceTable
from hashbench.sources.formats.vectors import is_vector_text, parse_vector

CodeForm = Literal["bit strings", "hexadecimal strings", "bytes"]
_QUANTITY = re.compile(r"[-+−\d.,eE\s]+|[$€£]?[-+−]?\d[\d.,]*(%|\s\S{1,3})?|\([\d.]+\)")
"""Not a number, maybe, but no name either."""
_SAMPLE = 50


def first_values(column: pd.Series) -> list[object]:
    return [] if pd.api.types.is_numeric_dtype(column) else column.dropna().head(_SAMPLE).tolist()


def mostly(column: pd.Series, fits: Callable[[object], object]) -> bool:
    """Whether most of the first cells are of a kind. A damaged cell then gets an error, and does not hide the kind."""
    values = first_values(column)
    return sum(bool(fits(value)) for value in values) > len(values) / 2


def mostly_match(column: pd.Series, pattern: str | re.Pattern[str]) -> bool:
    return mostly(column, lambda value: isinstance(value, str) and re.fullmatch(pattern, value.strip()))


def is_text(column: pd.Series) -> bool:
    return mostly(column, lambda value: isinstance(value, str) and not _QUANTITY.fullmatch(value.strip()))


def is_numeric(column: pd.Series) -> bool:
    """Return whether the cells are meant as numbers, even if some cannot be parsed."""
    return pd.api.types.is_numeric_dtype(column) or mostly(
        column,
        lambda value: _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) else isinstance(value, Number),
    )


def holds_lists(column: pd.Series) -> bool:
    """Whether its cells are lists: as Parquet and JSON hold them, or lists of numbers as text."""
    return mostly(column, lambda v: is_vector_text(v) if isinstance(v, str) else isinstance(v, np.ndarray | list))


def detect_code_form(column: pd.Series, stated: str | None) -> CodeForm | None:
    """Return the form of a column of codes. Strings of under 8 characters count only if `--codes` is `stated`."""
    if mostly(column, lambda value: isinstance(value, bytes)):
        return "bytes"
    if mostly_match(column, rf"(0b)?[01]{{{2 if stated == 'bits' else 8},}}"):
        return "bit strings"
    has_letter = any(re.fullmatch(r"(?i)0x\w+|\d*[a-f][\da-f]*", str(value).strip()) for value in first_values(column))
    is_hexadecimal = has_letter and mostly_match(column, rf"(?i)(0x)?[\da-f]{{{2 if stated else 8},}}")
    return "hexadecimal strings" if is_hexadecimal else None


def is_vector(column: pd.Series, stated: str | None = None) -> bool:
    return holds_lists(column) or detect_code_form(column, stated) is not None


def parse_codes(column: pd.Series, form: CodeForm, origin: Origin) -> np.ndarray:
    """Return the bits of strings, or the bytes of a column of bytes."""
    require_filled(column.to_frame(), origin)
    texts = column.map(lambda cell: cell.hex() if isinstance(cell, bytes) else str(cell)).str.strip().str.lower()
    prefix, digits = ("0b", "01") if form == "bit strings" else ("0x", "0-9a-f")
    if texts.str.startswith(prefix).all():  # as `hex` and `bin` print integers: without their leading zeros
        texts = texts.str.removeprefix(prefix).str.zfill(int(texts.str.len().max()) - len(prefix))
    length = int(texts.str.len().mode()[0])
    if (is_invalid := ~texts.str.fullmatch(rf"[{digits}]+") | (texts.str.len() != length)).any():
        row = is_invalid.idxmax()
        raise InputError(f"{origin.locate(row)}: {texts[row]!r} is not a code of {length} digits like the others")
    if form == "bit strings":
        return np.frombuffer("".join(texts).encode(), np.uint8).reshape(-1, length) == ord("1")
    packed = np.frombuffer(bytes.fromhex("".join(texts + "0" * (length % 2))), np.uint8).reshape(len(texts), -1)
    if form == "bytes":
        return packed
    return np.unpackbits(packed, axis=1, count=4 * length, bitorder="big" if length % 2 else "little").view(bool)


def require_filled(frame: pd.DataFrame, origin: Origin) -> None:
    if (gaps := np.argwhere(frame.isna().to_numpy())).size:
        raise InputError(f"{origin.locate(gaps[0, 0])}: column {frame.columns[gaps[0, 1]]} is empty")


def to_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """Return a column as numbers, with NaN for each cell that is none."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype(str).str.strip().str.replace("−", "-").str.replace(decimal, ".")
    return pd.to_numeric(text, errors="coerce")


def parse_matrix(table: SourceTable, indexes: list[int]) -> np.ndarray:
    """Return columns of numbers, or of lists of them, side by side."""
    frame = table.frame.iloc[:, indexes]
    require_filled(frame, table.origin)
    blocks = [_parse_numbers(column, table) for _, column in frame.items()]
    return blocks[0].reshape(len(frame), -1) if len(blocks) == 1 else np.column_stack(_unify_integers(blocks))


def parse_labels(table: SourceTable, indexes: list[int], may_be_empty: bool = False) -> np.ndarray:
    """Return one column of classes or of lists of them, or a column of 0 and 1 for each class."""
    frame = table.frame.iloc[:, indexes]
    if len(indexes) > 1:
        values = parse_matrix(table, indexes)
        if (is_other := ~np.isin(values, (-1, 0, 1)).all(axis=1)).any():
            raise InputError(
                f"{table.origin.locate(is_other.argmax())} has other values than 0 and 1, so the labels may be any of "
                f"the columns {', '.join(map(str, frame.columns[:8]))}; give --label-column"
            )
        return values
    column = frame.iloc[:, 0]
    if holds_lists(column):
        return np.fromiter((parse_list(cell, table.origin, row) for row, cell in column.items()), object, len(column))
    if not may_be_empty:
        require_filled(frame, table.origin)
    if pd.api.types.is_numeric_dtype(column) and column.notna().all():
        return column.to_numpy()
    if table.decimal == "," and mostly_match(column, r"-?\d+,0+"):
        column = column.str.replace(",", ".")
    return column.to_numpy(object, na_value=None)


def parse_list(cell: object, origin: Origin, row: int) -> np.ndarray:
    """Return a cell's items. A cell that is no list has none."""
    try:
        if isinstance(cell, str):
            return parse_vector(cell)
        values = np.asarray(cell) if isinstance(cell, np.ndarray | list) else np.empty(0)
        is_nested = values.dtype == object and values.size and np.ndim(values[0])
        return np.concatenate(values) if is_nested else values.ravel()
    except ValueError as error:
        raise InputError(f"{origin.locate(row)}: {error}") from None


def _unify_integers(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Joined as they are, int64 and uint64 would become floats."""
    is_mixed = {array.dtype for array in arrays} == {np.dtype(np.int64), np.dtype(np.uint64)}
    return [array.astype(np.uint64) for array in arrays] if is_mixed else arrays


def _parse_numbers(column: pd.Series, table: SourceTable) -> np.ndarray:
    if holds_lists(column):
        lists = [parse_list(cell, table.origin, row) for row, cell in column.items()]
        for row, values in enumerate(lists):
            if len(values) != len(lists[0]) or values.dtype.kind not in "biuf":
                problem = f"column {column.name} is not a list of {len(lists[0])} numbers"
                raise InputError(f"{table.origin.locate(row)}: {problem}")
        return np.stack(_unify_integers(lists))
    numbers = to_numbers(column, table.decimal)
    if numbers is not column and numbers.isna().any():
        row = numbers.isna().idxmax()
        raise InputError(
            f"{table.origin.locate(row)}: column {column.name} has {column[row]!r:.60}, which is not a number. If the "
            "column is not a feature, name it with --label-column or --ignore-column"
        )
    return numbers.to_numpy()
