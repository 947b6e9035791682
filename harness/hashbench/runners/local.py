"""The local runner: the worker as a subprocess. It is pinned and watched, but not confined."""

import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hashbench.catalogue.methods import Method
from hashbench.errors import InputError
from hashbench.keys import digest
from hashbench.runners.base import BuildListener, Launch, Process, Runner, write_files
from hashbench.runners.machine import separate_cores, this_machine
from hashbench.runners.piped import PipedProcess, visible_gpus
from hashbench.runners.worker_files import worker_files
from hashbench.runtime.hardware import own_cpus

# All that a worker inherits: where programs, libraries and the user's files are. Nothing here tunes anything.
_INHERITED = ("PATH", "HOME", "USER", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONUSERBASE")


@cache
def _installed(name: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name)
    return None


@cache
def _dependencies(name: str) -> list[str]:
    requirements = map(Requirement, metadata.requires(name) or ()) if _installed(name) else ()
    return [needed.name for needed in requirements if not needed.marker or needed.marker.evaluate({"extra": ""})]


def missing_requirement(method: Method) -> str | None:
    """The first of its requirements that this Python does not meet."""
    for needed in method.requirements:
        version = _installed(needed.name)
        applies = needed.marker is None or needed.marker.evaluate()
        if applies and (version is None or not needed.specifier.contains(version, prereleases=True)):
            return str(needed)
    return None


class LocalRunner(Runner):
    def __init__(self, gpus: str = "") -> None:
        if os.name != "posix":
            raise InputError("--local needs Linux or macOS; on Windows use Docker or WSL")
        self.cores, self.memory = separate_cores(own_cpus()), psutil.virtual_memory().total
        self.machine = this_machine("local", gpus, os.cpu_count() or 1, self.memory)

    def libraries(self, method: Method) -> str:
        versions, waiting = dict[str, str | None](), ["numpy", "numba", *(r.name for r in method.requirements)]
        while waiting:
            if (name := canonicalize_name(waiting.pop())) not in versions:
                versions[name] = _installed(name)
                waiting += _dependencies(name)
        return digest(platform.python_version(), versions)

    def missing_library(self, method: Method) -> str | None:
        needed = missing_requirement(method)
        if needed and method.config.python not in (None, "{}.{}".format(*sys.version_info)):
            return f"it needs {needed} on Python {method.config.python}, so run it in a container, without --local"
        return needed and f"with --local it needs `pip install '{needed}'`; in a container its image has that"

    def prepare(self, method: Method, listener: BuildListener | None = None) -> str:
        from hashbench.learning.kernels import cache_folder

        self._kernels = cache_folder()
        return "local"

    def start(self, launch: Launch) -> Process:
        return _Subprocess(launch, self._kernels, self.machine.gpus)


def _environment(launch: Launch, package: Path, temporary: Path, gpus: str) -> dict[str, str]:
    """The worker's copy of the package comes first on its path, so the host's part cannot be imported."""
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ} | launch.environment
    libraries = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]  # noqa: PTH100
    paths = {"PYTHONPATH": os.pathsep.join([str(package), *libraries]), "TMPDIR": str(temporary)}
    return variables | paths | visible_gpus(gpus)


class _Subprocess(PipedProcess):
    def __init__(self, launch: Launch, kernels: Path, gpus: str) -> None:
        own = launch.private_folder()
        self.plugin_folder = str(write_files(own / "plugin", launch.method.code_files))
        self.mounts = {path: str(path) for path in launch.inputs}
        package, temporary = write_files(own / "package", worker_files()), own / "tmp"
        temporary.mkdir()
        command = [sys.executable, "-P", "-m", "hashbench.runtime", str(kernels)]
        super().__init__(command, launch.memory, temporary, _environment(launch, package, temporary, gpus))
