"""Where things are: the folders that ship with the package, the cache and the user's sources."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent
OUTPUT_MARKER = ".hashbench"
"""A file in each folder that hashbench fills, so that results inside a plugin's folder never count as its code."""


def bundled(name: str) -> Path:
    """algorithms, datasets, install, results or website: inside an installed wheel, or at the top of a checkout."""
    inside = PACKAGE / "bundled"
    return (inside if inside.is_dir() else PACKAGE.parents[1]) / name


def home(name: str) -> Path:
    """A folder of the cache, created on demand."""
    folder = Path(os.environ.get("HASHBENCH_HOME") or user_cache_path("hashbench")).expanduser().resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def sources() -> Path | None:
    """The folder that is looked in before any download."""
    folder = os.environ.get("HASHBENCH_SOURCES")
    return Path(folder).expanduser().resolve() if folder else None
