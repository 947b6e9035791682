"""The format of result files. Each is whole in itself, so results folders merge by copying.

A field that has a default may be missing from a file.
"""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from hashbench import keys
from hashbench.errors import Status
from hashbench.runners.machine import Machine
from hashbench.scoring.curves import Curves
from hashbench.scoring.metrics import HEADLINE

FORMAT = 1
CODES = "codes"
"""In place of a search setting's id, for the record of a job's scores by codes alone."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class MethodInfo(Stored):
    name: str
    summary: str
    citation: str
    family: str
    supervision: str
    bundled: bool
    link: str = ""


class DatasetInfo(Stored):
    name: str
    id: str
    argument: str
    mode: Literal["static", "stream"]
    protocol: dict[str, Any]
    content: str
    provenance: str
    distance: str
    size: int
    width: int
    overlap: int
    drift_steps: int
    """How long a drift lasts."""

    @property
    def headline(self) -> str:
        return self.protocol.get("headline") or HEADLINE[self.mode]

    @property
    def has_fixed_queries(self) -> bool:
        """Whether all seeds have the same queries."""
        is_drawn_by_seed = self.mode == "stream" or self.protocol.get("queries_per_class")
        return not is_drawn_by_seed or self.protocol.get("split") == "validation"


class JobInfo(Stored):
    """What was run. `version` hashes the code, environment and scorer; `key` hashes that and all the rest."""

    key: str
    version: str
    hashbench: str
    method: MethodInfo
    dataset: DatasetInfo
    build: dict[str, Any]
    seed: int
    extra_labels: bool
    machine: Machine
    block: int
    parallelism: int | None = None
    threads: int = 1
    weights: str = ""
    """A hash of the backbone's weights, if it has one."""
    code: str = ""
    """A hash of the code that it runs, without its environment. It is the same on every machine and runner."""
    source: str = ""
    """A hash of the method's own files alone."""

    @property
    def lineage(self) -> str:
        return keys.lineage(self.method.name, self.dataset.name, self.dataset.id, self.machine.id)

    @property
    def versions(self) -> dict[str, str]:
        """By lineage, what a later run may replace: its environment, its code, and any backbone's weights."""
        code_lineage = keys.code_lineage(self.method.name, self.dataset.name, self.dataset.id)
        versions = {self.lineage: self.version, code_lineage: self.code}
        if self.weights:
            versions[keys.weights_lineage(code_lineage, str(self.build["backbone"]))] = self.weights
        return versions


class WorkerInfo(Stored):
    """How it was run."""

    hasher: bool
    own_locator: bool = False
    ranked_by_codes: bool = False
    image: str
    versions: dict[str, str]
    limits: dict[str, float]

    @property
    def is_searched_by_engine(self) -> bool:
        """A hasher that gives costs takes no locator, but the engine scans its codes."""
        return self.hasher and (self.ranked_by_codes or not self.own_locator)


class Point(Stored):
    """One search setting at one step. `values` are columns of the table; times are those of the median repetition."""

    values: dict[str, float]
    repetitions: list[dict[str, float]]
    radii: list[int]
    """How many queries stopped probing at each radius, with or without a full pool."""
    notes: list[str]

    @property
    def filled_radii(self) -> list[int]:
        """How many queries filled their pool at each radius. The others all ran out of probes at the last one."""
        short_count = round(self.values.get("short_pools", 0) * sum(self.radii))
        counts = [*self.radii[:-1], max(self.radii[-1] - short_count, 0)] if self.radii else []
        while counts and not counts[-1]:
            counts.pop()
        return counts


class Sample(Stored):
    """A query and its first answers, as rows of the collection, where that has images. -1 is no answer."""

    query: int
    answers: list[int]
    hits: list[bool]
    classes: list[str] = []
    """The query's, and then each answer's."""


class Record(Stored):
    """One file: a finished search setting with a point for each step, or the reason why there is none.

    Without `k` it is about the whole job: the scores of its codes alone, or a failure before any setting.
    """

    format: Literal[1] = 1
    job: JobInfo
    worker: WorkerInfo | None = None
    finished: float
    status: Status
    k: int | None = None
    search: dict[str, Any] = {}
    scores: list[str] = []
    points: list[Point] = []
    samples: list[Sample] = []
    curves: Curves | None = None
    """Of the ranking by codes, at the last step."""
    message: str = ""
    log: str = ""
    steps_done: list[dict[str, float]] = []
    """For a failure on a stream, the values of the steps before it."""
    stop_reason: str = ""
    """Why its curve goes no further, if it is the last setting of one."""

    @property
    def setting(self) -> str:
        return CODES if self.k is None else keys.setting_id(self.k, self.search)

    @property
    def parallelism(self) -> int | None:
        """The jobs that ran at once. A failure may not say."""
        return int(self.worker.limits["parallelism"]) if self.worker else self.job.parallelism


def latest(records: Iterable[Record]) -> list[Record]:
    """The newest result and the newest failure of each search setting, in the order of a table.

    A result keeps any score that only an older one has, since one key and setting always give the same scores.
    """
    newest: dict[tuple[str, str, bool], Record] = {}
    for record in sorted(records, key=lambda record: record.finished):
        name = record.job.key, record.setting, record.status in ("ok", "skipped")
        newest[name] = _with_scores_of(newest[name], record) if name in newest else record
    return sorted(newest.values(), key=_order)


def _with_scores_of(older: Record, record: Record) -> Record:
    if len(older.points) != len(record.points) or set(older.scores) <= set(record.scores):
        return record
    points = [
        point.model_copy(update={"values": old.values | point.values})
        for old, point in zip(older.points, record.points, strict=True)
    ]
    return record.model_copy(update={"points": points, "scores": sorted({*older.scores, *record.scores})})


def _order(record: Record) -> tuple[Any, ...]:
    def natural(parameters: dict[str, Any]) -> list[tuple[str, float, str]]:
        return [(n, v, "") if isinstance(v, int | float) else (n, 0, str(v)) for n, v in sorted(parameters.items())]

    job = record.job
    return job.dataset.name, job.method.name, natural(job.build), job.seed, record.k or 0, natural(record.search)
