"""Cai et al.'s findings, tested on the results. As in their paper, time is locating plus scanning."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import pandas as pd

from hashbench.catalogue.studies import load_study
from hashbench.site.contests import Contest
from hashbench.site.figure import Choice, Option
from hashbench.site.static_figures import LOCATORS, by_length, has_early_curves
from hashbench.site.views import View

_DEEP = ["DLBH", "SSDH", "DPSH"]
_TABLES = {"lsh": "LSH", "isoh": "IsoH"}
LINES = [f"{name}, {tables}" for name in _TABLES.values() for tables in ("1 table", "16 tables")] + [*_DEEP, "CRC"]
_LIMITS = {1000: "1 ms", 300: "300 µs", 100: "100 µs"}
FINE_TUNED = "tiny-imagenet-dlbh"  # the name that the manual gives to the features of a fine-tuned backbone
_CLEARLY = 0.02  # of precision above exact search's
_BUDGET_NOTE = "some queries ran out of probes, which could change it"


class Verdict(NamedTuple):
    holds: bool | None
    """None if these results cannot decide it."""
    evidence: str

    @property
    def word(self) -> str:
        return {True: "Holds", False: "Fails", None: "Not testable"}[self.holds]


def _decide(holds: bool, fails: bool, evidence: str) -> Verdict:
    """Each flag says that the outcome is the same for any budget of probes."""
    return Verdict(bool(holds), evidence) if holds or fails else Verdict(None, f"{evidence}; {_BUDGET_NOTE}")


@dataclass(frozen=True)
class Trial:
    """One dataset's settings of one locator."""

    contest: Contest
    locator: str
    limit: int

    @property
    def is_imagenet(self) -> bool:
        return "imagenet" in self.contest.view.job.dataset.name

    @property
    def exact(self) -> float:
        return self.contest.points.exact_precision.mean()

    def bound_precisions(self, points: pd.DataFrame) -> pd.DataFrame:
        """Return `low` and `high` bounds on each point's precision if probing had no budget, or 0 if it is too slow.

        A query that ran out of probes would gain a precision of 1 at most, and might take any time.
        """
        short, is_fast = points.short_pools.fillna(0), points.search_us <= self.limit
        low, high = points.precision.where(is_fast & (short == 0), 0), (points.precision + short).where(is_fast, 0)
        return pd.DataFrame({"low": low, "measured": points.precision.where(is_fast, 0), "high": high})

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """By line of the paper, the bounds on its best precision, at the dataset's own code length."""
        points, bits = self.contest.points, self.contest.view.job.dataset.protocol["bits"]
        points = points[(points.locator == self.locator) & (points.bits == bits)]
        lines = [_line(*row) for row in zip(points.algorithm, points.build, strict=True)]
        bounds = self.bound_precisions(points).groupby(pd.Series(lines, points.index, "str")).max()
        return bounds.loc[[line for line in LINES if line in bounds.index]]

    @cached_property
    def best(self) -> dict[str, float]:
        """By line of the paper, its best precision within the limit."""
        return self.bounds.measured.to_dict()

    def describe(self, line: str) -> str:
        """Return a line's best precision as text, with † if some queries of that setting ran out of probes."""
        low, measured, high = self.bounds.loc[line]
        return f"{measured:.3f}{'' if measured == low else '†'}" if high else "too slow"


def _line(algorithm: str, build: str) -> str:
    tables = json.loads(build).get("tables", 1)
    if algorithm in _TABLES:
        return f"{_TABLES[algorithm]}, {tables} {'table' if tables == 1 else 'tables'}"
    return algorithm.upper() if tables == 1 else ""


def _above(trial: Trial, winners: list[str], losers: list[str]) -> Verdict | None:
    """Whether the best of some lines is above the best of some others, if both have been run."""
    first, second = (trial.bounds[trial.bounds.index.isin(lines)] for lines in (winners, losers))
    if first.empty or second.empty:
        return None
    evidence = "; ".join(
        f"{line}: {trial.describe(line)}" for line in (first.measured.idxmax(), second.measured.idxmax())
    )
    if not (first.high.any() or second.high.any()):
        return Verdict(None, evidence)
    fails = second.low.any() and first.high.max() <= second.low.max()
    return _decide(first.low.max() > second.high.max(), fails, evidence)


def _tables_of(name: str) -> Callable[[Trial], Verdict | None]:
    return lambda trial: _above(trial, [f"{name}, 16 tables"], [f"{name}, 1 table"])


def _deep_wins(trial: Trial) -> Verdict | None:
    return None if trial.is_imagenet else _above(trial, _DEEP, ["LSH, 16 tables", "IsoH, 16 tables"])


