"""`hashbench best`: the fastest method for a recall within some memory, and the Python that builds it."""

import json
from keyword import iskeyword
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hashbench.cli.options import RESULTS, OnlyAlgorithms, Results, Where
from hashbench.cli.reports import chosen_records
from hashbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hashbench.results.records import Record

_HEADER = ["algorithm", "build", "search", "recall", "bytes a row", "µs a query"]


def best(
    recall: Annotated[float, Option(help="The least share of the k exact neighbours to find, up to 1.")],
    most_bytes: Annotated[
        int | None, Option("--bytes", min=1, help="The most memory for each row: all that a query can read.")
    ] = None,
    dataset: Annotated[
        str | None, Option("--dataset", "-d", metavar="NAME", help="Needed if the results have several.")
    ] = None,
    count: Annotated[int | None, Option("--count", "-k", min=1, help="Default: the smallest that was run.")] = None,
    algorithm: OnlyAlgorithms = None,
    where: Where = None,
    results: Results = RESULTS,
) -> None:
    """Name the fastest measured setting that has a recall within some memory. Exit with 1 if none does."""
    from hashbench.cli.display import say, show_table, warn
    from hashbench.results.best import closest, field_of, reaching, within
    from hashbench.results.table import as_table

    if not 0 <= recall <= 1:
        raise InputError(f"--recall is a share from 0 to 1, such as 0.9, not {recall:g}")
    records = chosen_records(results, algorithm, [dataset] if dataset else None, where).values()
    if len(names := sorted({r.job.dataset.name for r in records if r.job.dataset.mode == "static"})) > 1:
        raise InputError(f"choose one with --dataset: {', '.join(names)}")
    field = field_of(as_table(records), count, needs_memory=most_bytes is not None)
    for sentence in field.left_out:
        warn(sentence)
    settings, first = field.settings(), field.rows.iloc[0]
    goal = f"recall@{first.k} of {recall:g}" + ("" if most_bytes is None else f" within {most_bytes:,} bytes a row")
    seeds = f"{'seed' if len(field.seeds) == 1 else 'means over seeds'} {', '.join(map(str, field.seeds))}"
    measured = f"{len(settings):,} {'setting' if len(settings) == 1 else 'settings'}"
    say(f"{first.dataset}, {first.database_size:,} rows: {measured}, {seeds}, on {first.machine}")
    say(f"Timed with block={first.block} threads={first.threads} parallelism={first.parallelism}")
    qualified = reaching(within(settings, most_bytes), recall).drop_duplicates("algorithm")
    if qualified.empty:
        lines = [[what, *_cells(setting)] for what, setting in closest(settings, recall, most_bytes).items()]
        say(f"No setting that was run has a {goal}.")
        show_table("These come closest", ["", *_HEADER], lines, 4)
        raise Exit(1)
    lines = [_cells(setting) for _, setting in qualified.iterrows()]
    show_table(f"Each method's fastest setting with a {goal}", _HEADER, lines, 3)
    row = field.rows_of(qualified.iloc[0]).iloc[0]
    record = next(r for r in records if (r.job.key, r.k, r.search) == (row.key, row.k, json.loads(row.search)))
    say(f"The fastest is {row.algorithm}. With seed {row.seed}, these lines have a recall of {row.recall:.4f}:\n")
    for line in python_lines(record):
        say(line)


def _cells(setting: pd.Series) -> list[str]:
    import pandas as pd

    from hashbench.jobs.job import describe

    recall = f"{setting.recall:.4f}" + ("" if pd.isna(setting.recall_ci) else f" ±{setting.recall_ci:.4f}")
    memory = "unknown" if pd.isna(setting.bytes_per_row) else f"{setting.bytes_per_row:,.0f}"
    build, search = (describe(json.loads(text)) for text in (setting.build, setting.search))
    return [setting.algorithm, build, search, recall, memory, f"{setting.total_us:,.1f}"]


def python_lines(record: Record) -> list[str]:
    """A program that gives the answers of a record."""
    from hashbench.catalogue.datasets import known_datasets
    from hashbench.jobs.remarks import FROM_IMAGES
    from hashbench.runtime.settings import NONE

    job, search = record.job, dict(record.search)
    task: dict[str, Any] = {"seed": job.seed}
    build, images = job.build | task, ""
    if job.dataset.protocol.get("split") == "validation":
        task["split"] = "validation"
    if FROM_IMAGES in record.points[0].notes:
        task["images"], images = True, ", images=task.query_images"
    if record.worker and record.worker.hasher and "rerank" in search:
        build["rerank"] = search.pop("rerank")  # the index then holds no more than was measured
        if build["rerank"] == NONE:
            del search["pool"]
    method = job.method.name if job.method.bundled else f"./{job.method.name}"
    call = f"index.search(task.queries, k={record.k}{_keywords(search)}{images})"
    if job.dataset.argument not in known_datasets():
        call = f"task.get_source_rows({call})  # rows of your own file"
    return [
        "import hashbench",
        f"task = hashbench.load_task({_literal(job.dataset.argument)}{_keywords(task)})",
        f"index = hashbench.build({_literal(method)}, task{_keywords(build)})",
        f"ids = {call}",
    ]


def _keywords(arguments: dict[str, Any]) -> str:
    """A name that Python cannot take as a keyword, such as `lambda`, is given as text."""
    return "".join(
        f", {name}={_literal(value)}" if name.isidentifier() and not iskeyword(name) else f", **{ {name: value}!r}"
        for name, value in arguments.items()
    )


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
