"""`hashbench tune`: choosing build parameters on validation queries, and writing the winners as a study."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from hashbench.catalogue.studies import StudyPart, load_study
from hashbench.errors import InputError
from hashbench.files import write_text
from hashbench.jobs.plan import Request, optional_scores
from hashbench.jobs.reporting import Outcome
from hashbench.results.comparison import seed_scores
from hashbench.scoring.metrics import HEADLINE, Metric, find_metric

SUMMARY = "Settings that `hashbench tune` chose on validation queries."
_SIZES = ("bits", "tables")  # more of these is no better setting, so each value has its own winner


def on_validation(request: Request, metric: str | None) -> list[tuple[Request, Metric]]:
    """A request for each dataset, whose queries are no seed's test queries, and the score that decides."""
    made = []
    for dataset in request.datasets:
        protocol = dataset.protocol
        chosen = find_metric(metric or protocol.headline or HEADLINE[protocol.mode])
        if chosen.group != "score" or chosen.better is None:
            raise InputError(f"{chosen.name} is not a score to tune by")
        if protocol.mode == "static" and not chosen.is_of_codes:
            raise InputError(f"{chosen.name} rises with the pool, so it picks no winner; choose a score by codes alone")
        changes: dict[str, Any] = {"scores": frozenset(optional_scores(chosen.name)), "scores_only": chosen.is_of_codes}
        made.append((replace(request, datasets=[dataset.with_split("validation")], **changes), chosen))
    return made


def candidates(rows: pd.DataFrame, metric: Metric, seeds: int) -> pd.DataFrame:
    """Each setting's mean score, best first within its `contest`. One that failed on some seed has none."""
    scores = seed_scores(rows, metric.name)
    means = scores.groupby(["algorithm", "params"], sort=False).score.agg(["mean", "size"]).reset_index()
    means = means[means["size"] == seeds].sort_values("mean", ascending=metric.better == "lower", kind="stable")
    contests = [json.dumps([row.algorithm, _sizes(json.loads(row.params))]) for row in means.itertuples()]
    return means.assign(contest=contests)


def winners(tried: pd.DataFrame, outcomes: list[Outcome], metric: Metric, arguments: dict[str, str]) -> list[StudyPart]:
    """The best of each contest. `arguments` are what `--algorithm` takes for each method's name."""
    parts, seeds = [], len({outcome.job.info.seed for outcome in outcomes})
    for _, own in tried.groupby("contest", sort=False):
        best = own.iloc[0]
        note = f"{metric.name} {best['mean']:.4f} over {seeds} seed(s), the best of {len(own)} setting(s)"
        chosen = {name: [value] for name, value in json.loads(best.params).items()}
        dataset = outcomes[0].job.dataset.argument
        parts.append(StudyPart(algorithms=[arguments[best.algorithm]], datasets=[dataset], set=chosen, note=note))
    return sorted(parts, key=_contest)


def earlier_winners(path: Path) -> list[StudyPart]:
    if not path.exists():
        return []
    if (study := load_study(str(path.resolve()))).summary != SUMMARY:
        raise InputError(f"{path} exists and is not from `hashbench tune`; choose another --output")
    return study.parts


def write_study(parts: list[StudyPart], path: Path) -> None:
    """A winner replaces the file's earlier one for the same method, dataset and code size. The others stay."""
    merged = {repr(_contest(part)): part for part in (*earlier_winners(path), *parts)}
    written = [part.model_dump(by_alias=True, exclude_defaults=True) for part in merged.values()]
    for part in written:
        values = part.get("set", {})
        part["set"] = {
            name: own if len(own) > 1 or isinstance(own[0], list) else own[0] for name, own in values.items()
        }
    write_text(path, yaml.safe_dump({"summary": SUMMARY, "parts": written}, sort_keys=False, default_flow_style=None))


def _sizes(parameters: dict[str, Any]) -> list[Any]:
    return [parameters.get(name, 0) for name in _SIZES]


def _contest(part: StudyPart) -> tuple[Any, ...]:
    sizes = _sizes({name: values[0] for name, values in part.overrides.items()})
    return part.datasets, [Path(name).name for name in part.algorithms], sizes
