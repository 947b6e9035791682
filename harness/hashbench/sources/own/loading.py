"""A user's source as a table or as named arrays: the format of each file, and the shards of a directory."""

import bz2
import csv
import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from itertools import chain
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from scipy.io.matlab import MatReadError

from hashbench.errors import InputError, unknown
from hashbench.keys import file_state
from hashbench.sources.formats import shards
from hashbench.sources.formats.arrays import PICKLES, READERS, read_arrays
from hashbench.sources.formats.content import SourceArrays, SourceTable
from hashbench.sources.formats.json_files import read_json, read_json_lines
from hashbench.sources.formats.parquet import read_parquet
from hashbench.sources.formats.text import read_table
from hashbench.sources.formats.titles import title_key
from hashbench.sources.formats.webdataset import read_tar
from hashbench.sources.own.request import Account, Location

TEXT_FORMATS = ("csv", "tsv", "txt", "dat", "lst", "list")
SIDECAR_FORMATS = (*TEXT_FORMATS, "json", "jsonl")
"""Beside images or binary files, these are taken for their metadata."""
_FORMATS = (*SIDECAR_FORMATS, "parquet", "tar", *READERS)
_ALIASES = {"pq": "parquet", "ndjson": "jsonl", "tgz": "tar", "webdataset": "tar"}
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_OTHER_SUFFIXES = (".zip", ".7z", ".rar", ".crc", ".md5", ".sha256", ".idx", ".lock", ".bak", ".incomplete")
"""Archives and companions of a file, as in `base.npy.md5`. They are not in the format that they are named after."""
_READ_ERRORS = (
    *(OSError, ValueError, EOFError, LookupError, TypeError, RuntimeError, csv.Error, MatReadError, SafetensorError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
)


def detect_format(path: Path) -> str | None:
    """Return the format of a file's last known suffix, as in `base.fbin.crop_nb_1000` or `table.csv.gz`."""
    names = (_ALIASES.get(name := suffix[1:].lower(), name) for suffix in reversed(path.suffixes))
    return None if path.suffix.lower() in _OTHER_SUFFIXES else next((name for name in names if name in _FORMATS), None)


def resolve_format(name: str) -> str:
    """Return the format that `--format` names."""
    if (format_name := detect_format(Path(f"file.{name.lstrip('.')}"))) is None:
        raise unknown("--format", name, {*_FORMATS, "webdataset"} - {*PICKLES})
    return format_name


def load(source: Location, account: Account) -> SourceTable | Iterator[SourceArrays]:
    """Return the table of all the source's files, or each file's arrays in turn."""
    contents = (_read_file(path, source, account) for path in source.paths)
    first = next(contents)
    if len(source.paths) > 1:
        account.remark(f"{len(source.paths):,} shards are joined in order: {_format_order(source.paths)}")
    of_one_kind = (_require_same_kind(content, first, source) for content in chain([first], contents))
    if isinstance(first, SourceArrays):
        return of_one_kind
    if source.key is not None:
        advice = f"give --keep-column or --label-column {source.key}"
        raise InputError(f"{source.path} is a table, which has no arrays; {advice}")
    return first if len(source.paths) == 1 else shards.concatenate_tables(list(of_one_kind), source.paths, str(source))


def _format_order(paths: Sequence[Path]) -> str:
    names = [str(path) for path in paths]
    return ", ".join(names if len(names) <= 4 else [*names[:3], "…", names[-1]])


def _require_same_kind(content: object, first: object, source: Location) -> Any:
    if type(content) is not type(first):
        raise InputError(f"{source}: some of the files hold tables and others arrays; name the shards of one format")
    return content


def _read_file(path: Path, source: Location, account: Account) -> SourceTable | SourceArrays:
    name, options = str(path), account.reading
    if (format_name := source.format or detect_format(path)) is None:
        formats = ", ".join(known for known in _FORMATS if known not in (*PICKLES, *TEXT_FORMATS[3:]))
        raise InputError(f"{path} has no known suffix; if it is in one of these formats, give --format: {formats}")
    if source.format and options.format:
        account.applied.add("format")
    titles = [title_key(title) for title in (*options.label_column, *options.time_column)]
    try:
        plain = _decompress(path, account)
        if format_name in TEXT_FORMATS:
            account.applied.add("decimal")
            return read_table(plain, name, Path(options.root or path.parent), options.decimal, titles)
        if format_name == "tar":
            return read_tar(plain, name, file_state(path), titles)
        if format_name in READERS:
            return read_arrays(plain, name, format_name)
        if format_name == "json":
            return read_json(plain, name)
        return (read_parquet if format_name == "parquet" else read_json_lines)(plain, name)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8, or give its --format") from None
    except _READ_ERRORS as error:
        raise InputError(f"{path} cannot be read as {format_name}: {str(error).strip()}") from None


def _decompress(path: Path, account: Account) -> Path:
    """Return the path of the plain content, which readers can map and seek in until the import ends."""
    if (open_compressed := _DECOMPRESSORS.get(path.suffix.lower())) is None:
        return path
    with open_compressed(path) as compressed, (plain := account.make_scratch_path(path.stem)).open("wb") as file:
        shutil.copyfileobj(compressed, file)
    return plain
