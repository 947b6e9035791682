"""The figures of a static dataset."""

import json
from collections.abc import Collection, Iterator
from itertools import product

import numpy as np
import pandas as pd

from hashbench.results.facts import stopped_early
from hashbench.results.statistics import frontier, variant_names
from hashbench.scoring.metrics import METRICS, find_metric
from hashbench.site.commands import needs
from hashbench.site.contests import STAGES, Contest, describe_means
from hashbench.site.figure import Axis, Choice, Figure, Note, Option, Panel
from hashbench.site.ranking import USUAL_SHARE, exact_level, leaders, ranked, usual_target
from hashbench.site.views import View
from hashbench.site.words import sentences

COSTS = {
    "total_us": METRICS["total_us"].axis_title,
    "search_us": "Locating and scanning (µs)",
    "candidates": METRICS["candidates"].axis_title,
    "index_bytes": METRICS["index_bytes"].axis_title,
    "bytes_per_row": METRICS["bytes_per_row"].axis_title,
    "fit_s": "Time to fit and index (s)",
}
LOCATORS = {"any": "The best one", "probe": "Bucket probing", "linear": "Linear Hamming scan"}
LOCATORS |= {"adaptive": "Probing, or a scan of buckets", "asymmetric": "Scan with real-valued queries"}
EARLY_CURVES = "Up to hashbench 0.2.0, most hashers' curves were stopped while their recall could still rise."
_SHARES = (0.9, 0.95, 0.99)
_MOST_STUDIED = 10  # methods whose code lengths are drawn
_NO_LENGTHS = (
    "This needs a hasher that was timed at two or more code lengths, with this K, quality and locator. "
    "`hashbench run --set bits=16,24,32` does that."
)


def _locators_of(points: pd.DataFrame) -> list[str]:
    run = [name for name in LOCATORS if name in set(points.locator)]
    return ["any", *run]


def _with_locator(points: pd.DataFrame, locator: str) -> np.ndarray:
    """Which points have it. A method with its own search has none, and always counts."""
    return (
        np.ones(len(points), np.bool_) if locator == "any" else (points.locator.fillna(locator) == locator).to_numpy()
    )


def _frontiers(points: pd.DataFrame, quality: str, cost: str, kept: np.ndarray) -> np.ndarray:
    """The positions of each series' unbeaten points, cheapest first. A logarithmic axis has no cost of 0."""
    costs, scores = points[cost].to_numpy(float), points[quality].to_numpy(float)
    costs = np.where(kept & (costs > 0), costs, np.nan)
    curves = [rows[frontier(costs[rows], scores[rows])] for rows in points.groupby("series").indices.values()]
    return np.concatenate(curves)


def _axes_choice(quality: str, locator: str) -> Choice:
    return {"quality": Option(quality, find_metric(quality).title), "locator": Option(locator, LOCATORS[locator])}


def pareto_panel(contest: Contest, table: pd.DataFrame, quality: str, cost: str, locator: str) -> Panel | None:
    points, title = contest.points, find_metric(quality).title
    positions = _frontiers(table, quality, cost, _with_locator(points, locator))
    if not len(positions):
        return None
    drawn, level, target = table.iloc[positions], exact_level(points, quality), usual_target(points, quality)
    order, best = ranked(drawn, quality, cost, target).series.tolist(), drawn.series[drawn[quality].idxmax()]
    return Panel(
        choice=contest.choice | _axes_choice(quality, locator) | {"cost": Option(cost, COSTS[cost])},
        title=contest.title + ("" if locator == "any" else f", {LOCATORS[locator].lower()}"),
        caption=sentences(
            "A curve joins the settings of one method that none of its others beats on both axes. "
            "Up and to the left is better.",
            describe_means(contest.cohort, "95% confidence intervals"),
        ),
        table=table,
        positions=positions,
        x=Axis(cost, COSTS[cost]),
        y=Axis(quality, title),
        spread=f"{quality}_ci",
        leaders=leaders(order, contest.algorithms, contest.yours, "cai", best),
        yours=contest.yours,
        absent=contest.lacking(drawn),
        levels=[] if level is None else [Note(level, "exact search")],
        target=target,
        target_meaning=f"{USUAL_SHARE:.0%} of exact search's",
        needs=needs(contest.view),
    )


def pareto(
    view: View,
    qualities: Collection[str] | None = None,
    costs: Collection[str] = COSTS,
    locators: Collection[str] = LOCATORS,
) -> Figure:
    """With a panel for every choice that has points, or only for those of some qualities, costs and locators."""
    panels = []
    for contest in view.contests:
        table = contest.table_with(COSTS)
        offered = [name for name in contest.qualities if qualities is None or name in qualities]
        for quality, locator, cost in product(offered, _locators_of(contest.points), costs):
            if locator in locators and (panel := pareto_panel(contest, table, quality, cost, locator)):
                panels.append(panel)
    return Figure("pareto", "Quality against cost", "log", panels, height=440)


def has_early_curves(contest: Contest) -> bool:
    return bool(stopped_early(contest.rows).any())


