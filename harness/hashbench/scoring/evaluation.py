"""`hashbench.evaluate`: the scores of codes that are in memory."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from hashbench.data.arrays import as_label_array, as_numpy
from hashbench.data.codes import BitOrder
from hashbench.data.input_validation import (
    MAX_UNANSWERABLE_SHARE,
    get_bit_threshold,
    require_finite,
    validate_labels,
    validate_matrix,
    validate_packed_codes,
    validate_relevance,
)
from hashbench.data.origin import Origin
from hashbench.errors import InputError, unknown
from hashbench.scoring.curves import Curves
from hashbench.scoring.metrics import USUAL_SCORES, Metric, ranking_metric
from hashbench.scoring.ranking import CostRanking, HammingRanking, Ranking, Wanted
from hashbench.scoring.relevance import Relevance
from hashbench.search.blocks import row_blocks
from hashbench.search.codes import as_words, byte_weights
from hashbench.search.limits import MAX_CODE_BITS
from hashbench.search.threads import by_rows, thread_count, using_threads

_SIGNS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little") * 2.0 - 1  # (bit, byte)
_QUERY_CODES, _BASE_CODES = Origin("query_codes"), Origin("base_codes")


class Scores(dict[str, float]):
    """Each metric's mean over the queries, by its name."""

    per_query: Mapping[str, np.ndarray]
    """The values behind each mean, with NaN for a query that is left out."""
    unanswerable: int
    """How many queries have no relevant image in the database."""
    curves: Curves


def evaluate(
    query_codes: Any,
    base_codes: Any,
    query_labels: Any,
    base_labels: Any,
    metrics: str | Iterable[str] = USUAL_SCORES,
    *,
    packed: bool = False,
    bit_order: Literal["little", "big"] | None = None,
    weights: Any = None,
    asymmetric: bool = False,
    unanswerable: Literal["omit", "zero"] | None = None,
    threads: int = 1,
) -> Scores:
    """Score the ranking of a database by codes alone. Each score is the exact expectation over the orders of ties.

    Codes are NumPy arrays or PyTorch tensors with a row for each image: 0/1, ±1, or real values. Each array is cut at
    0, or at 0.5 if all its values lie from 0 to 1. With `packed` they are bytes or wider integers. Labels are class
    ids, class names, lists of either or a 0/1 matrix. An image is relevant if it shares one with the query, and the id
    -1 is a distractor, which is relevant to nothing.

    `weights` has one for each bit, for weighted Hamming distance. With `asymmetric` the queries keep their real values,
    and the base is ranked by the product of those with its ±1 bits. With either, packed codes need their `bit_order`,
    which is `big` for NumPy's `packbits` by default and `little` for faiss.

    A query with no relevant image is left out, or with `unanswerable="zero"` scores 0. If over 5% of the queries have
    a class that the base lacks, `unanswerable` must be given. `threads` share the queries, and change no score. Bad
    input raises `hashbench.errors.InputError`.

    >>> base = [[1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 0]]
    >>> scores = evaluate([[1, 1, 1]], base, ["cat"], ["cat", "dog", "cat", "dog"], ["map", "precision@2"])
    >>> round(scores["map"], 4), scores["precision@2"]  # the second and third images tie
    (0.9167, 0.75)
    """
    if unanswerable not in (None, "omit", "zero"):
        raise unknown("value of unanswerable", str(unanswerable), ("omit", "zero"))
    try:
        threads = thread_count(threads)
    except ValueError as error:
        raise InputError(str(error)) from None
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    chosen: dict[str, Metric] = {name: ranking_metric(name) for name in names}
    if asymmetric and weights is not None:
        raise InputError("give weights or asymmetric, not both; for both, multiply the queries by the weights")
    bit_order = _resolve_bit_order(bit_order, packed, is_significant=asymmetric or weights is not None)
    queries, base = _validate_codes(query_codes, "query_codes"), _validate_codes(base_codes, "base_codes")
    max_share = MAX_UNANSWERABLE_SHARE if unanswerable is None else 1
    relevance = _make_relevance(query_labels, base_labels, len(queries), len(base), max_share)
    wanted = Wanted(list(chosen.values()), unanswerable or "omit")
    with using_threads(threads):
        ranking = (
            _rank_asymmetrically(queries, base, bit_order, relevance, wanted)
            if asymmetric
            else _rank_by_hamming(queries, base, bit_order, weights, relevance, wanted)
        )
        if not ranking.counted.any():
            raise InputError("no query shares a label with any image of the base; are both numbered alike?")
        per_query, scores = ranking.scores(), Scores()
        scores.curves = ranking.curves()
    scores.per_query = {name: per_query[metric.name] for name, metric in chosen.items()}
    scores.update({name: float(np.nanmean(values)) for name, values in scores.per_query.items()})
    scores.unanswerable = int(np.count_nonzero(relevance.counts(1) == 0))
    return scores


def _resolve_bit_order(bit_order: BitOrder | None, packed: bool, is_significant: bool) -> BitOrder | None:
    """Return the bit order of packed codes, or None for unpacked ones."""
    if bit_order not in (None, "little", "big"):
        raise unknown("bit_order", str(bit_order), ("little", "big"))
    if bit_order and not packed:
        raise InputError("bit_order applies only to packed codes; give packed=True, or leave it out")
    if packed and is_significant and not bit_order:
        raise InputError(
            "with weights or asymmetric=True, the score of packed codes depends on their bit order: give "
            'bit_order="big" for the default of np.packbits, or bit_order="little" for faiss and hashbench'
        )
    return (bit_order or "little") if packed else None


