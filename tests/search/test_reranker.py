import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from hashbench.search import Reranker, rerank


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    width=st.sampled_from([1, 3, 40, 130]),
    k=st.sampled_from([1, 5, 20]),
    distance=st.sampled_from(["euclidean", "angular", "ip"]),
    kind=st.sampled_from(["normal", "far", "tiny", "huge", "outlier", "ties", "zeros", "near copies"]),
)
def test_the_copy_changes_no_answer(seed, width, k, distance, kind):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((306, width))
    x = {
        "normal": x,
        "far": x + 1e5,
        "tiny": x * 1e-22,
        "huge": x * 1e14,
        "outlier": x * np.where(np.arange(len(x)) == 9, 1e4, 1)[:, None],
        "ties": np.round(x),
        "zeros": x * (rng.random((len(x), 1)) < 0.5),
        "near copies": x[0] * (1 + 1e-6 * x),
    }[kind].astype(np.float32)
    base, queries, candidates = x[6:], x[:6], rng.integers(-1, 300, (6, 200))
    candidates[0, 2:], candidates[1] = -1, candidates[1, 0]
    expected = rerank(base, queries, candidates, k, distance)
    np.testing.assert_array_equal(Reranker(base, distance).rerank(queries, candidates, k), expected)


def test_the_copy_takes_a_byte_for_each_value_and_four_for_each_row():
    assert Reranker(np.ones((10, 32))).nbytes == 10 * 36
    assert Reranker(np.ones((10, 32)), "ip").nbytes == 0


def test_takes_empty_arrays_and_refuses_nan():
    assert Reranker(np.ones((0, 2))).rerank(np.ones((1, 2)), np.full((1, 9), -1), 1).tolist() == [[-1]]
    assert Reranker(np.ones((3, 2))).rerank(np.ones((0, 2)), np.zeros((0, 9), int), 1).shape == (0, 1)
    with pytest.raises(ValueError, match="NaN"):
        Reranker(np.array([[1.0], [np.nan]]))


@pytest.mark.parametrize("distance", ["euclidean", "ip"])
@pytest.mark.parametrize(("count", "value", "columns"), [(1, 1000, 32), (1, 20, 32), (1, -1e9, 1), (100, -9999, 32)])
def test_outliers_do_not_coarsen_the_8_bit_copy_of_the_other_rows(distance, count, value, columns):
    x = np.random.default_rng(0).standard_normal((2100, 32), np.float32)
    base, queries, candidates = x[100:], x[:100], np.tile(np.arange(2000), (100, 1))

    def measure_recall():
        costs = cdist(queries, base) if distance == "euclidean" else -queries.astype(float) @ base.T
        assert (Reranker(base, distance).rerank(queries, candidates, 10) == costs.argsort(kind="stable")[:, :10]).all()
        ids = Reranker(base, distance).on_bytes().rerank(queries, candidates, 10)
        return (ids[:, :, None] == costs.argsort()[:, None, :10]).any(axis=2).mean()

    clean = measure_recall()
    base[1 : 1 + 7 * count : 7, :columns] += value
    queries[0] = base[1]
    assert measure_recall() >= clean - 0.01 > 0.95
