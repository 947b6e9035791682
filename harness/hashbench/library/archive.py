"""The file of a saved index: a zip archive, stored uncompressed, whose members have checksums.

index.json       the format's version, the method's name and parameters, and the database's shape and distance
method/          the method's folder
model            the fitted method, as `hashbench.runtime.saving` writes it
base.npy         the database's features, and for a method on images base-image-data.npy and -spans.npy
learned.npy      the same for the training rows, only if some of them are outside the database

An index whose queries read no features has neither of the last two.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from hashbench.errors import InputError
from hashbench.files import atomically
from hashbench.library.inputs import Data
from hashbench.runtime.images import Images
from hashbench.runtime.plugin import Batch
from hashbench.search.blocks import read_only

FORMAT = 1
MODEL = "model"
_DESCRIPTION, _METHOD = "index.json", "method/"


class Description(BaseModel):
    format: Literal[1] = 1
    hashbench: str
    method: str
    parameters: dict[str, Any]
    seed: int
    distance: str
    scale: float
    rows: int
    width: int
    on_images: bool
    rerank: str | None
    """The most that a hasher's index can re-rank on."""


def write_archive(
    path: Path, about: Description, files: dict[str, bytes], model: list[memoryview], data: Data | None
) -> None:
    arrays, batches = {}, {} if data is None else {"base": data.base}
    if data is not None and data.learned is not data.base:
        batches["learned"] = data.learned
    for role, batch in batches.items():
        arrays[role] = batch.x
        if batch.images:
            arrays |= {f"{role}-image-data": batch.images.data, f"{role}-image-spans": batch.images.spans}
    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(_DESCRIPTION, about.model_dump_json(indent=1))
        for name, content in files.items():
            archive.writestr(_METHOD + name, content)
        with archive.open(MODEL, "w", force_zip64=True) as member:
            member.writelines(model)
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


@contextmanager
def opened_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            if _DESCRIPTION not in archive.namelist():
                raise zipfile.BadZipFile(f"it has no {_DESCRIPTION}")
            if damaged := archive.testzip():  # before any of it is run
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            yield archive
    except InputError, MemoryError:
        raise
    except Exception as error:  # zipfile, pickle and the method's own code have no common error for damaged input
        raise InputError(f"{path} is damaged, is not a saved index, or needs other libraries: {error!r}") from error


def read_description(archive: zipfile.ZipFile) -> Description:
    content = json.loads(archive.read(_DESCRIPTION))
    if content.get("format") != FORMAT:
        raise InputError(
            f"{archive.filename} is in format {content.get('format')}, of hashbench {content.get('hashbench')}, and "
            f"this hashbench reads format {FORMAT}"
        )
    return Description.model_validate(content)


def read_method_files(archive: zipfile.ZipFile) -> dict[str, bytes]:
    names = {name: name.removeprefix(_METHOD) for name in archive.namelist() if name.startswith(_METHOD)}
    if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in names.values()):
        raise zipfile.BadZipFile("a file of its method lies outside its folder")
    if missing := {"config.yml", "module.py"} - set(names.values()):
        raise zipfile.BadZipFile(f"it has no {_METHOD}{min(missing)}")
    return {name: archive.read(member) for member, name in names.items()}


def read_data(archive: zipfile.ZipFile, about: Description) -> Data | None:
    def array(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            return read_only(np.lib.format.read_array(member))

    def batch(role: str) -> Batch:
        has_images = f"{role}-image-data.npy" in archive.namelist()
        images = Images(array(f"{role}-image-data"), array(f"{role}-image-spans")) if has_images else None
        return Batch(array(role), distance=about.distance, images=images)

    if "base.npy" not in archive.namelist():
        return None
    base = batch("base")
    return Data(batch("learned") if "learned.npy" in archive.namelist() else base, base, about.scale)
