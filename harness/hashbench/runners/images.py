"""What the container runners share: building the images that are missing, and finding those that no run would use."""

import subprocess
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hashbench.catalogue.methods import PYTHON_VERSIONS, Method
from hashbench.errors import InputError, JobFailure
from hashbench.files import write_text
from hashbench.paths import home
from hashbench.runners.base import LOG_TAIL, BuildListener, Runner, scratch_folder
from hashbench.runners.recipes import PIN_PREFIX, ImageSource, Layer, Recipes, write_context

_BOOKKEEPING = ("-->", "--->", "Removing intermediate", PIN_PREFIX)
_OFFLINE_ADVICE = (
    "Without a registry or a package index, use `hashbench install --base-image IMAGE --wheelhouse DIR`, or run with "
    "--local. `hashbench install --reset` forgets an earlier choice."
)


class BuildFailed(Exception):
    pass


class BuiltImage(NamedTuple):
    tag: str
    """Its id, if it has no tag."""
    label: str
    size: int


class ContainerRunner(Runner):
    version: str

    def __init__(self, gpus: str, source: ImageSource | None) -> None:
        self.recipes = Recipes(source or ImageSource.current(), bool(gpus), self._get_base_id)
        self._base_ids: dict[str, str] = {}

    @abstractmethod
    def image_id(self, tag: str) -> str | None:
        """None if there is no such image."""

    @abstractmethod
    def find_base_id(self, image: str) -> str | None:
        """Return a hash of a base image's content, or None if it is not on this machine."""

    @abstractmethod
    def pull_base(self, image: str) -> None:
        """Download a base image from its registry. Raises BuildFailed."""

    @abstractmethod
    def build(self, layer: Layer, context: Path) -> Iterator[str]:
        """Build an image, giving what the engine prints as it goes. It may move `context`. Raises BuildFailed."""

    @abstractmethod
    def images(self) -> list[BuiltImage]:
        """Those of hashbench, newest first."""

    @abstractmethod
    def remove(self, tag: str) -> str | None:
        """Remove an image. Returns why it is kept, if it is."""

    def layers(self, method: Method) -> list[Layer]:
        """The images that the method needs, in the order of their building."""
        libraries, runtime = self._get_shared_layers(method)
        return [*libraries, runtime, self.recipes.get_method_layer(method)]

    def libraries(self, method: Method) -> str:
        self._require_base(method)
        return self.recipes.get_library_layers(method)[-1].tag.partition(":")[2]

    def is_ready(self, method: Method) -> bool:
        libraries, runtime = self._get_shared_layers(method)
        return all(self.image_id(layer.tag) for layer in (libraries[-1], runtime))

    def prepare(self, method: Method, listener: BuildListener | None = None) -> str:
        self._require_base(method)
        for layer in self.layers(method):
            name = layer.tag.replace(":", "-")
            with FileLock(home("locks") / f"{self.machine.runner}-{name}.lock"):
                if not self.image_id(layer.tag):
                    log = home("logs") / f"{self.machine.runner}-{name}.log"
                    try:
                        self._build_logged(layer, log, listener)
                    except BuildFailed as error:
                        raise _describe_build_failure(error, layer, method, log) from None
        return f"{layer.tag}@{self.image_id(layer.tag)}"

    def stale(self) -> dict[str, int]:
        """The sizes of the images of another base or worker, and of those that a newer one of their method replaces."""
        getters = (self.recipes.get_base_layer, self.recipes.get_runtime_layer)
        current = {get_layer(python).tag for get_layer in getters for python in (None, *PYTHON_VERSIONS)}
        stale, seen = {}, set()
        for image in self.images():
            name = image.tag.partition(":")[0]
            if image.label not in current or not name.startswith("hashbench-") or (name in seen and "-method-" in name):
                stale[image.tag] = image.size
            else:
                seen.add(name)
        return stale

    def _get_shared_layers(self, method: Method) -> tuple[list[Layer], Layer]:
        """Return the images of the method's libraries, and that of the worker."""
        return self.recipes.get_library_layers(method), self.recipes.get_runtime_layer(method.config.python)

    def _get_base_id(self, image: str) -> str:
        """The id is looked up once, so that all the jobs of a run have the same. It is empty for a missing image."""
        if image not in self._base_ids and (found := self.find_base_id(image)):
            self._base_ids[image] = found
        return self._base_ids.get(image, "")

    def _require_base(self, method: Method) -> None:
        """A key depends on the content of the base image, so that must be here before a job is planned."""
        if not self._get_base_id(image := self.recipes.source.get_base_image(method.config.python)):
            try:
                self.pull_base(image)
            except BuildFailed as error:
                raise InputError(f"the base image {image} could not be pulled: {error}\n{_OFFLINE_ADVICE}") from None

    def _build_logged(self, layer: Layer, log: Path, listener: BuildListener | None) -> None:
        pins = []
        with scratch_folder() as scratch, log.open("w", 1, "utf-8") as file:
            (context := scratch / "context").mkdir(0o700)
            write_context(layer, context)
            for line in (line for text in self.build(layer, context) for line in text.splitlines()):
                print(line, file=file)
                if line.startswith(PIN_PREFIX) and layer.wheels is not None:
                    pins.append(line.removeprefix(PIN_PREFIX))
                if listener and line.strip() and not line.strip().startswith(_BOOKKEEPING):
                    listener(log, line.strip())
        if pins:
            write_text(layer.pins_file, "".join(f"{pin}\n" for pin in pins))


def _describe_build_failure(error: BuildFailed, layer: Layer, method: Method, log: Path) -> Exception:
    """A failure of the images that every method needs ends the run. Any other fails the method's jobs."""
    tail = log.read_text("utf-8")[-LOG_TAIL:]
    if layer.label or method.config.python:
        return JobFailure("error", f"its image could not be built: {error}; the log is {log}", tail)
    problem = f"the base image could not be built from {layer.parent}: {error}"
    return InputError(f"{problem}\n{tail[-1500:]}\n{_OFFLINE_ADVICE}")


def printed_by(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Iterator[str]:
    """The lines of a command that builds. Raises BuildFailed."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, errors="replace", **streams) as child:  # type: ignore[call-overload]
        try:
            yield from child.stdout
        except BaseException:
            child.terminate()
            raise
    if child.returncode:
        raise BuildFailed(f"{command[0]} ended with status {child.returncode}")