def _validate_codes(values: Any, name: str) -> np.ndarray:
    codes = as_numpy(values, name)
    if not codes.size:
        raise InputError(f"{name} must have a row for each image, not the shape {codes.shape}")
    return validate_matrix(codes.reshape(len(codes), -1) if codes.ndim == 3 else codes, name)  # tables are joined


def _make_relevance(
    query_labels: Any, base_labels: Any, query_count: int, base_count: int, max_unanswerable_share: float
) -> Relevance:
    inputs = []
    for role, values, row_count in (("query", query_labels, query_count), ("base", base_labels, base_count)):
        labels = as_label_array(values, f"{role}_labels")
        if labels.shape[:1] != (row_count,):
            raise InputError(
                f"{role}_labels is {labels.shape} for {row_count:,} {role}_codes; the order of the arguments is "
                "query_codes, base_codes, query_labels, base_labels, each with a row for each image"
            )
        inputs.append((labels, Origin(f"{role}_labels")))
    (queries, base), class_names = validate_labels(inputs)
    advice = '. If that is intended, give unanswerable="omit" or unanswerable="zero"'
    validate_relevance(base, queries, class_names, inputs[0][1], advice, max_unanswerable_share)
    return Relevance(base, queries)


def _convert_to_bytes(inputs: list[tuple[np.ndarray, Origin]], bit_order: BitOrder | None) -> list[np.ndarray]:
    """Return each array as uint8 in little bit order. They are unpacked if `bit_order` is None."""
    if bit_order:
        return validate_packed_codes(inputs, "leave out packed=True", bit_order)
    return [_pack_bits(codes, origin) for codes, origin in inputs]


def _pack_bits(codes: np.ndarray, origin: Origin) -> np.ndarray:
    threshold = None if codes.dtype == np.bool_ else get_bit_threshold(codes, origin, "packed=True")

    def pack(rows: slice) -> tuple[np.ndarray]:
        return (np.packbits(codes[rows] if threshold is None else codes[rows] > threshold, axis=1, bitorder="little"),)

    return by_rows(pack, len(codes))[0]


def _require_zero_padding(codes: np.ndarray, bit_count: int, bit_order: BitOrder | None) -> None:
    if bit_count % 8 and (codes[:, -1] >> bit_count % 8).any():
        raise InputError(f"with bit_order={bit_order!r} the packed codes have bits set beyond the first {bit_count}")


def _rank_by_hamming(
    queries: np.ndarray,
    base: np.ndarray,
    bit_order: BitOrder | None,
    weights: Any,
    relevance: Relevance,
    wanted: Wanted,
) -> Ranking:
    if queries.shape[1] != base.shape[1]:
        raise InputError(f"query_codes has {queries.shape[1]} columns, and base_codes has {base.shape[1]}")
    bit_count = base.shape[1]
    queries, base = _convert_to_bytes([(queries, _QUERY_CODES), (base, _BASE_CODES)], bit_order)
    if bit_order:
        bit_count = 8 * base.shape[1]
    if bit_count > MAX_CODE_BITS:
        raise InputError(f"the codes have {bit_count:,} bits; the limit is {MAX_CODE_BITS:,}")
    if weights is not None:
        weights = as_numpy(weights, "weights").ravel()
        if not bit_count - (7 if bit_order else 0) <= len(weights) <= bit_count:
            raise InputError(f"there are {len(weights)} weights for codes of {bit_count} bits")
        for codes in (queries, base):
            _require_zero_padding(codes, len(weights), bit_order)
    try:
        by_byte = byte_weights(weights, base.shape[1])
    except ValueError as error:
        raise InputError(str(error)) from None
    return HammingRanking(as_words(base), as_words(queries), bit_count, by_byte, relevance, wanted)


def _rank_asymmetrically(
    queries: np.ndarray, base: np.ndarray, bit_order: BitOrder | None, relevance: Relevance, wanted: Wanted
) -> Ranking:
    if radius := next((metric.name for metric in wanted.metrics if "hamming" in metric.needs), None):
        raise InputError(f"{radius} needs binary queries, so it does not go with asymmetric=True")
    bit_count, column_count = queries.shape[1], base.shape[1]
    (base,) = _convert_to_bytes([(base, _BASE_CODES)], bit_order)
    if (bit_count + 7) // 8 != base.shape[1] or (not bit_order and bit_count != column_count):
        raise InputError(f"query_codes has {bit_count} values, and base_codes has {column_count} columns")
    _require_zero_padding(base, bit_count, bit_order)
    low, high = require_finite(queries, _QUERY_CODES)
    threshold = np.float64(0.5 if low >= 0 and high <= 1 else 0)

    def costs() -> Iterator[np.ndarray]:
        for block in row_blocks((len(queries), base.shape[1], 256)):
            values = np.pad(queries[block] - threshold, ((0, 0), (0, -bit_count % 8)))
            values = np.ldexp(values, -np.frexp(np.abs(values).max(axis=1, keepdims=True))[1])  # within float32's range
            yield np.ascontiguousarray(-values.reshape(len(values), -1, 8) @ _SIGNS, np.float32)

    return CostRanking(np.ascontiguousarray(base, np.uint16), costs, relevance, wanted)
