"""Paired tests between methods, which allow for the sampling of both seeds and queries.

Where each seed draws its own queries, the variance over seeds includes that of the queries. Where all seeds share one
set of queries it does not, so the variance over queries is added. Without each query's score there is then no test.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from hashbench.results.records import Record
from hashbench.scoring.metrics import find_metric

SIGNIFICANCE = 0.05
QueryLoader = Callable[[str, tuple[int, ...]], np.ndarray | None]
"""Given a method's name and some seeds, returns each query's mean score over those seeds, if that is stored."""


class PairedTest(NamedTuple):
    p: float = np.nan
    """Two-sided. NaN if there is no test."""
    half_width: float = np.nan
    """Half of the 95% confidence interval of the mean difference."""


def run_paired_test(*samples: np.ndarray) -> PairedTest:
    """Student's test of a mean difference. Each sample holds the differences over one source of variance.

    The variances of the means are added, with Satterthwaite's degrees of freedom. One sample gives a paired t-test.
    """
    counts = np.array([len(sample) for sample in samples])
    if counts.min() < 2:
        return PairedTest()
    variances, difference = np.array([sample.var(ddof=1) for sample in samples]) / counts, samples[0].mean()
    if (error := np.sqrt(variances.sum())) <= 1e-12 * abs(difference):  # no variance was observed
        return PairedTest() if difference else PairedTest(1.0, 0.0)
    freedom = 1 / ((variances / variances.sum()) ** 2 / (counts - 1)).sum()
    p = 2 * special.stdtr(freedom, -abs(difference) / error)
    return PairedTest(float(p), float(special.stdtrit(freedom, 0.975) * error))


def compare_pair(first: pd.Series, second: pd.Series, load_queries: QueryLoader | None = None) -> PairedTest:
    """Test two methods' scores, which are named and indexed by seed, over the seeds that both have."""
    differences = first.to_numpy(float) - second.to_numpy(float)
    is_common = ~np.isnan(differences)
    if load_queries is None or is_common.sum() < 2:
        return run_paired_test(differences[is_common])
    seeds = tuple(first.index[is_common])
    by_query = [load_queries(str(scores.name), seeds) for scores in (first, second)]
    if by_query[0] is None or by_query[1] is None:
        return PairedTest()
    query_differences = by_query[0] - by_query[1]
    return run_paired_test(differences[is_common], query_differences[~np.isnan(query_differences)])


def compare_all_pairs(scores: pd.DataFrame, load_queries: QueryLoader | None = None) -> pd.DataFrame:
    """Test every two columns of a table by seed, the higher mean first. Pairs without a common seed are left out."""
    columns = [scores[name] for name in scores.mean().sort_values(ascending=False).index]
    pairs = []
    for first, second in combinations(columns, 2):
        values = np.array([first.to_numpy(float), second.to_numpy(float)])
        if (common := values[:, ~np.isnan(values).any(axis=0)]).size:
            test = compare_pair(first, second, load_queries)
            pairs.append((first.name, second.name, common.shape[1], *common.mean(axis=1), *test))
    figures = ["first_mean", "second_mean", "p", "difference_ci"]
    rows = pd.DataFrame(pairs, columns=["first", "second", "seeds", *figures]).astype(dict.fromkeys(figures, float))
    return rows.assign(difference=rows.first_mean - rows.second_mean)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction of p-values for their number. NaN is a test that was not made."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return corrected


class QueryScores:
    """Reads each query's scores from the result files of `records`. A published table has none."""

    def __init__(self, records: Mapping[Path, Record]) -> None:
        self._files: dict[str, list[tuple[Path, Record]]] = {}
        for path, record in records.items():
            dataset = record.job.dataset
            if record.points and dataset.mode == "static" and not dataset.protocol.get("queries_per_class"):
                self._files.setdefault(record.job.key, []).append((path.with_suffix(".npz"), record))

    def make_loader(self, scores: pd.DataFrame, name_column: str = "name") -> QueryLoader | None:
        """For one dataset's rows of `seed_scores`. Returns None if the variance over seeds is all that a test needs."""
        if not scores.fixed_queries.any() or find_metric(scores.metric.iloc[0]).group != "score":
            return None

        @cache
        def load_queries(name: str, seeds: tuple[int, ...]) -> np.ndarray | None:
            rows = scores[(scores[name_column] == name) & scores.seed.isin(seeds)]
            arrays = [array for row in rows.itertuples() if (array := self._load(row)) is not None]
            return np.mean(arrays, axis=0, dtype=np.float64) if len(arrays) == len(rows) else None

        return load_queries

    def _load(self, row: Any) -> np.ndarray | None:
        for path, record in self._files.get(row.key, ()):
            if (record.k or 0, record.search) == (row.k, json.loads(row.search)) and path.is_file():
                with np.load(path) as arrays:
                    return arrays[row.metric][0] if row.metric in arrays else None
        return None


NO_QUERY_SCORES = QueryScores({})
