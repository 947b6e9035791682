"""Checking a collection's features, and finding the rows that are copies of others."""

import hashlib
import math
from pathlib import Path

import h5py
import numpy as np
from pydantic import BaseModel

from hashbench.data.input_validation import check_features
from hashbench.runtime.progress import track
from hashbench.search.blocks import row_blocks

PARTS = ("train", "test", "training_only")
"""The base, the queries, and optional rows that are learned from but never searched. Rows are numbered through them."""
_TINY = 2.0**-20  # features that are all below this are scaled up, or their float32 squares could vanish


def scale_for(largest: float, distance: str) -> float:
    """The power of two by which features up to that size are multiplied. It changes no neighbour."""
    return 2.0 ** -math.frexp(largest)[1] if 0 < largest < _TINY and distance != "angular" else 1


def as_compared(x: np.ndarray, distance: str, scale: float) -> np.ndarray:
    """float32 rows as methods get them: scaled, or under `angular` at unit length."""
    if distance == "angular":
        lengths = np.maximum(np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True), 1e-300)
        return (x / lengths).astype(np.float32)
    return x if scale == 1 else (x * np.float64(scale)).astype(np.float32)


class StoredFeatures:
    """One part's features. The bytes of a file whose `point_type` is `binary` are read as their bits."""

    def __init__(self, file: h5py.File, part: str) -> None:
        self._stored, self.shape = file[part], file[part].shape
        binary = file.attrs.get("point_type") in ("binary", b"binary") and self._stored.dtype == np.uint8
        self._packed = binary and file["train"][:1000].max() > 1
        if self._packed:
            rows, size = self.shape
            stated = int(file.attrs.get("dimension", 0))
            self.shape = rows, stated if 8 * size - 8 < stated < 8 * size else 8 * size

    def __getitem__(self, rows: slice) -> np.ndarray:
        x = self._stored[rows]
        return np.unpackbits(x, axis=1, count=self.shape[1]) if self._packed else x


def parts_of(file: h5py.File) -> tuple[str, ...]:
    return PARTS if PARTS[2] in file else PARTS[:2]


def row_prints(x: np.ndarray) -> np.ndarray:
    """A 64-bit fingerprint of each float32 row."""
    factors = np.random.default_rng(0).integers(0, 2**63, x.shape[1], np.uint64) * np.uint64(2) + np.uint64(1)
    return np.einsum("ij,j->i", x.view(np.uint32), factors)


class FeatureReport(BaseModel):
    """What one pass over the features shows."""

    hash: str
    """Of the features and any images."""
    largest: float
    overlap: list[int]
    repeats: list[int]
    repeated: list[int]


def scan_features(file: h5py.File, distance: str, has_images: bool, path: Path) -> FeatureReport:
    """Check every feature."""
    hashed, prints, largest = hashlib.sha256(), [], 0.0
    for part in parts_of(file):
        stored = StoredFeatures(file, part)
        for block in track(row_blocks(stored.shape), "checking features"):
            x = check_features(stored[block], f"{path}: `{part}`", block.start, distance)
            hashed.update(x.data)
            prints.append(row_prints(x))
            largest = max(largest, float(x.max()), -float(x.min()))
            for image in file[f"{part}_images"][block] if has_images else ():
                hashed.update(image.tobytes())
    _, firsts, group = np.unique(np.concatenate(prints), return_index=True, return_inverse=True)
    rows, first, size = np.arange(len(group)), firsts[group], len(file["train"])
    is_test = (rows >= size) & (rows < size + len(file["test"]))
    return FeatureReport(
        hash=hashed.hexdigest(),
        largest=largest,
        overlap=rows[is_test & np.isin(group, group[~is_test])].tolist(),
        repeats=rows[first < rows].tolist(),
        repeated=np.unique(first[first < rows]).tolist(),
    )
