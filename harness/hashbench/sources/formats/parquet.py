"""Parquet as model hubs publish it, with images as bytes."""

from functools import partial
from pathlib import Path
from threading import Lock, local
from weakref import WeakValueDictionary

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hashbench.data.origin import Origin
from hashbench.keys import file_state
from hashbench.sources.formats.content import SourceTable, select_metadata
from hashbench.sources.images.pictures import Picture

_BATCH = 4096


def read_parquet(path: Path, name: str) -> SourceTable:
    """Return one file's table. A column of images holds Pictures, which are read when needed."""
    with pq.ParquetFile(path) as file:
        images = [field for field in file.schema_arrow if _holds_images(file, field)]
        others = [title for title in file.schema_arrow.names if title not in [field.name for field in images]]
        batches = list(file.iter_batches(_BATCH, columns=others)) if others else []  # a row group may be huge
        frame = (
            pa.Table.from_batches(batches).to_pandas() if batches else pd.DataFrame(index=range(file.metadata.num_rows))
        )
        frame = frame.reset_index(drop=frame.index.names == [None])
        for field in images:
            frame[field.name] = _pictures(path, file, field)
        metadata = select_metadata([*frame.attrs.items(), *(file.metadata.metadata or {}).items()])
    return SourceTable(frame, Origin.for_file(name, len(frame)), metadata=metadata)


def _holds_images(file: pq.ParquetFile, field: pa.Field) -> bool:
    """Image files start with their format's signature, which tells them from packed codes."""
    if pa.types.is_struct(field.type):
        return field.type.get_field_index("bytes") >= 0
    if field.type not in (pa.binary(), pa.large_binary()) or not file.metadata.num_rows:
        return False
    first = next(file.iter_batches(1, columns=[field.name]))[0][0].as_py() or b""
    return first.startswith((b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"II*\0", b"MM\0*"))


def _pictures(shard: Path, file: pq.ParquetFile, field: pa.Field) -> list[Picture]:
    is_struct, state = pa.types.is_struct(field.type), file_state(shard)
    column, paths = f"{field.name}.bytes" if is_struct else field.name, [None] * file.metadata.num_rows
    if is_struct and field.type.get_field_index("path") >= 0:
        paths = file.read([f"{field.name}.path"]).flatten()[0].to_pylist()
    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    places = [(group, row) for group, size in enumerate(sizes) for row in range(size)]
    return [
        Picture(
            path or f"{shard.stem}/{number}", partial(_images.read, shard, state, column, *place), stamp=(state, number)
        )
        for number, (path, place) in enumerate(zip(paths, places, strict=True))
    ]


class _ImageReader:
    """Parquet is read a row group at a time. One stays in memory for as long as it is the last that a thread used."""

    def __init__(self) -> None:
        self._lock, self._last = Lock(), local()
        self._groups = WeakValueDictionary[tuple[str, str, int], pa.Table]()

    def read(self, shard: Path, state: str, column: str, group: int, row: int) -> bytes:
        with self._lock:
            if (table := self._groups.get((state, column, group))) is None:
                with pq.ParquetFile(shard) as file:
                    table = self._groups[state, column, group] = file.read_row_group(group, [column]).flatten()
        self._last.table = table
        return table[0][row].as_py() or b""


_images = _ImageReader()
