"""Means over seeds with confidence intervals, and Pareto frontiers."""

import json

import numpy as np
import pandas as pd
from scipy import special

from hashbench.results.table import COSTS, SIZES, TIMES, queries_per_second, score_columns

DATA = ["dataset", "dataset_id"]
SETUP = ["machine", "block", "parallelism", "threads"]
VARIANT = ["algorithm", "build", "search", "k", "extra_labels", "version"]


def half_width(deviation: pd.Series, count: pd.Series) -> pd.Series:
    """Half of Student's 95% confidence interval of a mean. With one value there is none."""
    return special.stdtrit(count.astype(float) - 1, 0.975) * deviation / np.sqrt(count.astype(float))


def one_setup_each(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that are ok, with each seed counted once, by its newest run. Scores do not depend on the machine."""
    rows = table[table.status == "ok"].drop_duplicates([*DATA, *VARIANT[:-1], "seed", "step"], keep="last")
    return rows.assign(
        version="", machine="", block=0, parallelism=0, threads=0, **dict.fromkeys([*TIMES, "qps"], np.nan)
    )


def by_seed(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each job and search setting: its means over steps, and the largest of its sizes."""
    rows = table[table.status == "ok"].astype(dict.fromkeys(COSTS, "float64"))
    groups = rows.groupby([*DATA, "mode", *SETUP, *VARIANT, "seed"], sort=False, dropna=False)
    means = groups[score_columns(table) + COSTS].mean()
    means[SIZES] = groups[SIZES].max()
    return means.reset_index()


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """Means over steps and then over seeds. Each score has a `_ci` column: half of its 95% confidence interval."""
    groups = by_seed(table).groupby([*DATA, "mode", *SETUP, *VARIANT], sort=False, dropna=False)
    scores = score_columns(table)
    means, deviations, counts = groups[scores + COSTS].mean(), groups[scores].std(), groups[scores].count()
    intervals = {f"{score}_ci": half_width(deviations[score], counts[score]) for score in scores}
    return means.assign(
        qps=queries_per_second, seeds=groups.size(), first_seed=groups.seed.min(), **intervals
    ).reset_index()


def variant_names(rows: pd.DataFrame, columns: tuple[str, ...] = ("build", "search")) -> pd.Series:
    """Each row's algorithm, with the parameters in which that algorithm's rows differ."""
    keys = list(zip(rows.algorithm, *(rows[column] for column in columns), strict=True))
    parameters = {key: {n: v for text in key[1:] for n, v in json.loads(text).items()} for key in dict.fromkeys(keys)}
    values: dict[tuple[str, str], set[str]] = {}
    for key, chosen in parameters.items():
        for name, value in chosen.items():
            values.setdefault((key[0], name), set()).add(str(value))
    names = {
        key: " ".join([key[0], *(f"{n}={v}" for n, v in chosen.items() if len(values[key[0], n]) > 1)])
        for key, chosen in parameters.items()
    }
    return pd.Series([names[key] for key in keys], index=rows.index, dtype="str")


def label_marks(rows: pd.DataFrame) -> pd.Series:
    """What follows the name of a method that was given extra labels."""
    return rows.extra_labels.map({True: " (all labels)", False: ""}).astype("str")


def common_seeds(rows: pd.DataFrame) -> set[int]:
    """The seeds that every method and setting of the rows has."""
    seeds = [set(own) for _, own in rows.groupby(["algorithm", "params"]).seed]
    return set.intersection(*seeds) if seeds else set()


def whole_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, cut down until all the points of a curve have the same seeds, as a failed or partial run may not leave.

    A curve keeps the settings of one of its seeds, and the seeds that have them all: the choice that keeps the most.
    """
    kept = np.zeros(len(rows), np.bool_)
    searches, seeds = rows.search.to_numpy(), rows.seed.to_numpy()
    for own in rows.groupby([*DATA, *SETUP, "algorithm", "build", "k"]).indices.values():
        settings: dict[int, set[str]] = {}
        for seed, search in zip(seeds[own], searches[own], strict=True):
            settings.setdefault(seed, set()).add(search)
        choices = {
            choice: {seed for seed, has in settings.items() if choice <= has}
            for choice in dict.fromkeys(map(frozenset, settings.values()))
        }
        best = max(choices, key=lambda choice: len(choice) * len(choices[choice]))
        kept[own] = [s in best and seed in choices[best] for seed, s in zip(seeds[own], searches[own], strict=True)]
    return rows[kept]


def frontier(cost: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """The positions of the points that no other beats in both cost and quality, cheapest first."""
    known = np.flatnonzero(~np.isnan(cost + quality))
    order = known[np.lexsort((-quality[known], cost[known]))]
    best_before = np.maximum.accumulate(np.append(-np.inf, quality[order]))[:-1]
    return order[quality[order] > best_before]
