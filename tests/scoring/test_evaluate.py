"""The scores of a ranking by codes alone, against every order of the ties and against scikit-learn."""

import subprocess
import sys
import tracemalloc
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, ndcg_score, precision_recall_curve

from hashbench import evaluate
from hashbench.errors import InputError

STEMS = ("map", "precision", "recall", "acg", "ndcg", "wmap")


def plain_scores(grades, k):
    """By the definitions, for rankings (orders, places) of the labels that images share with the query."""
    places, first = np.arange(1, k + 1), grades[:, :k]
    hits, found = first > 0, np.maximum((first > 0).sum(axis=1), 1)
    dcg, best = (((2.0**own - 1) / np.log2(1 + places)).sum(axis=1) for own in (first, -np.sort(-grades)[:, :k]))
    return {
        "map": (hits.cumsum(axis=1) / places * hits).sum(axis=1) / found,
        "wmap": (first.cumsum(axis=1) / places * hits).sum(axis=1) / found,
        "precision": hits.mean(axis=1),
        "recall": hits.sum(axis=1) / np.maximum((grades > 0).sum(axis=1), 1),
        "acg": first.mean(axis=1),
        "ndcg": dcg / np.maximum(best, 1),
    }


def shared(query_labels, base_labels):
    return query_labels @ base_labels.T if base_labels.ndim == 2 else (query_labels[:, None] == base_labels) * 1


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["plain", "weighted", "asymmetric"]),
    classes=st.sampled_from([0, 3, 70]),
    bits=st.sampled_from([2, 3, 67]),
)
def test_every_score_is_the_mean_over_every_order_of_the_rows(seed, kind, classes, bits):
    rng = np.random.default_rng(seed)
    codes = np.zeros((7, bits), bool)
    codes[:, [0, 1, -1]] = rng.random((7, 3)) < 0.4
    labels = (rng.random((7, classes)) < 1.5 / np.sqrt(classes + 3)) * 1 if classes else rng.integers(0, 2, 7)
    weights = rng.integers(0, 3, bits) / 2 if kind != "plain" else np.ones(bits)
    assume(labels[0].any() and not labels[1:].all(axis=0).any() if classes else np.ptp(labels[1:]))
    assume(kind != "asymmetric" or weights[~codes[0]].any())  # values from 0 to 1 are cut at 0.5
    query = np.where(codes[:1], weights, -weights) if kind == "asymmetric" else codes[:1]
    options = {"weighted": {"weights": weights}, "asymmetric": {"asymmetric": True}}.get(kind, {})
    names = ["map", *(f"{stem}@{k}" for stem in STEMS for k in range(1, 8))]
    found = evaluate(query, codes[1:] * 2 - 1, labels[:1], labels[1:], names, unanswerable="zero", **options)

    orders, distances = np.array(list(permutations(range(6)))), (codes[1:] != codes[0]) @ weights
    ranked = np.take_along_axis(orders, np.argsort(distances[orders], axis=1, kind="stable"), axis=1)
    grades = shared(labels[:1], labels[1:])[0][ranked]
    for k in range(1, 8):
        for stem, values in plain_scores(grades, min(k, 6)).items():
            assert found[f"{stem}@{k}"] == pytest.approx(values.mean(), abs=1e-12), (stem, k)
    assert found["map"] == found["map@6"]
    assert found.curves.precision_at_n == pytest.approx([found[f"precision@{n}"] for n in range(1, 7)])
    assert found.curves.recall_at_n == pytest.approx([found[f"recall@{n}"] for n in range(1, 7)])


@pytest.fixture
def data():
    """40 queries and 3,000 images, with short codes that say something of their several labels."""
    rng = np.random.default_rng(0)
    labels = (rng.random((3040, 6)) < 0.25) * 1
    labels[:40, 0] |= ~labels[:40].any(axis=1)
    outputs = labels @ rng.standard_normal((6, 12)) + rng.standard_normal((3040, 12))
    return outputs[:40], outputs[40:], labels[:40], labels[40:]


def hamming(data):
    return ((data[0][:, None] > 0) != (data[1] > 0)).sum(axis=2)


