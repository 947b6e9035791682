"""The commands that show what there is: `list`, `export`, `table`, `plot` and `site`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hashbench.cli.options import RESULTS, OnlyAlgorithms, OnlyDatasets, Results, Where
from hashbench.errors import InputError, unknown

if TYPE_CHECKING:
    from hashbench.results.contents import Contents
    from hashbench.results.records import Record
    from hashbench.results.selection import Selection


class TableKind(StrEnum):
    rows = "rows"
    summary = "summary"
    pairs = "pairs"
    paper = "paper"


def list_all() -> None:
    """List the methods, datasets and studies."""
    from hashbench.catalogue.datasets import known_datasets, read_protocol
    from hashbench.catalogue.studies import known_studies, load_study
    from hashbench.cli.display import list_methods, show_table

    list_methods()
    protocols = {name: read_protocol(path) for name, path in known_datasets().items()}
    rows = sorted([p.mode, name, p.collection, p.summary] for name, p in protocols.items())
    show_table("Datasets", ["name", "mode", "collection", "summary"], ([row[1], row[0], *row[2:]] for row in rows))
    show_table("Studies", ["name", "summary"], ([name, load_study(name).summary] for name in known_studies()))


def read_results(folder: Path) -> Contents:
    """What a results folder holds, with a note of anything that is left out."""
    from hashbench.cli.display import warn
    from hashbench.results.contents import read_contents

    if not folder.exists():
        raise InputError(f"there is no results folder {folder}; `hashbench run` makes one")
    contents = read_contents(folder)
    for problem in contents.damaged:
        warn(problem)
    if contents.stale:
        warn(f"{len(contents.stale)} result files are stale: a later run used other code. `export --stale` has them")
    return contents


def _selection(algorithms: list[str] | None, datasets: list[str] | None, where: list[str] | None) -> Selection:
    from hashbench.jobs.plan import parse_overrides
    from hashbench.results.selection import Selection

    return Selection(algorithms or (), datasets or (), parse_overrides(where or []))


def chosen_records(
    results: Path,
    algorithms: list[str] | None,
    datasets: list[str] | None,
    where: list[str] | None,
    stale: bool = False,
) -> dict[Path, Record]:
    """Return the records that pass the filters, by their files."""
    contents = read_results(results)
    stored = contents.current | contents.stale if stale else contents.current
    chosen = set(map(id, _selection(algorithms, datasets, where).of(stored.values())))
    return {path: record for path, record in stored.items() if id(record) in chosen}


def export(
    results: Results = RESULTS,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .parquet, .json, .md or .tex file. Default: print CSV.")
    ] = None,
    table: Annotated[
        TableKind, Option(help="Every row; means over seeds; paired tests; or ours beside the IBL paper's Table V.")
    ] = TableKind.rows,
    stale: Annotated[bool, Option("--stale", help="Include results of code that has been replaced.")] = False,
    algorithm: OnlyAlgorithms = None,
    dataset: OnlyDatasets = None,
    where: Where = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="For pairs. Default: the headline score.")] = None,
) -> None:
    """Write the results as a table."""
    from hashbench.cli.display import say
    from hashbench.results import comparison, paper, statistics
    from hashbench.results.export import as_csv, write_table
    from hashbench.results.significance import QueryScores
    from hashbench.results.table import as_table

    if stale and table in (TableKind.pairs, TableKind.paper):
        raise InputError("--stale goes with the tables `rows` and `summary`, which tell versions apart")
    if metric and table != TableKind.pairs:
        raise InputError("--metric goes with `--table pairs`; the other tables have every score")
    records = chosen_records(results, algorithm, dataset, where, stale)
    rows, pairs = (
        as_table(records.values()),
        partial(comparison.compare, metric=metric, query_scores=QueryScores(records)),
    )
    views: dict[str, Callable[..., Any]] = {
        "summary": statistics.summarise,
        "pairs": pairs,
        "paper": paper.beside_paper,
    }
    rows = views[table](rows) if table in views else rows
    if output is None:
        sys.stdout.write(as_csv(rows))
    else:
        write_table(rows, output)
        say(f"Wrote {len(rows):,} rows to {output}")


def table(
    results: Results = RESULTS,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", help="A .tex, .md or .csv file. Repeatable. Default: print Markdown."),
    ] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: each dataset's headline score.")] = None,
    against: Annotated[str | None, Option(metavar="NAME", help="Mark what differs significantly from it.")] = None,
    algorithm: OnlyAlgorithms = None,
    dataset: OnlyDatasets = None,
    where: Where = None,
    digits: Annotated[int, Option(min=0, max=8, help="Decimals to show.")] = 3,
) -> None:
    """Write a paper's table: methods by dataset and code length."""
    from hashbench.cli.display import say, warn
    from hashbench.results import comparison, typesetting
    from hashbench.results.significance import QueryScores
    from hashbench.results.table import as_table

    records = chosen_records(results, algorithm, dataset, where)
    rows = as_table(records.values())
    if (scores := comparison.seed_scores(rows, metric)).empty:
        advice = f"; `hashbench run --metric {metric}` adds it, and trains nothing again" if metric else ""
        raise InputError(f"no finished result has {metric or 'a headline score'}{advice}")
    cells = comparison.cells_of(scores, against, digits, QueryScores(records))
    laid_out = typesetting.lay_out(cells, against, digits)
    for note in comparison.omissions(rows, scores):
        warn(note)
    if against and cells.p.isna().all():
        warn(
            f"nothing is tested against {against}: that takes two seeds in common and the same bits and labels, and "
            "where all seeds share their queries, each query's scores, which published tables lack"
        )
    for (name, caveat), _ in rows[rows.caveat.fillna("") != ""].groupby(["dataset", "caveat"]):
        warn(f"{name}: {caveat}")
    for path in output or ():
        typesetting.write_comparison(cells, laid_out, path)
        say(f"Wrote {path}")
    if not output:
        say(typesetting.as_markdown(laid_out))


