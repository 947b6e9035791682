"""Comparing a published record with a repetition of it, and measuring how far rounding moves a method's figures."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from hashbench.catalogue.datasets import Dataset
from hashbench.data.collection import read_collection
from hashbench.results.records import Record
from hashbench.results.table import score_columns
from hashbench.search.blocks import row_blocks

Figures = dict[str, np.ndarray]
"""By name: a column's value at each step, or the points of a curve."""
MEMORY_COLUMNS = ("index_bytes", "bytes_per_row", "model_bytes")
COST_COLUMNS = (*MEMORY_COLUMNS, "candidates", "probes")
"""The costs that are not times."""
_CURVE_FIELDS = ("precision", "recall", "n", "precision_at_n", "recall_at_n")
_SCORE_ROUNDING, _COST_ROUNDING = 1e-4, 0.01  # absolute, and relative
_ARITHMETIC_ERROR, _FEATURE_ERROR = 1e-7, 1e-6  # relative, between processors: of float32, and of extracted features


@dataclass(frozen=True)
class Deviation:
    """Where one figure is farthest from its claim."""

    name: str
    claimed: float
    found: float
    tolerance: float
    excess: float
    """The difference as a multiple of the tolerance."""


def extract_figures(record: Record) -> Figures:
    """Return all that a record claims but its times and its peak memory."""
    steps = pd.DataFrame([point.values for point in record.points])
    costs = [name for name in COST_COLUMNS if name in steps]
    if "bytes_per_row" not in steps:  # `index_bytes` left out the features before that column existed
        costs = [name for name in costs if name != "index_bytes"]
    figures = {name: steps[name].to_numpy(float) for name in (*score_columns(steps), *costs)}
    if record.curves:
        figures |= {f"curve of {name}": np.array(getattr(record.curves, name), float) for name in _CURVE_FIELDS}
    return figures


def find_deviation(name: str, claimed: np.ndarray, found: np.ndarray, variation: float) -> Deviation:
    """Compare the values of one figure, which may differ by `variation` beyond rounding. A NaN claims nothing."""
    rounding = _COST_ROUNDING * np.abs(found) + 1 if name in COST_COLUMNS else np.full(len(found), _SCORE_ROUNDING)
    tolerances = np.nan_to_num(rounding) + variation
    excess = np.where(
        np.isnan(claimed), 0, np.nan_to_num(np.abs(claimed - found) / tolerances, nan=np.inf, posinf=np.inf)
    )
    worst = excess.argmax()
    return Deviation(name, claimed[worst], found[worst], tolerances[worst], excess[worst])


def perturb_dataset(dataset: Dataset, seed: int, path: Path) -> Dataset:
    """Return the same task on a copy at `path`, whose features differ slightly, as another processor's do.

    Each column is scaled, so equal rows stay equal. Binary codes are not rounded, and are returned as they are.
    """
    collection = dataset.collection
    if collection.distance == "hamming":
        return dataset
    error = _FEATURE_ERROR if collection.fingerprint else _ARITHMETIC_ERROR
    factors = 1 + error * np.random.default_rng(seed).standard_normal(collection.width)
    with h5py.File(shutil.copyfile(collection.path, path), "r+") as file:
        file.attrs.pop("made_from", None)
        for part in collection.parts:
            original = file.pop(part)
            perturbed = file.create_dataset(part, original.shape, np.float32)
            for block in row_blocks(original.shape):
                perturbed[block] = original[block] * factors
    return replace(dataset, collection=read_collection(path))
