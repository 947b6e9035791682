"""What each image is built from, for any engine. A tag is a hash of an image's inputs, so nothing is built twice.

The base has Python, NumPy and Numba. One line of images adds a method's Dockerfile and requirements to it, and another
adds the worker. The method's own image joins the two, so a change to the worker installs no library again.
"""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hashbench.catalogue.methods import Method
from hashbench.errors import InputError
from hashbench.files import write_text
from hashbench.keys import digest, digest_files
from hashbench.paths import bundled, home
from hashbench.runners.base import write_files
from hashbench.runners.machine import cpu_name
from hashbench.runners.wheelhouse import TORCH_PACKAGES, Wheelhouse, read_metadata
from hashbench.runners.worker_files import worker_files

LABEL = "hashbench.image"
DEFAULT_PYTHON = "3.14"
CPU_TORCH = "https://download.pytorch.org/whl/cpu"
"""PyTorch's own builds without CUDA. Their versions end in +cpu, so pip prefers them to the usual ones."""
PIN_PREFIX = "hashbench-pin "
"""Starts each line of a build's output that names an installed library and its version."""


@dataclass(frozen=True)
class ImageSource:
    """What images are built from. `hashbench install` remembers it; the two environment variables come first."""

    base_image: str | None
    """None is the official image of each method's Python version."""
    wheelhouse: str | None

    @classmethod
    def current(cls, base_image: str | None = None, wheelhouse: Path | None = None) -> ImageSource:
        file = home("docker") / "source.json"
        try:
            remembered = json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError:
            raise InputError(f"{file} is damaged; `hashbench install --reset` starts afresh") from None
        image = base_image or os.environ.get("HASHBENCH_BASE_IMAGE") or remembered.get("base_image")
        image = str(Path(image).resolve()) if image and Path(image).suffix and Path(image).is_file() else image
        folder = wheelhouse or os.environ.get("HASHBENCH_WHEELHOUSE") or remembered.get("wheelhouse")
        return cls(image or None, str(Path(folder).resolve()) if folder else None)

    def get_base_image(self, python: str | None = None) -> str:
        return self.base_image or f"docker.io/library/python:{python or DEFAULT_PYTHON}-slim"

    def remember(self) -> None:
        write_text(home("docker") / "source.json", json.dumps(vars(self)))


@dataclass(frozen=True)
class Layer:
    """One Dockerfile on top of a parent image."""

    name: str
    parent: str
    files: Mapping[str, bytes]
    wheels: tuple[Path, ...] | None = None
    """The wheels that it needs from a wheelhouse. None if it installs no libraries."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The build arguments that change what it holds."""
    input_ids: tuple[str, ...] = ()
    """Identifies what else changes it: the content of a foreign parent or of the wheels, or the processor."""
    label: str = ""
    """The tag of the image that must be current for this one to be. Empty if that is this image itself."""

    @cached_property
    def tag(self) -> str:
        key = digest(self.parent, dict(self.arguments), digest_files(self.files), self.input_ids)
        return f"hashbench-{self.name}:{key}"

    @property
    def pins_file(self) -> Path:
        """The library versions that its first build installed. A rebuild under the same tag installs those again."""
        return home("pins") / f"{self.tag.replace(':', '-')}.txt"


def _install_file(name: str) -> bytes:
    return (bundled("install") / name).read_bytes()


def _constraints_for(method: Method) -> bytes:
    """The pinned versions, but for the libraries that the method pins itself."""
    own: set[str] = {canonicalize_name(needed.name) for needed in method.requirements if needed.specifier}
    for pair in ({"numba", "llvmlite"}, {"torch", "torchvision"}):  # each version of one needs its own of the other
        if own & pair:
            own |= pair
    lines = [line for line in _install_file("constraints.txt").decode().splitlines() if not line.startswith("#")]
    return "".join(f"{line}\n" for line in lines if canonicalize_name(Requirement(line).name) not in own).encode()