def test_large_ties_give_the_mean_of_random_orders(data):
    rng, grades = np.random.default_rng(1), shared(*data[2:])
    orders = np.concatenate([np.argsort(hamming(data) + rng.random(grades.shape)) for _ in range(100)])
    ranked = np.take_along_axis(np.tile(grades, (100, 1)), orders, axis=1)
    for k in (10, 700):
        found = evaluate(*data, [f"{stem}@{k}" for stem in STEMS])
        for stem, values in plain_scores(ranked, k).items():
            means = values.reshape(100, -1).mean(axis=1)
            assert abs(found[f"{stem}@{k}"] - means.mean()) < 4 * stats.sem(means) + 1e-12, (stem, k)


def test_a_cutoff_inside_one_huge_tie_is_scipys_hypergeometric_sum():
    labels, k = np.arange(200_000) % 7 == 0, 5000
    found = evaluate([[1]], np.ones((len(labels), 1)), [1], labels * 1, f"map@{k}")[f"map@{k}"]
    inside, reciprocal = np.arange(1, k + 1), (1 / np.arange(1, k + 1)).mean()
    given_that = reciprocal + (inside - 1) / (k - 1) * (1 - reciprocal)
    assert found == pytest.approx(stats.hypergeom.pmf(inside, len(labels), labels.sum(), k) @ given_that, rel=1e-9)


@pytest.mark.parametrize(("bits", "classes"), [(5, 3), (64, 3), (64, 70_000), (65, 3), (600, 3), (16, -300)])
def test_a_large_database_is_counted_as_brute_force_counts_it(bits, classes):
    rng = np.random.default_rng(0)
    codes = rng.random((20_004, bits)) < rng.random((20_004, 1))
    labels = rng.integers(0, 3, 20_004) * (classes // 3) if classes > 0 else (rng.random((20_004, 300)) < 0.95) * 1
    found = evaluate(codes[:3], codes[3:], labels[:3], labels[3:], ["ndcg@9000", "acg@20001"])
    distances, grades = (codes[:3, None] != codes[3:]).sum(axis=2), shared(labels[:3], labels[3:])
    recalls = [
        [(own[hit > 0] <= radius).mean() for radius in range(bits + 1)]
        for own, hit in zip(distances, grades, strict=True)
    ]
    assert found.curves.recall == pytest.approx(np.mean(recalls, axis=0), abs=1e-12)
    assert found["ndcg@9000"] == pytest.approx(
        ndcg_score((2.0**grades - 1) / 2.0 ** grades.max(), -distances, k=9000), rel=1e-9
    )
    assert found["acg@20001"] == pytest.approx(grades.mean())


def test_ndcg_with_ties_is_scikit_learns(data):
    expected = ndcg_score(2.0 ** shared(*data[2:]) - 1, -hamming(data), k=50)
    assert evaluate(*data, "ndcg@50")["ndcg@50"] == pytest.approx(expected)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_map_without_ties_is_scikit_learns(asymmetric):
    rng = np.random.default_rng(0)
    codes, weights, labels = rng.standard_normal((305, 99)), rng.random(99), rng.integers(0, 4, 305)
    closeness = (codes[:5] if asymmetric else np.sign(codes[:5]) * weights) @ np.sign(codes[5:]).T
    options = {"asymmetric": True} if asymmetric else {"weights": weights}
    found = evaluate(codes[:5], codes[5:], labels[:5], labels[5:], **options)
    expected = [average_precision_score(labels[5:] == labels[q], closeness[q]) for q in range(5)]
    assert found.per_query["map"] == pytest.approx(expected) and found.curves.by == "rank"
    packed = np.packbits(codes > 0, axis=1, bitorder="little")
    queries = codes[:5] * 1e40 if asymmetric else packed[:5]
    options |= {"packed": True, "bit_order": "little"}
    assert evaluate(queries, packed[5:], labels[:5], labels[5:], **options) == pytest.approx(found)


def test_the_curve_by_radius_is_brute_forces_and_scikit_learns(data):
    found, relevant = evaluate(*data, ["precision_radius2", "empty_radius2"]), shared(*data[2:]) > 0
    near = hamming(data) <= np.arange(13)[:, None, None]
    hits = (near & relevant).sum(axis=2)
    assert found.curves.precision == pytest.approx((hits / np.maximum(near.sum(axis=2), 1)).mean(axis=1))
    assert found.curves.recall == pytest.approx((hits / relevant.sum(axis=1)).mean(axis=1))
    assert found["precision_radius2"] == pytest.approx(found.curves.precision[2])
    assert found["empty_radius2"] == (~near[2].any(axis=1)).mean()
    precision, recall, negated = precision_recall_curve(relevant[0], -hamming(data)[0])
    own = evaluate(data[0][:1], data[1], data[2][:1], data[3]).curves
    np.testing.assert_allclose(np.array([own.precision, own.recall])[:, -negated], [precision[:-1], recall[:-1]])


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x > 0,
        lambda x: (x > 0).astype(np.uint8),
        lambda x: np.sign(x).astype(np.int8),
        lambda x: np.sign(x).tolist(),
        lambda x: 1 / (1 + np.exp(-x)),
        lambda x: np.asfortranarray(x, ">f4"),
        lambda x: x.reshape(len(x), 3, 4),
        lambda x: torch.tensor(x, requires_grad=True).tanh(),
        lambda x: torch.tensor(x).bfloat16(),
    ],
)
def test_every_form_of_the_same_codes_has_the_same_scores(data, form):
    assert evaluate(form(data[0]), form(data[1]), *data[2:]) == evaluate(*data)


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y[:, None] * 1.0,
        lambda y: np.eye(100)[y],
        lambda y: sparse.csr_array(np.eye(5)[y]),
        lambda y: torch.tensor(y),
        lambda y: y.astype(object),
        lambda y: np.array(["a", "b", "cat", "dog", "e"], object)[y],
    ],
)
def test_every_form_of_the_same_labels_has_the_same_scores(data, form):
    labels = np.arange(40) % 2 + 3, np.arange(3000) % 5  # the queries lack some classes
    assert evaluate(*data[:2], *map(form, labels)) == evaluate(*data[:2], *labels)


