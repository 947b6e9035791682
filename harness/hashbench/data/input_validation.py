"""The one validation of features, codes and labels, for `evaluate`, `build` and the importers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hashbench.data.arrays import as_numpy
from hashbench.data.codes import BitOrder, are_whole, convert_words_to_bytes, get_word_size
from hashbench.data.label_names import LabelCase, encode_label_cells
from hashbench.data.labels import class_ids, clean_labels, has_class, is_distractor, require_valid_labels
from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.search.blocks import row_blocks
from hashbench.search.limits import MAX_IDS

MAX_WIDTH = 65_536
MIN_VALUE, MAX_VALUE = 1e-30, 1e15
MAX_UNANSWERABLE_SHARE = 0.05
_FEW_VALUES = 1 << 16  # for so few, as in one query, a single call is the quickest check
_MIN_PACKED_VALUES = 256  # so many bytes are not all 0 or 1 by chance


def validate_matrix(values: Any, name: str) -> np.ndarray:
    """Return features or codes as a NumPy matrix. It may have no rows."""
    x = as_numpy(values, name)
    if x.ndim != 2 or x.dtype.kind not in "biuf" or not x.shape[1]:
        raise InputError(f"{name} must be a matrix of numbers with a row for each image, not {x.dtype} {x.shape}")
    if len(x) > MAX_IDS or x.shape[1] > MAX_WIDTH:
        raise InputError(f"{name} is {x.shape}; the limit is {MAX_IDS:,} rows of {MAX_WIDTH:,} values")
    return x


def check_features(x: np.ndarray, origin: Origin | str, first_row: int = 0, distance: str = "") -> np.ndarray:
    """Return a block of features as float32, if distances between them can be computed."""
    if distance == "hamming" and not ((x == 0) | (x == 1)).all():
        raise InputError(f"under the hamming distance, {origin} must hold one 0 or 1 for each bit")
    if x.dtype == np.float32 and x.size <= _FEW_VALUES and np.vdot(x, x) < (MAX_VALUE / 2) ** 2:
        return np.ascontiguousarray(x)
    if x.dtype.kind == "f" and x.dtype.itemsize > 4 and 0 < max(x.max(), -x.min()) < MIN_VALUE:
        raise InputError(f"{origin} has only values below {MIN_VALUE:g} from row {first_row}; float32 cannot hold them")
    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(x, np.float32)
    if not (x.min() >= -MAX_VALUE and x.max() <= MAX_VALUE):
        row, column = np.argwhere(~(np.abs(x) <= MAX_VALUE))[0]
        value = "NaN" if np.isnan(x[row, column]) else f"{x[row, column]:g}"
        origin = Origin(origin) if isinstance(origin, str) else origin
        problem = origin.locate(first_row + row, f"{{file}} has {value} in {{row}}")
        raise InputError(f"{problem}; features must be finite, within ±{MAX_VALUE:g}")
    return x


def validate_features(x: np.ndarray, origin: Origin, distance: str) -> float:
    """Check a whole matrix, which may be larger than memory. Return its largest absolute value."""
    if not len(validate_matrix(x, origin.name)):
        raise InputError(f"{origin} has no rows")
    blocks = (check_features(x[block], origin, block.start, distance) for block in row_blocks(x.shape))
    return float(max(max(block.max(), -block.min()) for block in blocks))


def require_finite(x: np.ndarray, origin: Origin) -> tuple[Any, Any]:
    """Return the least and the greatest value of a matrix."""
    low, high = x.min(), x.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError(f"{origin.locate(np.argwhere(~np.isfinite(x))[0, 0])}: a value is not finite")
    return low, high


def get_bit_threshold(x: np.ndarray, origin: Origin, packed_option: str) -> float:
    """Return the value above which a bit of unpacked codes is set: 0.5 if all lie from 0 to 1, and otherwise 0."""
    low, high = require_finite(x, origin)
    if (low < -1 or high > 1) and are_whole(x):
        raise InputError(f"{origin} has whole numbers from {low} to {high}, not bits; for bytes give {packed_option}")
    if low >= 0 and high > 1:
        raise InputError(f"{origin} has no negative values, so their signs say nothing; save the codes as 0 and 1")
    return 0.0 if low < 0 else 0.5


def validate_packed_codes(
    inputs: Sequence[tuple[np.ndarray, Origin]], unpacked_advice: str, bit_order: BitOrder = "little"
) -> list[np.ndarray]:
    """Return matrices of integer words as uint8 in little bit order. All must have one word size."""
    sizes: list[int] = []
    for x, origin in inputs:
        low, high = require_finite(x, origin)
        if not are_whole(x):
            raise InputError(f"{origin} has fractions, so it is not packed; for a network's outputs {unpacked_advice}")
        if x.dtype == np.bool_ or (low >= -1 and high == 1 and x.shape[1] > 1 and x.size >= _MIN_PACKED_VALUES):
            raise InputError(f"{origin} has one bit in each value, so it is not packed; {unpacked_advice}")
        if x.dtype.kind == "f" and max(high, -low) > 2 ** (np.finfo(x.dtype).nmant + 1):
            raise InputError(f"{origin} holds packed codes as {x.dtype}, which has lost their low bits; save integers")
        is_default_type = x.dtype == np.int64 or x.dtype.kind == "f"  # of lists, text and MATLAB: it states no size
        sizes.append(get_word_size(int(low), int(high)) if is_default_type else x.itemsize)
    for (x, origin), size in zip(inputs, sizes, strict=True):
        if size == x.itemsize < max(sizes):
            widest = inputs[sizes.index(max(sizes))][1]
            raise InputError(f"{origin} has {8 * size}-bit words, and {widest} has {8 * max(sizes)}-bit words")
    return [convert_words_to_bytes(x, max(sizes), bit_order) for x, _ in inputs]


class ValidatedLabels(NamedTuple):
    arrays: list[np.ndarray]
    """For each input: class ids, of which -1 is a distractor, or a 0/1 matrix."""
    class_names: list[str]
    """By id or column. It is empty if the inputs are ids or a matrix themselves."""


def validate_labels(inputs: Sequence[tuple[np.ndarray, Origin]], case: LabelCase | None = None) -> ValidatedLabels:
    """Return the labels of several files or arguments in one form, with one id for a class in all of them."""
    arrays = [_normalize_label_array(values, origin) for values, origin in inputs]
    if len({labels.shape[1:] for labels in arrays}) > 1:
        forms = " and ".join(f"{origin} {labels.shape}" for (_, origin), labels in zip(inputs, arrays, strict=True))
        raise InputError(f"the labels must be of one form, not {forms}")
    offsets = np.cumsum([0, *map(len, arrays)])
    if all(labels.dtype.kind in "biuf" for labels in arrays):
        return ValidatedLabels(np.split(clean_labels(np.concatenate(arrays), "the labels"), offsets[1:-1]), [])
    input_indexes = np.repeat(np.arange(len(arrays)), np.diff(offsets))

    def locate(row: int) -> str:
        return inputs[input_indexes[row]][1].locate(row - offsets[input_indexes[row]])

    cells = (cell for labels in arrays for cell in labels.tolist())
    joined, class_names = encode_label_cells(cells, input_indexes, locate, case)
    joined = joined if class_names else clean_labels(joined, "the labels")
    return ValidatedLabels(np.split(joined, offsets[1:-1]), class_names)


def _normalize_label_array(values: np.ndarray, origin: Origin) -> np.ndarray:
    """Return checked numbers, or a vector of cells. Lists of one length with only 0 and 1 are the rows of a matrix."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype == object and values.ndim == 1:
        lengths = {len(cell) if isinstance(cell, np.ndarray | list | tuple) else 0 for cell in values}
        if len(lengths) == 1 and min(lengths) > 1 and np.isin(stacked := np.stack(values.tolist()), (-1, 0, 1)).all():
            values = stacked
    if values.dtype == object and values.ndim == 2:
        values = np.array(values.tolist())
    if values.dtype.kind in "OSUT" and values.ndim in (1, 2):
        return values if values.ndim == 1 else np.fromiter(values, object, len(values))
    if values.ndim == 2 and values.dtype.kind in "if" and values.min() == -1 and (np.abs(values) == 1).all():
        return values > 0
    require_valid_labels(values, origin)
    return values


