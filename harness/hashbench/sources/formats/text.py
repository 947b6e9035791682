"""Tables in text files, as people and spreadsheets save them. It finds the layout, and pandas does the reading."""

import csv
import io
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.content import SourceTable
from hashbench.sources.formats.lists import is_spaced_list, quote_list_fields
from hashbench.sources.formats.titles import IMAGE_PATH, is_known_title, title_key
from hashbench.sources.formats.vectors import is_vector_text

_SAMPLE_SIZE, _MAX_CELL_LENGTH, _BLOCK_BYTES = 200, 1 << 24, 1 << 22
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_CODE = re.compile(r"[01]{2,}|(0x)?[\da-f]{8,}", re.IGNORECASE)
_LOSSY_INTEGER = re.compile(r"0\d+|[-+]?\d{16,}")  # as a number it loses its leading zeros, or as a float its low bits
_VECTOR_START = re.compile(r"[\[{]+\s*([-+.\d][^\]}]*)?")  # the first piece of a vector that a separator has cut up
type Cells = list[list[str]]


class _Sample(NamedTuple):
    """The first records of a file. A quoted cell may span several lines."""

    rows: Cells
    line_offsets: list[int]
    """How many lines precede each record, and then the end of the last."""


def read_table(path: Path, name: str, root: Path, decimal: str | None, text_titles: Collection[str]) -> SourceTable:
    """Return the table of a text file. Only columns that can be nothing but numbers are parsed as such.

    `root` is where the paths of an image list start. `text_titles` are columns that must stay text.
    """
    open_text: Callable[[], TextIO] = partial(path.open, encoding="utf-8-sig")
    with open_text() as file:
        lines = list(islice(file, _SAMPLE_SIZE))
        _require_no_nul(path, name)
        if is_list := is_spaced_list([line for line in lines if not line.startswith("#")]):
            open_text = partial(io.StringIO, "".join(quote_list_fields([*lines, *file], root)))
    separator = " " if is_list else _detect_separator(open_text)
    rows, line_offsets = _read_sample(open_text, separator)
    if not (width := _get_usual_width(rows)):
        raise InputError(f"{name} is empty")
    start = next(index for index, row in enumerate(rows) if _starts_table(row, width))
    header = rows[start] if _is_header(rows[start], rows[start + 1 :]) else []
    body, skipped = [row for row in rows[start + bool(header) :] if any(row)], line_offsets[start + bool(header)]
    if body and all(any(map(_VECTOR_START.fullmatch, row)) for row in body):
        raise InputError(f"{name}: its vectors contain the separator {separator!r}; put each in double quotes")
    decimal, columns = decimal or _detect_decimal_mark(name, body), range(max(map(len, [header, *body])))
    titles = header + [""] * (len(columns) - len(header)) if header else [index + 1 for index in columns]
    with open_text() as file:
        frame = pd.read_csv(
            _skip_lines(file, skipped),
            sep=r"\s+" if separator == " " else separator,
            names=columns,
            dtype={index: str for index in columns if _is_text_column(index, titles[index], body, text_titles)},
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    is_filled = frame.notna().to_numpy()
    line_numbers = (skipped + _count_preceding_lines(frame) + 1)[is_filled.any(axis=1)]
    frame.columns = titles
    frame = frame.loc[is_filled.any(axis=1), is_filled.any(axis=0) | [bool(header and title) for title in titles]]
    return SourceTable(
        frame.reset_index(drop=True).infer_objects(), Origin(name, ((name, line_numbers),), "line"), decimal
    )


def _require_no_nul(path: Path, name: str) -> None:
    """pandas would end a cell at a NUL character."""
    with path.open("rb") as file:
        if any(b"\0" in block for block in iter(partial(file.read, _BLOCK_BYTES), b"")):
            file.seek(0)
            number = next(number for number, line in enumerate(file, 1) if b"\0" in line)
            raise InputError(f"{name}, line {number} has a NUL character; remove it, or save the file as UTF-8")


def _skip_lines(file: TextIO, count: int) -> TextIO:
    for _ in range(count):
        file.readline()
    return file


def _count_preceding_lines(frame: pd.DataFrame) -> np.ndarray:
    line_counts = np.ones(len(frame), np.int64)
    for _, column in frame.select_dtypes("str").items():
        line_counts += column.fillna("").str.count("\n").to_numpy(np.int64)
    return np.cumsum(line_counts) - line_counts


def _is_text_column(index: int, title: str | int, body: Cells, text_titles: Collection[str]) -> bool:
    """Return whether a column may be names, labels or codes, whose spelling matters."""
    cells = [row[index] for row in body if index < len(row) and row[index]]
    if is_known_title(str(title)) or {title_key(title), str(index + 1)} & {*text_titles}:
        return True
    return any(map(_LOSSY_INTEGER.fullmatch, cells)) or all(map(_CODE.fullmatch if index else str.isdecimal, cells))


def _read_sample(open_text: Callable[[], TextIO], separator: str) -> _Sample:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    sample = _Sample([], [0])
    with open_text() as file:
        lines = ("\n" if line.startswith(("sep=", '"sep=')) else line.removeprefix("# ") for line in file)
        spaced = (" ".join(line.split()) + "\n" if separator == " " else line for line in lines)
        reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
        for row in islice(reader, _SAMPLE_SIZE):
            sample.rows.append([cell.strip() for cell in row])
            sample.line_offsets.append(reader.line_num)
    return sample


def _count_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _select_numbers(row: list[str]) -> list[str]:
    return [cell for cell in row if _NUMBER.fullmatch(cell)]


def _get_usual_width(rows: Cells) -> int:
    return max(multimode(filter(None, map(_count_filled, rows))), default=0)


def _detect_separator(open_text: Callable[[], TextIO]) -> str:
    """Return the one under which most records have one width. A comma may be a decimal mark, so it loses a tie."""
    shares = {}
    for separator in "\t;|,":
        with suppress(csv.Error):  # under a wrong separator a quote may never be closed
            rows = [row for row in _read_sample(open_text, separator).rows if any(row)]
            if (width := _get_usual_width(rows)) > 1 and not _is_one_vector(rows[-1]):
                shares[separator] = sum(_count_filled(row) == width for row in rows) / len(rows)
    if shares:
        return max(shares, key=shares.__getitem__)
    rows = [row for row in _read_sample(open_text, " ").rows if row]
    return " " if _get_usual_width(rows) > 1 and _select_numbers(rows[-1]) and not _is_one_vector(rows[-1]) else "\t"


def _is_one_vector(row: list[str]) -> bool:
    """Return whether the separator has cut up a line that is a single bracketed vector."""
    return bool(_VECTOR_START.fullmatch(row[0])) and row[-1].endswith(("]", "}"))


def _starts_table(row: list[str], width: int) -> bool:
    """A title above the table has at most half of its cells, and one number at most."""
    return _count_filled(row) > width / 2 or len(_select_numbers(row)) >= min(2, width - 1) > 0


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _CODE.fullmatch(cell) or IMAGE_PATH.fullmatch(cell) or is_vector_text(cell))


