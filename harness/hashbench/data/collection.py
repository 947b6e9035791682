"""Collection files: HDF5 with features and labels, a superset of ann-benchmarks' layout."""

import math
import shutil
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hashbench import keys
from hashbench.data.checking import (
    PARTS,
    FeatureReport,
    StoredFeatures,
    as_compared,
    parts_of,
    scale_for,
    scan_features,
)
from hashbench.data.fingerprints import Fingerprint, fingerprint_of, identity_of
from hashbench.data.input_validation import MAX_WIDTH
from hashbench.data.labels import clean_labels, describe_label
from hashbench.errors import InputError, unknown
from hashbench.files import atomically, cached
from hashbench.paths import home
from hashbench.runtime.images import Images
from hashbench.runtime.progress import track
from hashbench.search.blocks import mapped, row_blocks
from hashbench.search.limits import MAX_IDS

DISTANCES = {name: name for name in ("euclidean", "angular", "ip", "hamming")}
DISTANCES |= {"cosine": "angular", "normalized": "angular", "l2": "euclidean", "dot": "ip", "inner_product": "ip"}


@dataclass(frozen=True)
class Collection:
    """A checked collection file. Rows are numbered through its parts, in order; features stay on disk."""

    path: Path
    size: int
    test_size: int
    training_only_size: int
    width: int
    distance: str
    provenance: str
    labels: np.ndarray | None
    subclasses: np.ndarray | None
    labelled_rows: np.ndarray | None
    validation_rows: np.ndarray | None
    has_images: bool
    content: str
    """A hash of all that can change a result."""
    fingerprint: Fingerprint | None
    """For one that was made of public images."""
    identity: str
    """What results know it by: a named collection's, wherever that was made, or else `content`."""
    overlap: np.ndarray
    """The test rows that are also in another part. Equal codes are not copies, so codes have none, and no repeats."""
    repeats: np.ndarray
    """All the rows that equal an earlier one."""
    repeated: np.ndarray
    """The earliest row of each that is repeated."""
    scale: float
    """The power of two by which features are multiplied. It changes no neighbour."""
    code_lengths: range = range(0)
    """For packed codes whose length the source did not state: all the lengths that they may have."""

    def with_code_length(self, bit_count: int) -> Collection:
        """Return the collection with codes of that length, if it is among `code_lengths`. Only zeros are affected."""
        if bit_count == self.width or bit_count not in self.code_lengths:
            return self
        content = keys.digest(self.content, bit_count)
        return replace(self, width=bit_count, content=content, identity=content)

    @property
    def total_size(self) -> int:
        return self.size + self.test_size + self.training_only_size

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """The rows of each part that it has."""
        rows = np.split(np.arange(self.total_size), [self.size, self.size + self.test_size])
        return {part: own for part, own in zip(PARTS, rows, strict=True) if len(own)}

    def features_file(self, rows: np.ndarray) -> Path:
        """A cached, read-only .npy file of these distinct rows in this order, at unit length if angular."""
        name = keys.features_name(self.content, rows)
        return cached(home("features") / f"{name}.npy", lambda path: self._write_features(rows, path))

    def features(self, rows: np.ndarray, shared: bool = False) -> np.ndarray:
        """Some rows' features. If they are `shared` between jobs they are mapped from their own file."""
        return mapped(self.features_file(rows)) if shared else self.all_features[rows]

    @cached_property
    def all_features(self) -> np.ndarray:
        """Every row's features, mapped."""
        return self.features(np.arange(self.total_size), shared=True)

    def numbers(self, kind: str) -> np.ndarray | None:
        """Each row's `times` or `positions`, if the file has them."""
        with opened(self.path) as file:
            if not _all_parts_have(file, kind, self.path):
                return None
            values = np.concatenate([file[f"{part}_{kind}"][()] for part in self.parts])
        if values.ndim != 1 or values.dtype.kind not in "iuf" or np.isinf(values).any():
            raise InputError(f"{self.path}: `train_{kind}` must be one finite number for each row")
        return values.astype(np.float64)

    def get_source_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of each row in the file that was imported, or `rows` if the parts came from several."""
        positions = self.numbers("positions")
        return rows if positions is None else positions[rows].astype(np.int64)

    def labels_for_methods(self, rows: np.ndarray) -> np.ndarray:
        """The labels of some rows that have one. They are class ids unless some image has several."""
        if self.labels is None:
            return np.empty(0, np.int64)
        return self.labels[rows].argmax(axis=1) if self._has_one_hot_rows else self.labels[rows]

    @cached_property
    def _has_one_hot_rows(self) -> bool:
        return self.labels is not None and self.labels.ndim == 2 and self.labels.sum(axis=1).max() <= 1

    def describe_classes(self, rows: list[int]) -> list[str]:
        """Each row's classes in words. Row -1 has none."""
        if self.labels is None:
            return []
        return [describe_label(self.labels[row], self._class_names) if row >= 0 else "" for row in rows]

    @cached_property
    def _class_names(self) -> list[str]:
        """By class id: the file's `class_names`, or else the names that its labels are."""
        with opened(self.path) as file:
            if "class_names" in file:
                return list(map(_text, _array(file, "class_names", self.path)))
            if h5py.check_string_dtype(file["train_labels"].dtype):
                names = np.concatenate([np.ravel(file[f"{part}_labels"]) for part in self.parts])
                return list(map(_text, np.unique(names)))
        return []

    def images(self, rows: np.ndarray) -> Images:
        """The encoded images of these rows."""
        with opened(self.path) as file:
            return Images.of(self._row(file, "images", row) for row in rows.tolist())

    def images_file(self, rows: np.ndarray) -> tuple[Path, np.ndarray]:
        """A cached .npy file of these distinct rows' images, for any order of them, and each row's span in it."""
        shuffled = np.random.default_rng(0).permutation(np.sort(rows))  # the collection's order may show the classes
        sizes = np.load(cached(home("features") / f"{self.content}-image-sizes.npy", self._write_image_sizes))
        spans = np.zeros((self.total_size, 2), np.int64)
        spans[shuffled, 1] = np.cumsum(sizes[shuffled])
        spans[shuffled, 0] = spans[shuffled, 1] - sizes[shuffled]
        path = home("features") / f"{keys.features_name(self.content, shuffled)}-images.npy"
        return cached(path, lambda target: self._write_images(spans, target)), spans[rows]

    def mapped_images(self, rows: np.ndarray) -> Images:
        path, spans = self.images_file(rows)
        return Images(mapped(path), spans)

    def _all_images(self, stage: str) -> Iterator[np.ndarray]:
        with opened(self.path) as file:
            blocks = [(part, block) for part, rows in self.parts.items() for block in row_blocks(rows.shape, 1024)]
            for part, block in track(blocks, stage):
                yield from file[f"{part}_images"][block]

    def _write_image_sizes(self, path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, [len(image) for image in self._all_images("measuring images")])

    def _write_images(self, spans: np.ndarray, path: Path) -> None:
        out = _new_mapped_file(path, np.uint8, (int(spans.max()),))
        for (start, stop), image in zip(spans.tolist(), self._all_images("writing images"), strict=True):
            if stop:
                out[start:stop] = image
        out.flush()
        path.chmod(0o444)

    def _row(self, file: h5py.File, kind: str, row: int) -> Any:
        starts = [0, self.size, self.size + self.test_size]
        part = bisect_right(starts, row) - 1
        return file[f"{PARTS[part]}_{kind}"][row - starts[part]]

    def _write_features(self, rows: np.ndarray, path: Path) -> None:
        place = np.full(self.total_size, -1)
        place[rows] = np.arange(len(rows))
        out = _new_mapped_file(path, np.float32, (len(rows), self.width))
        with opened(self.path) as file:
            for part, own in self.parts.items():
                stored, places = StoredFeatures(file, part), place[own]
                for block in track(row_blocks(stored.shape), "writing features"):
                    if (wanted := places[block] >= 0).any():
                        x = stored[block][wanted, : self.width].astype(np.float32)
                        out[places[block][wanted], : x.shape[1]] = as_compared(x, self.distance, self.scale)
        out.flush()
        path.chmod(0o444)


