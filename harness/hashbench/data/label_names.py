"""Labels that are text or lists, as class ids or a 0/1 matrix, with one id for a class in all the inputs."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Literal

import numpy as np

from hashbench.data.labels import DISTRACTOR
from hashbench.errors import InputError

LabelCase = Literal["ignore", "keep"]
_NUMBER = re.compile(r"[-+]?(\d{1,18}\.?\d*|\.\d+)(e[-+]\d{1,2})?", re.IGNORECASE)
_MISSING_VALUE = re.compile(r"nan|n/a|null|<na>|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_INVISIBLE = re.compile(r"[\0\u200b\ufeff]|\x1b\[[\d;]*m")  # padding, a byte-order mark, a terminal's colours
_MIN_INTEGER_SHARE = 0.95  # above it, a label that is no integer is a typing error


def encode_label_cells(
    cells: Iterable[object], input_indexes: np.ndarray, locate: Callable[[int], str], case: LabelCase | None
) -> tuple[np.ndarray, list[str]]:
    """Return class ids or a 0/1 matrix, and the class names unless the ids are the labels' own numbers.

    `input_indexes` has the file or argument of each cell, and `locate` describes a cell's index for errors.
    """
    distinct: dict[object, int] = {}
    inverse = np.array([distinct.setdefault(_make_hashable(cell), len(distinct)) for cell in cells])
    first_rows = np.unique(inverse, return_index=True)[1].tolist()
    name_lists = [_split_cell(cell, row, locate) for cell, row in zip(distinct, first_rows, strict=True)]
    if (flags := _parse_flag_strings(name_lists)) is not None:
        return flags[inverse], []
    row_of_name = {name: row for names, row in zip(name_lists[::-1], first_rows[::-1], strict=True) for name in names}
    integers = {name: integer for name in row_of_name if (integer := _parse_integer(name)) is not None}
    if is_numeric := len(integers) == len(row_of_name):
        canonical = {name: str(integer) for name, integer in integers.items()}
    else:
        is_integer = np.array([all(name in integers for name in names) for names in name_lists])
        are_strays = all(map(_NUMBER.fullmatch, row_of_name)) or np.bincount(inverse)[~is_integer].max() == 1
        if is_integer[inverse].mean() > (0.5 if are_strays else _MIN_INTEGER_SHARE):
            row, name = min((row, name) for name, row in row_of_name.items() if name not in integers)
            raise InputError(f"{locate(row)}: {name!r} is not a class like the others, which are integers")
        canonical = {name: name.casefold().rstrip(".") for name in row_of_name}
    if case is None:
        # Two files may pad their integers differently. Within one file, `01` beside `1` is ambiguous.
        scopes = {name: input_indexes[row] if is_numeric else 0 for name, row in row_of_name.items()}
        _require_one_spelling(canonical, scopes, row_of_name, locate)
    is_spelling_significant = case == "keep" and len(set(canonical.values())) < len(canonical)
    is_numeric &= not is_spelling_significant
    if is_numeric or case == "ignore":
        name_lists = [[canonical[name] for name in names] for names in name_lists]
    if is_numeric and (invalid := [name for name, integer in integers.items() if integer < DISTRACTOR]):
        raise InputError(f"{locate(row_of_name[invalid[-1]])}: class ids must be at least -1, not {invalid[-1]}")
    labels, class_names = _encode_name_lists(name_lists, is_numeric)
    return labels[inverse], class_names


def _make_hashable(cell: object) -> object:
    if isinstance(cell, str | bytes) or not isinstance(cell, Iterable):
        return cell
    items = cell.ravel().tolist() if isinstance(cell, np.ndarray) else cell
    return None if isinstance(cell, dict) else tuple(None if isinstance(item, list | dict) else item for item in items)


def _split_cell(cell: object, row: int, locate: Callable[[int], str]) -> list[str]:
    """Return a cell's labels. `cat; dog`, `cat|dog`, `['cat', 'dog']`, `{cat,dog}` and `3 5` each have two."""
    try:
        items = [item.decode() if isinstance(item, bytes) else item for item in _as_tuple(cell)]
    except UnicodeDecodeError:
        raise InputError(f"{locate(row)}: the label {cell!r} is not UTF-8") from None
    names = ["" if item is None else _normalize_name(str(item)) for item in items]
    if not isinstance(cell, tuple):
        if bracketed := re.fullmatch(r"\[(.*)\]|\{(.*)\}", names[0]):
            pattern = r"""\s*(?:[\w.]+\()?(?:'([^']*)'|"([^"]*)"|(-?\d+)(?=\))|([^,]+))\)?"""
            names = ["".join(groups).strip() for groups in re.findall(pattern, bracketed[1] or bracketed[2] or "")]
        else:
            separator = r"[;|, ]" if re.fullmatch(r"[\d;|, ]+", names[0]) else r"[;|]"
            names = [name.strip() for name in re.split(separator, names[0]) if name.strip()] or [""]
    if not all(names):
        raise InputError(f"{locate(row)}: the label is empty, or is no name or number")
    if marker := next(filter(_MISSING_VALUE.fullmatch, names), None):
        raise InputError(f"{locate(row)}: {marker!r} is not a class but the marker of a missing value")
    return [re.sub(r"^(-?\d+)\.0$", r"\1", name) for name in names]


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).split())


def _as_tuple(cell: object) -> tuple[object, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def _parse_integer(name: str) -> int | None:
    return int(number) if _NUMBER.fullmatch(name) and abs(number := Decimal(name)) < 2**62 and not number % 1 else None


def _parse_flag_strings(name_lists: list[list[str]]) -> np.ndarray | None:
    """Return the 0/1 matrix of labels such as `0110`. In ids such as `000` and `001`, most digits never change."""
    strings = [names[0] for names in name_lists if len(names) == 1 and re.fullmatch("[01]{3,}", names[0])]
    if len(strings) < len(name_lists) or len({len(string) for string in strings}) != 1:
        return None
    flags = np.array([[digit == "1" for digit in string] for string in strings], np.uint8)
    return flags if np.ptp(flags, axis=0).mean() > 0.5 and not flags.all(axis=0).any() else None


def _require_one_spelling(
    canonical: dict[str, str], scopes: dict[str, int], row_of_name: dict[str, int], locate: Callable[[int], str]
) -> None:
    spellings: dict[tuple[int, str], str] = {}
    for name in sorted(canonical):
        if (first := spellings.setdefault((scopes[name], canonical[name]), name)) != name:
            raise InputError(
                f"are {first!r} and {name!r} one class? See {locate(row_of_name[first])} and "
                f"{locate(row_of_name[name])}. Use one spelling or class ids; the commands also take --label-case "
                "ignore or --label-case keep"
            )


def _encode_name_lists(name_lists: list[list[str]], is_numeric: bool) -> tuple[np.ndarray, list[str]]:
    classes = {name for names in name_lists for name in names} - {str(DISTRACTOR)}
    class_names = sorted(classes, key=int if is_numeric else None)
    id_of_name = {name: index for index, name in enumerate(class_names)}
    if {len(names) for names in name_lists} != {1}:
        matrix = np.zeros((len(name_lists), len(class_names)), np.uint8)
        for row, names in enumerate(name_lists):
            matrix[row, [id_of_name[name] for name in names if name in id_of_name]] = 1
        return matrix, class_names
    if is_numeric:
        return np.array([int(name) for (name,) in name_lists]), []
    return np.array([id_of_name.get(name, DISTRACTOR) for (name,) in name_lists]), class_names