class Recipes:
    """`get_content_id` identifies what a base image holds, given its name. `python` is a method's declared version."""

    def __init__(self, source: ImageSource, gpu: bool, get_content_id: Callable[[str], str]) -> None:
        self.source, self.gpu, self._get_content_id, self._processor = source, gpu, get_content_id, cpu_name()
        self._wheelhouse = None if source.wheelhouse is None else Wheelhouse(Path(source.wheelhouse), gpu)

    def get_base_layer(self, python: str | None = None) -> Layer:
        """Its libraries are all pinned, so its tag does not depend on the wheelhouse."""
        files = {name: _install_file(name) for name in ("Dockerfile", "requirements.txt", "constraints.txt")}
        wheels = self._select_wheels([Requirement("numba")])
        image, arguments = self.source.get_base_image(python), {"PYTHON": f"python{python or 3}"}
        return Layer("base", image, files, wheels, arguments, input_ids=(self._get_content_id(image),))

    def get_runtime_layer(self, python: str | None = None) -> Layer:
        files = {f"package/{name}": content for name, content in worker_files().items()}
        files["Dockerfile"] = _install_file("runtime.Dockerfile")
        return Layer("runtime", self.get_base_layer(python).tag, files, arguments={"PROCESSOR": self._processor})

    def get_library_layers(self, method: Method) -> list[Layer]:
        """The images under the method's own, which have nothing of this package in them."""
        base, files = self.get_base_layer(method.config.python), method.code_files
        layers = [base]
        if "Dockerfile" in files:  # it may compile for this processor, or supply the compiler with which pip does
            layers.append(Layer("system", base.tag, files, input_ids=(self._processor,), label=base.tag))
        if "requirements.txt" in files:
            context = {
                "Dockerfile": _install_file("requirements.Dockerfile"),
                "requirements.txt": files["requirements.txt"],
                "constraints.txt": _constraints_for(method),
            }
            wheels = self._select_wheels(None if method.has_pip_options else method.requirements)
            wheel_ids = tuple(read_metadata(wheel).content_id for wheel in wheels)
            arguments = {"DEVICE": "gpu" if self.gpu else "cpu"}
            layers.append(Layer("libraries", layers[-1].tag, context, wheels, arguments, wheel_ids, base.tag))
        return layers

    def get_method_layer(self, method: Method) -> Layer:
        name = "-".join("".join(c if c.isascii() and c.isalnum() else " " for c in method.name.lower()[:60]).split())
        context = {f"plugin/{path}": content for path, content in method.code_files.items()}
        context["Dockerfile"] = _install_file("method.Dockerfile")
        parent, runtime = self.get_library_layers(method)[-1].tag, self.get_runtime_layer(method.config.python).tag
        arguments = {"RUNTIME_IMAGE": runtime}
        return Layer(f"method-{name or 'unnamed'}", parent, context, arguments=arguments, label=runtime)

    def get_build_arguments(self, layer: Layer) -> dict[str, str]:
        options = ""
        if self.source.wheelhouse is not None:
            options = "--no-index"
        elif layer.arguments.get("DEVICE") == "cpu":
            options = " ".join(f"--find-links {CPU_TORCH}/{name}/" for name in TORCH_PACKAGES)
        return {"BASE_IMAGE": layer.parent, "PIP_OPTIONS": options, **layer.arguments}

    def _select_wheels(self, requirements: list[Requirement] | None) -> tuple[Path, ...]:
        return tuple(self._wheelhouse.select_wheels(requirements)) if self._wheelhouse else ()


def write_context(layer: Layer, directory: Path) -> None:
    files = dict(layer.files) if layer.wheels is None else {**layer.files, "wheels/.keep": b""}
    if layer.pins_file.exists():
        files["constraints.txt"] += layer.pins_file.read_bytes()
    write_files(directory, files)
    for wheel in layer.wheels or ():
        shutil.copyfile(wheel, directory / "wheels" / wheel.name)
    for path in directory.rglob("*"):  # whatever the umask, the container's user must read them
        path.chmod(0o755)
