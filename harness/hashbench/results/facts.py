"""What a dataset's tasks were really like, in words. A declaration says only what was asked for."""

from typing import Any

import pandas as pd


def _span(values: pd.Series, form: str) -> str:
    low, high = format(values.min(), form), format(values.max(), form)
    return low if low == high else f"{low} to {high}"


def describe_data(rows: pd.DataFrame, protocol: dict[str, Any]) -> list[str]:
    """Sentences on the finished rows of one dataset. Results that do not record a fact give none on it."""
    rows, facts = rows[rows.status == "ok"], []
    last = rows[rows.step == rows.step.max()].dropna(subset="distinct_images")
    if last.empty:
        return []
    at_end = "at the last step, " if rows.step.max() > 0 else ""
    size = f"{_span(last.database_size, ',')} rows"
    if (last.max_copies > 1).any():
        distinct, copies = _span(last.distinct_images, ","), last.max_copies.max()
        facts.append(
            f"{at_end}the database has {distinct} distinct images in {size}, with up to {copies} copies of one"
        )
    shares = last.labelled_share[~last.extra_labels.astype(bool)].dropna()
    if len(shares):
        facts.append(f"{at_end}{_span(shares, '.1%')} of the {size} are of images whose label methods are given")
    if (rows.unanswerable > 0).any():
        count, queries = _span(rows.unanswerable, ","), rows.queries.max()
        fate = "count as 0 in" if protocol.get("unanswerable") == "zero" else "are left out of"
        facts.append(
            f"{count} of {queries:,} queries have no relevant image in the database, and {fate} the label scores"
        )
    return facts


def stopped_early(rows: pd.DataFrame) -> pd.Series:
    """Which rows are on a curve of a release that stopped most pools growing while recall could still rise."""
    return rows.hashbench.isin(["0.1.0", "0.2.0"]) & rows.search.str.contains('"pool":') & (rows["mode"] == "static")


def as_sentences(facts: list[str]) -> list[str]:
    return [f"{fact[0].upper()}{fact[1:]}." for fact in facts]
