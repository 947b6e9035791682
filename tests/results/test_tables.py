import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hashbench.results.comparison import compare
from hashbench.results.export import as_csv, as_latex, as_markdown, write_table
from hashbench.results.significance import holm
from hashbench.results.statistics import frontier, summarise, whole_curves
from hashbench.results.table import COLUMNS


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6) | st.just(np.nan)), max_size=30))
def test_the_frontier_is_the_points_that_nothing_beats(points):
    cost, quality = np.array(points, float).reshape(-1, 2).T
    known = {point for point in points if point[1] == point[1]}
    unbeaten = sorted(p for p in known if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in known))
    assert [points[i] for i in frontier(cost, quality)] == unbeaten


@pytest.fixture
def scores():
    return np.random.default_rng(0).random((3, 6, 4)) + np.array([0.4, 0.2, 0])[:, None, None]  # method, seed, step


@pytest.fixture
def table(scores):
    rows = [
        {"algorithm": "abc"[m], "seed": s, "step": t, "precision_1pct": v} for (m, s, t), v in np.ndenumerate(scores)
    ]
    fixed = dict.fromkeys(
        ["dataset", "dataset_id", "machine", "block", "parallelism", "threads", "k", "extra_labels", "version"], 1
    )
    return (
        pd.DataFrame(rows)
        .reindex(columns=COLUMNS)
        .assign(status="ok", mode="stream", headline="precision_1pct", params="{}", build="{}", search="{}", **fixed)
    )


def test_intervals_are_over_seeds_and_not_over_steps(table, scores):
    means = scores[0].mean(axis=1)
    low, high = stats.t.interval(0.95, 5, means.mean(), stats.sem(means))
    row = summarise(table).iloc[0]
    assert (row.precision_1pct, row.precision_1pct_ci, row.seeds) == pytest.approx((means.mean(), (high - low) / 2, 6))


def test_pairs_are_tested_on_the_seeds_that_both_have_and_counted_once(table, scores):
    table = table[(table.algorithm != "c") | (table.seed < 4)]
    pairs = compare(pd.concat([table, table.assign(machine=2)])).set_index(["first", "second"])
    expected = stats.ttest_rel(scores[0, :4].mean(axis=1), scores[2, :4].mean(axis=1)).pvalue
    assert (pairs.seeds["a", "c"], pairs.p["a", "c"]) == pytest.approx((4, expected))
    assert pairs.p_holm.min() == pytest.approx(3 * pairs.p.min())


def test_holms_correction():
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9])), [0.09, np.nan, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("pools", "kept"),
    [([3, 3, 2], [2, 2, 2]), ([3, 3, 3, 2], [3, 3, 3]), ([5, 1], [5]), ([3, 3], [3, 3])],
)
def test_all_the_points_of_a_curve_have_the_same_seeds(table, pools, kept):
    points = [(seed, str(pool)) for seed, count in enumerate(pools) for pool in range(count)]
    rows = pd.concat([table[:1].assign(seed=seed, search=search) for seed, search in points])
    sizes = whole_curves(rows).groupby("seed").size().tolist()
    assert sum(sizes) == sum(kept) and len(set(sizes)) == 1


def test_text_stays_text():
    table = pd.DataFrame({"name": ["=1+1", "@x", "a|b<i>\n_c_", r"\input{x} 5%"], "gap": [-1.5, 2, 3, 4]})
    read = pd.read_csv(io.StringIO(as_csv(table)))
    assert read.name.tolist() == ["'=1+1", "'@x", *table.name[2:]]
    assert read.gap[0] == -1.5
    assert r"| a\|b\<i\> \_c\_ | 3 |" in as_markdown(table)
    assert r"\textbackslash{}input\{x\} 5\% & 4 \\" in as_latex(table)


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("JSON", pd.read_json)]
)
def test_data_formats_keep_every_value(table, tmp_path, suffix, read):
    write_table(table, tmp_path / f"table.{suffix}")
    np.testing.assert_allclose(read(tmp_path / f"table.{suffix}").precision_1pct, table.precision_1pct, rtol=1e-12)
