"""Starting a worker, in a container or as a subprocess, and talking to it."""

from importlib import import_module
from typing import TYPE_CHECKING

from hashbench.errors import unknown

if TYPE_CHECKING:
    from hashbench.runners.base import Runner

RUNNERS = {"docker": "DockerRunner", "podman": "PodmanRunner", "apptainer": "ApptainerRunner", "local": "LocalRunner"}
"""Each name is a module here, with that class in it."""
DEFAULT_RUNNER = "docker"


def make_runner(name: str, gpus: str = "", **options: object) -> Runner:
    """One runner never stands in for another, since `local` would run a stranger's code unconfined."""
    if name not in RUNNERS:
        raise unknown("runner", name, RUNNERS)
    return getattr(import_module(f"{__name__}.{name}"), RUNNERS[name])(gpus, **options)
