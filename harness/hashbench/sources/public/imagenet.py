"""ILSVRC-2012 in its usual forms: the official archives, class folders, Kaggle's layout and Hugging Face's shards."""

import csv
import io
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from hashbench.errors import InputError, MissingData
from hashbench.runtime.progress import track
from hashbench.sources.formats.parquet import read_parquet
from hashbench.sources.formats.shards import get_shard_part, list_files, require_all_shards
from hashbench.sources.formats.webdataset import read_span
from hashbench.sources.images.pictures import Picture, picture_file
from hashbench.sources.own.folders import image_names
from hashbench.sources.public.downloads import Source

SIZES = {"train": 1_281_167, "test": 50_000}
_ARCHIVES = {"train": "ILSVRC2012_img_train.tar", "val": "ILSVRC2012_img_val.tar"}
_DEVKIT = "ILSVRC2012_devkit_t12.tar.gz"
_KAGGLE_ZIP, _KAGGLE_IMAGES = "imagenet-object-localization-challenge.zip", "ILSVRC/Data/CLS-LOC"
_KAGGLE_LABELS = "LOC_val_solution.csv"
_HUB_NAME, _HUB_SHARDS = "ILSVRC/imagenet-1k", ["data/train-*.parquet", "data/validation-*.parquet"]
_SOURCE = Source("imagenet")


def imagenet() -> dict[str, list[Picture]]:
    """The training images, and the validation images as the test rows. The official test images have no labels."""
    if path := _SOURCE.local(_KAGGLE_ZIP):
        return _from_zip(path)
    if all(map(_is_there, _ARCHIVES)):
        return {"train": _pictures("train"), "test": _with_classes(_pictures("val"))}
    shards = _list_parquet_files(_SOURCE.folder) if _SOURCE.folder else []
    return _from_shards(shards or _list_parquet_files(_hub_snapshot()))


def is_within_reach() -> bool:
    """Whether there may be a copy here, or a token to download one with."""
    from huggingface_hub import get_token

    return bool(_SOURCE.local("") or get_token())


def _folder(part: str) -> Path | None:
    names = (part, f"{_KAGGLE_IMAGES}/{part}", f"Data/CLS-LOC/{part}", _ARCHIVES[part].removesuffix(".tar"))
    return next((path for name in names if (path := _SOURCE.local(name)) and not any(path.glob("*.parquet"))), None)


def _is_there(part: str) -> bool:
    return bool(_folder(part) or _SOURCE.local(_ARCHIVES[part]))


def _pictures(part: str) -> list[Picture]:
    """A part's images, labelled by the folder or the inner archive that each is in."""
    if (folder := _folder(part)) is None:
        return _tar_pictures(_SOURCE.fetch(_ARCHIVES[part]))
    pictures = [
        replace(picture_file(folder / name, f"{part}/{name}"), label=name.rpartition("/")[0])
        for name in image_names(folder)
    ]
    pictures += [picture for path in sorted(folder.glob("n*.tar")) for picture in _tar_pictures(path, path.stem)]
    if not pictures or (part == "train" and not all(picture.label for picture in pictures)):
        raise InputError(f"{folder} must hold a folder of images for each class")
    return pictures


def _with_classes(pictures: list[Picture], kaggle_labels: bytes | None = None) -> list[Picture]:
    """Validation images that are not in class folders get their classes from Kaggle's table or from the devkit."""
    if all(picture.label for picture in pictures):
        return pictures
    if kaggle_labels is None and (path := _SOURCE.local(_KAGGLE_LABELS)):
        kaggle_labels = path.read_bytes()
    if kaggle_labels is not None:
        rows = csv.reader(kaggle_labels.decode().splitlines())
        classes = {row[0]: row[1].split()[0] for row in rows if row}
    elif _SOURCE.local(_DEVKIT):
        classes = _devkit_classes(_SOURCE.fetch(_DEVKIT))
    else:
        raise MissingData(
            f"ImageNet's validation images need their classes: put {_DEVKIT} or {_KAGGLE_LABELS} in {_SOURCE.hint}"
        )
    if stray := next((picture.name for picture in pictures if PurePosixPath(picture.name).stem not in classes), None):
        raise InputError(f"{stray} in {_SOURCE.hint} is not one of ImageNet's validation images")
    return [replace(picture, label=classes[PurePosixPath(picture.name).stem]) for picture in pictures]


def _devkit_classes(devkit: Path) -> dict[str, str]:
    from scipy.io import loadmat

    with tarfile.open(devkit) as archive:
        files = {PurePosixPath(m.name).name: file.read() for m in archive if (file := archive.extractfile(m))}
    synsets = loadmat(io.BytesIO(files["meta.mat"]), squeeze_me=True)["synsets"]
    wnids = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
    numbers = files["ILSVRC2012_validation_ground_truth.txt"].split()
    return {f"ILSVRC2012_val_{image:08}": wnids[int(number)] for image, number in enumerate(numbers, 1)}