def require_distinct_classes(labels: np.ndarray, class_names: Sequence[str], subject: str) -> None:
    """Raise InputError if all rows are relevant to each other, or none has a class. `subject` names one row."""
    classes = class_ids(labels)
    common = np.flatnonzero(labels.all(axis=0)) if labels.ndim == 2 else classes[:1]
    is_common = len(common) > 0 and len(labels) > 1 and (labels.ndim == 2 or (labels == common[0]).all())
    if is_common or not len(classes):
        shared = f"the class {_format_classes(common, class_names)}" if len(classes) else "no class"
        raise InputError(
            f"every {subject} has {shared}, so the labels tell no images apart. Check which array, column or "
            "directory gives them; a collection without labels is scored by recall"
        )


def validate_relevance(
    base: np.ndarray,
    queries: np.ndarray,
    class_names: Sequence[str],
    query_origin: Origin | None = None,
    unanswerable_advice: str = "",
    max_unanswerable_share: float = MAX_UNANSWERABLE_SHARE,
) -> str | None:
    """Raise InputError for labels under which a score means nothing. Return a note about a few unanswerable queries."""
    require_distinct_classes(base, class_names, "image of the base")
    classes, query_classes = class_ids(base), class_ids(queries)
    if not len(query_classes):
        raise InputError("no query has a label")
    if np.isin(query_classes, classes).all():
        return None
    is_labelled = ~is_distractor(queries) if queries.ndim == 1 else queries.any(axis=1)
    if not len(rows := np.flatnonzero(is_labelled & ~has_class(queries, classes))):
        return None
    problem = (
        f"{len(rows):,} of the {is_labelled.sum():,} queries have a class that is not in the base "
        f"({_format_classes(class_ids(queries[rows]), class_names)})"
    )
    problem += f", first at {query_origin.locate(rows[0])}" if query_origin else ""
    if base.ndim == 1 and not class_names and _is_shifted(classes, query_classes):
        raise InputError(f"{problem}: the base and the queries count their classes from different numbers")
    if len(rows) > max_unanswerable_share * is_labelled.sum():
        raise InputError(f"{problem}. The base has {_format_classes(classes, class_names)}{unanswerable_advice}")
    return f"{problem}; they are left out of the label scores"


def _is_shifted(classes: np.ndarray, query_classes: np.ndarray) -> bool:
    """Return whether an offset maps the queries' ids onto the base's. With an offset of 1 they may lack some."""
    if classes.dtype.kind != "i" or len(query_classes) < 2:
        return False
    if len(classes) == len(query_classes) and not np.ptp(query_classes - classes):
        return True
    offset = int(query_classes[-1] > classes[-1]) - int(query_classes[0] < classes[0])
    return offset != 0 and bool(np.isin(query_classes - offset, classes).all())


def _format_classes(classes: np.ndarray, class_names: Sequence[str]) -> str:
    names = [repr(class_names[id_] if class_names and isinstance(id_, int) else id_) for id_ in classes[:4].tolist()]
    return ", ".join(names + ["…"] * (len(classes) > 4))
