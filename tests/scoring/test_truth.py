"""Recall and exact precision are those of float64 brute force, whatever has run before."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from hashbench.catalogue.datasets import load_dataset
from hashbench.scoring.pools import refine_nested
from hashbench.scoring.truth import Truth
from hashbench.search import rerank
from support import exported, hashbench, searcher, split_collection

NOISE = np.random.default_rng(0).standard_normal((1560, 32))
FIRST_COLUMN = np.arange(32) == 0
CASES = {
    "angular with an offset": ("angular", NOISE + 300),
    "angular with one large column": ("angular", NOISE + 10_000 * FIRST_COLUMN),
    "ip with an offset": ("ip", NOISE + 10_000),
    "tiny": ("euclidean", NOISE * 1e-24),
    "queries far from the base": ("euclidean", np.where(FIRST_COLUMN, np.arange(1560)[:, None] // 1500 * 1e4, NOISE)),
}


@pytest.mark.parametrize("case", CASES)
def test_recall_is_that_of_float64_where_float32_cannot_tell_neighbours_apart(case):
    distance, x = CASES[case]
    file = split_collection("data.hdf5", x.astype(np.float32), distance=distance)
    methods = (
        f"-a{name}"
        for name in ("exact", "lsh", searcher("first", "def query(self, x, k): return np.tile(range(k), (len(x), 1))"))
    )
    pools = ("--set", "pool=100,1500", "--set", "locator=linear", "--set", "tables=1")
    hashbench("run", "--local", *methods, "-d", file, "-k", 10, *pools, "--score", "ids")
    x = x.astype(np.float32).astype(np.float64)
    distances = (
        -x @ x[:1500].T if distance == "ip" else cdist(x, x[:1500], {"angular": "cosine"}.get(distance, distance))
    )
    for path in Path("results").rglob("*.npz"):
        kept = np.load(path)
        truth = np.argsort(distances[kept["queries"][0]], axis=1)[:, :10]
        found = (kept["neighbours"][0][:, :, None] == truth[:, None]).any(axis=2)
        assert kept["recall"].mean() == pytest.approx(found.mean(), abs=0.004)
    rows = exported()
    assert rows.recall.iloc[[0, 3]].tolist() == [1, 1] and rows.recall[1] < 0.05


def test_with_many_ties_exact_precision_is_what_exact_search_gets_in_any_order_of_runs(tmp_path):
    rng = np.random.default_rng(0)
    file = split_collection("ties.hdf5", rng.random((4060, 1)) < [0.5, 0.5, 2], rng.integers(0, 2, 4060))
    assert len(load_dataset(str(file)).collection.repeats) == 4058

    def run(home, *seeds):
        for seed in seeds:
            arguments = ("-a", "exact", "-d", file, "--first-seed", seed, "--results", f"results-{home}")
            hashbench("run", "--local", *arguments, env={"HASHBENCH_HOME": str(tmp_path / home)})
        return exported("--results", f"results-{home}")

    after_another, fresh = run("used", 3, 0), run("fresh", 0)
    assert after_another.exact_precision.tolist() == after_another.precision.tolist()
    assert after_another.query("seed == 0").exact_precision.tolist() == fresh.exact_precision.tolist()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    distance=st.sampled_from(["euclidean", "ip", "hamming"]),
    width=st.sampled_from([2, 9]),
    depth=st.sampled_from([1, 20, 200]),
    k=st.sampled_from([1, 8]),
)
def test_refining_nested_pools_gives_what_re_ranking_each_does(tmp_path_factory, seed, distance, width, depth, k):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2 if distance == "hamming" else 6, (205, width)).astype(np.float32)
    truth = Truth(x[5:], x[:5], distance, rng.permutation(200), depth, tmp_path_factory.mktemp("truth") / "file")
    pools, sizes = rng.permuted(np.tile(np.arange(200, dtype=np.int32), (5, 1)), axis=1), np.array([1, 8, 30, 200])
    pools[0, 3:] = -1
    refined = refine_nested(truth, slice(0, 5), pools, sizes, k)
    for place, size in enumerate(sizes):
        np.testing.assert_array_equal(refined[:, place], rerank(x[5:], x[:5], pools[:, :size], k, distance))
