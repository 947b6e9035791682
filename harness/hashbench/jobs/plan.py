"""Turning what the user asked for into jobs. All bad input is found here, before anything runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from hashbench import __version__, keys
from hashbench.catalogue.datasets import Dataset
from hashbench.catalogue.methods import Grid, Method
from hashbench.data.protocol import Protocol
from hashbench.data.stream import drift_steps
from hashbench.declarations import parse_yaml
from hashbench.errors import InputError, unknown
from hashbench.jobs.job import OF_SETTINGS, QUERY_BLOCK, Job
from hashbench.jobs.sweep import AUTO, ENGINE_PARAMETERS, LOCATORS, combinations
from hashbench.results.records import DatasetInfo, JobInfo, MethodInfo
from hashbench.runners.base import WORKER_ENVIRONMENT, Destination
from hashbench.runners.worker_files import files_run_by
from hashbench.scoring.metrics import USUAL_SCORES, find_metric
from hashbench.search.limits import MAX_CODE_BITS, MAX_IDS, MAX_PROBES
from hashbench.sources.images.models import weights_id

MAX_JOBS, MAX_TABLES = 1_000_000, 1024
MAX_ANSWERS = 1 << 28
MAX_SEED = 2**32 - 1  # the largest that NumPy's global generator takes


@dataclass(frozen=True)
class Request:
    methods: list[Method]
    datasets: list[Dataset]
    seeds: range = range(1)
    ks: tuple[int, ...] = ()
    overrides: Grid = field(default_factory=dict)
    scores: frozenset[str] = frozenset()
    """Optional scores, and scores by codes with a cut-off."""
    scores_only: bool = False
    block: int = QUERY_BLOCK
    only_fitting: bool = False
    """Leave out the methods that do not fit, instead of recording them as skipped."""


def parse_overrides(assignments: list[str]) -> Grid:
    """`--set name=a,b` as a grid."""
    grid: Grid = {}
    for assignment in assignments:
        name, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes name=value or name=value,value, not {assignment!r}")
        grid.setdefault(name.strip(), []).extend(parse_yaml(f"[{values}]", f"--set {assignment}"))
    return grid


def plan(request: Request, destination: Destination, parallelism: int = 1, threads: int = 1) -> list[Job]:
    """The jobs, seed by seed, so that a run cut short has compared the methods on equal terms."""
    _check(request)
    _check_threads(request, threads)
    hashes = {
        method.name: {
            "version": code_version(method, destination),
            "code": _hash_code(method),
            "source": keys.digest_files(method.code_files),
        }
        for method in request.methods
    }
    jobs = [
        job
        for dataset in request.datasets
        for method in request.methods
        for job in _jobs(request, dataset, method, destination, hashes[method.name], parallelism, threads)
    ]
    if not jobs:
        raise InputError("none of the methods fits the dataset; `hashbench list` shows what each needs")
    return sorted(jobs, key=lambda job: job.info.seed)


def _check(request: Request) -> None:
    check_seed(request.seeds[-1])
    for kind, given in (
        ("algorithms", [m.name for m in request.methods]),
        ("datasets", [d.name for d in request.datasets]),
    ):
        if twice := next((name for name in given if given.count(name) > 1), None):
            raise InputError(f"two {kind} are called {twice!r}; rename one, so that their results stay apart")
    modes = {dataset.protocol.mode for dataset in request.datasets}
    names = {
        name for method in request.methods for mode in modes for grid in method.config.grids(mode) for name in grid
    }
    if "static" in modes:
        names.update(ENGINE_PARAMETERS)
    for name in request.overrides.keys() - names:
        if name in ENGINE_PARAMETERS:
            raise InputError(f"--set {name} has no effect on a stream, which ranks by Hamming distance alone")
        raise unknown("parameter", name, names)


def _check_threads(request: Request, threads: int) -> None:
    if threads > 1 and request.block == 1:
        raise InputError("--threads shares a block of queries between cores, so it does not go with --one-by-one")
    if threads > 1 and request.scores_only:
        raise InputError("--threads measures queries a second, and --scores-only asks none; use --parallelism")


def check_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed must be a whole number from 0 to {MAX_SEED:,}, not {seed!r}")
    return int(seed)


def check_values(build: Grid, search: Grid, method: Method) -> None:
    """Check the names that mean the same to every method. One whose config says `bits: auto` chooses them itself."""
    chooses_bits = AUTO in method.config.grids("static")[0].get("bits", [])
    lengths = [bits for bits in build.get("bits", []) if not (chooses_bits and bits == AUTO)]
    for locator in search.get("locator", []):
        if locator not in LOCATORS:
            raise unknown("locator", str(locator), LOCATORS)
    pools = [pool for pool in search.get("pool", []) if pool != AUTO]
    limits = {"bits": (lengths, MAX_CODE_BITS), "tables": (build.get("tables", []), MAX_TABLES)}
    limits |= {"pool": (pools, MAX_IDS), "probes": (search.get("probes", []), MAX_PROBES)}
    for name, (values, most) in limits.items():
        for value in values:
            if type(value) is not int or not 1 <= value <= most:
                raise InputError(f"{method.name}: {name} must be a whole number from 1 to {most:,}, not {value!r}")
    if (bits := max(lengths, default=1)) * (tables := max(build.get("tables", [1]))) > MAX_CODE_BITS:
        raise InputError(
            f"{method.name}: bits={bits} in tables={tables} is {bits * tables:,} bits for each row, and the limit is "
            f"{MAX_CODE_BITS:,}"
        )


def _ks(request: Request, dataset: Dataset) -> tuple[int, ...]:
    size = dataset.first_size
    for k in request.ks:
        if not 1 <= k <= size:
            raise InputError(f"k must lie between 1 and the base size, which is {size:,} for {dataset.name}, not {k}")
        if k * dataset.collection.test_size > MAX_ANSWERS:
            raise InputError(f"k={k} on {dataset.name} is over the limit of {MAX_ANSWERS:,} ids for one search setting")
    return tuple(sorted(set(request.ks or [k for k in dataset.protocol.default_k if k <= size] or [size])))


def optional_scores(name: str) -> set[str]:
    """What a job must be asked for, so that it has this score."""
    metric = find_metric(name)
    if metric.group != "score":
        raise InputError(f"{metric.name} is not a score")
    if "truth" in metric.needs:
        return {"recall"}
    return {metric.name if metric.of_ranking else "map"} if metric.is_of_codes else set()


def _scores(request: Request, protocol: Protocol) -> frozenset[str]:
    """`map` stands for the ranking by codes. Where there is one, it gets the usual scores and the dataset's own."""
    scores = protocol.default_scores | request.scores
    if protocol.headline:
        scores |= optional_scores(protocol.headline)
    return scores | set(USUAL_SCORES) if request.scores_only or scores - OF_SETTINGS else scores


