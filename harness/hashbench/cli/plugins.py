"""The commands for a method's author: `new`, `check` and `install`."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hashbench.cli.options import Gpus, Local, RunnerName, Timeout, chosen_runner
from hashbench.errors import InputError, JobFailure

if TYPE_CHECKING:
    from hashbench.catalogue.methods import Method
    from hashbench.runners.base import Runner


def new(
    name: Annotated[Path, Argument(help="The folder to create. Its name is the method's name.")],
    torch: Annotated[bool, Option("--torch", help="A deep hasher on images, of which you write the loss.")] = False,
) -> None:
    """Write a working plugin folder to start from."""
    from hashbench.catalogue.methods import known_methods
    from hashbench.cli.display import say
    from hashbench.paths import bundled

    if name.exists() and (name.is_file() or any(name.iterdir())):
        raise InputError(f"{name} exists already")
    if name.resolve().name in known_methods():
        raise InputError(f"there is a method called {name.resolve().name} already; choose another name")
    name.mkdir(parents=True, exist_ok=True)
    for file in (bundled("install") / ("new-torch-plugin" if torch else "new-plugin")).glob("*.*"):
        (name / file.name).write_bytes(file.read_bytes())
    folder = shlex.quote(str(name))
    say(f"Wrote {name / 'module.py'} and {name / 'config.yml'}. Edit them, then:")
    say(f"  hashbench check {folder}")
    if torch:
        say(f"  hashbench run --algorithm {folder} --dataset digits --set backbone=null --scores-only --debug")
        say(f"  hashbench run --algorithm {folder} --dataset cifar10-5k --scores-only --verbose")
    else:
        say(f"  hashbench run --algorithm {folder} --algorithm lsh --dataset digits")


def check(
    methods: Annotated[list[str], Argument(metavar="NAME|FOLDER...")],
    runner_name: RunnerName = None,
    local: Local = False,
    timeout: Timeout = 600,
) -> None:
    """Check that methods keep the protocol."""
    from hashbench.catalogue.methods import load_method
    from hashbench.runners import make_runner

    loaded, runner = [load_method(name) for name in methods], make_runner(chosen_runner(runner_name, local))
    verdicts = [passes_checks(method, runner, timeout) for method in loaded]
    raise Exit(0 if all(verdicts) else 1)


def passes_checks(method: Method, runner: Runner, timeout: float) -> bool:
    """Check one method, and show each finding."""
    from hashbench.cli.display import say, show_log
    from hashbench.jobs.conformance import check_method
    from hashbench.jobs.job import Options
    from hashbench.jobs.schedule import with_limits

    options, passes = with_limits(Options(timeout=timeout), runner), True
    for finding in check_method(method, runner, options, partial(_prepare, runner, method)):
        verdict = "FAILED" if finding.failed else finding.status
        advice = f": {finding.advice}" if finding.advice else ""
        say(f"{verdict:7} {method.name}: {finding.check}{advice}")
        if finding.failed:
            show_log(finding.log)
            passes = False
    return passes


def install(
    algorithm: Annotated[
        list[str] | None, Option("--algorithm", "-a", metavar="NAME|FOLDER", help="Repeatable. Default: all.")
    ] = None,
    base_image: Annotated[str | None, Option(help="An image with Python 3.14. It is remembered.")] = None,
    wheelhouse: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Wheels to build from, with no network. Remembered.")
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Forget the base image and wheelhouse given earlier.")] = False,
    runner_name: RunnerName = None,
    gpus: Gpus = "",
) -> None:
    """Build methods' images now, and not on first use."""
    from hashbench.catalogue.methods import known_methods, load_method
    from hashbench.cli.display import say, show_log
    from hashbench.runners import make_runner
    from hashbench.runners.recipes import ImageSource

    if runner_name == "local":
        raise InputError("the local runner has no images")
    methods = [load_method(name) for name in algorithm or known_methods()]
    if reset:
        ImageSource(None, None).remember()
    source, failed = ImageSource.current(base_image, wheelhouse), False
    runner = make_runner(chosen_runner(runner_name, local=False), gpus, source=source)
    for method in methods:
        try:
            image = _prepare(runner, method)
            say(f"ok      {method.name}: {image.partition('@')[0]}")
        except JobFailure as failure:
            say(f"FAILED  {method.name}: {failure}")
            show_log(failure.log)
            failed = True
    if base_image or wheelhouse:
        source.remember()
    raise Exit(int(failed))


def _prepare(runner: Runner, method: Method) -> str:
    """Build the method's environment, showing how that goes."""
    from hashbench.cli.progress import shown

    with shown(method.name, "preparing its environment") as display:
        return runner.prepare(method, partial(display.building, method.name))
