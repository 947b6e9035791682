"""The commands for joining and checking the published results: `contribute` and `verify`."""

import random
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hashbench.cli.options import (
    RESULTS,
    Gpus,
    Local,
    Memory,
    OnlyAlgorithms,
    OnlyDatasets,
    Parallelism,
    Results,
    RunnerName,
    Timeout,
    chosen_runner,
)
from hashbench.errors import InputError

if TYPE_CHECKING:
    from hashbench.contributing.claims import Repeated


def contribute(
    folder: Annotated[str, Argument(metavar="FOLDER", help="The method's folder in algorithms/.")],
    dataset: Annotated[
        list[str] | None,
        Option("--dataset", "-d", metavar="NAME", help="Repeatable. Default: all that need no pretrained model."),
    ] = None,
    every_dataset: Annotated[
        bool, Option("--all", help="Every published dataset. Making their features needs the deep extra.")
    ] = False,
    results: Results = RESULTS,
    runner: RunnerName = None,
    parallelism: Parallelism = 1,
    timeout: Timeout = 7200,
    memory: Memory = 0,
    gpus: Gpus = "",
) -> None:
    """Check a method, run it as the published ones were, and add its scores to results/published."""
    from hashbench import api
    from hashbench.cli.display import say
    from hashbench.cli.plugins import passes_checks
    from hashbench.cli.progress import RunDisplay
    from hashbench.contributing import entry
    from hashbench.jobs.job import ClusterOptions, Options
    from hashbench.results.published import write_published
    from hashbench.results.store import Store
    from hashbench.runners import make_runner

    if runner == "local":
        raise InputError("published scores come from containers, so choose --runner docker, podman or apptainer")
    if dataset and every_dataset:
        raise InputError("give --dataset or --all, not both")
    method, runner = entry.contributed_method(folder), chosen_runner(runner, local=False)
    store, options = Store(results), Options(None, timeout, int(memory * 2**30), parallelism)
    with RunDisplay(verbose=False) as reporter:
        published = entry.datasets_for(method, [name.lower() for name in dataset or ()], every_dataset, reporter)
    if not passes_checks(method, make_runner(runner, gpus), timeout):
        say("Nothing is added, since a check failed.")
        raise Exit(1)
    with RunDisplay(verbose=False) as reporter:
        requests = [request for own in published for request in entry.like_published(method, own, reporter)]
        api.run_requests(requests, store, runner, gpus, ClusterOptions(), options, reporter)
    if failed := sum(outcome.failed for outcome in reporter.outcomes):
        say(f"Nothing is added, since {failed} of the {len(reporter.outcomes)} jobs failed.")
        raise Exit(1)
    # A stored record has the summary and citation that config.yml had when it ran.
    jobs = {outcome.job.info.key: outcome.job.info for outcome in reporter.outcomes}
    finished = (record for record in api.records_of(reporter.outcomes, store) if record.points)
    if not (records := [record.model_copy(update={"job": jobs[record.job.key]}) for record in finished]):
        raise InputError(f"{method.name} was skipped on every dataset, so there is nothing to add")
    table, datasets = entry.table_of(method), {record.job.dataset.name for record in records}
    write_published(records, table)
    say(f"Wrote {table}, with scores on {', '.join(sorted(datasets))}.")
    say("`hashbench site` shows where they stand. To submit them, commit these and open a pull request:")
    say(f"  git add {entry.ALGORITHMS / method.name} {table}")


def verify(
    tables: Annotated[
        list[Path] | None,
        Argument(metavar="[TABLE]...", exists=True, help="Published tables, or their folder. Default: the reference."),
    ] = None,
    algorithm: OnlyAlgorithms = None,
    dataset: OnlyDatasets = None,
    sample: Annotated[int, Option(min=1, help="How many jobs to run again.")] = 10,
    seed: Annotated[int | None, Option(help="Of the sample. Default: a new one each time.")] = None,
    tolerance: Annotated[
        float | None,
        Option(min=0, max=1, help="How far a score may be from its claim. Default: what the method varies by."),
    ] = None,
    runner: RunnerName = None,
    local: Local = False,
    timeout: Timeout = 7200,
) -> None:
    """Run a random sample of published jobs again, and compare their scores, curves and memory."""
    from hashbench.cli.display import say, show_table, warn
    from hashbench.cli.progress import RunDisplay
    from hashbench.contributing import claims
    from hashbench.contributing.entry import PUBLISHED
    from hashbench.jobs.job import Options
    from hashbench.paths import bundled
    from hashbench.results.selection import Selection

    reference = PUBLISHED if PUBLISHED.is_dir() else bundled("results") / "published"
    records = Selection(algorithm or (), dataset or ()).of(claims.claimed_records(tables or [reference]))
    jobs = {record.job.dataset.name: record.job for record in records}
    for name in sorted(absent := {name for name, job in jobs.items() if claims.dataset_argument(job) is None}):
        warn(f"{name} is left out, as there is no file {jobs[name].dataset.argument}")
    if not (records := [record for record in records if record.job.dataset.name not in absent]):
        raise InputError("these tables have no score that can be repeated here")
    seed = random.randrange(10**6) if seed is None else seed
    sampled, chosen = claims.sample_claims(records, sample, random.Random(seed)), chosen_runner(runner, local)
    repeats = []
    for claim in sampled:
        with RunDisplay(verbose=False) as reporter:
            repeats.append(claims.repeat(claim, chosen, Options(timeout=timeout), reporter, tolerance))
    header = ["", "algorithm", "dataset", "setting", "figure", "claimed", "repeated", "tolerance"]
    lines = [_line(repeated) for repeated in repeats]
    show_table("Of each job, the figure that is farthest from its claim", header, lines, 5)
    agreeing = sum(repeated.agrees for repeated in repeats)
    say(f"{agreeing} of {len(repeats)} agree. This sample is --seed {seed}.")
    raise Exit(int(agreeing < len(repeats)))


def _line(repeated: Repeated) -> list[str]:
    from hashbench.jobs.job import describe

    job, searched = repeated.claim.job, repeated.claim.searched
    setting = describe({"seed": job.seed} | job.build | ({"k": searched.k} | searched.search if searched else {}))
    line = ["ok" if repeated.agrees else "DIFFERS", job.method.name, job.dataset.name, setting]
    if (worst := repeated.deviation) is None:
        return [*line, repeated.problem, "", "", ""]
    return [*line, worst.name, *(f"{value:,.4f}" for value in (worst.claimed, worst.found, worst.tolerance))]
