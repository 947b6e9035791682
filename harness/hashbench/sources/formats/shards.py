"""Sources in several files of any format: their order, their completeness and the split that their names give."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.content import SourceTable, merge_metadata
from hashbench.sources.formats.titles import PART_NAMES, SPLIT_TITLE, title_key

_NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)\b.*")


def sort_numerically[Name: (str, Path)](names: Iterable[Name]) -> list[Name]:
    """Return names with `part_2` before `part_10`. Names of one length are padded, and may be hexadecimal."""
    ordered = sorted(names, key=str)
    if len({len(str(name)) for name in ordered}) <= 1:
        return ordered
    return sorted(ordered, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(32), str(name)))


def list_files(directory: Path) -> list[Path]:
    """Return the files at any depth, in numeric order. A download's hidden directories are not looked in."""
    paths = []
    for root, directories, names in directory.walk():
        directories[:] = [name for name in directories if name[0] != "." and name != "__MACOSX"]
        paths += [root / name for name in names if name[0] != "."]
    return sort_numerically(paths)


def get_shard_part(shard: Path) -> str | None:
    """Return the part of a split that a shard's name, or else its directory's, begins with."""
    words = (
        re.split(r"[\W_\d]", name.lower().removeprefix("partial-").removeprefix("split="))[0]
        for name in shard.parts[:-3:-1]
    )
    return next((word for word in words if word in PART_NAMES), None)


def get_shard_parts(shards: Sequence[Path]) -> list[str] | None:
    """Return each shard's part of the split, or None if they do not differ in that."""
    parts = [get_shard_part(shard) for shard in shards]
    if len(set(parts)) == 1:
        return None
    if None in parts:
        raise InputError(f"{shards[parts.index(None)]} is of no known split, unlike others; name the files to take")
    return list(map(str, parts))


def require_all_shards(shards: Sequence[Path]) -> None:
    """Shards called `train-00002-of-00005` say how many there are."""
    sets = Counter(
        (path.parent, match[1], int(match[2])) for path in shards if (match := _NUMBERED.fullmatch(path.name))
    )
    for (directory, stem, total), count in sets.items():
        if count != total:
            raise InputError(f"{directory} has {count} of the {total} shards of {stem}; the download may be cut short")


def require_one_series(shards: Sequence[Path]) -> None:
    """Raise InputError unless the files differ only in their numbers and their part of the split."""
    series = {}
    for shard in shards:
        name = re.sub(r"(?<![a-z])[\da-f]+(?![a-z])|\d+", "#", str(shard).lower())
        series[name.replace(get_shard_part(shard) or "#", "#")] = shard
    if len(series) > 1:
        first, second, *_ = series.values()
        raise InputError(f"{first} and {second} are not shards of one series; name the files, or give a pattern")


def concatenate_tables(tables: Sequence[SourceTable], shards: Sequence[Path], name: str) -> SourceTable:
    """Return one table, with a column `split` if the shards' names give one."""
    frames, titles = [table.frame for table in tables], tables[0].frame.columns
    for shard, frame in zip(shards, frames, strict=True):
        is_reordered = set(frame.columns) == set(titles) and frame.columns.is_unique and titles.is_unique
        if len(frame) and not (frame.columns.equals(titles) or is_reordered):
            raise InputError(f"{shard} has other columns than {shards[0]}; name the folder or the files of one table")
    if not any(SPLIT_TITLE.fullmatch(title_key(title)) for title in titles) and (parts := get_shard_parts(shards)):
        frames = [frame.assign(split=part) for frame, part in zip(frames, parts, strict=True)]
    return replace(
        tables[0],
        frame=pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True),
        origin=Origin.concatenate(name, [table.origin for table in tables]),
        decimal="," if any(table.decimal == "," for table in tables) else ".",
        metadata=merge_metadata((table.origin.name, table.metadata) for table in tables),
    )
