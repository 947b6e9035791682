"""Finding methods and reading their folders. Nothing here imports or runs a method's code."""

import ast
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hashbench.data.protocol import Mode
from hashbench.declarations import Declaration, read_mapping, validated
from hashbench.errors import InputError, unknown
from hashbench.paths import OUTPUT_MARKER, bundled

ENTRY_POINTS = "hashbench.algorithms"
MAX_FILES, MAX_PLUGIN_BYTES = 10_000, 1 << 30
_LABEL_FIELDS = ("labels", "labelled", "labelled_ids")
Grid = dict[str, list[Any]]
PythonVersion = Literal["3.13", "3.14", "3.15"]
PYTHON_VERSIONS: tuple[str, ...] = get_args(PythonVersion)
"""Those on which a worker runs."""


def as_grid(grid: dict[str, Any]) -> Grid:
    """Check a grid, and give each name a list of values."""
    lists = {name: values if isinstance(values, list) else [values] for name, values in grid.items()}
    for name, values in lists.items():
        if not name.isidentifier():
            raise ValueError(f"{name!r} cannot be the name of an argument")
        if name in ("seed", "k"):
            raise ValueError(f"{name} is set by the harness: use {'--seeds' if name == 'seed' else '-k'}")
        if not values:
            raise ValueError(f"{name} has no values")
        for value in values:
            for item in value if isinstance(value, list) else [value]:
                if not (math.isfinite(item) if isinstance(item, float) else isinstance(item, int | str | None)):
                    raise ValueError(f"{name} takes finite numbers, text, true, false, null or lists of them")
    return lists


class Grids(Declaration):
    """Arguments to try: `build` for the constructor, `search` for `query`."""

    build: Annotated[dict[str, Any], AfterValidator(as_grid)] = Field(default_factory=dict)
    search: Annotated[dict[str, Any], AfterValidator(as_grid)] = Field(default_factory=dict)


class Config(Grids):
    """A method's config.yml."""

    class_name: str = Field(alias="class", pattern=r"^[^\W\d]\w*$")
    summary: str = ""
    citation: str = ""
    link: str = Field("", pattern=r"^(https?://\S+)?$")
    family: str = "contributed"
    supervision: Literal["none", "labels"] = "none"
    extra_labels: bool = False
    images: bool = False
    seeded: bool = True
    python: Annotated[PythonVersion, BeforeValidator(str)] | None = None
    distances: list[Literal["euclidean", "angular", "ip", "hamming"]] = Field(default_factory=list)
    modes: list[Mode] = Field(default=["static", "stream"], min_length=1)
    static: Grids = Grids()
    stream: Grids = Grids()

    @model_validator(mode="after")
    def _check_supervision(self) -> Self:
        if self.extra_labels and self.supervision == "none":
            raise ValueError("`extra_labels: true` needs `supervision: labels`")
        return self

    def grids(self, mode: Mode) -> tuple[Grid, Grid]:
        """The build and search grids on one kind of dataset."""
        own = self.static if mode == "static" else self.stream
        return self.build | own.build, self.search | own.search


