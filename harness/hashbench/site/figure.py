"""A figure has a panel for each choice of its controls. Every number and caption of a panel is worked out here, in
Python, so a page only looks up the panel that the reader asks for."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

CONTROL_TITLES = {"dataset": "Dataset", "k": "K", "seeds": "Seeds", "quality": "Quality", "cost": "Cost"}
CONTROL_TITLES |= {"locator": "Locator", "bits": "Code length", "method": "Method", "limit": "Time limit"}
CONTROL_TITLES |= {"kind": "Data", "labels": "Labels", "size": "Size", "search": "Search"}
_DENSE = 40  # points of one series, above which markers are small


class Option(NamedTuple):
    value: str
    """As it stands in a page's address."""
    label: str


Choice = dict[str, Option]


class Axis(NamedTuple):
    column: str
    title: str
    is_whole: bool = False
    """Whether it counts steps or the like. Intervals along it are drawn as a band."""
    ticks: list[int] | None = None


class Note(NamedTuple):
    """A named line across a chart."""

    at: float
    text: str


@dataclass(frozen=True, eq=False)
class Panel:
    choice: Choice
    title: str
    """What an image of it is headed by."""
    caption: str
    table: pd.DataFrame
    """Panels may share one."""
    x: Axis
    y: Axis
    positions: np.ndarray | None = None
    """Its rows of the table, in the order of drawing. None is all of them."""
    spread: str = ""
    """The column with half of each point's interval."""
    leaders: list[str] = field(default_factory=list)
    """The series that are labelled until the reader chooses."""
    yours: list[str] = field(default_factory=list)
    absent: str = ""
    """Sentences on the series that it lacks."""
    levels: list[Note] = field(default_factory=list)
    events: list[Note] = field(default_factory=list)
    kinds: tuple[str, ...] = ()
    """Those that its bars can be of, in the order of their colours."""
    target: float | None = None
    """The quality that a ranking asks for until the reader gives one."""
    target_meaning: str = ""
    needs: str = ""
    """What its rows' commands need."""

    @property
    def rows(self) -> pd.DataFrame:
        return self.table if self.positions is None else self.table.iloc[self.positions]

    def parameters(self) -> dict[str, Any]:
        """What a chart reads as `panel`."""
        is_dense = self.x.is_whole or ("series" in self.table and len(self.rows) > _DENSE * self.rows.series.nunique())
        return {
            "x": self.x._asdict(),
            "y": self.y._asdict(),
            "spread": self.spread,
            "kinds": self.kinds,
            "is_dense": bool(is_dense),
            "levels": [note._asdict() for note in self.levels],
            "events": [note._asdict() for note in self.events],
        }


@dataclass(frozen=True)
class Figure:
    """The first panel that fits the reader's choices is shown, so the first of all is the default."""

    name: str
    title: str
    chart: Literal["log", "linear", "spans"]
    panels: list[Panel]
    missing: str = "Nothing was measured for this choice."
    """What stands in its place where no panel fits."""
    has_methods: bool = True
    """Whether its series are methods, which follow the page's selection."""
    height: int = 400

    @property
    def choices(self) -> list[Choice]:
        return [panel.choice for panel in self.panels]

    def slim(self) -> Figure:
        """With only the columns that are drawn."""
        panels = []
        for panel in self.panels:
            rows = panel.rows.filter(["series", "setting", panel.x.column, panel.y.column, panel.spread])
            panels.append(replace(panel, table=rows, positions=None, absent=""))
        return replace(self, panels=panels)

    def for_page(self) -> dict[str, Any]:
        """As JSON, with each table once and only the rows that some panel has."""
        tables, panels = list[dict[str, Any]](), dict[Panel, dict[str, Any]]()
        for table in {id(panel.table): panel.table for panel in self.panels}.values():
            own = {p: p.positions for p in self.panels if p.table is table}
            positions = {p: np.arange(len(table)) if rows is None else rows for p, rows in own.items()}
            used = np.unique(np.concatenate(list(positions.values())))
            for panel, rows in positions.items():
                panels[panel] = _for_page(panel) | {"table": len(tables), "rows": np.searchsorted(used, rows).tolist()}
            tables.append(as_columns_and_data(table.iloc[used]))
        about = {name: getattr(self, name) for name in ("name", "chart", "missing", "has_methods", "height")}
        return about | {
            "options": options_of(self.choices),
            "tables": tables,
            "panels": [panels[p] for p in self.panels],
        }


def _for_page(panel: Panel) -> dict[str, Any]:
    names = ("title", "caption", "leaders", "yours", "absent", "target", "target_meaning", "needs")
    return panel.parameters() | {name: getattr(panel, name) for name in names} | {"choice": values_of(panel.choice)}


def values_of(choice: Choice) -> dict[str, str]:
    return {name: option.value for name, option in choice.items()}


def options_of(choices: Iterable[Choice]) -> dict[str, list[Option]]:
    """Each control's options, in the order in which they first occur."""
    options: dict[str, dict[Option, None]] = {}
    for choice in choices:
        for name, option in choice.items():
            options.setdefault(name, {})[option] = None
    return {name: list(own) for name, own in options.items()}


def as_columns_and_data(table: pd.DataFrame) -> dict[str, Any]:
    return json.loads(table.dropna(axis="columns", how="all").to_json(orient="split", index=False, double_precision=6))


def joined(figures: list[Figure]) -> list[Figure]:
    """Several datasets' figures as one of each name."""
    by_name: dict[str, Figure] = {}
    for figure in figures:
        earlier = by_name.get(figure.name)
        by_name[figure.name] = replace(earlier, panels=earlier.panels + figure.panels) if earlier else figure
    return list(by_name.values())
