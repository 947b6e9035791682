"""JSON and JSON Lines: records, columns, arrays, or an object from each image's name to its value."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.sources.formats.arrays import flatten_arrays
from hashbench.sources.formats.content import Metadata, SourceArrays, SourceTable, select_metadata
from hashbench.sources.formats.titles import CODE_TITLE, VECTOR_TITLE, is_known_title, title_key


def read_json_lines(path: Path, name: str) -> SourceTable:
    records = {}
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    records[number] = json.loads(line, object_pairs_hook=_make_object)
            except ValueError as error:
                raise ValueError(f"line {number}: {getattr(error, 'msg', error)}") from None
    return SourceTable(_make_frame(list(records.values())), Origin(name, ((name, list(records)),), "line"))


def read_json(path: Path, name: str) -> SourceTable | SourceArrays:
    content = json.loads(path.read_bytes(), object_pairs_hook=_make_object)
    if not isinstance(content, dict | list):
        raise ValueError("it must hold an array or an object")
    metadata: Metadata = {}
    if isinstance(content, dict) and _has_column_keys(content):
        metadata = select_metadata(item for item in content.items() if not isinstance(item[1], dict | list))
        columns = {key: value for key, value in content.items() if isinstance(value, dict | list) and value}
        if any(map(_is_matrix, columns.values())):
            return SourceArrays(flatten_arrays(columns), name, metadata)
        record_lists = [value for value in columns.values() if isinstance(value, list) and isinstance(value[0], dict)]
        frame = _make_frame(record_lists[0]) if len(record_lists) == 1 else pd.DataFrame(columns, dtype=object)
    elif isinstance(content, dict):
        frame = _make_frame(list(content.values())).rename(columns={1: "value"})
        frame.insert(0, "name", list(content), allow_duplicates=True)
    else:
        frame = _make_frame(content)
    frame = frame.reset_index(drop=True).infer_objects()
    return SourceTable(frame, Origin(name, ((name, range(1, len(frame) + 1)),), "entry"), metadata=metadata)


def _make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return content


def _is_matrix(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


def _has_column_keys(content: dict[str, Any]) -> bool:
    """Return whether the keys name columns or arrays, and not images."""
    containers = {key: value for key, value in content.items() if isinstance(value, dict | list) and value}
    return any(
        is_known_title(key)
        or CODE_TITLE.fullmatch(title_key(key))
        or VECTOR_TITLE.fullmatch(title_key(key))
        or (isinstance(value, list) and isinstance(value[0], dict))
        or (isinstance(value, dict) and all(map(str.isdecimal, value)))  # as pandas saves a column
        or (_is_matrix(value) and len(value) > 1)
        for key, value in containers.items()
    )


def _make_frame(rows: list[Any]) -> pd.DataFrame:
    """Return records as columns, and other values as one column. No integer passes through a float."""
    if all(isinstance(row, dict) for row in rows):
        return pd.DataFrame(rows, dtype=object).infer_objects()
    return pd.DataFrame({1: np.fromiter(rows, object, len(rows))}).infer_objects()
