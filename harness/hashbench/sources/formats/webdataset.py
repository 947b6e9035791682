"""Tar files of images, as WebDataset's shards or as class directories. Nothing is unpacked."""

import json
import tarfile
from collections.abc import Collection
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd

from hashbench.data.origin import Origin
from hashbench.sources.formats.content import SourceTable
from hashbench.sources.formats.titles import IMAGE_PATH, LABEL_TITLE, SPLIT_TITLE, title_key
from hashbench.sources.images.pictures import Picture

_MAX_FIELD_BYTES = 1 << 24


def read_span(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def read_tar(path: Path, name: str, state: str, requested_titles: Collection[str]) -> SourceTable:
    """Return a row for each image, with the labels, split and `requested_titles` of the files that share its key.

    `state` changes whenever the tar file does.
    """
    with tarfile.open(path, "r:") as archive:
        members = {PurePosixPath(member.name): member for member in archive if member.isfile()}

    def is_requested(title: str) -> bool:
        key = title_key(title)
        return bool(LABEL_TITLE.fullmatch(key) or SPLIT_TITLE.fullmatch(key)) or key in requested_titles

    images: dict[PurePosixPath, Picture] = {}
    fields: dict[PurePosixPath, dict[str, object]] = {}
    for member_path, member in members.items():
        read, extension = partial(read_span, path, member.offset_data, member.size), member_path.suffix[1:].lower()
        if any(part.startswith((".", "__MACOSX")) for part in member_path.parts):
            continue
        if IMAGE_PATH.fullmatch(member_path.name):
            images[member_path] = Picture(str(member_path), read, stamp=(state, member.offset_data))
        elif extension == "json" or is_requested(extension):
            try:
                if member.size > _MAX_FIELD_BYTES:
                    raise ValueError(f"it is larger than the limit of {_MAX_FIELD_BYTES:,} bytes")
                content = json.loads(read()) if extension == "json" else {extension: read().decode().strip()}
            except ValueError as error:
                raise ValueError(f"{member_path}: {error}") from None
            items = content.items() if isinstance(content, dict) else ()
            fields.setdefault(member_path.with_suffix(""), {}).update(item for item in items if is_requested(item[0]))
    keys, rows = {image_path.with_suffix("") for image_path in images}, []
    for image_path, picture in images.items():
        stem, key = image_path.with_suffix(""), image_path.with_name(image_path.name.partition(".")[0])
        if stem == key or key not in keys or stem in fields:  # `7.mask.png` belongs to `7.jpg`
            rows.append({**fields.get(stem, fields.get(key, {})), "image": picture})
    if not rows:
        raise ValueError("it holds no image files")
    origin = Origin(name, ((name, range(1, len(rows) + 1)),), "image")
    return SourceTable(pd.DataFrame(rows, dtype=object), origin, is_archive=True)
