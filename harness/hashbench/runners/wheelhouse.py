"""Selecting the wheels that an offline build needs from a directory of wheels."""

import zipfile
from collections.abc import Iterable
from email import message_from_bytes
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hashbench.errors import InputError
from hashbench.keys import digest, file_state

TORCH_PACKAGES = ("torch", "torchvision")


class WheelMetadata(NamedTuple):
    requirements: list[Requirement]
    content_id: str
    """A hash of the names and checksums of the wheel's files."""


def read_metadata(wheel: Path) -> WheelMetadata:
    """Read only the archive's directory and its METADATA file, which is quick for a wheel of any size."""
    return _read_metadata(wheel, file_state(wheel))


@cache
def _read_metadata(wheel: Path, state: str) -> WheelMetadata:
    try:
        with zipfile.ZipFile(wheel) as archive:
            (name,) = (n for n in archive.namelist() if n.count("/") == 1 and n.endswith(".dist-info/METADATA"))
            lines = message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
            checksums = {member.filename: member.CRC for member in archive.infolist()}
        return WheelMetadata([Requirement(line) for line in lines], digest(checksums))
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{wheel} is not a valid wheel: {error}") from None


class Wheelhouse:
    def __init__(self, directory: Path, gpu: bool) -> None:
        self.directory, self.gpu = directory, gpu

    def select_wheels(self, requirements: Iterable[Requirement] | None) -> list[Path]:
        """Return every version of the required packages and of their dependencies, or all wheels for None."""
        if requirements is None:
            return [wheel for wheels in self._wheels_by_package.values() for wheel in wheels]
        pending, visited = list(requirements), set[tuple[str, str]]()
        while pending:
            requirement = pending.pop()
            package = canonicalize_name(requirement.name)
            for extra in ("", *requirement.extras):
                if (package, extra) not in visited:
                    visited.add((package, extra))
                    for wheel in self._wheels_by_package.get(package, ()):
                        pending += (r for r in read_metadata(wheel).requirements if _may_apply(r, extra))
        return [wheel for name, wheels in self._wheels_by_package.items() if (name, "") in visited for wheel in wheels]

    @cached_property
    def _wheels_by_package(self) -> dict[str, list[Path]]:
        """PyTorch's CPU builds are excluded for a GPU, and otherwise replace its CUDA builds."""
        if not self.directory.is_dir():
            raise InputError(
                f"the wheelhouse {self.directory} is not a directory; `hashbench install --reset` unsets it"
            )
        packages: dict[str, list[Path]] = {}
        for wheel in sorted(self.directory.glob("*.whl")):
            packages.setdefault(canonicalize_name(wheel.name.partition("-")[0]), []).append(wheel)
        for name in packages.keys() & TORCH_PACKAGES:
            matching = [wheel for wheel in packages[name] if ("+cpu-" in wheel.name) != self.gpu]
            packages[name] = matching if matching or self.gpu else packages[name]
        return packages


def _may_apply(requirement: Requirement, extra: str) -> bool:
    """The image's platform may differ from the host's, so only a marker's `extra` can exclude a dependency."""
    marker = str(requirement.marker or "")
    return "extra ==" not in marker or f'extra == "{canonicalize_name(extra)}"' in marker
