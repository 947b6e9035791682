"""Published scores are claims. A sample of them is checked by training and searching again."""

import random
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice, zip_longest
from pathlib import Path

import numpy as np

from hashbench import api
from hashbench.catalogue.datasets import known_datasets
from hashbench.catalogue.methods import load_method
from hashbench.contributing.comparing import (
    COST_COLUMNS,
    MEMORY_COLUMNS,
    Deviation,
    extract_figures,
    find_deviation,
    perturb_dataset,
)
from hashbench.contributing.entry import ALGORITHMS, METHOD_SUFFIX, published_dataset
from hashbench.errors import InputError
from hashbench.jobs.job import ClusterOptions, Options
from hashbench.jobs.plan import Request
from hashbench.jobs.reporting import Reporter
from hashbench.results.contents import Contents
from hashbench.results.published import SUFFIX, numbered_records
from hashbench.results.records import JobInfo, Record
from hashbench.results.store import Store
from hashbench.runners.base import scratch_folder
from hashbench.runners.machine import cpu_name

_MIN_TRIALS, _MAX_TRIALS = 2, 8  # runs on perturbed features
_VARIATION_FACTOR, _HOPELESS_EXCESS = 3, 10


@dataclass(frozen=True)
class ClaimedJob:
    """One job's scores: those of one search setting, and those of its codes alone, as far as it has them."""

    records: list[Record]

    @property
    def job(self) -> JobInfo:
        return self.records[0].job

    @property
    def searched(self) -> Record | None:
        return next((record for record in self.records if record.k is not None), None)


@dataclass(frozen=True)
class Repeated:
    """The figure that is farthest from its claim, or the `problem` that left nothing to compare."""

    claim: ClaimedJob
    deviation: Deviation | None = None
    problem: str = ""

    @property
    def agrees(self) -> bool:
        return self.deviation is not None and self.deviation.excess <= 1


class NotRepeatable(Exception):
    """A claim's job fails, or gives nothing to compare with the claim."""


def claimed_records(paths: list[Path]) -> list[Record]:
    """The current, finished records of some tables, or of folders of them."""
    tables = [table for path in paths for table in (sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path])]
    contents, rows = Contents(), dict[Path, Record]()
    for table in tables:
        records = numbered_records(table)
        if table.name.endswith(METHOD_SUFFIX):
            _check_entry(table, list(records.values()))
        rows |= records
    contents.sort_in(rows, marked=False)
    return [record for record in contents.records() if record.points]


def _check_entry(table: Path, records: list[Record]) -> None:
    """A contributor's table may not speak for other methods, or on data that nobody else has."""
    for name in {record.job.method.name for record in records} - {table.name.removesuffix(METHOD_SUFFIX)}:
        raise InputError(f"{table} is the table of one method, but has rows of {name}")
    for name in {record.job.dataset.name for record in records} - known_datasets().keys():
        raise InputError(f"{table} has rows on {name}, which is not a bundled dataset")


def dataset_argument(job: JobInfo) -> str | None:
    """What finds a job's dataset on this machine. None is a file that is not here."""
    if job.dataset.name in known_datasets():
        return job.dataset.name
    return job.dataset.argument if Path(job.dataset.argument).is_file() else None


def sample_claims(records: list[Record], size: int, rng: random.Random) -> list[ClaimedJob]:
    """Random jobs, each with a random one of its search settings. The datasets take turns."""
    jobs: dict[str, dict[str, list[Record]]] = {}
    for record in records:
        jobs.setdefault(record.job.dataset.name, {}).setdefault(record.job.key, []).append(record)
    queues = [rng.sample(list(own.values()), len(own)) for own in rng.sample(list(jobs.values()), len(jobs))]
    claims = []
    for own in islice(filter(None, chain.from_iterable(zip_longest(*queues))), size):
        settings = [record for record in own if record.k is not None]
        of_codes = [record for record in own if record.k is None]
        claims.append(ClaimedJob(rng.sample(settings, min(1, len(settings))) + of_codes))
    return claims


