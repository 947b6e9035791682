"""Telling that a collection is a named one, though another processor has rounded its features otherwise.

A collection that hashbench makes of public images records their hash and the extractor's recipe, as `made_from`. If a
bundled fingerprint has the same, and the features agree with it to within rounding, the collection takes that
fingerprint's identity. Any other is identified by its exact content.
"""

import logging
from pathlib import Path

import h5py
import numpy as np
from pydantic import BaseModel

from hashbench import keys
from hashbench.data.checking import parts_of
from hashbench.files import cached
from hashbench.paths import bundled, home
from hashbench.search.blocks import row_blocks

TOLERANCE = 1e-4
"""Rounding is near 1e-6, and one other image among the 16,000 rows of a group is near 1e-2."""
_GROUPS, _DIRECTIONS = 64, 4
_log = logging.getLogger(__name__)


class Fingerprint(BaseModel):
    made_from: str
    layout: str
    """A hash of all that must be exactly the same: the shape, the distance, the labels and the fixed splits."""
    sums: list[list[float]]
    """For each group of rows, its `feature_sums`."""

    @property
    def identity(self) -> str:
        return keys.digest(self.model_dump())

    def distance_to(self, other: Fingerprint) -> float:
        """About the relative error of the features, in the group where that is largest."""
        if (self.made_from, self.layout) != (other.made_from, other.layout):
            return np.inf
        ours, theirs = np.array(self.sums), np.array(other.sums)
        lengths = np.maximum(ours[:, :1], np.finfo(float).tiny)
        return float(np.max(np.abs(ours - theirs) / lengths))


def feature_sums(file: h5py.File) -> np.ndarray:
    """For each group of rows: the root of its squares' sum over the width, and then for some random directions the sum
    of its rows' projections with random signs. Those are of about the same size, and move if rows change places."""
    parts, rng = [file[part] for part in parts_of(file)], np.random.default_rng(0)
    rows, width = sum(map(len, parts)), parts[0].shape[1]
    directions = rng.standard_normal((width, _DIRECTIONS)) / np.sqrt(width)
    signs, groups = rng.choice([-1.0, 1.0], (rows, _DIRECTIONS)), np.arange(rows) * _GROUPS // rows
    sums, start = np.zeros((_GROUPS, 1 + _DIRECTIONS)), 0
    for x in (part[block].astype(np.float64) for part in parts for block in row_blocks(part.shape)):
        own = slice(start, start := start + len(x))
        np.add.at(sums, groups[own], np.column_stack([np.vecdot(x, x) / width, x @ directions * signs[own]]))
    sums[:, 0] **= 0.5
    return sums


def fingerprint_of(file: h5py.File, layout: str, content: str) -> Fingerprint:
    made_from = str(file.attrs["made_from"])

    def write(path: Path) -> None:
        sums = [[float(f"{value:.7g}") for value in group] for group in feature_sums(file)]
        path.write_text(Fingerprint(made_from=made_from, layout=layout, sums=sums).model_dump_json())

    name = keys.digest(content, made_from)
    return Fingerprint.model_validate_json(cached(home("checked") / f"fingerprint-{name}.json", write).read_bytes())


def bundled_fingerprints() -> dict[str, Fingerprint]:
    """By the name of their collection."""
    paths = sorted((bundled("datasets") / "fingerprints").glob("*.json"))
    return {path.stem: Fingerprint.model_validate_json(path.read_bytes()) for path in paths}


def identity_of(found: Fingerprint, path: Path) -> str | None:
    """That of the named collection which it is, if it is one."""
    for name, known in bundled_fingerprints().items():
        if known.made_from == found.made_from:
            if (distance := known.distance_to(found)) <= TOLERANCE:
                return known.identity
            how = f"its features differ by {distance:.1g}" if np.isfinite(distance) else "its rows or labels differ"
            _log.warning("%s has the images and recipe of %s, but %s, so its results stand apart", path, name, how)
    return None
