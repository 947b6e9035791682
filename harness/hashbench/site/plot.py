"""One figure as a file for a paper."""

import json
import textwrap
from pathlib import Path
from typing import Any

import vl_convert

from hashbench.errors import InputError, unknown
from hashbench.files import atomically
from hashbench.results.records import Record
from hashbench.results.selection import known_name
from hashbench.site import paper_figures, static_figures, stream_figures
from hashbench.site.charts import CHARTS, Spec
from hashbench.site.code_curves import DRAWINGS, results_for_print
from hashbench.site.figure import Figure, Panel
from hashbench.site.style import LIGHT, SLOTS
from hashbench.site.views import View, split_into_views

_WIDTH, _SPAN_HEIGHT, _CAPTION_WIDTH = 560, 24, 110
_STATIC = {
    "pareto": static_figures.pareto,
    "stages": static_figures.stages,
    "code-length": static_figures.code_length,
    "radii": static_figures.radii,
}
_STREAM = {
    "steps": stream_figures.over_steps,
    "scenario": stream_figures.scenario,
    "time": stream_figures.against_cost,
    "updates": stream_figures.cost_over_steps,
}
FIGURE_NAMES = [*DRAWINGS, *_STATIC, *_STREAM]


def write_figure(spec: Spec, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".svg", ".png", ".pdf"):
        raise InputError(f"{path} must end in .svg, .png or .pdf")
    with atomically(path) as partial:
        if suffix == ".svg":
            partial.write_text(vl_convert.vegalite_to_svg(spec), "utf-8")
        elif suffix == ".png":
            partial.write_bytes(vl_convert.vegalite_to_png(spec, scale=4 if spec["width"] < paper_figures.WIDTH else 2))
        else:
            partial.write_bytes(vl_convert.vegalite_to_pdf(spec))


def code_figure(records: list[Record], dataset: str | None, name: str, choices: dict[str, Any]) -> tuple[Spec, str]:
    """A figure of scores by codes alone, and what it leaves out. Scores from any machine share it."""
    if unused := choices.keys() - {"quality"}:
        raise InputError(f"the figure {name} has no control {min(unused)}")
    results, left_out = results_for_print(_records_of(records, dataset), choices.get("quality"))
    if len(results.names) > paper_figures.MAX_SERIES:
        room = f"a column has room for {paper_figures.MAX_SERIES} of these {len(results.names)} series"
        raise InputError(f"{room}; choose with --algorithm")
    drawing = DRAWINGS[name](results)
    if lacking := results.lacking(drawing):
        advice = "`hashbench run --scores-only` computes them"
        raise InputError(f"the results of {', '.join(lacking)} have no such curves; {advice}")
    note = f"left out, since they have more bits or labels: {', '.join(left_out)}" if left_out else ""
    return paper_figures.column_spec(drawing, results.names), note


def _records_of(records: list[Record], dataset: str | None) -> list[Record]:
    datasets: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        datasets.setdefault((record.job.dataset.name, record.job.dataset.id), []).append(record)
    if not datasets:
        raise InputError("there are no finished results to plot")
    names = [own for own, _ in datasets]
    titles = {key: key[0] if names.count(key[0]) == 1 else f"{key[0]}@{key[1][:8]}" for key in datasets}
    if dataset is not None and dataset not in titles.values():
        dataset = known_name("dataset", dataset, set(names))
    matches = [key for key, title in titles.items() if dataset in (None, key[0], title)]
    if len(matches) > 1:
        raise InputError(f"choose one --dataset of: {', '.join(titles[key] for key in matches)}")
    return datasets[matches[0]]


def site_figure(
    records: dict[Path, Record], dataset: str | None, name: str, choices: dict[str, Any], label_all: bool
) -> tuple[Spec, str]:
    """A figure of the site, with values for its controls, and what it leaves out. Without a name it is the main one."""
    view = _view_of(records, dataset)
    makers = _STATIC if view.is_static else _STREAM
    if name and name not in makers:
        dataset_kind = "static dataset" if view.is_static else "stream"
        raise InputError(f"a {dataset_kind} has no figure {name!r}; choose from {', '.join([*makers, *DRAWINGS])}")
    figure = makers[name or next(iter(makers))](view)
    panel = _panel_of(figure, choices)
    return _print_spec(figure, panel, label_all), panel.absent


def _view_of(records: dict[Path, Record], dataset: str | None) -> View:
    """The view whose dataset or page has that name."""
    if not (views := [view for view in split_into_views(records, {}) if view.contests]):
        raise InputError(f"there are no timed results to plot; without times, --figure is {', '.join(DRAWINGS)}")
    matches = [view for view in views if dataset in (None, view.job.dataset.name, view.page)]
    if not matches:
        raise unknown("dataset", str(dataset), {view.job.dataset.name for view in views})
    if len(matches) > 1:
        names = (f"{view.page} ({view.qualifier})" if view.qualifier else view.job.dataset.name for view in matches)
        raise InputError(f"choose one --dataset of: {', '.join(names)}")
    return matches[0]


def _panel_of(figure: Figure, choices: dict[str, Any]) -> Panel:
    if not (panels := figure.panels):
        raise InputError(f"there is no figure {figure.name} of these results. {figure.missing}")
    controls = [name for name in panels[0].choice if name not in ("dataset", "seeds")]
    for control, value in choices.items():
        if control not in controls:
            known = ", ".join(controls) or "none"
            raise InputError(f"the figure {figure.name} has no control {control}; it has {known}")
        if str(value) not in (options := {panel.choice[control].value for panel in panels}):
            raise InputError(f"these results have no {figure.name} for {control} {value}; there are {_named(options)}")
        panels = [panel for panel in panels if panel.choice[control].value == str(value)]
    return panels[0]


def _named(options: set[str]) -> str:
    return ", ".join(sorted(options, key=lambda text: (len(text), text)))


def _print_spec(figure: Figure, panel: Panel, label_all: bool) -> Spec:
    """At a fixed width, with its own key. website/assets/figures.js fills a chart in the same way."""
    rows = panel.rows[panel.rows[panel.x.column] > 0] if figure.chart == "log" else panel.rows
    names = list(dict.fromkeys([*panel.leaders, *(rows.series if label_all and panel.leaders else ())]))[:SLOTS]
    labelled = [{"series": name, "label": name, **LIGHT.look(slot)._asdict()} for slot, name in enumerate(names)]
    greyed = len(set(rows.series) - set(names)) if names else 0
    caption = panel.caption + (f" In grey: {greyed} more." if greyed else "")
    parameters = {"panel": panel.parameters(), "theme": LIGHT._asdict(), "zoom": None, "hovered": None, "keyed": True}
    return CHARTS[figure.chart] | {
        "title": {"text": panel.title, "subtitle": textwrap.wrap(caption, _CAPTION_WIDTH)},
        "width": _WIDTH,
        "height": {"step": _SPAN_HEIGHT} if figure.chart == "spans" else figure.height,
        "config": LIGHT.config,
        "params": [{"name": name, "value": value} for name, value in parameters.items()],
        "datasets": {"rows": json.loads(rows.to_json(orient="records")), "labelled": labelled},
    }
