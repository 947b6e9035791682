"""The tables of Cai et al.'s comparison, from the functions behind the site's page on it."""

from functools import cache

import pandas as pd

from generators.common import code, figure, markdown, points_of, views
from hashbench.site.cai import FINE_TUNED, LINES, Findings, cai_views, findings_of

_LOCATORS = ("probe", "adaptive", "linear")


@cache
def _findings(locator: str) -> Findings:
    wanted = {"k": "100", "locator": locator, "limit": "1000"}
    choices = findings_of(cai_views(list(views().values())))
    return next(own for own in choices if {name: option.value for name, option in own.choice.items()} == wanted)


def cai_precisions() -> str:
    trials = list(zip(*(_findings(locator).trials for locator in _LOCATORS), strict=True))
    lines = [["Exact search, in any time", *(figure(probe.exact) for probe, *_ in trials)]]
    lines += [
        [line, *(" / ".join(own.describe(line) if own.best.get(line) else "–" for own in trio) for trio in trials)]
        for line in LINES
    ]
    return markdown(["Method", *(code(probe.contest.view.title) for probe, *_ in trials)], lines)


def cai_verdicts() -> str:
    verdicts, lines = {locator: _findings(locator).verdicts for locator in _LOCATORS}, []
    for finding in verdicts["probe"]:
        cells = []
        for locator in _LOCATORS:
            names: dict[str, list[str]] = {"Holds": [], "Fails": [], "Not testable": []}
            for trial, verdict in verdicts[locator][finding]:
                names[verdict.word].append(code(trial.contest.view.title))
            words = [f"**{word}** on {', '.join(own)}." for word, own in names.items() if own]
            cells.append("**Holds** on all." if len(names["Holds"]) > 2 and len(words) == 1 else " ".join(words))
        lines.append([finding, *cells])
    return markdown(["Finding", *map(code, _LOCATORS)], lines)


def cai_code_lengths() -> str:
    points = points_of("tiny-imagenet-partial", 100).query("algorithm == 'dlbh' and pool == 100")
    points, lines = points[~points.search.str.contains("rerank")], []
    for bits, own in points.groupby("bits"):
        probe, adaptive, linear = (own[own.locator == locator].iloc[0] for locator in _LOCATORS)
        probing = [*_precision_and_time(probe), figure(probe.radius, 1), f"{probe.short_pools:.0%}"]
        lines.append([int(bits), *probing, *(cell for own in (adaptive, linear) for cell in _precision_and_time(own))])
    header = ["Bits", "`probe`: precision", "µs", "Mean radius of full pools", "Short pools"]
    return markdown([*header, "`adaptive`: precision", "µs", "`linear`: precision", "µs"], lines)


def _precision_and_time(point: pd.Series) -> list[str]:
    return [figure(point.precision), figure(point.search_us, 0)]


def cai_fine_tuning() -> str:
    stock, tuned = (views()[name].scores.query("bits == 32") for name in ("tiny-imagenet-partial", FINE_TUNED))
    is_end_to_end = stock.params.str.contains('"backbone": "')
    lines = [
        ["The stock backbone's", *_on_frozen_features(stock[~is_end_to_end]), ""],
        ["The fine-tuned backbone's", *_on_frozen_features(tuned), figure(stock.score[is_end_to_end].item())],
    ]
    header = ["Features", "LSH, 1 and 16 tables", "IsoH, 1 and 16 tables", "DLBH as a head", "DLBH end to end"]
    return markdown(header, lines)


def _on_frozen_features(scores: pd.DataFrame) -> list[str]:
    """One table has the empty track, and so comes first."""
    ordered = scores.sort_values("track")
    return [", ".join(map(figure, ordered.score[ordered.algorithm == name])) for name in ("lsh", "isoh", "dlbh")]
