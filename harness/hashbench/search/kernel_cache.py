"""Where compiled kernels are kept, and whether what is kept there is whole.

Numba's own cache goes by a file's path, and misses a change to the helpers that are compiled into a kernel. This one
goes by the content of the search library, the files beside the kernel, and the constants and helpers that the kernel
reaches, wherever they come from. So a copy of the package finds the same kernels, and any edit compiles them again.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba import config

from hashbench.search.frozen_values import serialize_frozen_values


def _hash(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


@cache
def _hash_of_compiled_code(folder: Path) -> str:
    return _hash(path.read_bytes() for path in sorted(folder.glob("*.py")) if path.is_file())


def cache_folder() -> Path:
    """The folder of all the kernels that build on this search library."""
    name = _hash_of_compiled_code(Path(__file__).parent)
    if root := os.environ.get("HASHBENCH_KERNELS"):
        return Path(root, name)
    from platformdirs import user_cache_path  # workers are given the folder, and lack this library

    return user_cache_path("hashbench") / "kernels" / name


@cache
def _folder_of(function: Callable[..., Any]) -> Path:
    """Loading a kernel imports its module by name, so the same code under another name has its own copy."""
    source = Path(function.__code__.co_filename)
    name = f"{function.__module__}.{function.__name__}-{_hash(serialize_frozen_values(function, set()))}"
    return cache_folder() / _hash_of_compiled_code(source.parent) / name


class ContentLocator:
    """What Numba asks of a cache locator."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> Self:
        return cls(_folder_of(function))

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return ""  # the folder's name says it all

    def get_disambiguator(self) -> str:
        return ""


@contextmanager
def cached_by_content(function: Callable[..., Any]) -> Iterator[None]:
    """Round the compilation of a kernel. A damaged copy is dropped first, since loading it could crash."""
    folder = _folder_of(function)
    checksum = folder / "checksum"

    def files() -> list[Path]:
        return sorted(folder.glob("*.nb[ic]"))

    def actual() -> bytes:
        return _hash(path.read_bytes() for path in files()).encode()

    with suppress(FileNotFoundError):  # it is not compiled yet, or another process is replacing it
        if checksum.read_bytes() != actual():
            for path in files():
                path.unlink(missing_ok=True)
    users_locators, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}.ContentLocator"
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = users_locators
    with suppress(FileNotFoundError):
        if not checksum.exists() or checksum.read_bytes() != actual():
            checksum.write_bytes(actual())