def _new_mapped_file(path: Path, dtype: type, shape: tuple[int, ...]) -> np.memmap:
    needed = np.dtype(dtype).itemsize * math.prod(shape)
    if shutil.disk_usage(path.parent).free < needed:  # a mapped file meets a full disk with a crash
        raise InputError(f"{path.parent} needs {needed / 1e9:.2f} GB free; set HASHBENCH_HOME")
    return np.lib.format.open_memmap(path, "w+", dtype, shape)


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """A collection file for reading, with HDF5's errors turned into one that names the file."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or is not an HDF5 file: {error}") from None


@dataclass(frozen=True)
class Blocks:
    """An array that is written as it is produced: blocks of rows, or for images one file's bytes after another."""

    shape: tuple[int, ...]
    pieces: Iterable[Any]


def write_collection(
    path: Path, arrays: Mapping[str, np.ndarray | Blocks], distance: str, provenance: str, made_from: str = ""
) -> None:
    """Write a collection file whole or not at all. Features are copied in blocks, so they may be mapped files."""
    with atomically(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(distance=distance, provenance=provenance, **{"made_from": made_from} if made_from else {})
        for name, values in arrays.items():
            if name in PARTS:
                stored, start = file.create_dataset(name, values.shape, np.float32), 0
                for x in values.pieces if isinstance(values, Blocks) else (values[b] for b in row_blocks(values.shape)):
                    stored[start : start + len(x)] = x
                    start += len(x)
            elif isinstance(values, Blocks):
                stored = file.create_dataset(name, values.shape, h5py.vlen_dtype(np.uint8))
                for row, data in enumerate(values.pieces):
                    stored[row] = np.frombuffer(data, np.uint8)
            elif values.dtype.kind in "UO":
                text = [value.encode(errors="backslashreplace").replace(b"\0", rb"\x00") for value in values.tolist()]
                file.create_dataset(name, data=text, dtype=h5py.string_dtype())
            else:
                file[name] = values


def read_collection(path: Path) -> Collection:
    """Open and check a collection. Its features are read once; the outcome is cached until the file changes."""
    with opened(path) as file:
        distance = _distance(file, path)
        shapes = {part: _shape(file, part, path) for part in parts_of(file)}
        (size, width), test_size = shapes["train"], shapes["test"][0]
        training_only_size = shapes.get("training_only", [0])[0]
        for part, (_, own_width) in shapes.items():
            if own_width != width:
                raise InputError(f"{path}: train rows have {width} values but {part} rows have {own_width}")
        labels, subclasses = (_labels(file, kind, path) for kind in ("labels", "subclasses"))
        labelled, validation = _rows(file, "labelled_rows", size, path), _rows(file, "validation_rows", test_size, path)
        has_images = _all_parts_have(file, "images", path)
        report = cached(
            home("checked") / f"{keys.file_state(path)}.json",
            lambda target: target.write_text(scan_features(file, distance, has_images, path).model_dump_json()),
        )
        scan = FeatureReport.model_validate_json(report.read_bytes())
        provenance = _text(file.attrs.get("provenance", ""))
        shortest, longest = file["code_length_range"][()].tolist() if "code_length_range" in file else (1, 0)
        extras = [labels, subclasses, labelled, validation]
        if training_only_size:
            extras.append(np.array(training_only_size, np.int64))
        content = keys.collection_content(scan.hash, size, width, distance, extras)
        layout = keys.collection_content(f"{test_size} {has_images}", size, width, distance, extras)
        fingerprint = fingerprint_of(file, layout, content) if "made_from" in file.attrs else None
    if distance == "hamming":
        scan = scan.model_copy(update={"overlap": [], "repeats": [], "repeated": []})
    return Collection(
        path=path,
        size=size,
        test_size=test_size,
        training_only_size=training_only_size,
        width=width,
        distance=distance,
        provenance=provenance,
        labels=labels,
        subclasses=subclasses,
        labelled_rows=labelled,
        validation_rows=validation,
        has_images=has_images,
        content=content,
        fingerprint=fingerprint,
        identity=(fingerprint and identity_of(fingerprint, path)) or content,
        overlap=np.array(scan.overlap, np.int64),
        repeats=np.array(scan.repeats, np.int64),
        repeated=np.array(scan.repeated, np.int64),
        scale=scale_for(scan.largest, distance),
        code_lengths=range(shortest, longest + 1),
    )


def _text(value: object) -> str:
    value = np.ravel(np.asarray(value, object))[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _distance(file: h5py.File, path: Path) -> str:
    if "distance" not in file.attrs:
        raise InputError(f"{path} has no attribute `distance`; set it to one of {', '.join(DISTANCES)}")
    try:
        return distance_named(_text(file.attrs["distance"]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def distance_named(name: str) -> str:
    if name.strip().lower() not in DISTANCES:
        raise unknown("distance", name.strip(), DISTANCES)
    return DISTANCES[name.strip().lower()]


def _array(file: h5py.File, name: str, path: Path) -> h5py.Dataset:
    if not isinstance(file.get(name), h5py.Dataset) or not file[name].shape:
        raise InputError(f"{path} has no array `{name}`; it holds {', '.join(file) or 'nothing'}")
    return file[name]


def _shape(file: h5py.File, part: str, path: Path) -> tuple[int, int]:
    x = _array(file, part, path)
    if x.ndim != 2 or x.dtype.kind not in "biuf" or 0 in x.shape:
        raise InputError(
            f"{path}: `{part}` must be a matrix of numbers with a row for each image, not {x.dtype} {x.shape}"
        )
    shape = StoredFeatures(file, part).shape
    if shape[0] > MAX_IDS or shape[1] > MAX_WIDTH:
        raise InputError(f"{path}: `{part}` is {shape}; the limit is {MAX_IDS:,} rows of {MAX_WIDTH:,} values")
    return shape


def _all_parts_have(file: h5py.File, kind: str, path: Path) -> bool:
    if not any(f"{part}_{kind}" in file for part in PARTS):
        return False
    for part in parts_of(file):
        if (rows := len(_array(file, f"{part}_{kind}", path))) != len(file[part]):
            raise InputError(f"{path}: `{part}_{kind}` has {rows} rows but `{part}` has {len(file[part])}")
    return True


def _labels(file: h5py.File, kind: str, path: Path) -> np.ndarray | None:
    if not _all_parts_have(file, kind, path):
        return None
    parts = {part: file[f"{part}_{kind}"][()] for part in parts_of(file)}
    forms = {part: (values.shape[1:], values.dtype.kind in "OS") for part, values in parts.items()}
    if other := next((part for part in parts if forms[part] != forms["train"]), None):
        raise InputError(f"{path}: `train_{kind}` and `{other}_{kind}` are not of one form")
    return clean_labels(np.concatenate(list(parts.values())), f"{path}: the {kind}")


def _rows(file: h5py.File, name: str, size: int, path: Path) -> np.ndarray | None:
    if name not in file:
        return None
    rows = _array(file, name, path)[()]
    if rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < size)).all():
        raise InputError(f"{path}: `{name}` must be row numbers below {size}")
    return np.unique(rows).astype(np.int64)
