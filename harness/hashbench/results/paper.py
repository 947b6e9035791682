"""Our results beside the figures that others report: Table V of the IBL paper, and those of methods' own authors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hashbench.catalogue.studies import Reported, known_studies, load_study
from hashbench.results.cohorts import Cohort, cohorts
from hashbench.results.comparison import seed_scores
from hashbench.results.significance import compare_pair
from hashbench.results.statistics import DATA, by_seed, half_width, one_setup_each, variant_names
from hashbench.scoring.metrics import HEADLINE

_COLUMNS = ["dataset", "algorithm", "seeds", "ours", "ours_ci", "paper", "paper_sd", "gap", "tolerance", "within"]
_COLUMNS += ["p_ibl", "dataset_id", "seed_set"]
_SEVERAL_TABLES = r'"tables": (?!1\b)'


def _tolerance(dataset: str, algorithm: str) -> float:
    """The gap that we set out to stay within. SPLH and OKH depend most on details that the paper leaves out."""
    if algorithm == "ibl":
        return 0.03
    return 0.07 if algorithm in ("splh", "okh") and dataset.startswith("mnist") else 0.04


def beside_paper(table: pd.DataFrame) -> pd.DataFrame:
    """Top-1% precision, ours and the paper's, for runs with 64 bits in one table. `p_ibl` is from a paired t-test.

    The cells of one `dataset_id` and `seed_set` are a line of the table, and have the same seeds. A dataset has a
    further line only for methods that lack the seeds of its first.
    """
    published, cells = load_study("table-v").published, list[dict[str, Any]]()
    jobs = by_seed(one_setup_each(table[table.dataset.isin(list(published)) & table.k.notna()]))
    jobs = jobs[jobs.build.str.contains(r'"bits": 64\b') & ~jobs.build.str.contains(_SEVERAL_TABLES)]
    jobs = jobs.drop_duplicates([*DATA, "algorithm", "build", "search", "seed"])
    for name, figures in published.items():
        for _, own in jobs[(jobs.dataset == name) & jobs.algorithm.isin(list(figures))].groupby("dataset_id"):
            for cohort in cohorts(own.assign(name=variant_names(own)), "name", usual=1):
                cells += _line(cohort, figures)
    return pd.DataFrame(cells, columns=_COLUMNS)


def _line(cohort: Cohort, figures: dict[str, tuple[float, float]]) -> Iterator[dict[str, Any]]:
    rows = cohort.rows
    scores = rows.pivot_table(HEADLINE["stream"], "seed", "name")
    intervals = half_width(scores.std(), scores.count())
    line = {**rows[DATA].iloc[0], "seeds": len(cohort.seeds), "seed_set": cohort.words}
    for algorithm, (paper, deviation) in figures.items():
        for variant in rows.name[rows.algorithm == algorithm].unique():
            ours, tolerance = scores[variant].mean(), _tolerance(line["dataset"], algorithm)
            tested = "ibl" in scores and variant != "ibl"
            yield line | {
                "algorithm": variant,
                "ours": ours,
                "ours_ci": intervals[variant],
                "paper": paper,
                "paper_sd": deviation,
                "gap": ours - paper,
                "tolerance": tolerance,
                "within": abs(ours - paper) <= tolerance,
                "p_ibl": compare_pair(scores["ibl"], scores[variant]).p if tested else np.nan,
            }


def reported_figures() -> list[Reported]:
    """Every figure of others that the bundled studies hold."""
    figures = [figure for name in known_studies() for figure in load_study(name).reported]
    source = "Ng, Tian et al. (2019), Table V"
    for dataset, row in load_study("table-v").published.items():
        for algorithm, (value, _) in row.items():
            figures.append(Reported(algorithm=algorithm, dataset=dataset, bits=64, value=value, source=source))
    return figures


def beside_reported(table: pd.DataFrame, figures: list[Reported]) -> pd.DataFrame:
    """A row for each of these figures and each variant that was run like it, over all of that variant's seeds."""
    columns = ["algorithm", "dataset", "bits", "value", "source"]
    theirs = pd.DataFrame([figure.model_dump() for figure in figures], columns=columns)
    scores = seed_scores(table[table.dataset.isin(theirs.dataset) & table.algorithm.isin(theirs.algorithm)])
    scores = scores[~scores.params.astype(str).str.contains(_SEVERAL_TABLES)]
    groups = scores.groupby([*DATA, "algorithm", "name", "bits", "metric"], as_index=False)
    ours = groups.score.agg(ours="mean", sd="std", seeds="size").astype({"bits": int})
    return theirs.merge(ours, on=["algorithm", "dataset", "bits"], how="left")