def test_a_query_with_no_relevant_image_is_counted_and_left_out_or_scores_zero(data):
    data[2][:10] = 0
    omitted, zero = evaluate(*data), evaluate(*data, unanswerable="zero")
    rest = evaluate(data[0][10:], data[1], data[2][10:], data[3])
    assert omitted.unanswerable == zero.unanswerable == np.isnan(omitted.per_query["map"]).sum() == 10
    assert omitted == pytest.approx(rest) and omitted.curves.precision == pytest.approx(rest.curves.precision)
    assert zero["map@1000"] == pytest.approx(0.75 * rest["map@1000"])
    assert zero.curves.recall_at_n[-1] == zero.curves.recall[-1] == 0.75


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda q, b, ql, bl: (q, ql, b, bl), "order of the arguments"),
        (lambda q, b, ql, bl: (q[:, :5], b, ql, bl), "5 columns"),
        (lambda q, b, ql, bl: (q, np.packbits(b > 0, axis=1)[:, [0] * 12], ql, bl), "packed=True"),
        (lambda q, b, ql, bl: (q, np.abs(b), ql, bl), "no negative values"),
        (lambda q, b, ql, bl: (q * np.nan, b, ql, bl), "not finite"),
        (lambda q, b, ql, bl: (q[:0], b, ql[:0], bl), "a row for each image"),
        (lambda q, b, ql, bl: (q, b, ql.argmax(axis=1), bl), "one form"),
        (lambda q, b, ql, bl: (q, b, ql * 2, bl), "0 or 1"),
        (lambda q, b, ql, bl: (q, b, ql * 0, bl), "no query has a label"),
        (lambda q, b, ql, bl: (q, b, ["a", None] * 20, ["a"] * 3000), "query_labels, row 1: the label is empty"),
        (lambda *data: (*data, "map@0"), "whole number"),
        (lambda *data: (*data, "mapp@10"), "did you mean 'map@100'"),
        (lambda *data: (*data, "precision"), "not a score of a ranking"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(*change(*data))


@pytest.mark.parametrize("options", [{}, {"asymmetric": True}])
def test_memory_does_not_grow_as_queries_times_database(options):
    rng = np.random.default_rng(0)
    codes, labels = rng.random((21_000, 32)) < 0.5, rng.integers(0, 10, 21_000)
    tracemalloc.start()
    evaluate(codes[:1000], codes[1000:], labels[:1000], labels[1000:], **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000  # a byte for each pair


def test_it_loads_none_of_the_harnesss_heavy_libraries():
    script = "import sys, hashbench; hashbench.evaluate([[1]], [[1]], [0], [0]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "h5py", "pydantic", "torch", "sklearn"} & set(loaded)
