"""`hashbench.run`. The commands call the same functions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hashbench.catalogue.datasets import Dataset, load_dataset
from hashbench.catalogue.methods import as_grid, known_methods, load_method
from hashbench.catalogue.studies import Study, StudyPart, load_study
from hashbench.errors import InputError, MissingData, needs_extra
from hashbench.jobs.asked import Asked
from hashbench.jobs.job import QUERY_BLOCK, ClusterOptions, Options
from hashbench.jobs.plan import Request, plan
from hashbench.jobs.reporting import Outcome, Reporter
from hashbench.jobs.schedule import Scheduler
from hashbench.jobs.sweep import ENGINE_PARAMETERS, Sweep
from hashbench.results.records import Record
from hashbench.results.store import Store
from hashbench.runners import DEFAULT_RUNNER, make_runner

if TYPE_CHECKING:
    import pandas as pd

Name = str | PathLike[str]
_SLURM_MEMORY = 8 << 30


def run(
    algorithms: Name | Sequence[Name] = (),
    datasets: Name | Sequence[Name] = (),
    *,
    study: Name | None = None,
    k: int | Sequence[int] = (),
    parameters: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    first_seed: int = 0,
    scores: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    scores_only: bool = False,
    one_by_one: bool = False,
    runs: int | None = None,
    results: Name = "results",
    runner: str | None = None,
    force: bool = False,
    parallelism: int = 1,
    threads: int = 1,
    timeout: float = Options.timeout,
    memory: float = 0,
    gpus: str = "",
    scheduler: str | None = None,
    slurm: int = 0,
    walltime: str | None = None,
    slurm_options: Sequence[str] = (),
    wait: float | None = None,
    verbose: bool = False,
    debug: bool = False,
) -> "pd.DataFrame":  # noqa: UP037 (`inspect.signature` evaluates it)
    """`hashbench run`: run what is not stored yet, and return the rows that were asked for, as `export` has them.

    The arguments are the command's options. `parameters` is `--set`, and `memory` is in GiB. A failed job has a row
    with its status. A wrong call or bad input raises `hashbench.errors.InputError`.

    >>> rows = run("itq", "digits", parameters={"bits": [16, 32]}, scores_only=True, runner="local")
    >>> rows.bits.tolist(), bool(rows["map"].between(0.5, 0.7).all())
    ([16, 32], True)
    """
    reporter, store = Reporter(verbose), Store(Path(results))
    options = Options(runs, timeout, int(memory * 2**30), parallelism, force, threads=threads)
    cluster = ClusterOptions(scheduler, slurm, walltime, tuple(_names(slurm_options)), wait)
    asked = Asked(list(np.atleast_1d(k)), _names(scores), _names(metrics), one_by_one, runs, scores_only)
    chosen = requests(_names(algorithms), _names(datasets), None if study is None else fspath(study), reporter)
    chosen = [narrowed(request, parameters or {}, seeds, first_seed, asked) for request in chosen]
    if debug:
        debug_request(chosen, runner, gpus, cluster, options, reporter)
    else:
        run_requests(chosen, store, runner or DEFAULT_RUNNER, gpus, cluster, options, reporter)
    return rows_of(reporter.outcomes, store)


def _names(given: Name | Sequence[Name]) -> list[str]:
    return [fspath(name) for name in ([given] if isinstance(given, str | PathLike) else given)]


def requests(algorithms: list[str], datasets: list[str], study: str | None, reporter: Reporter) -> list[Request]:
    """A request for each part of a study, whose names the given ones replace, or one for the given names alone.

    A study goes on without the datasets whose data is missing.
    """
    if study is None and not datasets:
        raise InputError("name a dataset, as in `--dataset digits`; `hashbench list` shows them all")
    chosen = load_study(study) if study else Study(parts=[StudyPart(datasets=datasets)])

    @cache
    def dataset(name: str) -> Dataset | None:
        try:
            with reporter.doing(name, "reading"):
                found = load_dataset(name)
        except MissingData as missing:
            if study is None:
                raise
            reporter.note(f"{name} is left out: {missing}")
            return None
        if found.overlap:
            reporter.note(f"{name}: {found.overlap:,} queries are also rows of the base, which flatters every method")
        for remark in found.protocol.remarks(found.collection):
            reporter.note(f"{name}: {remark}")
        return found

    made = []
    for part in chosen.parts:
        names = algorithms or part.algorithms
        methods = [load_method(name) for name in dict.fromkeys(names or known_methods())]
        if found := [one for name in dict.fromkeys(datasets or part.datasets) if (one := dataset(name))]:
            seeds, ks = range(chosen.seeds), tuple(part.k)
            made.append(Request(methods, found, seeds, ks, part.overrides, only_fitting=not names))
    if not made:
        raise InputError("none of the study's datasets has its data")
    return made


def narrowed(
    request: Request,
    parameters: Mapping[str, Any],
    seeds: int | None = None,
    first_seed: int = 0,
    asked: Asked = Asked(),  # noqa: B008
) -> Request:
    """The request with the user's choices in place of its study's."""
    if first_seed < 0 or (seeds is not None and seeds < 1):
        raise InputError("seeds must be at least 1, and the first seed at least 0")
    try:
        overrides = as_grid({name: list(v) if isinstance(v, tuple | range) else v for name, v in parameters.items()})
    except ValueError as error:
        raise InputError(f"--set: {error}") from None
    if asked.scores_only:
        grids = [
            method.config.grids(dataset.protocol.mode) for method in request.methods for dataset in request.datasets
        ]
        searched = {*ENGINE_PARAMETERS, *(name for _, search in grids for name in search)}
        for name in (overrides.keys() & searched).difference(*(build for build, _ in grids)):
            raise InputError(f"--set {name} has no effect with --scores-only, which searches nothing")
    return replace(
        request,
        seeds=range(first_seed, first_seed + (seeds or len(request.seeds))),
        ks=tuple(map(int, asked.ks)) or request.ks,
        overrides=request.overrides | overrides,
        scores=asked.optional_scores(),
        scores_only=asked.scores_only,
        block=1 if asked.one_by_one else QUERY_BLOCK,
    )


def run_requests(
    chosen: list[Request],
    store: Store,
    runner_name: str,
    gpus: str,
    where: ClusterOptions,
    options: Options,
    reporter: Reporter,
) -> None:
    """Plan the jobs and run them, here or on a cluster. The reporter gets an outcome for each."""
    if not (where.scheduler or where.slurm):
        runner = make_runner(runner_name, gpus)
        here = Scheduler(runner, store, options, reporter)
        with reporter.doing("Jobs", "planning"):
            jobs = [job for request in chosen for job in plan(request, runner, options.parallelism, options.threads)]
        reporter.planned(len(jobs))
        here.run(jobs)
        return
    if options.threads > 1:
        raise InputError("a cluster gives each job one core, so --threads does not go with --slurm or --scheduler")
    with needs_extra("cluster", "a cluster"):
        from hashbench.jobs.cluster import connected
    if where.slurm:
        options = replace(options, memory=options.memory or _SLURM_MEMORY)
    with connected(where, options, runner_name, gpus) as cluster:
        with reporter.doing(where.scheduler or "Slurm", "waiting for a worker"):
            cluster.describe([method for request in chosen for method in request.methods])
        jobs = [job for request in chosen for job in plan(request, cluster.nodes[0], cluster.nodes[0].cores)]
        reporter.planned(len(jobs))
        cluster.run(jobs, store, options, reporter)


def debug_request(
    chosen: list[Request],
    runner_name: str | None,
    gpus: str,
    where: ClusterOptions,
    options: Options,
    reporter: Reporter,
) -> None:
    """Run the first of the jobs in this process. Nothing is stored: its outcome has its records."""
    from hashbench.jobs.debugging import debug_job
    from hashbench.runners.debug import DebugRunner

    if runner_name not in (None, "local") or where.scheduler or where.slurm:
        raise InputError("--debug runs in this process, so leave out --runner, --slurm and --scheduler")
    if options.threads > 1:
        raise InputError("--debug runs on one thread of this process, so leave out --threads")
    runner = DebugRunner(gpus)
    first, *others = (job for request in chosen for job in plan(request, runner))
    if others:
        reporter.note(f"--debug runs the first of these {1 + len(others)} jobs: {first}")
    reporter.planned(1)
    reporter.outcome(debug_job(first, runner, options.runs))


def rows_of(outcomes: list[Outcome], store: Store) -> pd.DataFrame:
    """The stored rows that a run asked for, with the failure of each job that did not finish."""
    from hashbench.results.table import as_table

    return as_table(records_of(outcomes, store))


def records_of(outcomes: list[Outcome], store: Store) -> list[Record]:
    records: list[Record] = []
    for outcome in outcomes:
        if outcome.records is not None:
            records += outcome.records
            continue
        records += Sweep(outcome.job, store.finished(outcome.job.info)).finished()
        if outcome.status not in ("ok", "stored"):
            records += sorted(store.failures(outcome.job.info).values(), key=lambda record: record.finished)[-1:]
    return records