def repeat(claim: ClaimedJob, runner: str, options: Options, reporter: Reporter, tolerance: float | None) -> Repeated:
    """Run a claim's job from the start, and compare its figures.

    A score may be `tolerance` from its claim. For None, a job that differs is run again on slightly perturbed features,
    and each figure may differ by a multiple of what that moves it by.
    """
    request = _request_for(claim, reporter)
    run = partial(_run_job, claim, runner=runner, options=replace(options, force=True, runs=1))
    claimed = _collect_figures(claim.records)
    try:
        found = first = run(request, reporter=reporter)
        if claim.job.machine.cpu != cpu_name():  # a method may keep a further copy for that processor's instructions
            found = first | {key: np.maximum(found[key], claimed[key]) for key in claimed if key[1] in MEMORY_COLUMNS}
        variations = {key: 0 if key[1] in COST_COLUMNS else tolerance or 0 for key in claimed}
        for trial in count():
            worst = max(
                (find_deviation(key[1], values, found[key], variations[key]) for key, values in claimed.items()),
                key=lambda deviation: deviation.excess,
            )
            is_hopeless = trial >= _MIN_TRIALS and worst.excess > _HOPELESS_EXCESS
            if worst.excess <= 1 or tolerance is not None or trial == _MAX_TRIALS or is_hopeless:
                break
            with scratch_folder() as scratch, reporter.doing(claim.job.method.name, "measuring how much it varies"):
                dataset = perturb_dataset(request.datasets[0], trial, scratch / "perturbed.hdf5")
                perturbed = run(replace(request, datasets=[dataset]), reporter=Reporter())
            for key in claimed:
                moved = np.nan_to_num(np.abs(perturbed[key] - first[key])).max()
                variations[key] = max(variations[key], _VARIATION_FACTOR * moved)
    except NotRepeatable as error:
        return Repeated(claim, problem=str(error))
    return Repeated(claim, worst)


def _collect_figures(records: list[Record]) -> dict[tuple[str, str], np.ndarray]:
    """Return the figures by search setting and name."""
    figures = ((record.setting, extract_figures(record)) for record in records)
    return {(setting, name): values for setting, own in figures for name, values in own.items() if len(values)}


def _run_job(
    claim: ClaimedJob, request: Request, runner: str, options: Options, reporter: Reporter
) -> dict[tuple[str, str], np.ndarray]:
    """Return a figure for each one that is claimed. Neither stored results nor saved models are used."""
    before = len(reporter.outcomes)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        api.run_requests([request], store, runner, "", ClusterOptions(), options, reporter)
        outcome = reporter.outcomes[before]
        records = {record.setting: record for record in api.records_of([outcome], store) if record.points}
    if outcome.status != "ok":
        raise NotRepeatable(f"its run ended as {outcome.status}: {outcome.message}")
    for record in claim.records:
        if record.setting not in records or len(records[record.setting].points) != len(record.points):
            raise NotRepeatable("its run has no such setting, or has other steps")
        for name, value in _track(record).items():
            if value != (actual := _track(records[record.setting])[name]):
                raise NotRepeatable(f"it claims {name}={value}, but has {name}={actual}")
    claimed, found = _collect_figures(claim.records), _collect_figures(list(records.values()))
    if not claimed:
        raise NotRepeatable("it claims no score")
    for key, values in claimed.items():
        if key not in found or len(found[key]) != len(values):
            raise NotRepeatable(f"its run has no {key[1]} of {len(values)} value(s)")
    return found


def _request_for(claim: ClaimedJob, reporter: Reporter) -> Request:
    job, searched, folder = claim.job, claim.searched, ALGORITHMS / claim.job.method.name
    parameters = job.build | (searched.search if searched else {})
    return Request(
        [load_method(str(folder) if folder.is_dir() else job.method.name)],
        [published_dataset(str(dataset_argument(job)), job.dataset, reporter)],
        seeds=range(job.seed, job.seed + 1),
        ks=(searched.k,) if searched and searched.k else (),
        overrides={name: [value] for name, value in parameters.items()},
        scores=frozenset(name for record in claim.records for name in record.scores) - {"ids"},
        scores_only=searched is None,
        block=job.block,
    )


def _track(record: Record) -> dict[str, object]:
    """What decides which methods it is ranked with."""
    return {
        "supervision": record.job.method.supervision,
        "extra_labels": record.job.extra_labels,
        "bits_stored": record.points[-1].values.get("bits_stored"),
    }
