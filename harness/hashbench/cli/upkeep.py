"""The commands that look after a machine: `doctor` and `prune`."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from hashbench.cli.options import RESULTS, Results
from hashbench.errors import InputError

if TYPE_CHECKING:
    from hashbench.runners.images import ContainerRunner

Leftover = tuple[str, int, Callable[[], object]]


def doctor() -> None:
    """Explain this machine: processor, engine, images, GPU and data."""
    from hashbench.cli.display import show_table

    show_table("This machine", ["part", "state"], [*_hardware(), *_engines(), *_data()])


def _hardware() -> Iterator[tuple[str, str]]:
    import subprocess
    from importlib.util import find_spec

    import psutil

    from hashbench.runners.machine import cpu_features, cpu_name, separate_cores
    from hashbench.runtime.hardware import own_cpus

    yield "processor", f"{cpu_name()}: {', '.join(cpu_features())}"
    yield "capacity", f"{len(separate_cores(own_cpus()))} jobs at once, {psutil.virtual_memory().total / 2**30:.1f} GiB"
    tool = shutil.which("nvidia-smi")
    gpus = subprocess.run([tool, "--list-gpus"], capture_output=True, text=True, check=False).stdout if tool else ""
    yield "GPU", gpus.strip() or "none found; everything runs without one"
    for extra, module in (("deep", "transformers"), ("timm", "timm"), ("cluster", "dask_jobqueue")):
        yield f"extra `{extra}`", "installed" if find_spec(module) else "not installed"


def _container_runners() -> Iterator[tuple[str, ContainerRunner | InputError]]:
    from hashbench.runners import RUNNERS, make_runner

    for name in RUNNERS:
        if name != "local":
            try:
                yield name.capitalize(), cast("ContainerRunner", make_runner(name))
            except InputError as error:
                yield name.capitalize(), error


def _engines() -> Iterator[tuple[str, str]]:
    from hashbench.catalogue.methods import known_methods, load_method
    from hashbench.runners.recipes import ImageSource

    for name, runner in _container_runners():
        if isinstance(runner, InputError):
            yield name, str(runner)
            continue
        yield name, f"version {runner.version}, {runner.machine.cores} CPUs, {runner.machine.memory_gib} GiB"
        present = {image.tag for image in runner.images()}
        built = [own for own in known_methods() if runner.layers(load_method(own))[-1].tag in present]
        yield "  images built", ", ".join(built) or "none"
        yield "  built on first use", ", ".join(own for own in known_methods() if own not in built) or "none"
    source = ImageSource.current()
    yield "base image", f"{source.get_base_image()}, with {source.wheelhouse or 'libraries from the package index'}"
    yield "Slurm", shutil.which("sbatch") or "there is no `sbatch` command"


def _data() -> Iterator[tuple[str, str]]:
    from hashbench.paths import home, sources
    from hashbench.sources.public.named import COLLECTIONS, existing_collection

    yield "cache", f"{home('')} ({shutil.disk_usage(home('')).free / 1e9:.0f} GB free)"
    folder = sources()
    yield "sources", f"{folder}{'' if folder.is_dir() else ' (missing)'}" if folder else "HASHBENCH_SOURCES is not set"
    for name in COLLECTIONS:
        yield name, str(existing_collection(name) or "not prepared; the first run makes it, or says what it needs")


def prune(
    results: Results = RESULTS,
    delete: Annotated[bool, Option("--delete", help="Delete what is listed.")] = False,
    cache: Annotated[bool, Option("--cache", help="Also list saved models, kernels and copies of features.")] = False,
) -> None:
    """List stale results and images. Nothing is deleted without --delete."""
    from hashbench.cli.display import say
    from hashbench.paths import home
    from hashbench.results.contents import read_contents

    contents = read_contents(results)
    stale = {path.parent for path in contents.stale} - {path.parent for path in contents.current}
    folders = [path for path in sorted(stale) if path.is_dir()]  # a published table keeps its stale rows
    if cache:
        folders += [home(name) for name in ("features", "shards", "trained", "compiled")]
    leftovers = [*map(_folder, folders), *_images()]
    for name, size, remove in leftovers:
        say(f"{size / 1e6:9.1f} MB  {name}")
        if delete:
            remove()
    if not leftovers:
        say("Nothing is stale.")
    else:
        say(f"Deleted these {len(leftovers)}." if delete else f"Add --delete to delete these {len(leftovers)}.")


def _folder(folder: Path) -> Leftover:
    return str(folder), sum(path.stat().st_size for path in folder.rglob("*")), partial(shutil.rmtree, folder)


def _images() -> Iterator[Leftover]:
    from hashbench.cli.display import warn

    def remove(runner: ContainerRunner, tag: str) -> None:
        if reason := runner.remove(tag):
            warn(f"{tag} is kept: {reason}")

    runners = {name: runner for name, runner in _container_runners() if not isinstance(runner, InputError)}
    if not runners:
        warn("no container engine answers, so images are not listed")
    for name, runner in runners.items():
        for tag, size in runner.stale().items():
            yield f"{name} image {tag}", size, partial(remove, runner, tag)