def _skip_reason(method: Method, dataset: Dataset, build: dict[str, Any], scores_only: bool) -> str | None:
    collection, has_labels = dataset.collection, dataset.collection.labels is not None
    if scores_only and not has_labels:
        return "scores by codes alone need labels, and the collection has none"
    return method.unsuited(build, dataset.protocol.mode, collection.distance, has_labels, collection.has_images)


def _jobs(
    request: Request,
    dataset: Dataset,
    method: Method,
    destination: Destination,
    hashes: dict[str, str],
    parallelism: int,
    threads: int,
) -> Iterator[Job]:
    protocol, ks = dataset.protocol, _ks(request, dataset)
    builds, search = (
        {name: request.overrides.get(name, values) for name, values in grid.items()}
        for grid in method.config.grids(protocol.mode)
    )
    if "bits" in builds:
        builds["bits"] = [protocol.bits if bits == "dataset" else bits for bits in builds["bits"]]
    engine_search = {name: values for name, values in request.overrides.items() if name in ENGINE_PARAMETERS}
    check_values(builds, search | engine_search, method)
    pools = (search | engine_search).get("pool", [AUTO])
    if not request.scores_only and AUTO not in pools and max(pools) < (k := max(ks) if request.ks else min(ks)):
        raise InputError(f"a pool of {max(pools)} cannot hold k={k} neighbours; raise pool or lower -k")
    choices = combinations(builds)
    if len(choices) * len(request.seeds) * len(request.datasets) > MAX_JOBS:
        raise InputError(f"{method.name} would have more than {MAX_JOBS:,} jobs")
    shared: dict[str, Any] = {
        "hashbench": __version__,
        "method": _method_info(method),
        "dataset": _dataset_info(dataset),
        "extra_labels": method.config.extra_labels and protocol.mode == "stream" and protocol.labelled < 1,
        "machine": destination.machine,
        "parallelism": parallelism,
        "threads": threads,
        **hashes,
        "block": request.block,
    }
    scores, missing = _scores(request, protocol), destination.missing_library(method)
    if missing and not request.only_fitting:
        raise InputError(f"{method.name}: {missing}")
    for build in choices:
        skip_reason = missing or _skip_reason(method, dataset, build, request.scores_only)
        if skip_reason and request.only_fitting:
            continue
        backbone = method.backbone(build)
        weights = weights_id(backbone) if backbone and not skip_reason else ""
        for seed in request.seeds:
            info = with_key(JobInfo(key="", build=build, seed=seed, weights=weights, **shared))
            yield Job(method, dataset, info, ks, search, engine_search, scores, skip_reason, request.scores_only)


def _hash_code(method: Method) -> str:
    config = method.config.model_dump(include={"class_name", "supervision", "extra_labels", "images"})
    return keys.method_code(method.code_files, files_run_by(method.code_files, method.config.class_name), config)


def code_version(method: Method, destination: Destination) -> str:
    return keys.code_version(_hash_code(method), destination.libraries(method), WORKER_ENVIRONMENT)


def with_key(info: JobInfo, **changes: Any) -> JobInfo:
    """A job's description, with some fields changed, and the key that follows from them all."""
    info = info.model_copy(update=changes) if changes else info
    key = keys.job_key(
        info.version, info.lineage, info.weights, info.build, info.seed, info.block, info.parallelism or 1, info.threads
    )
    return info.model_copy(update={"key": key})


def _method_info(method: Method) -> MethodInfo:
    return MethodInfo(
        name=method.name, bundled=method.known, **method.config.model_dump(include=set(MethodInfo.model_fields))
    )


def _dataset_info(dataset: Dataset) -> DatasetInfo:
    collection, protocol = dataset.collection, dataset.protocol
    return DatasetInfo(
        name=dataset.name,
        id=dataset.id,
        argument=dataset.argument,
        mode=protocol.mode,
        protocol=protocol.model_dump(mode="json", by_alias=True),
        content=collection.identity,
        provenance=collection.provenance,
        distance=collection.distance,
        size=collection.size,
        width=collection.width,
        overlap=dataset.overlap,
        drift_steps=drift_steps(collection),
    )
