"""A caller's arrays, checked and put in the form that methods get."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hashbench.data.arrays import as_label_array, as_numpy, is_read_only_mapping
from hashbench.data.checking import as_compared, scale_for
from hashbench.data.collection import distance_named
from hashbench.data.input_validation import (
    check_features,
    require_distinct_classes,
    validate_features,
    validate_labels,
    validate_matrix,
)
from hashbench.data.labels import is_distractor
from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.library.tasks import Task
from hashbench.runtime.images import Images
from hashbench.runtime.plugin import Batch
from hashbench.search.blocks import aligned_zeros, read_only, row_blocks


@dataclass(frozen=True)
class Data:
    """What a method learns from, and the database. They are one batch unless some rows are only learned from."""

    learned: Batch
    base: Batch
    scale: float = 1
    """The power of two by which features are multiplied."""


def as_queries(given: Any, width: int, distance: str, scale: float) -> np.ndarray:
    x = validate_matrix(given, "the queries")
    if x.shape[1] != width:
        raise InputError(f"the queries have {x.shape[1]} values, and the index's rows have {width}")
    if not len(x):
        return np.empty(x.shape, np.float32)
    return read_only(as_compared(check_features(x, "the queries", 0, distance), distance, scale))


def data_of_task(task: Task) -> Data:
    """Without anything that only the scorer may know."""
    if task.streaming:
        raise InputError("`build` takes a static task; on a stream, `hashbench.run` follows its steps")
    learned = Batch(
        _take_ownership(task.x),
        labelled=_take_ownership(task.labelled),
        labels=_take_ownership(task.labels),
        distance=task.distance,
        images=_take_image_ownership(task.images),
        labelled_ids=_take_ownership(task.labelled_ids),
    )
    if task.base is task.x:
        return Data(learned, learned)
    base_images = _take_image_ownership(task.base_images)
    return Data(learned, Batch(_take_ownership(task.base), distance=task.distance, images=base_images))


def _take_ownership(array: np.ndarray) -> np.ndarray:
    """Return a read-only array that the caller cannot change: a copy, unless it is a file mapped read-only."""
    return read_only(array if is_read_only_mapping(array) else np.array(array, order="C"))


def _take_image_ownership(images: Images | None) -> Images | None:
    if images is None:
        return None
    return replace(images, data=_take_ownership(images.data), spans=_take_ownership(images.spans))


def data_of_arrays(given: Any, labels: Any, labelled: Any, distance: str, images: Images | None) -> Data:
    """The index gets its own copy of the features, unless they are float32 in a file that is mapped read-only."""
    x, distance = validate_matrix(given, "x"), distance_named(distance)
    if images is not None and (not isinstance(images, Images) or len(images) != len(x)):
        raise InputError(f"images must be a hashbench.Images with one for each of the {len(x):,} rows")
    scale = scale_for(validate_features(x, Origin("x"), distance), distance)
    needs_conversion = not x.flags.c_contiguous or x.dtype != np.float32 or scale != 1 or distance == "angular"
    if needs_conversion or not is_read_only_mapping(x):
        given, x = x, aligned_zeros(x.shape, np.float32)
        for block in row_blocks(x.shape):
            x[block] = as_compared(given[block].astype(np.float32), distance, scale)
    batch = Batch(read_only(x), distance=distance, images=_take_image_ownership(images))
    if labels is not None:
        batch = _with_labels(batch, labels, labelled)
    elif labelled is not None:
        raise InputError("labelled names the rows that have labels, so give labels too")
    return Data(batch, batch, scale)


def _with_labels(batch: Batch, given: Any, labelled: Any) -> Batch:
    labels, size = as_label_array(given, "labels"), len(batch.x)
    rows = np.arange(size) if labelled is None else as_numpy(labelled, "labelled")
    rows = np.flatnonzero(rows) if rows.dtype == np.bool_ and rows.shape == (size,) else rows
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not np.isin(rows, np.arange(size)).all():
        raise InputError(f"labelled must be row numbers below {size:,}, or a mask of the rows")
    if len(np.unique(rows)) < len(rows):
        raise InputError("labelled names a row twice")
    if labels.shape[:1] != rows.shape:
        raise InputError(
            f"labels is {labels.shape} for {len(rows):,} labelled rows; give labels for every row of x, or the labels "
            "of some rows with their numbers as labelled="
        )
    if not len(rows):
        return batch
    (labels,), class_names = validate_labels([(labels, Origin("labels"))])
    has_label = ~is_distractor(labels)  # -1 is also scikit-learn's marker of an unlabelled row
    rows, labels = read_only(rows[has_label].astype(np.int64)), labels[has_label]
    if len(rows):
        require_distinct_classes(labels, class_names, "labelled row")
    return replace(batch, labelled=rows, labels=read_only(labels), labelled_ids=rows)