def _is_header(first: list[str], later: Cells) -> bool:
    """It has a known title, or words above values, or the numbers that pandas gives to unnamed columns."""
    numbers, below = _select_numbers(first), next(filter(any, later), [])
    counts = any(numbers == [str(start + i) for i in range(len(numbers))] for start in (0, 1))
    if counts and (any(map(is_known_title, first)) or (len(numbers) > 3 and numbers[0] == "0")):
        return not any(_is_value(cell) for cell in first if cell not in numbers)
    pairs = enumerate(zip(first, below, strict=False))
    words = (index for index, (cell, lower) in pairs if cell and not _is_value(cell) and _is_value(lower))
    return len(numbers) <= len(first) / 2 and not all(_is_hexadecimal_column([first, *later], i) for i in words)


def _is_hexadecimal_column(rows: Cells, index: int) -> bool:
    """Return whether all cells are hexadecimal codes of one length, which may look like words or numbers."""
    cells = [row[index] for row in rows if index < len(row) and row[index]]
    is_uniform = all(re.fullmatch(rf"(?i)[\da-f]{{{len(cells[0])}}}", cell) for cell in cells)
    return is_uniform and not all(map(str.isdecimal, cells[1:]))


def _detect_decimal_mark(name: str, rows: Cells) -> str:
    numbers = [cell for row in rows for cell in _select_numbers(row)]
    commas = [cell for cell in numbers if "," in cell]
    if len(commas) < sum("." in cell for cell in numbers):
        return "."
    if commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        advice = "save it with no thousands mark, or give --decimal"
        raise InputError(f"{name}: {commas[0]} may be a fraction or thousands; {advice}")
    return "," if commas else "."
