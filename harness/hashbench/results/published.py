"""Published results: a compact Parquet table for each dataset, from which the whole site can be built again.

A row is one step of one search setting. It has the scores, times and sizes as columns, and the rest of its result
file as JSON in `record`. Per-query scores, single repetitions, sample images and logs are left out.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock
from pyarrow import parquet

from hashbench.errors import InputError, summarize_error
from hashbench.files import atomically
from hashbench.keys import digest
from hashbench.paths import home
from hashbench.results.records import Point, Record, latest
from hashbench.results.store import slug

SUFFIX = ".hashbench.parquet"
_NOT_VALUES = ("algorithm", "params", "seed", "k", "step", "repetitions", "radii", "notes", "record")


def publish(records: list[Record], folder: Path) -> None:
    """Merge records into the folder's tables. A row that is there stays, unless its job has run that setting since."""
    paths = {record.job.dataset.name: folder / f"{slug(record.job.dataset.name)}{SUFFIX}" for record in records}
    with FileLock(home("locks") / f"publish-{digest(str(folder.resolve()))}.lock"):
        earlier = {path: _earlier_records(path) for path in paths.values()}  # all are read before any is written
        for path, there in earlier.items():
            own = [record for record in records if paths[record.job.dataset.name] == path]
            write_published(_without_mended_failures(latest(there + own)), path)


def _earlier_records(path: Path) -> list[Record]:
    try:
        return read_tables([path]) if path.exists() else []
    except InputError as error:
        raise InputError(f"{error}, so nothing can be merged into it; restore or remove it") from None


def _without_mended_failures(records: list[Record]) -> list[Record]:
    """A failure is mended by a later result of its setting, or of any if it came before the first setting."""
    succeeded: dict[tuple[str, str | None], float] = {}
    for record in sorted((record for record in records if record.points), key=lambda record: record.finished):
        succeeded[record.job.key, record.setting] = succeeded[record.job.key, None] = record.finished

    def is_mended(record: Record) -> bool:
        setting = None if record.k is None else record.setting
        return not record.points and succeeded.get((record.job.key, setting), 0) > record.finished

    return [record for record in records if not is_mended(record)]


def write_published(records: Iterable[Record], path: Path) -> None:
    rows = [row for record in records for row in _rows(record)]
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    with atomically(path) as partial:
        parquet.write_table(pa.table(columns), partial, compression="zstd", compression_level=15)


def read_tables(paths: Iterable[Path]) -> list[Record]:
    return [record for path in paths for record in numbered_records(path).values()]


def numbered_records(path: Path) -> dict[Path, Record]:
    """A table's records, each by the table's path and its number. Raises InputError if it cannot be read."""
    try:
        return {path / str(number): record for number, record in enumerate(_read_published(path))}
    except (ValueError, OSError) as error:
        raise InputError(f"{path} cannot be read ({summarize_error(error)})") from None


def _read_published(path: Path) -> list[Record]:
    """Raises ValueError or OSError if the file is not such a table."""
    table = parquet.read_table(path)
    if not set(_NOT_VALUES) <= set(table.column_names):
        raise ValueError("it lacks the columns of `hashbench publish`")
    return [
        Record.model_validate_json(text).model_copy(
            update={"points": [_point(row) for row in rows if row["repetitions"] is not None]}
        )
        for text, rows in groupby(table.to_pylist(), lambda row: row["record"])
    ]


def _rows(record: Record) -> Iterator[dict[str, Any]]:
    job, rest = record.job, record.model_dump_json(exclude={"points", "samples", "log"})
    shared = dict.fromkeys(_NOT_VALUES) | {
        "algorithm": job.method.name,
        "seed": job.seed,
        "k": record.k,
        "record": rest,
    }
    shared["params"] = json.dumps(job.build | record.search, sort_keys=True)
    if not record.points:
        yield shared
    for step, point in enumerate(record.points):
        own = {"step": step, "repetitions": len(point.repetitions), "radii": point.radii, "notes": point.notes}
        yield shared | own | {name: _rounded(name, value) for name, value in point.values.items()}


def _rounded(name: str, value: float) -> float:
    """Times keep four digits, and other values five decimals."""
    return float(f"{value:.4g}") if name.endswith(("_us", "_s")) else round(float(value), 5)


def _point(row: dict[str, Any]) -> Point:
    values = {name: value for name, value in row.items() if value is not None and name not in _NOT_VALUES}
    return Point(values=values, repetitions=[{}] * row["repetitions"], radii=row["radii"], notes=row["notes"])
