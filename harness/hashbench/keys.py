"""Every name that is a hash. A key is made from all that can change what it names, and from nothing else.

Results with different dataset ids are never pooled, and stored ones are found by these names. So a change here must
leave `collection_content`, `dataset_id`, `lineage` and `setting_id` as they are for what they could name before.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

SAMPLER_VERSION = 1
"""Raise this when a seed would draw another task."""
SCORER_VERSION = 2
"""Raise this when the host would make another score or time of the same answers, so that stored jobs run again."""


def digest(*values: object) -> str:
    """A short hash of JSON values. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(files: Mapping[str, bytes]) -> str:
    """A short hash of files' names and contents."""
    return digest({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


def digest_array(array: np.ndarray | None) -> str | None:
    return None if array is None else hashlib.sha256(array.tobytes()).hexdigest()


def file_state(path: Path) -> str:
    """A name that changes whenever the file does, and is had without reading it."""
    state = path.stat()
    return digest(str(path.resolve()), state.st_size, state.st_mtime_ns, state.st_ctime_ns)


def file_checksum(path: Path) -> str:
    """A hash of a file's content. A process reads the file again only if it has changed."""
    return _checksum(path, file_state(path))


@lru_cache(maxsize=1024)
def _checksum(path: Path, state: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def collection_content(features: str, size: int, width: int, distance: str, extras: Iterable[np.ndarray | None]) -> str:
    """`features` hashes the features and images, and `extras` are the labels and the fixed splits."""
    return digest(features, size, width, distance, [digest_array(extra) for extra in extras])


def dataset_id(content: str, rules: Mapping[str, Any]) -> str:
    return digest(content, rules, SAMPLER_VERSION)


def features_name(content: str, rows: np.ndarray) -> str:
    return digest(content, digest_array(rows))


def truth_name(content: str, rows: np.ndarray, queries: np.ndarray, depth: int) -> str:
    """Any order of the same database rows has the same name."""
    return digest(content, digest_array(np.sort(rows)), digest_array(queries), depth, SCORER_VERSION)


def weights_id(files: Iterable[Path]) -> str:
    """A pretrained model, by what its files hold and not by where they are."""
    return digest({path.name: file_checksum(path) for path in files})


def method_code(
    plugin_files: Mapping[str, bytes], package_files: Mapping[str, bytes], config: Mapping[str, Any]
) -> str:
    """A plugin, the files of this package that it can run, and the part of its config that is no parameter."""
    return digest(digest_files(plugin_files), digest_files(package_files), config)


def code_version(code: str, libraries: str, variables: Mapping[str, str]) -> str:
    """A method's code with the libraries and the environment variables that its worker has."""
    return digest(code, libraries, variables, SCORER_VERSION)


def job_key(
    version: str, lineage: str, weights: str, build: Mapping[str, Any], seed: int, block: int, jobs: int, threads: int
) -> str:
    """`block` queries are asked at once, while `jobs` jobs run at once. One thread goes without saying."""
    return digest(version, lineage, weights, build, seed, block, jobs, *([threads] if threads > 1 else []))


def model_slot(lineage: str, build: Mapping[str, Any], seed: int) -> str:
    """What the jobs have in common that can share a trained model, if their code and weights are the same too."""
    return digest(lineage, build, seed)


@lru_cache(maxsize=4096)
def lineage(method: str, dataset: str, dataset_id: str, machine_id: str) -> str:
    """What the jobs have in common that replace each other when their code or its environment changes."""
    return digest(method, dataset, dataset_id, machine_id)


@lru_cache(maxsize=4096)
def code_lineage(method: str, dataset: str, dataset_id: str) -> str:
    """What the jobs have in common that replace each other when a method's code changes, on any machine and runner."""
    return digest("code", method, dataset, dataset_id)


def weights_lineage(lineage: str, backbone: str) -> str:
    """What the jobs have in common that replace each other when a backbone's weights change."""
    return digest(lineage, backbone)


def setting_id(k: int, search: Mapping[str, Any]) -> str:
    return digest(k, search)
