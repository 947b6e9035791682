"""A contest is what one chart or ranking may hold: a view's series at one K, on seeds that they all have."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hashbench.jobs.job import describe
from hashbench.results.cohorts import Cohort, cohorts, describe_seeds
from hashbench.results.statistics import summarise
from hashbench.results.table import score_columns
from hashbench.scoring.metrics import find_metric, metric_names, plotted_scores
from hashbench.site.commands import command
from hashbench.site.figure import Choice, Option
from hashbench.site.ranking import ranked, usual_target
from hashbench.site.words import capitalised, listed, sentences

if TYPE_CHECKING:
    from hashbench.site.views import View

STAGES = ["coding_us", "locating_us", "scanning_us"]
_VARIANT = ["algorithm", "build", "search", "extra_labels"]


@dataclass(frozen=True, eq=False)
class Contest:
    view: View
    k: int
    cohort: Cohort

    @property
    def rows(self) -> pd.DataFrame:
        return self.cohort.rows

    @property
    def choice(self) -> Choice:
        return self.view.choice | {"k": Option(str(self.k), str(self.k))} | seeds_choice(self.cohort)

    @property
    def title(self) -> str:
        return f"{self.view.title}, K = {self.k}, {self.cohort.words}"

    @cached_property
    def points(self) -> pd.DataFrame:
        """The rows of `export --table summary` for its seeds, with what figures add to them."""
        names = self.rows[[*_VARIANT, "series"]].drop_duplicates(_VARIANT)
        points = summarise(self.rows).merge(names, on=_VARIANT)
        points["search_us"] = points[["locating_us", "scanning_us"]].sum(axis=1, min_count=1)
        points["index_bytes"] = points.index_bytes.where(points.bytes_per_row.notna())  # 0.2.0 left out the features
        points["fit_s"] = fit_seconds(points)
        searches = [json.loads(text) for text in points.search]
        parameters: list[dict[str, Any]] = [json.loads(b) | s for b, s in zip(points.build, searches, strict=True)]
        points["setting"] = [describe(own) for own in searches]
        points["parameters"] = [describe(own) for own in parameters]
        for name in ("locator", "pool"):
            points[name] = [own.get(name) for own in searches]
        rows = zip(points.algorithm, parameters, points.k, strict=True)
        points["command"] = [command(self.view, *row, self.cohort.seeds) for row in rows]
        return points

    @cached_property
    def absent(self) -> str:
        """Sentences on the view's series that it lacks."""
        lacking, reasons = self.view.searched[~self.view.searched.series.isin(self.rows.series)], dict[str, list[str]]()
        for series, rows in lacking.groupby("series"):
            own = rows[rows.k == self.k]
            reason = describe_seeds(own.seed) if len(own) else f"K = {listed(sorted(set(rows.k)))}"
            reasons.setdefault(reason, []).append(self.view.label(series, rows.algorithm.iloc[0]))
        return sentences(*(f"Left out, with only {reason}: {listed(names)}." for reason, names in reasons.items()))

    @cached_property
    def algorithms(self) -> dict[str, str]:
        """By series."""
        return dict(zip(self.points.series, self.points.algorithm, strict=True))

    @property
    def yours(self) -> list[str]:
        return [series for series, algorithm in self.algorithms.items() if algorithm in self.view.yours]

    @cached_property
    def qualities(self) -> dict[str, str]:
        """The titles of the scores that it has and that charts offer. On a stream the headline comes first."""
        headline, points = find_metric(self.view.headline), self.points
        own, plotted = {headline.name: headline.title}, plotted_scores(self.view.job.dataset.mode)
        titles = plotted | own if self.view.is_static else own | plotted
        return {name: title for name, title in titles.items() if name in points and points[name].notna().any()}

    @property
    def quality(self) -> str:
        """The one that its page opens with."""
        return next(iter(self.qualities), "recall" if self.view.is_static else "precision")

    @property
    def target(self) -> float | None:
        """The one that its page opens with. A stream is ranked by quality alone."""
        return usual_target(self.points, self.quality) if self.view.is_static else None

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The one that its page opens with."""
        return ranked(self.points, self.quality, "total_us", self.target)

    def table_with(self, costs: Iterable[str]) -> pd.DataFrame:
        """The columns of its points that a chart and its ranking read. A stream's `fit_s` is called `step_s`."""
        points = self.points if self.view.is_static else self.points.rename(columns={"fit_s": "step_s"})
        scores = [name + ending for name in self.qualities for ending in ("", "_ci")]
        return points[["series", "setting", *scores, *costs, *STAGES, "bits_stored", "extra_labels", "command"]]

    def lacking(self, drawn: pd.DataFrame) -> str:
        """`absent`, and a sentence on its own series that are not among some rows."""
        names = sorted(self.algorithms.keys() - set(drawn.series))
        return sentences(self.absent, f"Left out, with no figure for this choice: {listed(names)}." if names else "")


def fit_seconds(rows: pd.DataFrame) -> pd.Series:
    return rows[["update_s", "encoding_s", "indexing_s"]].sum(axis=1, min_count=1)


def seeds_choice(cohort: Cohort) -> Choice:
    return {"seeds": Option(cohort.name, capitalised(cohort.words))}


def describe_means(cohort: Cohort, intervals: str) -> str:
    if len(cohort.seeds) == 1:
        return f"One run, with {cohort.words}."
    return f"Means over {cohort.words}, with {intervals}."


def contests_of(view: View) -> list[Contest]:
    """The smallest K that the most series have comes first, and for each K the cohort with the most series."""
    rows, found = view.searched, list[Contest]()
    for k in rows.groupby("k").series.nunique().sort_values(ascending=False, kind="stable").index:
        own = rows[rows.k == k]
        if not view.is_static:
            own = pd.concat([own, _without_k(rows[~rows.series.isin(own.series)])])
        found += [Contest(view, int(k), cohort) for cohort in cohorts(own, "variant")]
    return found


def _without_k(rows: pd.DataFrame) -> pd.DataFrame:
    """A stream's rows of another K, with only the figures that do not depend on K."""
    rows = rows[rows.k == rows.groupby("series").k.transform("min")]
    metrics = map(find_metric, score_columns(rows))
    scores = [metric.name for metric in metrics if not (metric.is_of_codes or "stream" in metric.needs)]
    times = [name for name in metric_names("time") if name.endswith("_us")]
    return rows.assign(**dict.fromkeys(scores + times, np.nan))
