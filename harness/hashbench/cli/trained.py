"""What is taken from one trained method: `hashbench codes`, and the features of `features --from-method`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hashbench.cli.options import Gpus, Local, RunnerName, Timeout, chosen_runner
from hashbench.errors import InputError, JobFailure

if TYPE_CHECKING:
    from hashbench.jobs.job import Job, Options
    from hashbench.runners.base import Runner


def codes(
    algorithm: Annotated[str, Option("--algorithm", "-a", metavar="NAME|FOLDER", help="A hasher.")],
    dataset: Annotated[str, Option("--dataset", "-d", metavar="NAME|FILE", help="A static dataset.")],
    output: Annotated[Path, Option("--output", "-o", help="An .npz or .mat file.")] = Path("codes.npz"),
    overrides: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Its parameters.")] = None,
    seed: Annotated[int, Option(min=0, max=2**31)] = 0,
    runner: RunnerName = None,
    local: Local = False,
    gpus: Gpus = "",
    timeout: Timeout = 86_400,
) -> None:
    """Write a hasher's codes of the database and the queries. A model that a run has trained is used again."""
    from hashbench.cli.display import say
    from hashbench.jobs.codes import SUFFIXES, write_codes

    if output.suffix.lower() not in SUFFIXES:
        raise InputError(f"{output} must end in {' or '.join(SUFFIXES)}")
    write_from(
        write_codes, algorithm, dataset, overrides or [], chosen_runner(runner, local), gpus, timeout, output, seed
    )
    say(f"Wrote {output}")


def write_from(
    write: Callable[[Job, Runner, Options, Path], None],
    name: str,
    dataset: str,
    overrides: list[str],
    runner_name: str,
    gpus: str,
    timeout: float,
    target: Path,
    seed: int = 0,
) -> None:
    """Plan the one job that the arguments name, and have `write` make the target from it."""
    from hashbench.api import narrowed
    from hashbench.catalogue.datasets import load_dataset
    from hashbench.catalogue.methods import load_method
    from hashbench.cli.display import show_log, warn
    from hashbench.cli.progress import shown
    from hashbench.jobs.job import Options, describe
    from hashbench.jobs.plan import Request, parse_overrides, plan
    from hashbench.jobs.schedule import with_limits
    from hashbench.runners import make_runner

    runner = make_runner(runner_name, gpus)
    request = Request([load_method(name)], [load_dataset(dataset)])
    job, *others = plan(narrowed(request, parse_overrides(overrides), first_seed=seed), runner)
    if others:
        choice = {
            own: value for own, value in job.info.build.items() if any(o.info.build[own] != value for o in others)
        }
        example = describe(choice).replace(" ", " --set ")
        raise InputError(f"{name} has {1 + len(others)} sets of parameters; choose one, as in --set {example}")
    try:
        with shown(str(job), "training, or loading its model"):
            write(job, runner, with_limits(Options(timeout=timeout), runner), target)
    except JobFailure as failure:
        warn(f"{failure.status}: {job}: {failure}")
        show_log(failure.log)
        raise Exit(1) from None
