"""Images on disk, in folders that name their classes and their split."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.lists import shared_depth
from hashbench.sources.formats.shards import sort_numerically
from hashbench.sources.formats.titles import IMAGE_PATH, PART_NAMES, roles_of, title_key
from hashbench.sources.images.pictures import as_array, picture_file
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Labels, Rows

_WRAPPERS = ("images", "imgs", "jpegimages")
_STORAGE_DIRECTORY = re.compile(
    r"(shard|part|batch|chunk|split|images?|imgs?)_?\d+"
    r"|(19|20)\d\d_(0\d|1[012])(_\d\d)?|\d{3}_?(apple|canon|nikon|media|msdcf|andro|olymp|pana|fuji|gopro)"
)
"""Directories that group images by shard, by date or by a camera's counter."""
_KEY_STEM = re.compile(r"[\da-f]{8,}")


def image_names(folder: Path) -> list[str]:
    """The image files at any depth, without hidden ones and the shadows that macOS adds to archives."""
    found, visited = [], set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(root)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        inner = Path(root).relative_to(folder).parts
        found += [(*inner, name) for name in files if name[0] != "." and IMAGE_PATH.fullmatch(name)]
    return ["/".join(parts) for parts in sorted(found)]


def infer_directory_labels(
    names: list[str], origin: str, known: Collection[str], account: Account
) -> np.ndarray | None:
    """Return each image's class: the first level of directories at which they differ, other than by split or shard.

    Images that are all in one directory have none, unless it is one of the `known` classes.
    """
    account.applied.add("directory_labels")
    if (stated := account.reading.directory_labels) is False:
        return None
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
    directories = [path.parts[:-1] for path in paths]
    for depth in range(max(map(len, directories))):
        level = [own[depth] if depth < len(own) else "" for own in directories]
        distinct = sorted(set(level) - {""})
        examples = ", ".join(distinct[:3] + ["…"] * (len(distinct) > 3))
        is_known = bool(known) and set(distinct) <= set(known)
        if len(distinct) > 1 and not (stated or is_known):
            is_keyed = _are_key_prefixes(paths, depth) or all(
                Path(origin, f"{n}_stats.json").exists() for n in distinct
            )
            if is_keyed or all(_STORAGE_DIRECTORY.fullmatch(title_key(name)) for name in distinct):
                advice = "if they are classes, give --directory-labels"
                account.remark(f"{origin}: the directories {examples} are taken as shards; {advice}")
                if is_keyed:
                    return None
                continue
        if "" in level:
            loose = names[level.index("")]
            raise InputError(f"{origin}: {loose} is in no class folder, while others are; move it into one, or away")
        if len(distinct) > 1 and (wrapper := next((name for name in distinct if title_key(name) in _WRAPPERS), None)):
            raise InputError(
                f"{origin} has other folders of images beside `{wrapper}`, which is no class; name that one"
            )
        if is_known or (len(distinct) > 1 and not all(title_key(name) in PART_NAMES for name in distinct)):
            advice = "if they are none, give --no-directory-labels"
            account.remark(f"{origin}: the directories {examples} are taken as classes; {advice}")
            return np.array(level, object)
    return None


def _are_key_prefixes(paths: list[PurePosixPath], depth: int) -> bool:
    """Return whether each file is named by a key that starts with its directories, as in `0/a/0a3f91c2.jpg`."""
    return all(
        _KEY_STEM.fullmatch(path.stem)
        and any(path.stem.startswith("".join(path.parts[start : depth + 1])) for start in range(depth + 1))
        for path in paths
    )


def read_folder(folder: Path, names: list[str], known: Collection[str] | None, account: Account) -> list[Rows]:
    """A folder's images, with a source for each part if it has folders for a base and for queries.

    `known` are the base's classes, or None if the labels come from another file.
    """
    paths = [name.split("/") for name in names]
    depth = shared_depth(paths)
    inner = sorted({own[depth] for own in paths if len(own) > depth + 1})
    roles = roles_of(name for name in inner if title_key(name) in PART_NAMES)
    if not {"base", "queries"} <= set(roles.values()):
        rows = _make_rows(folder, names, str(folder), None, known, account)
        ranks = {name: rank for rank, name in enumerate(sort_numerically(names))}
        return [replace(rows, labels=replace(rows.labels, places=np.array([ranks[name] for name in names])))]
    if stray := next((name for name, own in zip(names, paths, strict=True) if own[depth] not in roles), None):
        advice = "name the base folder itself, and the other with --queries"
        raise InputError(f"{folder} holds {', '.join(roles)} and {stray.split('/')[depth]}: {advice}")
    sources = []
    for part in sorted(roles, key=lambda part: roles[part] != "base"):
        own_names = [name for name, own in zip(names, paths, strict=True) if own[depth] == part]
        origin = str(folder.joinpath(*paths[0][:depth], part))
        sources.append(_make_rows(folder, own_names, origin, title_key(part), known, account))
        if not known and sources[0].labels.values is not None:
            known = set(sources[0].labels.values)
    return sources


def _make_rows(
    folder: Path, names: list[str], origin: str, part: str | None, known: Collection[str] | None, account: Account
) -> Rows:
    named, parts = np.array(names, object), None if part is None else np.full(len(names), part, object)
    classes = None if known is None else infer_directory_labels(names, origin, known, account)
    pictures = as_array(picture_file(folder / name, name) for name in names)
    return Rows(pictures, Labels(classes, named, (named,), parts), Origin(origin, ((origin, named),), "image"))
