"""`hashbench tune`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hashbench.cli.options import Gpus, Local, Memory, Parallelism, RunnerName, Timeout, Verbose, chosen_runner
from hashbench.errors import InputError


def tune(
    algorithm: Annotated[list[str], Option("--algorithm", "-a", metavar="NAME|FOLDER", help="Repeatable.")],
    dataset: Annotated[list[str], Option("--dataset", "-d", metavar="NAME|FILE", help="Repeatable.")],
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="NAME=A,B", help="Values to try. Default: each method's own grid.")
    ] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Default: the dataset's headline score.")] = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds to average.")] = 1,
    first_seed: Annotated[int, Option(min=0, max=2**31, help="The first of them.")] = 0,
    output: Annotated[Path, Option("--output", "-o", help="The study that gets the winners.")] = Path("tuned.yml"),
    results: Annotated[Path, Option(metavar="DIR", help="Where the trials are kept.")] = Path("tuning"),
    runner: RunnerName = None,
    local: Local = False,
    parallelism: Parallelism = 1,
    timeout: Timeout = 7200,
    memory: Memory = 0,
    gpus: Gpus = "",
    verbose: Verbose = False,
) -> None:
    """Choose each method's parameters on validation queries, for each code length."""
    from hashbench import api, tuning
    from hashbench.cli.display import say, show_table
    from hashbench.cli.progress import RunDisplay
    from hashbench.jobs.job import ClusterOptions, Options, describe
    from hashbench.jobs.plan import parse_overrides
    from hashbench.results.store import Store

    store, options = Store(results), Options(None, timeout, int(memory * 2**30), parallelism)
    if output.suffix.lower() not in (".yml", ".yaml"):
        raise InputError(f"{output} must end in .yml")
    tuning.earlier_winners(output)  # a file that cannot take the winners is refused before the work
    with RunDisplay(verbose) as reporter:
        (request,) = api.requests(algorithm, dataset, None, reporter)
        request = api.narrowed(request, parse_overrides(overrides or []), seeds=seeds, first_seed=first_seed)
        trials = tuning.on_validation(request, metric)
        requests = [trial for trial, _ in trials]
        for data in (trial.datasets[0] for trial in requests):
            test_remarks = data.with_split("test").protocol.remarks(data.collection)
            for remark in data.protocol.remarks(data.collection):
                if remark not in test_remarks:
                    reporter.note(f"{data.name}: {remark}")
        api.run_requests(requests, store, chosen_runner(runner, local), gpus, ClusterOptions(), options, reporter)
    arguments = {method.name: given for method, given in zip(request.methods, dict.fromkeys(algorithm), strict=True)}
    parts = []
    for trial, score in trials:
        name = trial.datasets[0].name
        outcomes = [outcome for outcome in reporter.outcomes if outcome.job.dataset.name == name]
        tried = tuning.candidates(api.rows_of(outcomes, store), score, seeds)
        parts += tuning.winners(tried, outcomes, score, arguments)
        tried = tried.assign(won=~tried.contest.duplicated()).sort_values("contest", kind="stable")
        lines = [
            [row.algorithm, describe(json.loads(row.params)), f"{row.mean:.4f}", "winner" if row.won else ""]
            for row in tried.itertuples()
        ]
        show_table(f"{name}, on validation queries", ["algorithm", "parameters", score.name, ""], lines)
    if not parts:
        raise InputError("no setting has a score, so nothing is written")
    tuning.write_study(parts, output)
    say(f"Wrote {len(parts)} winner(s) to {output}. Next: hashbench run --study {shlex.quote(str(output))} --seeds 3")
    raise Exit(1 if any(outcome.failed for outcome in reporter.outcomes) else 0)