def _tar_pictures(path: Path, label: str = "") -> list[Picture]:
    """The images of a tar file, and of the tar files in it, which are named after their class. Nothing is unpacked."""
    found = []
    with tarfile.open(path, "r:") as outer:
        for member in track(outer.getmembers(), f"listing {path.name}"):
            if member.name.endswith(".tar"):
                with tarfile.open(fileobj=outer.extractfile(member), mode="r:") as inner:
                    found += [(image, member.offset_data, PurePosixPath(member.name).stem) for image in inner]
            else:
                found.append((member, 0, label))
    return [
        Picture(
            PurePosixPath(image.name).name,
            partial(read_span, path, start + image.offset_data, image.size),
            own,
            stamp=image.size,
        )
        for image, start, own in sorted(found, key=lambda item: item[0].name)
        if image.isfile()
    ]


def _from_zip(path: Path) -> dict[str, list[Picture]]:
    try:
        archive = zipfile.ZipFile(path)
        labels = archive.read(_KAGGLE_LABELS)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None
    parts: dict[str, list[Picture]] = {"train": [], "val": []}
    for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
        if match := re.fullmatch(rf"{_KAGGLE_IMAGES}/((train|val)/(?:(\w+)/)?\w+\.JPEG)", entry.filename):
            parts[match[2]].append(Picture(match[1], partial(archive.read, entry), match[3], stamp=entry.CRC))
    return {"train": parts["train"], "test": _with_classes(parts["val"], labels)}


def _list_parquet_files(directory: Path) -> list[Path]:
    return [path for path in list_files(directory) if path.suffix in (".parquet", ".pq")]


def _from_shards(shards: list[Path]) -> dict[str, list[Picture]]:
    """Their classes are numbers, in the order of the sorted names that the other forms have."""
    parts = {}
    for part, words in (("train", ("train",)), ("test", ("validation", "val"))):
        if not (own := [shard for shard in shards if get_shard_part(shard) in words]):
            raise MissingData(f"ImageNet's `{words[0]}` shards are missing from {_SOURCE.hint} or the hub's cache")
        require_all_shards(own)
        try:
            frames = (read_parquet(shard, str(shard)).frame for shard in own)
            pairs = (pair for frame in frames for pair in zip(frame["image"], frame["label"], strict=True))
            parts[part] = [replace(image, label=label) for image, label in pairs]
        except (KeyError, ValueError, OSError) as error:
            raise InputError(
                f"{own[0].parent} does not hold ImageNet's shards of `image` and `label`: {error}"
            ) from None
    return parts


def _hub_snapshot() -> Path:
    """The shards in Hugging Face's own cache. With a token, the missing ones are downloaded."""
    import huggingface_hub as hub

    download: Callable[..., Any] = partial(
        hub.snapshot_download, _HUB_NAME, repo_type="dataset", allow_patterns=_HUB_SHARDS
    )
    try:
        shards = _list_parquet_files(folder := Path(download(local_files_only=True)))
        require_all_shards(shards)
        if {"train", "validation"} <= set(map(get_shard_part, shards)):
            return folder
    except OSError, InputError, hub.errors.CachedRepoTreeNotFoundError:  # they are not all there
        pass
    terms = f"accept its terms at https://huggingface.co/datasets/{_HUB_NAME}"
    if not hub.get_token():
        raise MissingData(
            f"ImageNet needs its licence. Either {terms} and set HF_TOKEN, so that it is downloaded, or put your "
            f"copy in {_SOURCE.hint}: {', '.join(_ARCHIVES.values())} and {_DEVKIT} from https://image-net.org, "
            "class folders train/ and val/, Kaggle's files, or Parquet shards. `--dataset tiny-imagenet-partial` is "
            "the open alternative."
        )
    try:
        files = [file for file in download(dry_run=True) if file.will_download]
        _require_room(Path(hub.constants.HF_HUB_CACHE), sum(file.file_size for file in files))
        return Path(download())
    except hub.errors.GatedRepoError:
        raise MissingData(f"your Hugging Face token may not read ImageNet: {terms}") from None
    except MissingData:
        raise
    except Exception as error:  # the hub's client passes on the errors of httpx and Xet, which share no base class
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise MissingData(f"ImageNet could not be downloaded ({reason}); the same command goes on from here") from None


def _require_room(folder: Path, size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < size:
        raise MissingData(f"ImageNet needs {size / 1e9:.0f} GB more, and {folder} has {free / 1e9:.0f}; set HF_HOME")
