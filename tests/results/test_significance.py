"""Paired tests allow for the sampling of queries."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hashbench.results.significance import run_paired_test
from support import SIGN_BITS, exported, hashbench, write_plugin


def test_one_source_of_variance_is_scipys_paired_test_and_two_are_welchs():
    rng = np.random.default_rng(0)
    by_seed, by_query = rng.normal(0.01, 0.01, 4), rng.normal(0, 0.2, 300)
    by_query += by_seed.mean() - by_query.mean()
    expected = stats.ttest_1samp(by_seed, 0), stats.ttest_ind(by_seed, by_query - by_query.mean(), equal_var=False)
    for found, oracle in zip((run_paired_test(by_seed), run_paired_test(by_seed, by_query)), expected, strict=True):
        assert found == pytest.approx((oracle.pvalue, np.ptp(oracle.confidence_interval()) / 2))
    assert np.isnan(run_paired_test(np.full(3, 0.1)).p) and run_paired_test(np.zeros(3)).p == 1


def test_deterministic_methods_on_fixed_queries_are_tested_over_the_queries():
    for name, seed in {"first": 1, "second": 2}.items():
        source = SIGN_BITS.replace("default_rng(seed)", f"default_rng({seed})").replace("batch.x.mean(axis=0)", "0.3")
        write_plugin(name, source, "class: SignBits\nbuild: {bits: 32}")
    hashbench("run", "--local", "-a", "first", "-a", "second", "-d", "digits", "--scores-only", "--seeds", 2)
    by_query = [
        np.load(next(Path("results/digits", name).glob("*/codes.npz")))["map"][0] for name in ("first", "second")
    ]
    expected = stats.ttest_rel(*by_query).pvalue
    hashbench("table", "--against", "first", "-o", "cells.csv")
    assert pd.read_csv("cells.csv").p.dropna().item() == pytest.approx(expected, rel=1e-3) and expected > 1e-12
    assert exported("--table", "pairs").p.item() == pytest.approx(expected, rel=1e-3)

    hashbench("publish", "-o", "tables")
    assert exported("--table", "pairs", "--results", "tables")[["p", "difference_ci"]].isna().all(axis=None)
    assert "nothing is tested" in hashbench("table", "--against", "first", "--results", "tables")