@dataclass(frozen=True)
class Method:
    """A plugin folder as it was when read, so that an edit during a run cannot end up under the old key."""

    name: str
    config: Config
    files: dict[str, bytes]
    folder: Path
    known: bool = False
    """Whether `--algorithm` finds it by name."""

    @property
    def gets_labels(self) -> bool:
        return self.config.supervision == "labels"

    @cached_property
    def undeclared_labels_note(self) -> str:
        """Advice for a method whose code seems to read labels that it is not given. Otherwise it is empty."""
        if self.gets_labels:
            return ""
        for source in (content for name, content in self.files.items() if name.endswith(".py")):
            with suppress(SyntaxError, ValueError, RecursionError):
                attributes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute))
                if any(node.attr in _LABEL_FIELDS and getattr(node.value, "id", "") == "batch" for node in attributes):
                    return "it reads batch.labels, which is empty unless config.yml has `supervision: labels`"
        return ""

    def backbone(self, build: dict[str, Any]) -> str | None:
        """The pretrained model that the host must supply: the build parameter `backbone`, where it is set."""
        return str(build["backbone"]) if build.get("backbone") else None

    def needs_images(self, build: dict[str, Any]) -> bool:
        return self.config.images or self.backbone(build) is not None

    def unsuited(self, build: dict[str, Any], mode: Mode, distance: str, labels: bool, images: bool) -> str | None:
        """Why it cannot run on data of this kind, which has or lacks labels and images, if it cannot."""
        if mode not in self.config.modes:
            return f"it does not run on {mode} datasets"
        if self.config.distances and distance not in self.config.distances:
            return f"it does not take the {distance} distance"
        if self.gets_labels and not labels:
            return "it needs labels, and the data has none"
        if self.needs_images(build) and not images:
            advice = "`hashbench features --keep-images SIZE` stores them"
            advice += "" if self.config.images else ", and with backbone=null it learns from the features"
            return f"it needs images, and the data has none; {advice}"
        return None

    @cached_property
    def code_files(self) -> dict[str, bytes]:
        """What the worker gets. Grids and prose are left out, so that changing them repeats no finished job."""
        return {name: data for name, data in self.files.items() if name != "config.yml" and not name.endswith(".md")}

    @cached_property
    def requirements(self) -> list[Requirement]:
        """The libraries that requirements.txt names. Its options and addresses are left to pip."""
        found = []
        for line in self._requirement_lines:
            with suppress(InvalidRequirement):
                found.append(Requirement(line))
        return found

    @property
    def has_pip_options(self) -> bool:
        """Whether requirements.txt has lines that `requirements` leaves out."""
        return len(self.requirements) < len(self._requirement_lines)

    @cached_property
    def _requirement_lines(self) -> list[str]:
        lines = self.files.get("requirements.txt", b"").decode("utf-8-sig", errors="replace").splitlines()
        return [text for line in lines if (text := f" {line}".partition(" #")[0].strip())]


def known_methods() -> dict[str, Path]:
    """The folders of the bundled methods, and of those that installed packages announce, by name."""
    folders = {folder.parent.name: folder.parent for folder in sorted(bundled("algorithms").glob("*/config.yml"))}
    for entry in entry_points(group=ENTRY_POINTS):
        top, *rest = entry.module.split(".")
        finders = (finder.find_spec(top, None) for finder in sys.meta_path)
        spec = next((spec for spec in finders if spec and spec.submodule_search_locations), None)
        if spec and spec.submodule_search_locations:
            folders.setdefault(entry.name, Path(next(iter(spec.submodule_search_locations)), *rest))
    return folders


def load_method(name_or_folder: str) -> Method:
    """A known method by name, or any plugin folder by path."""
    known, folder = known_methods(), Path(name_or_folder).expanduser()
    for name in (name_or_folder, *([] if folder.exists() else [name_or_folder.lower()])):
        if name in known:
            return replace(read_method(name, known[name]), known=True)
    if folder.is_dir():
        return read_method(folder.resolve().name, folder)
    if folder.exists() or os.sep in name_or_folder:
        raise InputError(f"{name_or_folder} is not a folder; a plugin is a folder with config.yml and module.py")
    raise unknown("algorithm", name_or_folder, known)


def read_method(name: str, folder: Path) -> Method:
    for required in ("config.yml", "module.py"):
        if not (folder / required).is_file():
            raise InputError(f"{folder} has no {required}; `hashbench new NAME` writes a working plugin")
    config = validated(Config, read_mapping(folder / "config.yml"), folder / "config.yml")
    files, size = dict[str, bytes](), 0
    for path in _plugin_files(folder):
        size += path.stat().st_size
        if len(files) == MAX_FILES or size > MAX_PLUGIN_BYTES:
            limit = f"{MAX_FILES:,} files and {MAX_PLUGIN_BYTES >> 30} GiB"
            raise InputError(f"{folder} is over the limit for a plugin: {limit}")
        files[path.relative_to(folder).as_posix()] = path.read_bytes()
    if not re.search(rf"import \*|\b{config.class_name}\b", files["module.py"].decode(errors="replace")):
        raise InputError(f"{folder / 'config.yml'} names the class {config.class_name}, which is not in module.py")
    return Method(name, config, files, folder.resolve())


def _plugin_files(folder: Path) -> Iterator[Path]:
    """A plugin's files, without hidden ones, environments, hashbench's output, or collections (they hold labels)."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".hdf5":
            continue
        if path.is_symlink():
            raise InputError(f"{path} is a link; a plugin must hold its own files, or it could read any of yours")
        if path.is_file():
            yield path
        elif path.is_dir() and not any((path / marker).exists() for marker in (OUTPUT_MARKER, "pyvenv.cfg")):
            yield from _plugin_files(path)