def _isoh_wins(trial: Trial) -> Verdict | None:
    if not trial.is_imagenet or not trial.best.keys() & set(_DEEP):
        return None
    return _above(trial, ["IsoH, 16 tables"], [*_DEEP, "LSH, 16 tables"])


def _only_crc_exceeds(trial: Trial) -> Verdict | None:
    if not trial.is_imagenet or "CRC" not in trial.best:
        return None
    above, maybe_above = (
        set(trial.bounds.index[trial.bounds[end] > trial.exact + _CLEARLY]) for end in ("low", "high")
    )
    expected = {"CRC"} if trial.contest.view.job.dataset.protocol["labelled"] == 1 else set()
    evidence = f"Over {_CLEARLY} above {trial.exact:.3f}: {', '.join(filter(above.__contains__, LINES)) or 'none'}"
    return _decide(above == maybe_above == expected, not above <= expected <= maybe_above, evidence)


def _lengths(trial: Trial) -> tuple[str, pd.DataFrame]:
    """The method with the most code lengths, if it has three, and its points."""
    for method, points in by_length(trial.contest).items():
        if (points := points[points.locator == trial.locator]).bits.nunique() > 2:
            return method, points
    return "", pd.DataFrame()


def _longer_is_better(trial: Trial) -> Verdict | None:
    method, points = _lengths(trial)
    if not method:
        return None
    smallest = points[points.pool == points.pool.min()].sort_values(["bits", "precision"])
    smallest = smallest.drop_duplicates("bits", keep="last")
    scores, margins = smallest.precision.to_numpy(), smallest.short_pools.fillna(0).to_numpy()
    gains = [(scores[j] - scores[i], margins[i] + margins[j]) for i, j in combinations(range(len(scores)), 2)]
    figures = ", ".join(f"{row.precision:.3f} at {row.bits:.0f}" for row in smallest.itertuples())
    return _decide(
        all(gain >= margin for gain, margin in gains),
        any(gain < -margin for gain, margin in gains),
        f"{method}, with a pool of {points.pool.min():.0f}: {figures} bits",
    )


def _middle_is_best(trial: Trial) -> Verdict | None:
    method, points = _lengths(trial)
    if not method or not (bounds := trial.bound_precisions(points).groupby(points.bits).max()).measured.any():
        return None
    middle, ends = bounds.iloc[1:-1], bounds.iloc[[0, -1]]
    evidence = f"{method} is best at {bounds.measured.idxmax():.0f} of {ends.index[0]:.0f} to {ends.index[1]:.0f} bits"
    return _decide(middle.low.max() > ends.high.max(), ends.low.any() and middle.high.max() <= ends.low.max(), evidence)


_FINDINGS: dict[str, Callable[[Trial], Verdict | None]] = {
    "1. Sixteen tables of LSH beat one.": _tables_of("LSH"),
    "1. Sixteen tables of IsoH beat one.": _tables_of("IsoH"),
    "2. On CIFAR-10 and MNIST the best deep method beats both.": _deep_wins,
    "3. On ImageNet, IsoH with sixteen tables beats the deep methods and LSH.": _isoh_wins,
    "4. On ImageNet, only CRC with full labels clearly exceeds exact search.": _only_crc_exceeds,
    "5. At a fixed pool, longer codes are better.": _longer_is_better,
    "5. Against time, a middle length is best.": _middle_is_best,
}


@dataclass(frozen=True)
class Findings:
    choice: Choice
    trials: list[Trial]

    @property
    def has_early_curves(self) -> bool:
        return any(has_early_curves(trial.contest) for trial in self.trials)

    @property
    def verdicts(self) -> dict[str, list[tuple[Trial, Verdict]]]:
        return {
            finding: [(trial, verdict) for trial in self.trials if (verdict := test(trial))]
            for finding, test in _FINDINGS.items()
        }


def cai_views(views: list[View]) -> list[View]:
    names = {*load_study("cai").parts[0].datasets, FINE_TUNED, "imagenet-partial", "imagenet-full"}
    return [view for view in views if view.job.dataset.name in names and view.is_static and not view.is_aside]


def findings_of(views: list[View]) -> Iterator[Findings]:
    """For each K, locator and limit of time that some dataset has. The paper's K and locator come first."""
    contests = {(c.k, view): c for view in views for c in reversed(view.contests) if c.points.precision.notna().any()}
    ks = sorted({k for k, _ in contests}, key=lambda k: (k != 100, k))
    for k, locator, limit in product(ks, list(LOCATORS)[1:], _LIMITS):
        trials = [Trial(contest, locator, limit) for (own, _), contest in contests.items() if own == k]
        if trials := [trial for trial in trials if trial.best]:
            choice = {"k": Option(str(k), str(k)), "locator": Option(locator, LOCATORS[locator])}
            yield Findings(choice | {"limit": Option(str(limit), _LIMITS[limit])}, trials)
