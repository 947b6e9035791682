"""Joining the shards of an array source. Only one shard is in memory at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.search.blocks import row_blocks
from hashbench.sources.formats.content import merge_metadata
from hashbench.sources.formats.shards import get_shard_parts
from hashbench.sources.own.request import Account, Location
from hashbench.sources.own.rows import Labels, Rows


def concatenate_rows(shards: Iterable[Rows], source: Location, account: Account) -> Rows:
    """Return the rows of all shards, with their values in one mapped scratch file."""
    headers, row_counts = list[Rows](), list[int]()
    with (path := account.make_scratch_path("shards")).open("wb") as file:
        for rows in shards:
            headers.append(replace(rows, x=np.empty((0, rows.x.shape[1]), rows.x.dtype)))
            row_counts.append(len(rows))
            forms = [f"{own.origin} has rows of {own.x.shape[1]} {own.x.dtype}" for own in (headers[0], headers[-1])]
            if (rows.x.shape[1], rows.x.dtype) != (headers[0].x.shape[1], headers[0].x.dtype):
                raise InputError(f"{forms[0]}, and {forms[1]}, so they are not shards of one matrix")
            file.writelines(rows.x[block].tobytes() for block in row_blocks(rows.x.shape))
    x = np.memmap(path, headers[0].x.dtype, "r", shape=(sum(row_counts), headers[0].x.shape[1]))
    labels = concatenate_labels([replace(rows.labels, origin=rows.origin) for rows in headers], str(source))
    if labels.parts is None and (parts := get_shard_parts(source.paths)):
        labels = replace(labels, parts=np.repeat(np.array(parts, object), row_counts))
    assert labels.origin is not None
    return Rows(x, labels, labels.origin, metadata=merge_metadata((str(own.origin), own.metadata) for own in headers))


def concatenate_labels(shards: Sequence[Labels], name: str) -> Labels:
    """Return the labels, names and parts of all shards. Either all or none of them must have each."""
    origins, joined = [labels.origin for labels in shards if labels.origin], {}
    for field_name in ("values", "names", "parts"):
        arrays = [getattr(labels, field_name) for labels in shards]
        forms = [None if array is None else array.shape[1:] for array in arrays]
        if len(set(forms)) > 1:
            other = next(origin for origin, form in zip(origins, forms, strict=True) if form != forms[0])
            raise InputError(f"{origins[0]} and {other} do not have the same arrays of labels, names and parts")
        joined[field_name] = None if arrays[0] is None else np.concatenate(arrays)
    return Labels(joined["values"], joined["names"], parts=joined["parts"], origin=Origin.concatenate(name, origins))
