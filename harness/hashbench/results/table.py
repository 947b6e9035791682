"""Results as one table: a row for each job, search setting and step."""

import json
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hashbench.results.columns import FIRST, LAST, OF_TIMING
from hashbench.results.contents import read_contents
from hashbench.results.records import JobInfo, Record, latest
from hashbench.scoring.metrics import USUAL_SCORES, metric_names

SCORES, TIMES, SIZES, FACTS = metric_names("score"), metric_names("time"), metric_names("size"), metric_names("data")
COSTS = metric_names("time", "work", "size")
COLUMNS = [*FIRST, *SCORES, *COSTS, *OF_TIMING, *FACTS, *LAST]
_WHOLE = ["step", "k", "repetitions", "parallelism", "bits_encoded", *SIZES, *(set(FACTS) - {"labelled_share"})]


def load_results(folder: str | PathLike[str] = "results", stale: bool = False) -> pd.DataFrame:
    """The table that `hashbench export` writes. Each damaged file gives a warning.

    With `stale`, it also has the results of code that has been replaced; `version` tells them apart.
    """
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"there is no results folder {folder}")
    contents = read_contents(Path(folder))
    for problem in contents.damaged:
        warnings.warn(problem, stacklevel=2)
    return as_table(contents.records(stale))


def as_table(records: Iterable[Record]) -> pd.DataFrame:
    """Scores with a cut-off have a column if any row has them."""
    rows = [row for record, codes in _with_code_scores(latest(records)) for row in _rows(record, codes)]
    scores = metric_names("score", among=set(USUAL_SCORES).union(*rows))
    table = pd.DataFrame(rows, columns=[*FIRST, *scores, *COLUMNS[len(FIRST) + len(SCORES) :]])
    table = table.astype(dict.fromkeys(scores + COSTS + FACTS, "float64")).astype(dict.fromkeys(_WHOLE, "Int64"))
    return table.assign(qps=queries_per_second)


def queries_per_second(rows: pd.DataFrame) -> pd.Series:
    """It follows from the time and is never averaged, since a mean of rates would favour the fastest runs."""
    return 1e6 / rows.total_us.where(rows.total_us > 0)


def score_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in metric_names("score", among=table.columns) if name in table]


def _with_code_scores(records: list[Record]) -> Iterator[tuple[Record, Record | None]]:
    """The scores of a job's codes go with each of its search settings. They have rows of their own if it has none."""
    of_codes = {record.job.key: record for record in records if record.k is None and record.worker}
    searched = {record.job.key for record in records if record.k is not None and record.points}
    for record in records:
        if record is not of_codes.get(record.job.key) or record.job.key not in searched:
            yield record, of_codes.get(record.job.key)


def _job_columns(job: JobInfo) -> dict[str, Any]:
    return {
        "algorithm": job.method.name,
        "dataset": job.dataset.name,
        "seed": job.seed,
        "extra_labels": job.extra_labels,
        "build": json.dumps(job.build, sort_keys=True),
        "mode": job.dataset.mode,
        "split": job.dataset.protocol.get("split"),
        "fixed_queries": job.dataset.has_fixed_queries,
        "overlap": job.dataset.overlap,
        "provenance": job.dataset.provenance,
        "caveat": job.dataset.protocol.get("caveat"),
        "headline": job.dataset.headline,
        "dataset_id": job.dataset.id,
        "machine": str(job.machine),
        "runner": job.machine.runner,
        "block": job.block,
        "threads": job.threads,
        "version": job.version,
        "source": job.source,
        "hashbench": job.hashbench,
        "key": job.key,
    }


def _rows(record: Record, codes: Record | None) -> Iterator[dict[str, Any]]:
    shared = _job_columns(record.job) | {"status": record.status, "k": record.k, "message": record.message, "notes": ""}
    shared |= {"stop_reason": record.stop_reason, "parallelism": record.parallelism}
    shared["params"] = json.dumps(record.job.build | record.search, sort_keys=True)
    shared["search"] = json.dumps(record.search, sort_keys=True)
    if not record.points:
        yield shared
    for step, point in enumerate(record.points):
        extras = {"step": step, "repetitions": len(point.repetitions), "notes": "; ".join(point.notes)}
        values = point.values
        if codes and step < len(codes.points):
            own = codes.points[step].values
            values = values | {name: own[name] for name in _score_names(frozenset(own))}
        length = {"bits": bits if type(bits := record.job.build.get("bits")) is int else values.get("bits_stored")}
        yield values | length | shared | extras | _radius_columns(point.filled_radii)


def _radius_columns(counts: list[int]) -> dict[str, Any]:
    if not counts:
        return {"radii": None, "radius": None}
    return {"radii": str(counts), "radius": sum(radius * count for radius, count in enumerate(counts)) / sum(counts)}


@cache
def _score_names(names: frozenset[str]) -> frozenset[str]:
    return names.intersection(metric_names("score", among=names))
