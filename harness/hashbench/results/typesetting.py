"""A comparison as a paper's table: methods by dataset and code length."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hashbench.errors import InputError
from hashbench.files import write_text
from hashbench.results.export import as_csv, latex_text, markdown_text
from hashbench.results.significance import SIGNIFICANCE
from hashbench.results.statistics import DATA
from hashbench.scoring.metrics import find_metric

_MOST_COLUMNS, _NARROW_COLUMNS, _MOST_LINES = 10, 2, 40  # across a page, across one of its columns, and down it
_LONGEST_NAME = 30  # characters, beyond which a name is wrapped


class Cell(NamedTuple):
    mean: str = "–"
    sd: str = ""
    best: bool = False
    significant: bool = False

    def __str__(self) -> str:
        return self.mean + (f" ± {self.sd}" if self.sd else "")


class Line(NamedTuple):
    name: str
    track: str

    def __str__(self) -> str:
        return f"{self.name} ({self.track})" if self.track else self.name


@dataclass(frozen=True)
class Column:
    dataset: str
    """With its metric, as a heading."""
    title: str
    cells: dict[Line, Cell]


@dataclass(frozen=True)
class PaperTable:
    lines: list[Line]
    columns: list[Column]
    caption: str

    def text_rows(self) -> list[list[str]]:
        return [[str(line), *(str(column.cells.get(line, Cell())) for column in self.columns)] for line in self.lines]


def lay_out(cells: pd.DataFrame, against: str | None = None, digits: int = 3) -> PaperTable:
    """Lines are in rising order of their scores, as is usual, with each other track below."""
    columns, ambiguous = [], cells.groupby("dataset").dataset_id.nunique() > 1
    for (dataset, identity), rows in cells.groupby(DATA):
        name = f"{dataset} ({identity[:8]})" if ambiguous[dataset] else dataset
        heading = f"{name}, {_short_title(rows.metric.iloc[0])}"
        for bits, own in rows.groupby("bits"):
            shown = {Line(row.name, row.track): _cell(row, digits) for row in own.itertuples()}
            columns.append(Column(heading, f"{bits} bits" if bits else "no code", shown))
        longest = rows.sort_values("bits").drop_duplicates(["name", "track"], keep="last").dropna(subset="training_s")
        seconds = {Line(row.name, row.track): Cell(_seconds(row.training_s)) for row in longest.itertuples()}
        columns.append(Column(heading, "training (s)", seconds))
    standing = cells.groupby([*DATA, "bits", "track"])["mean"].rank(pct=True)
    order = cells.assign(standing=standing).groupby(["track", "name"]).standing.mean().reset_index()
    lines = [Line(row.name, row.track) for row in order.sort_values(["track", "standing"]).itertuples()]
    return PaperTable(lines, columns, _caption(cells, against))


def _short_title(metric: str) -> str:
    return find_metric(metric).axis_title.removesuffix(" of the whole ranking")


def _cell(row: pd.Series, digits: int) -> Cell:
    sd = "" if pd.isna(row.sd) else f"{row.sd:.{digits}f}"
    return Cell(f"{row.mean:.{digits}f}", sd, bool(row.best), bool(row.p_holm < SIGNIFICANCE))


def _seconds(value: float) -> str:
    return (
        f"{value:,.0f}"
        if value >= 100
        else f"{value:.1f}"
        if value >= 1
        else f"{value:.2f}"
        if value >= 0.01
        else "<0.01"
    )


def _caption(cells: pd.DataFrame, against: str | None) -> str:
    fewest, most = cells.seeds.min(), cells.seeds.max()
    seeds = f"{most}" if fewest == most else f"{fewest} to {most}"
    sentences = [f"Mean ± standard deviation over {seeds} seeds." if most > 1 else "One seed."]
    if any(find_metric(name).is_of_codes for name in cells.metric.unique()):
        sentences.append("Images are ranked by codes alone, and scores are expectations over the orders of ties.")
    if cells.best.any():
        apart = ", among methods with the same bits and labels" if (cells.track != "").any() else ""
        sentences.append(f"The best of each column is in bold{apart}.")
    if not cells.ranked.all():
        sentences.append("Where methods have no seed in common, none is marked.")
    if cells.p.notna().any():
        test = f"paired test over seeds and queries, p < {SIGNIFICANCE} after Holm's correction in each column"
        sentences.append(f"* marks a difference from {Path(str(against)).name or against} ({test}).")
    sentences.append("Training times are at each method's longest code.")
    if (threads := cells.threads.max()) > 1:
        sentences.append(f"Times are on {threads} threads.")
    return " ".join(sentences)


def as_markdown(table: PaperTable) -> str:
    def marked(cell: Cell) -> str:
        return (f"**{cell}**" if cell.best else str(cell)) + "\\*" * cell.significant

    parts = []
    for heading in dict.fromkeys(column.dataset for column in table.columns):
        columns = [column for column in table.columns if column.dataset == heading]
        rows = [[markdown_text(heading), *(column.title for column in columns)]]
        rows += [
            [markdown_text(str(line)), *(marked(column.cells.get(line, Cell())) for column in columns)]
            for line in _lines_in(table, columns)
        ]
        widths = [max(3, *map(len, cells)) for cells in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        parts.append("".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |\n" for row in rows))
    return "\n".join([*parts, table.caption.replace("*", "\\*").replace("_", "\\_") + "\n"])


def as_latex(table: PaperTable) -> str:
    """Floats that need booktabs and graphicx. Each is as wide as a page or a column at most, and fits down a page."""
    floats = []
    for columns in _side_by_side(table.columns):
        lines = _lines_in(table, columns)
        for start in range(0, len(lines), _MOST_LINES):
            floats.append(_float(lines[start : start + _MOST_LINES], columns, table.caption))
    return "% This needs \\usepackage{booktabs,graphicx}.\n" + "\n".join(floats)


def _lines_in(table: PaperTable, columns: list[Column]) -> list[Line]:
    return [line for line in table.lines if any(line in column.cells for column in columns)]


def _side_by_side(columns: list[Column]) -> Iterator[list[Column]]:
    """As many whole datasets as fit across a page. One with more code lengths is cut."""
    block: list[Column] = []
    for heading in dict.fromkeys(column.dataset for column in columns):
        own = [column for column in columns if column.dataset == heading]
        if block and len(block) + len(own) > _MOST_COLUMNS:
            yield block
            block = []
        block += own
        while len(block) > _MOST_COLUMNS:
            yield block[:_MOST_COLUMNS]
            block = block[_MOST_COLUMNS:]
    yield block


def _float(lines: list[Line], columns: list[Column], caption: str) -> str:
    def marked(cell: Cell) -> str:
        mean = rf"\textbf{{{cell.mean}}}" if cell.best else latex_text(cell.mean)
        return mean + (rf"{{\scriptsize$\pm${cell.sd}}}" if cell.sd else "") + "$^*$" * cell.significant

    def row(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    headings, rules, first = [""], [], 2
    for heading, count in pd.Series([column.dataset for column in columns]).value_counts(sort=False).items():
        headings.append(rf"\multicolumn{{{count}}}{{c}}{{{latex_text(str(heading))}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        first += count
    body = []
    for line, above in zip(lines, [None, *lines], strict=False):
        body += [r"\midrule"] if above is None or above.track != line.track else []
        body.append(row([latex_text(str(line)), *(marked(column.cells.get(line, Cell())) for column in columns)]))
    names = "l" if max(len(str(line)) for line in lines) <= _LONGEST_NAME else "p{14em}"
    kind = "table" if len(columns) <= _NARROW_COLUMNS and names == "l" else "table*"
    label = re.sub(r"[^a-z0-9]+", "-", f"{columns[0].dataset} {columns[0].title} {lines[0].name}".lower())
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{names}{''.join('r' if 'training' in c.title else 'l' for c in columns)}}}",
            r"\toprule",
            row(headings),
            "".join(rules),
            row(["Method", *(column.title for column in columns)]),
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
            "",
        ]
    )


def write_comparison(cells: pd.DataFrame, table: PaperTable, path: Path) -> None:
    """The format that the file's ending names. CSV has a row for each cell, with its numbers in full."""
    writers = {".tex": lambda: as_latex(table), ".md": lambda: as_markdown(table), ".csv": lambda: as_csv(cells)}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path} must end in {', '.join(writers)}")
    write_text(path, writers[path.suffix.lower()]())
