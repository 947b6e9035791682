"""The table and the counts that close a run."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from hashbench.api import rows_of
from hashbench.cli.display import say, show_table, warn
from hashbench.jobs.asked import Asked
from hashbench.jobs.reporting import Outcome
from hashbench.results.comparison import cells_of, seed_scores
from hashbench.results.facts import describe_data
from hashbench.results.paper import beside_paper
from hashbench.results.statistics import label_marks, summarise, variant_names, whole_curves
from hashbench.results.store import LOG, Store
from hashbench.results.typesetting import lay_out
from hashbench.scoring.metrics import HEADLINE, find_metric

_MAX_JOBS, _MAX_ROWS = 1000, 150
_COLUMNS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "static": (("precision", "recall"), ("coding_us", "locating_us", "scanning_us", "bytes_per_row")),
    "stream": (
        ("precision", HEADLINE["stream"], "precision_old", "precision_new"),
        ("total_us", "update_s", "encoding_s"),
    ),
}
_ONLINE_COLUMNS = ("final_map", "map", "precision"), ("total_us", "update_s", "bits_recoded")


def close_run(outcomes: list[Outcome], store: Store, asked: Asked, beside_the_paper: bool) -> None:
    jobs = [outcome.job for outcome in outcomes]
    if len(jobs) <= _MAX_JOBS or beside_the_paper:
        table = rows_of(outcomes, store)
        if asked.scores_only:
            _show_code_scores(table, asked.metric_names())
        elif not (beside_the_paper and _show_beside_paper(table)):
            _show_summary(table, asked.metric_names())
        for (algorithm, notes), _ in table[table.notes != ""].groupby(["algorithm", "notes"]):
            warn(f"{algorithm}: {notes}")
        for name, protocol in {job.dataset.name: job.info.dataset.protocol for job in jobs}.items():
            for fact in describe_data(table[table.dataset == name], protocol):
                say(f"{name}: {fact}")
    else:
        say("That is too many jobs for a table here: `hashbench export --table summary` has it.")
    for name, caveat in {job.dataset.name: job.dataset.protocol.caveat for job in jobs}.items():
        if caveat:
            warn(f"{name}: {caveat}")
    counts = Counter({"ok": "done", "stored": "already stored"}.get(o.status, o.status) for o in outcomes)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    logs = [log for job in jobs if (log := store.job_folder(job.info) / LOG).exists()]
    is_stored = all(outcome.records is None for outcome in outcomes)
    if logs and is_stored:
        others = f", and {len(logs) - 1:,} more such files" if len(logs) > 1 else ""
        say(f"What methods printed is in {logs[0]}{others}")
    where = f"Results are in {store.folder}" if is_stored else "Nothing is stored."
    say(f"{len(jobs)} {'job' if len(jobs) == 1 else 'jobs'}: {tally}. {where}")


def _show_code_scores(table: pd.DataFrame, metrics: list[str]) -> None:
    for _, rows in table.groupby("dataset", sort=False):
        scores = {own.metric.iloc[0]: own for metric in (None, *metrics) if len(own := seed_scores(rows, metric))}
        for own in scores.values():
            laid_out = lay_out(cells_of(own))
            header = ["algorithm", *(column.title for column in laid_out.columns)]
            show_table(laid_out.columns[0].dataset, header, laid_out.text_rows()[:_MAX_ROWS], 1)
    if table.seed.nunique() > 1:
        say("± is the standard deviation over seeds. `hashbench table` writes this for a paper.")


def _cell(row: dict[str, Any], name: str) -> str:
    metric = find_metric(name)
    digits, interval = 0 if metric.group == "size" else 1 if metric.unit == "µs" else 3, row.get(f"{name}_ci")
    if pd.isna(row.get(name)):
        return ""
    return f"{row[name]:,.{digits}f}" + ("" if pd.isna(interval) else f" ±{interval:.{digits}f}")


def _show_summary(table: pd.DataFrame, metrics: list[str]) -> None:
    finished = table[(table.status == "ok") & table.k.notna()]
    for (dataset, mode), rows in summarise(whole_curves(finished)).groupby(["dataset", "mode"], sort=False):
        (scores, costs), headline = _COLUMNS[mode], finished.headline[finished.dataset == dataset].iloc[0]
        if rows.precision_unlabelled.notna().any():
            scores += ("precision_unlabelled",)
        if headline == _ONLINE_COLUMNS[0][0]:
            scores, costs = _ONLINE_COLUMNS
        columns = list(dict.fromkeys([*scores, headline, *metrics, *costs]))
        names = variant_names(rows, ("build",)) + label_marks(rows)
        quality = "precision" if rows.precision.notna().any() else "recall"
        rows = rows.assign(name=names, quality=rows[quality])
        columns = [
            name for name in columns if name in (*metrics, *costs) or (name in rows and rows[name].notna().any())
        ]
        if mode == "static":
            title = f"{dataset}: each method's fastest setting within 1% of its best {quality}, in µs for one query"
            rows = rows[rows.quality >= 0.99 * rows.groupby(["name", "k"]).quality.transform("max")]
            rows = rows.sort_values(["k", "total_us"]).drop_duplicates(["name", "k"])
        else:
            title = f"{dataset}: means over steps, with microseconds for one query and seconds for one chunk"
            rows = rows.sort_values(["k", "extra_labels", headline], ascending=[True, True, False])
        lines = [
            [row["name"], _setting(row["search"]), row["k"], *(_cell(row, name) for name in columns)]
            for row in rows.head(_MAX_ROWS).to_dict("records")
        ]
        header = ["algorithm", "search", "k", *(name.removesuffix("_us") for name in columns)]
        show_table(title, header, lines, 2)
        if rows.seeds.max() > 1:
            say("± is half of the 95% confidence interval of the mean over seeds, not their standard deviation.")


def _setting(search: str) -> str:
    return " ".join(f"{v}" if n == "locator" else f"{n}={v}" for n, v in json.loads(search).items() if n != "probes")


def _show_beside_paper(table: pd.DataFrame) -> bool:
    """Returns whether there was anything to show."""
    rows = beside_paper(table)
    if rows.empty:
        return False
    rows["cell"] = [f"{r.ours:.3f}/{r.paper:.3f}{' ' if r.within else '!'}" for r in rows.itertuples()]
    cells = rows.pivot_table("cell", "dataset", "algorithm", aggfunc="first", sort=False).fillna("")
    title = "Top-1% precision, ours/the paper's; ! marks a gap beyond the tolerance"
    show_table(title, ["dataset", *cells.columns], cells.itertuples(), 1)
    winners = rows.loc[rows.groupby("dataset").ours.idxmax()].algorithm
    say(
        f"{rows.within.sum()} of {len(rows)} are within tolerance. "
        f"IBL is first in {(winners == 'ibl').sum()} of {len(winners)}."
    )
    say("Some readings of these methods were calibrated against this table, so a match does not prove them.")
    return True
