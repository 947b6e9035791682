"""What a reader returns: a table or named arrays, with what the file states about them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.titles import title_key

Arrays = dict[str, np.ndarray]
"""By name. What is nested has its path as its name, as in `data.features`; a list of lists is an array of arrays."""
type Metadata = dict[str, str]
"""Some of the keys `distance`, `bits`, `dimension` and `point_type`."""

_METADATA_KEYS = {
    "distance": r"distance(_?(metric|type))?|metric(_?type)?",
    "bits": r"(n|num|hash|code)?_?bits?|bit_?(count|length)|(code|hash)_?len(gth)?",
    "dimension": "dimension",
    "point_type": "point_type",
}


@dataclass(frozen=True)
class SourceTable:
    frame: pd.DataFrame
    """It is indexed from 0. Without titles, its columns are numbered from 1."""
    origin: Origin
    decimal: str = "."
    metadata: Metadata = field(default_factory=dict)
    is_archive: bool = False
    """Whether the names of its images are paths, whose directories may be classes."""


@dataclass(frozen=True)
class SourceArrays:
    arrays: Arrays
    file_name: str
    metadata: Metadata
    is_matlab: bool = False


def decode_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def select_metadata(items: Iterable[tuple[object, object]]) -> Metadata:
    """Return the metadata among a file's attributes and scalars. A distance is text, and a code length an integer."""
    metadata = {}
    for name, value in items:
        name = title_key(re.split(r"[./]", decode_text(name))[-1])
        key = next((key for key, pattern in _METADATA_KEYS.items() if re.fullmatch(pattern, name)), None)
        if key and np.size(value) == 1:  # type: ignore[arg-type]
            text = decode_text(np.ravel(np.asarray(value, object))[0]).strip().lower().removesuffix(".0")
            if re.fullmatch(r"[1-9]\d{0,8}" if key in ("bits", "dimension") else r"[a-z].*", text):
                metadata[key] = text
    return metadata


def merge_metadata(metadata_by_file: Iterable[tuple[str, Mapping[str, str]]]) -> Metadata:
    """Return what any of the files states. They must agree."""
    first: dict[str, tuple[str, str]] = {}
    for file_name, metadata in metadata_by_file:
        for key, value in metadata.items():
            if first.setdefault(key, (file_name, value))[1] != value:
                raise InputError(f"{first[key][0]} states {key} = {first[key][1]}, and {file_name} states {value}")
    return {key: value for key, (_, value) in first.items()}
