"""The paired differences of every two methods, for the page that compares them."""

from collections.abc import Iterator

import pandas as pd

from hashbench.results.significance import QueryScores, compare_all_pairs
from hashbench.results.statistics import by_seed
from hashbench.scoring.metrics import find_metric
from hashbench.site.code_figures import with_units
from hashbench.site.figure import as_columns_and_data
from hashbench.site.leaderboard import labels_used
from hashbench.site.views import MAX_SERIES, View

_FIGURES = ["seeds", "first_mean", "second_mean", "difference", "difference_ci", "p"]


def pairs_for_page(views: list[View], pools: list[View]) -> list[dict[str, object]]:
    """For each dataset its headline score, and for each timed one the time to the usual target."""
    measures = [measure for pool in pools for measure in _of_scores(pool)]
    measures += [measure for view in views if view.is_static for measure in _of_times(view)]
    return sorted(measures, key=lambda measure: str(measure["dataset"]))


def _of_scores(pool: View) -> Iterator[dict[str, object]]:
    """The pairs of `export --table pairs`, and also those of unlike bits or labels."""
    scores = with_units(pool.scores)
    if scores.algorithm.nunique() > 1:
        means = scores.groupby("unit").score.transform("mean")
        best = scores.assign(mean=means).sort_values("mean", ascending=False).drop_duplicates("unit")
        kept = best.groupby("algorithm").head(MAX_SERIES // 10)
        budgets = [f"{row.bits} {row.track}" for row in kept.itertuples()]
        by_unit = scores[scores.unit.isin(kept.unit)].pivot_table("score", "seed", "unit")
        about = {"measure": find_metric(scores.metric.iloc[0]).title, "better": "higher"}
        pairs = compare_all_pairs(by_unit, QueryScores(pool.records).make_loader(scores, "unit"))
        yield about | _measure(pool, kept.assign(budget=budgets), pairs)


def _of_times(view: View) -> Iterator[dict[str, object]]:
    """A pair's settings are those of the ranking with the most seeds that has them both."""
    contests = [contest for contest in view.contests if contest.k == view.contests[0].k]
    units, pairs = [], []
    for contest in sorted(contests, key=lambda contest: -len(contest.cohort.seeds)):
        chosen = contest.ranking.rename(columns={"series": "unit"})
        if chosen.algorithm.nunique() > 1 and chosen.reached.any():
            times = by_seed(contest.rows).merge(chosen.loc[chosen.reached, ["algorithm", "build", "search", "unit"]])
            units.append(chosen.assign(budget=chosen.extra_labels.astype(str)))
            pairs += [compare_all_pairs(times.pivot_table("total_us", "seed", "unit")), _one_sided(chosen)]
    if pairs:
        quality, every = contests[0].quality, pd.concat(pairs)
        target = f"{quality}@{contests[0].k} of {contests[0].target}"
        is_repeated = pd.Series(map(frozenset, zip(every["first"], every.second, strict=True))).duplicated()
        distinct = pd.concat(units).drop_duplicates("unit"), every[~is_repeated.to_numpy()]
        yield {"measure": f"µs to reach a {target}", "better": "lower"} | _measure(view, *distinct)


def _one_sided(chosen: pd.DataFrame) -> pd.DataFrame:
    """The pairs whose second never reaches the target, and so has no time."""
    reaching = chosen.loc[chosen.reached, ["unit", "total_us", "seeds"]]
    pairs = reaching.merge(chosen.unit[~chosen.reached].rename("second"), how="cross")
    return pairs.rename(columns={"unit": "first", "total_us": "first_mean"})


def _measure(view: View, units: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, object]:
    """Units with the same `budget` had the same bits and were given the same labels. Pairs name units by number."""
    number = {unit: place for place, unit in enumerate(units.unit)}
    described = [
        {
            "name": view.label(row.unit, row.algorithm),
            "algorithm": row.algorithm,
            "budget": row.budget,
            "labels": labels_used(view, row.algorithm, row.extra_labels),
        }
        for row in units.itertuples()
    ]
    pairs = pairs.assign(first=pairs["first"].map(number), second=pairs.second.map(number))
    rows = pairs[["first", "second", *_FIGURES]]
    return {"dataset": view.title, "link": view.link(), "units": described, "pairs": as_columns_and_data(rows)}