def stages(view: View) -> Figure:
    """For print. The site has the same bars in its ranking."""
    panels = []
    for contest, share in product(view.contests, _SHARES):
        quality = contest.quality
        target = round(share * (exact_level(contest.points, quality) or np.nan), 3)
        rows = ranked(contest.points, quality, "total_us", target)
        spans = pd.DataFrame([span for row in rows[rows.reached].to_dict("records") for span in _stage_spans(row)])
        if len(spans):
            caption = f"Each method's fastest setting with {share:.0%} of exact search's {quality}."
            choice, x = contest.choice | {"target": Option(str(share), f"{share:.0%}")}, "Share of its time (%)"
            kinds = tuple(METRICS[name].title for name in STAGES)
            panels.append(Panel(choice, contest.title, caption, spans, Axis("start", x), Axis("name", ""), kinds=kinds))
    missing = "No method reaches 90% of exact search's quality."
    return Figure("stages", "Where the time goes", "spans", panels, missing, has_methods=False)


def _stage_spans(row: dict[str, float]) -> Iterator[dict[str, object]]:
    times, start = {name: row[name] for name in STAGES if row[name] > 0}, 0.0
    for name, time in times.items():
        end, text = start + 100 * time / sum(times.values()), "" if start else f"{row['total_us']:,.1f} µs"
        yield {"name": row["series"], "kind": METRICS[name].title, "start": start, "end": end, "text": text}
        start = end


def by_length(contest: Contest) -> dict[str, pd.DataFrame]:
    """The points of each hasher that has two or more code lengths, with a series for each length."""
    points = contest.points[contest.points.pool.notna() & contest.points.bits.notna()]
    rest = [json.dumps({n: v for n, v in json.loads(build).items() if n != "bits"}) for build in points.build]
    points = points.assign(method=variant_names(points.assign(rest=rest), ("rest",))).sort_values("bits", kind="stable")
    points = points.assign(series=[f"{bits:.0f} bits" for bits in points.bits])
    studied = {str(name): own for name, own in points.groupby("method") if own.bits.nunique() > 1}
    return dict(sorted(studied.items(), key=lambda item: -item[1].bits.nunique())[:_MOST_STUDIED])


def code_length(view: View) -> Figure:
    """Cai et al.'s study."""
    panels = []
    for contest in view.contests:
        qualities = [name for name in ("precision", "recall") if name in contest.qualities]
        for method, points in by_length(contest).items():
            table = points[["series", "setting", *qualities, "search_us", "command"]]
            for quality, locator in product(qualities, _locators_of(points)):
                panel = Panel(
                    choice=contest.choice | _axes_choice(quality, locator) | {"method": Option(method, method)},
                    title=f"{method}, by locator: {LOCATORS[locator].lower()}",
                    caption=f"The unbeaten settings of {method} at each length, on {contest.title}.",
                    table=table,
                    positions=_frontiers(table, quality, "search_us", _with_locator(points, locator)),
                    x=Axis("search_us", COSTS["search_us"]),
                    y=Axis(quality, METRICS[quality].title),
                    leaders=list(table.series.unique()),
                    needs=needs(view),
                )
                panels.append(panel)
    return Figure("code-length", "Code length", "log", panels, _NO_LENGTHS, has_methods=False, height=320)


def radii(view: View) -> Figure:
    panels = []
    for contest in view.contests:
        for method, points in by_length(contest).items():
            probed = points[points.locator == "probe"]
            smallest = probed.loc[probed.pool == probed.pool.min(), ["algorithm", "build", "search", "series"]]
            runs = smallest.merge(contest.rows.drop(columns="series"))
            filled = runs.dropna(subset="radii").itertuples()
            counts = [(run.series, *count) for run in filled for count in enumerate(json.loads(run.radii))]
            if not counts:
                continue
            table = pd.DataFrame(counts, columns=["series", "radius", "queries"])
            table = table.groupby(["series", "radius"], as_index=False, sort=False).sum()
            short_shares = runs.groupby("series", sort=False).short_pools.mean().fillna(0)
            shares = table.queries / table.groupby("series").queries.transform("sum")
            short = ", ".join(f"{share:.1%} at {series}" for series, share in short_shares[short_shares > 0].items())
            panel = Panel(
                choice=contest.choice | {"method": Option(method, method)},
                title=f"{method} on {contest.title}",
                caption=sentences(
                    f"Bucket probing by {method}, until it has a pool of {probed.pool.min():,.0f}.",
                    short and f"Queries that ran out of probes are not drawn: {short}.",
                ),
                table=table.assign(share=shares * (1 - table.series.map(short_shares))),
                x=Axis("radius", "Hamming radius at which the pool was full", is_whole=True),
                y=Axis("share", "Share of the queries"),
                leaders=list(table.series.unique()),
            )
            panels.append(panel)
    missing = "This needs a hasher that was timed at two or more code lengths, with this K and `locator=probe`."
    return Figure("radii", "Final radius", "linear", panels, missing, has_methods=False, height=260)