def publish(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where the tables go.")],
    results: Results = RESULTS,
) -> None:
    """Merge the results into compact tables, which any command reads with --results DIR."""
    from hashbench.cli.display import say
    from hashbench.results import published
    from hashbench.results.records import latest
    from hashbench.results.store import Store

    if output.resolve() == results.resolve():
        raise InputError("--output must be another folder than --results")
    if not (records := [record for record in latest(read_results(results).records()) if record.status != "running"]):
        raise InputError(f"{results} holds no results to publish")
    published.publish(records, Store(output).folder)
    say(f"Wrote {len({record.job.key for record in records}):,} jobs to {output}")


def site(
    results: Results = RESULTS,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where the site goes.")] = Path("site"),
    published: Annotated[
        bool | None,
        Option(help="Add the reference results. Default: those in the results folder's published/, as in a clone."),
    ] = None,
) -> None:
    """Build a static site of the results. It opens from disk."""
    from hashbench.cli.display import say
    from hashbench.paths import bundled
    from hashbench.results.contents import Contents
    from hashbench.site.build import build_site

    contents = Contents() if results == RESULTS and not results.exists() else read_results(results)
    tables = bundled("results") / "published" if published else results / "published"
    reference = read_results(tables) if published is not False and tables.is_dir() else Contents()
    say(f"Open {build_site(contents, reference, output).resolve().as_uri()}")


def plot(
    output: Annotated[Path, Option("--output", "-o", help="A .svg, .png or .pdf file.")] = Path("plot.svg"),
    results: Results = RESULTS,
    dataset: Annotated[str | None, Option("--dataset", "-d", help="Needed if the results have several.")] = None,
    figure: Annotated[
        list[str] | None,
        Option(
            help="pr, precision-at-n or bits; pareto, stages, code-length or radii; on streams samples, steps, "
            "scenario, time or updates. With several, each one's name is added to the output's."
        ),
    ] = None,
    algorithm: OnlyAlgorithms = None,
    where: Where = None,
    count: Annotated[int | None, Option("--count", "-k", help="Default: the smallest that was run.")] = None,
    quality: Annotated[str | None, Option(help="A score column, such as precision, recall or map.")] = None,
    cost: Annotated[
        str | None, Option(help="total_us, search_us, candidates, index_bytes, bytes_per_row or fit_s.")
    ] = None,
    locator: Annotated[str | None, Option(help="any, probe, adaptive or linear.")] = None,
    target: Annotated[float | None, Option(help="For stages: 0.9, 0.95 or 0.99.")] = None,
    method: Annotated[str | None, Option(help="For code-length and radii.")] = None,
) -> None:
    """Write figures for a paper."""
    from hashbench.cli.display import say, warn
    from hashbench.site.code_curves import DRAWINGS
    from hashbench.site.plot import FIGURE_NAMES, code_figure, site_figure, write_figure

    given = {"k": count, "quality": quality, "cost": cost, "locator": locator, "target": target, "method": method}
    choices = {name: value for name, value in given.items() if value is not None}
    names = list(dict.fromkeys(name.strip() for names in figure or () for name in names.split(","))) or [""]
    for name in set(names) - {"", *FIGURE_NAMES}:
        raise unknown("figure", name, FIGURE_NAMES)
    figures, records = {}, chosen_records(results, algorithm, None, where)
    for name in names:
        path = output if len(names) == 1 else output.with_stem(f"{output.stem}-{name}")
        if name in DRAWINGS:
            figures[path] = code_figure(list(records.values()), dataset, name, choices)
        else:
            figures[path] = site_figure(records, dataset, name, choices, label_all=bool(algorithm))
    for note in dict.fromkeys(left_out for _, left_out in figures.values() if left_out):
        warn(note)
    for path, (spec, _) in figures.items():
        write_figure(spec, path)
        say(f"Wrote {path}")
