"""The forms of codes and labels that `evaluate` reads, against scikit-learn's average precision."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from hashbench import evaluate
from hashbench.errors import InputError

RNG = np.random.default_rng(0)
LABELS, WEIGHTS = np.arange(88) % 4, RNG.random(44)
OUTPUTS = np.tanh(RNG.standard_normal((4, 44))[LABELS] + 2 * RNG.standard_normal((88, 44)))
QUERIES, BASE = OUTPUTS[:8], OUTPUTS[8:]
FORMS = {"tanh": lambda x: x, "sigmoid": lambda x: (x + 1) / 2, "signs": np.sign, "bits": lambda x: (x > 0) * 1}


def compute_map(query_values, relevance=LABELS[:8, None] == LABELS[8:]):
    similarities = query_values @ np.sign(BASE).T
    return np.mean([average_precision_score(*pair) for pair in zip(relevance, similarities, strict=True)])


def evaluate_map(query_labels, base_labels, **options):
    return evaluate(QUERIES, BASE, query_labels, base_labels, "map", asymmetric=True, **options)["map"]


@pytest.mark.parametrize("base_form", FORMS)
@pytest.mark.parametrize("query_form", FORMS)
def test_each_array_of_codes_is_cut_by_its_own_values(query_form, base_form):
    arguments = FORMS[query_form](QUERIES), FORMS[base_form](BASE), LABELS[:8], LABELS[8:], "map"
    assert evaluate(*arguments, weights=WEIGHTS)["map"] == pytest.approx(compute_map(np.sign(QUERIES) * WEIGHTS))
    if query_form in ("tanh", "sigmoid"):
        assert evaluate(*arguments, asymmetric=True)["map"] == pytest.approx(compute_map(QUERIES))


@pytest.mark.parametrize(("bit_order", "word"), [("big", "u1"), ("little", "u1"), ("big", ">u2"), ("little", "<u2")])
def test_packed_codes_are_read_in_the_stated_bit_order(bit_order, word):
    packed = np.packbits(OUTPUTS > 0, axis=1, bitorder=bit_order).view(word)
    labels, options = (LABELS[:8], LABELS[8:], "map"), {"packed": True, "bit_order": bit_order}
    weighted = evaluate(packed[:8], packed[8:], *labels, weights=WEIGHTS, **options)
    assert weighted["map"] == pytest.approx(compute_map(np.sign(QUERIES) * WEIGHTS))
    assert evaluate(QUERIES, packed[8:], *labels, asymmetric=True, **options)["map"] == pytest.approx(
        compute_map(QUERIES)
    )
    assert evaluate(packed[:8], packed[8:], *labels, packed=True) == evaluate(QUERIES, BASE, *labels)


@pytest.mark.parametrize("asymmetric", [True, False])
@pytest.mark.parametrize(
    ("bit_order", "message"), [(None, "depends on their bit order"), ("little", "beyond the first 44"), ("msb", "big")]
)
def test_a_missing_or_wrong_bit_order_is_refused_where_it_matters(asymmetric, bit_order, message):
    packed = np.packbits(OUTPUTS > 0, axis=1)
    queries, options = (QUERIES, {"asymmetric": True}) if asymmetric else (packed[:8], {"weights": WEIGHTS})
    with pytest.raises(InputError, match=message):
        evaluate(queries, packed[8:], LABELS[:8], LABELS[8:], packed=True, bit_order=bit_order, **options)


@pytest.mark.parametrize(
    ("convert", "options", "message"),
    [
        (np.sign, {"packed": True}, "one bit in each value"),
        (expit, {"packed": True}, "has fractions"),
        (np.sign, {"bit_order": "big"}, "applies only to packed"),
    ],
)
def test_unpacked_codes_take_no_options_of_packed_ones(convert, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(convert(QUERIES), convert(BASE), LABELS[:8], LABELS[8:], **options)


@pytest.mark.parametrize("dtype", [bytes, object])
def test_utf8_bytes_are_the_same_classes_as_their_text(dtype):
    names = np.array(["été", "猫", "naïve", "dog"])[LABELS]
    encoded = np.array([name.encode() for name in names], dtype)
    for base_labels in (encoded[8:], names[8:]):
        assert evaluate_map(encoded[:8], base_labels) == pytest.approx(compute_map(QUERIES))
    with pytest.raises(InputError, match=r"query_labels, row 0: .* is not UTF-8"):
        evaluate_map(["été".encode("latin-1")] * 8, encoded[8:])


@pytest.mark.parametrize("convert", [lambda ids: ids, lambda ids: "; ".join(f"tag {id_}" for id_ in ids), str])
def test_lists_of_classes_are_several_labels(convert):
    lists = [[int(label), 4][: 1 + (row % 3 == 0)] for row, label in enumerate(LABELS)]
    relevance = np.array([[bool({*query} & {*image}) for image in lists[8:]] for query in lists[:8]])
    labels = [convert(ids) for ids in lists]
    assert evaluate_map(labels[:8], labels[8:]) == pytest.approx(compute_map(QUERIES, relevance))


@pytest.mark.parametrize("names", [np.array([0, 1, 2, 3, -1]), np.array(["a", "b", "c", "d", "-1"])])
def test_a_distractor_is_ranked_and_is_relevant_to_no_query(names):
    labels = np.where(np.arange(88) % 7 == 0, -1, LABELS)
    scores = evaluate(QUERIES, BASE, names[labels[:8]], names[labels[8:]], "map", asymmetric=True)
    assert scores["map"] == pytest.approx(compute_map(QUERIES[1:7], labels[1:7, None] == labels[8:]))
    assert scores.unanswerable == 2


@pytest.mark.parametrize("class_count", [4, 40])
def test_ids_that_count_from_1_beside_ids_that_count_from_0_are_refused(class_count):
    base_labels = np.arange(80) % class_count
    for unanswerable in (None, "omit"):
        with pytest.raises(InputError, match="count their classes from different numbers"):
            evaluate_map(base_labels[-8:] + 1, base_labels, unanswerable=unanswerable)


def test_many_queries_of_unknown_classes_are_scored_only_on_request():
    query_labels = np.append(LABELS[:6], [9, 9])
    with pytest.raises(InputError, match=r"2 of the 8 queries .* query_labels, row 6.* unanswerable="):
        evaluate_map(query_labels, LABELS[8:])
    expected = compute_map(QUERIES[:6], LABELS[:6, None] == LABELS[8:])
    assert evaluate_map(query_labels, LABELS[8:], unanswerable="omit") == pytest.approx(expected)
    assert evaluate_map(query_labels, LABELS[8:], unanswerable="zero") == pytest.approx(0.75 * expected)
