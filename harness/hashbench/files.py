"""Writing files whole or not at all, and caching them."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from hashbench.keys import file_checksum


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A path to write to, which replaces `target` once the block has ended well and the data is on disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write a text file atomically."""
    with atomically(target) as partial:
        partial.write_text(text, encoding="utf-8")


def cached(target: Path, write: Callable[[Path], object], costly: bool = False) -> Path:
    """`target`, written first if it is missing or damaged. Of several processes, one writes and the others wait.

    A `costly` file that has no checksum yet is taken as it is.
    """
    if not is_whole(target):
        with FileLock(target.with_name(f".{target.name}.lock")):
            for abandoned in target.parent.glob(f".{target.name}.*.partial"):
                abandoned.unlink()
            if costly:
                adopt(target)
            if not is_whole(target):
                with atomically(target) as partial:
                    write(partial)
                    write_text(_checksum_file(target), file_checksum(partial))
    return target


def is_whole(path: Path) -> bool:
    """Whether a cached file is as it was written."""
    try:
        return _checksum_file(path).read_bytes() == file_checksum(path).encode()
    except FileNotFoundError:
        return False


def adopt(path: Path, replace: bool = False) -> None:
    """Take a file that is in the cache without a checksum as whole."""
    if path.exists() and (replace or not _checksum_file(path).exists()):
        write_text(_checksum_file(path), file_checksum(path))


def _checksum_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")
