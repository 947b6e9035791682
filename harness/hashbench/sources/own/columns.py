"""Which columns of a table are images, labels, names, the split and features."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from hashbench.errors import InputError
from hashbench.sources.formats import titles
from hashbench.sources.formats.content import SourceTable
from hashbench.sources.images.pictures import Picture
from hashbench.sources.own import cells
from hashbench.sources.own.choices import Choices
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Labels
from hashbench.sources.own.times import seconds_of

_TOTALS = ("total", "totals", "sum", "grand_total", "average", "mean")


class Layout:
    """A table's columns by their role, as positions. Those that have no other are `free`."""

    def __init__(self, table: SourceTable, choices: Choices, codes: str | None = None) -> None:
        """`codes` is the value of `--codes`, under which short hexadecimal strings are no class names."""
        frame, self.table, self.origin = table.frame, table, table.origin
        if frame.empty:
            raise InputError(f"{self.origin} has no rows")
        if any(isinstance(cell, str) and titles.title_key(cell).rstrip(":") in _TOTALS for cell in frame.iloc[-1]):
            raise InputError(f"{self.origin.locate(len(frame) - 1)}: this looks like a row of totals; remove it")
        self.kept, self.times = choices.keep_column, choices.time_column
        self.keys = [titles.title_key(title) for title in frame.columns]
        self.free = [i for i in range(frame.shape[1]) if not any(i in chosen for chosen in choices)]
        self._columns = [column for _, column in frame.items()]
        self.images = self._claim(_holds_images)
        titled = self._claim(self._has_label_title)
        flags = self._claim(self._is_class_flag if titled or choices.label_column else _has_flag_title)
        self.split = self._claim(_is_split)
        self.names = self._claim(lambda key, column: titles.NAME_TITLE.fullmatch(key) or _is_padded_id(key, column))
        self.counters = self._claim(self._is_counter) if frame.shape[1] > 1 else []
        annotations = self._claim(lambda key, _: titles.ANNOTATION_TITLE.fullmatch(key))
        self.labels = choices.label_column or self._one_of(titled) or flags
        self.labels = self.labels or self._one_of(self._claim(lambda _, column: _repeats_text(column, codes)))
        self.unused = sorted({*titled, *flags, *annotations} - {*self.labels})
        """Columns whose titles say that they are no data."""

    def get_column(self, index: int) -> pd.Series:
        return self._columns[index]

    def get_numbers(self, indexes: list[int]) -> pd.DataFrame:
        """Return those of the columns that are meant as numbers, parsed."""
        columns = {index: column for index in indexes if cells.is_numeric(column := self.get_column(index))}
        return pd.DataFrame({index: cells.to_numbers(column, self.table.decimal) for index, column in columns.items()})

    def _claim(self, fits: Callable[[str, pd.Series], object]) -> list[int]:
        found = [i for i in self.free if fits(self.keys[i], self.get_column(i))]
        self.free = [i for i in self.free if i not in found]
        return found

    def _is_class_flag(self, key: str, column: pd.Series) -> bool:
        """Beside other labels, `class_0` may also be a classifier's output."""
        return _has_flag_title(key, column) and cells.to_numbers(column, self.table.decimal).isin([0, 1]).all()

    def _is_counter(self, key: str, column: pd.Series) -> bool:
        if titles.COUNTER_TITLE.fullmatch(key):
            return True
        if len(column) <= 3 or not cells.is_numeric(column):
            return False
        prefixes = (cells.to_numbers(own, self.table.decimal).astype(float) for own in (column.iloc[:4], column))
        return all((np.diff(numbers) == 1).all() for numbers in prefixes)

    def _has_label_title(self, key: str, column: pd.Series) -> bool:
        """Beside an `x`, a `y` is a coordinate."""
        return bool(titles.LABEL_TITLE.fullmatch(key)) and not (key == "y" and "x" in self.keys)

    def _one_of(self, found: list[int]) -> list[int]:
        """Several columns do if they give the same classes, as a number and a name do."""
        if len({self.get_column(i).astype(str).factorize()[0].tobytes() for i in found}) > 1:
            raise InputError(f"{self.origin}: the labels may be any of {self.titles_of(found)}; give --label-column")
        return found[:1]

    def titles_of(self, positions: list[int]) -> str:
        shown = ", ".join(str(self.table.frame.columns[i] or i + 1) for i in positions[:6])
        return f"{shown} and {len(positions) - 6} more" if len(positions) > 6 else shown

    def remark_roles(self, account: Account, unused: list[int]) -> None:
        roles = {
            "taken as labels": self.labels,
            "taken as the split": self.split,
            "not used": sorted(unused + self.unused),
        }
        for role, positions in (roles | {"taken as names": self.names + self.counters}).items():
            if positions:
                columns = "column {} is" if len(positions) == 1 else "columns {} are"
                account.remark(f"{self.origin}: {columns.format(self.titles_of(positions))} {role}")

    def described(self, label_columns: list[int]) -> Labels:
        """What the table says about its rows, with these columns as their labels."""
        named = [self._texts(i) for i in self.names + self.images]
        values = cells.parse_labels(self.table, label_columns, bool(self.split)) if label_columns else None
        keys = (*reversed(named), *map(self._texts, self.counters))
        times = seconds_of(self.get_column(self.times[0]), self.origin) if self.times else None
        return Labels(values, named[-1] if named else None, keys, self._parts(), times, origin=self.origin)

    def _texts(self, position: int) -> np.ndarray:
        column = self.get_column(position).map(lambda cell: cell.name if isinstance(cell, Picture) else cell)
        return column.astype(str).fillna("").str.strip().str.removesuffix(".0").to_numpy(object)

    def _parts(self) -> np.ndarray | None:
        if not self.split:
            return None
        column = self.get_column(self.split[0])
        if flag := titles.FLAG_TITLE.fullmatch(self.keys[self.split[0]]):
            column = cells.to_numbers(column, self.table.decimal).map(
                {1: flag[1], 0: "test" if flag[1] == "train" else "train"}.get
            )
        parts = column.map(titles.title_key)
        if not (known := parts.isin(titles.PART_NAMES)).all():
            raise InputError(f"{self.origin.locate(known.idxmin())}: the split must be train, validation or test")
        return parts.to_numpy(object)


def _holds_images(key: str, column: pd.Series) -> bool:
    return cells.mostly(
        column, lambda v: isinstance(v, Picture) or (isinstance(v, str) and titles.IMAGE_PATH.fullmatch(v.strip()))
    )


def _is_split(key: str, column: pd.Series) -> bool:
    if titles.SPLIT_TITLE.fullmatch(key) or titles.FLAG_TITLE.fullmatch(key):
        return True
    return cells.is_text(column) and set(map(titles.title_key, column.dropna().unique())) <= titles.PART_NAMES.keys()


def _has_flag_title(key: str, column: pd.Series) -> bool:
    return bool(titles.CLASS_FLAG_TITLE.fullmatch(key))


def _is_padded_id(key: str, column: pd.Series) -> bool:
    """Return whether an untitled first column has distinct integers with leading zeros, which no feature has."""
    is_padded = column.name == 1 and any(re.fullmatch(r"0\d+", str(cell)) for cell in cells.first_values(column))
    return is_padded and cells.mostly_match(column, r"\d*[2-9]\d*") and column.is_unique


def _repeats_text(column: pd.Series, codes: str | None) -> bool:
    return cells.is_text(column) and not cells.is_vector(column, codes) and not column.is_unique
