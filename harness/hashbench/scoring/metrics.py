"""Every figure that a result can have. Scoring, tables, commands, plots and the manual all read this one list.

A score is one entry. Its function gives each query's value: from a search setting's answers, or from the ranking of the
whole database by codes alone. An entry whose name ends in @K or @N stands for every cut-off.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from hashbench.errors import InputError, unknown

if TYPE_CHECKING:
    from hashbench.scoring.answers import Answers
    from hashbench.scoring.ranking import Ranking

Group = Literal["score", "time", "work", "size", "data"]
Need = Literal["labels", "truth", "stream", "new classes", "ranking", "hamming"]
Steps = list[dict[str, float]]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    meaning: str
    group: Group
    unit: str = ""
    better: Literal["higher", "lower"] | None = None
    function: Callable[[Answers], np.ndarray] | None = None
    needs: tuple[Need, ...] = ()
    """What a job must have for `function` to apply."""
    plotted: tuple[str, ...] = ()
    """The kinds of dataset whose charts offer it."""
    of_ranking: Callable[[Ranking, int | None], np.ndarray] | None = None
    """In place of `function`, for a score that belongs to the codes and not to a search setting."""
    cutoff: int | None = None
    of_steps: Callable[[Steps], list[float | None]] | None = None
    """For a figure of a stream that follows from its other figures: its value at each step."""

    @property
    def is_of_codes(self) -> bool:
        return "ranking" in self.needs or "hamming" in self.needs

    @property
    def axis_title(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


def _score(
    name: str,
    title: str,
    meaning: str,
    function: Callable[[Answers], np.ndarray],
    needs: tuple[Need, ...],
    plotted: tuple[str, ...] = (),
    better: Literal["higher", "lower"] | None = "higher",
) -> Metric:
    return Metric(name, title, meaning, "score", "", better, function, needs, plotted)


def _of_codes(
    name: str,
    title: str,
    meaning: str,
    function: Callable[[Ranking, int | None], np.ndarray],
    need: Need = "ranking",
    plotted: tuple[str, ...] = (),
    better: Literal["higher", "lower"] = "higher",
) -> Metric:
    return Metric(name, title, meaning, "score", "", better, None, ("labels", need), plotted, function)


def _precision_among(name: str, title: str, meaning: str, counted: Callable[[Answers], np.ndarray]) -> Metric:
    def function(answers: Answers) -> np.ndarray:
        return np.where(counted(answers), answers.hits.mean(axis=1), np.nan)

    return _score(name, title, meaning, function, needs=("labels", "new classes"), plotted=("stream",))


def _forgetting(group: str) -> Metric:
    def of_steps(steps: Steps) -> list[float | None]:
        scores = np.array([values.get(f"precision_{group}", np.nan) for values in steps])
        losses = np.append(np.nan, np.fmax.accumulate(scores)[:-1]) - scores
        return [None if np.isnan(loss) else float(loss) for loss in losses]

    meaning = f"The best `precision_{group}` of the earlier steps, less this step's"
    title = f"Forgetting of {group} classes"
    return Metric(f"forgetting_{group}", title, meaning, "score", better="lower", of_steps=of_steps)


def _cost(name: str, title: str, meaning: str, group: Group, unit: str = "") -> Metric:
    return Metric(name, title, meaning, group, unit, "lower")


def _fact(name: str, title: str, meaning: str) -> Metric:
    return Metric(name, title, meaning, "data")


_ALL = (
    _score(
        "precision",
        "Precision@K",
        "The share of the k answers that share a label with the query",
        lambda answers: answers.hits.mean(axis=1),
        needs=("labels",),
        plotted=("static", "stream"),
    ),
    _score(
        "precision_1pct",
        "Precision of the top 1%",
        "The same for the top 1% of the database. Streams only.",
        lambda answers: answers.top_percent_hits.mean(axis=1),
        needs=("labels", "stream"),
        plotted=("stream",),
    ),
    _precision_among(
        "precision_old",
        "Precision@K on old classes",
        "`precision` of the queries that have one of the stream's first classes",
        lambda answers: ~answers.of_new_class,
    ),
    _precision_among(
        "precision_new",
        "Precision@K on new classes",
        "`precision` of the queries that have none of the stream's first classes",
        lambda answers: answers.of_new_class,
    ),
    _precision_among(
        "precision_unlabelled",
        "Precision@K on classes without labels",
        "`precision` of the queries whose classes never get a label",
        lambda answers: answers.of_unlabelled_class,
    ),
    _forgetting("old"),
    _forgetting("new"),
    _score(
        "recall",
        "Recall@K",
        "The share of answers that are no farther than the k-th exact neighbour",
        lambda answers: answers.among_the_nearest.mean(axis=1),
        needs=("truth",),
        plotted=("static",),
    ),
    _score(
        "exact_precision",
        "Exact search's precision@K",
        "What `precision` exact search has on the same database and queries",
        lambda answers: answers.exact_hits.mean(axis=1),
        needs=("labels", "truth"),
        better=None,
    ),
    _score(
        "map_at_k",
        "AP of the K answers",
        "AP of the k answers, divided by the smaller of k and the number of relevant images",
        lambda answers: answers.summed_precisions / np.maximum(answers.most_hits, 1),
        needs=("labels",),
    ),
    _score(
        "map_at_k_found",
        "AP of the K answers, over the hits found",
        "The same divided by the hits found, so a further hit can lower it. Static answers are re-ranked by their "
        "features, so this is not the papers' `map@K`.",
        lambda answers: answers.summed_precisions / np.maximum(answers.hits.sum(axis=1), 1),
        needs=("labels",),
    ),
    _of_codes(
        "map",
        "mAP of the whole ranking",
        "AP of the whole ranking",
        lambda ranking, _: ranking.top(None).average_precision,
        plotted=("static", "stream"),
    ),
    Metric(
        "final_map",
        "Final mAP",
        "`map` at a stream's last step, and empty before it. The mean of `map` over the steps is what papers call AUC.",
        "score",
        better="higher",
        needs=("labels", "ranking"),
        of_steps=lambda steps: [*[None] * (len(steps) - 1), steps[-1].get("map")],
    ),
    _of_codes(
        "map@K",
        "mAP@K",
        "As in hashing papers: the mean of the precisions at the relevant places among the first K, or 0 with none",
        lambda ranking, k: ranking.top(k).average_precision,
    ),
    _of_codes(
        "precision@N",
        "Precision@N",
        "The relevant share of the first N",
        lambda ranking, n: ranking.top(n).hits / ranking.places_up_to(n),
    ),
    _of_codes(
        "recall@N",
        "Recall@N",
        "The share of all the relevant images that are among the first N",
        lambda ranking, n: ranking.top(n).hits / ranking.relevant,
    ),
    _of_codes(
        "acg@K",
        "ACG@K",
        "The mean r of the first K, where r is the number of labels that an image shares with the query",
        lambda ranking, k: ranking.top(k).grades / ranking.places_up_to(k),
    ),
    _of_codes(
        "ndcg@K",
        "NDCG@K",
        "Σ (2^r − 1)/log₂(1 + place) over the first K, divided by that of the best order",
        lambda ranking, k: ranking.top(k).ndcg,
    ),
    _of_codes(
        "wmap@K",
        "Weighted mAP@K",
        "`map@K` with the ACG at each relevant place instead of the precision",
        lambda ranking, k: ranking.top(k).weighted_precision,
    ),
    _of_codes(
        "precision_radius2",
        "Precision within radius 2",
        "Precision within plain Hamming radius 2 of the joined tables, where an empty answer counts as 0",
        lambda ranking, _: ranking.radii.hits / np.maximum(ranking.radii.rows, 1),
        need="hamming",
        plotted=("stream",),
    ),
    _of_codes(
        "empty_radius2",
        "Empty at radius 2",
        "The share of queries with no image within that radius",
        lambda ranking, _: ranking.radii.rows == 0,
        need="hamming",
        better="lower",
    ),
    _cost("coding_us", "Coding", "Turning one query into its code", "time", "µs"),
    _cost("locating_us", "Locating", "Finding its candidates, with all of a query's unmarked time", "time", "µs"),
    _cost("scanning_us", "Scanning", "Re-ranking them", "time", "µs"),
    _cost("total_us", "Time for one query", "The three together", "time", "µs"),
    _cost("p50_us", "Median latency", "With `--one-by-one`", "time", "µs"),
    _cost("p95_us", "95th percentile of latency", "With `--one-by-one`", "time", "µs"),
    _cost("p99_us", "99th percentile of latency", "With `--one-by-one`", "time", "µs"),
    _cost("update_s", "Update", "Fitting, or learning from a chunk, with any work put off to a warm-up", "time", "s"),
    _cost("encoding_s", "Encoding", "Bringing the database's codes up to date", "time", "s"),
    _cost("indexing_s", "Indexing", "Building the index", "time", "s"),
    _cost("probes", "Buckets probed", "The mean for one timed query", "work"),
    _cost("radius", "Final radius", "The mean Hamming radius of the pools that were filled", "work", "bits"),
    _cost("candidates", "Candidates scanned", "The mean for one timed query", "work"),
    _cost("short_pools", "Short pools", "The share of timed queries whose pool was not filled", "work"),
    _cost("bits_encoded", "Bits encoded", "Bits computed at this step", "work"),
    _cost("bits_recoded", "Bits coded again", "Bits computed so far for rows that had a code already", "size"),
    _cost("bits", "Code length", "The build parameter `bits`, or without one `bits_stored`", "size"),
    _cost("bits_stored", "Bits stored", "Bits kept for each image", "size"),
    _cost(
        "index_bytes",
        "Index size",
        "All that a query can read: the model, the codes or the index, and the features or the copy that re-ranking "
        "reads. Where `bytes_per_row` is empty, it is from a release that left out the features.",
        "size",
        "bytes",
    ),
    _cost("bytes_per_row", "Memory for each row", "`index_bytes` over `database_size`, rounded up", "size", "bytes"),
    _cost("model_bytes", "Model size", "The method's NumPy arrays and PyTorch tensors", "size", "bytes"),
    _cost("peak_bytes", "Peak memory", "The worker's, with mapped features", "size", "bytes"),
    _fact("queries", "Queries", "The queries asked"),
    _fact("unanswerable", "Unanswerable queries", "Those of them with no relevant image in the database"),
    _fact("timed_queries", "Timed queries", "The queries of one timed repetition"),
    _fact("samples", "Samples", "The rows learned from so far"),
    _fact("database_size", "Database rows", "The rows in the database at this step"),
    _fact("distinct_images", "Distinct images", "How many different images those are; a stream may draw one again"),
    _fact("max_copies", "Most copies", "The most rows that one image has"),
    _fact("labelled_share", "Labelled share", "The share of rows whose image's label the method has been given"),
)

METRICS = {metric.name: metric for metric in _ALL}
HEADLINE = {"static": "map", "stream": "precision_1pct"}
"""The score by which methods are compared as a whole, unless a dataset names its own."""
USUAL_SCORES = ("map", "map@1000", "map@5000", "precision@100", "precision@1000")
"""What a ranking by codes is scored by, unless more is asked."""


def metric_names(*groups: Group, among: Iterable[str] = USUAL_SCORES) -> list[str]:
    """The metrics of some groups, in order. Those with a cut-off are the ones that are `among` some names."""
    cut = sorted(filter(None, map(_with_cutoff, set(among))), key=lambda metric: metric.cutoff or 0)
    names = []
    for entry in METRICS.values():
        if entry.group in groups:
            names += [own.name for own in cut if own.meaning == entry.meaning] if "@" in entry.name else [entry.name]
    return names


def find_metric(name: str) -> Metric:
    """The metric of a name, in any letter case."""
    plain = str(name).strip().lower()
    if found := _with_cutoff(plain) if "@" in plain else METRICS.get(plain):
        return found
    stem = plain.partition("@")[0]
    if stem != plain and any(known.startswith(f"{stem}@") for known in METRICS):
        raise InputError(f"the cut-off of {name!r} must be a whole number from 1 up, as in {stem}@1000")
    raise unknown("metric", str(name), (known.replace("@K", "@100").replace("@N", "@100") for known in METRICS))


def ranking_metric(name: str) -> Metric:
    """The metric of a name, which must be a score of a ranking by codes."""
    metric = find_metric(name)
    if metric.of_ranking is None:
        known = ", ".join(own.name for own in METRICS.values() if own.of_ranking)
        raise InputError(f"{metric.name} is not a score of a ranking by codes; choose from {known}")
    return metric


def _with_cutoff(name: str) -> Metric | None:
    stem, _, number = name.partition("@")
    letter = next((letter for letter in "KN" if f"{stem}@{letter}" in METRICS), None)
    if letter is None or not number.isdecimal() or len(number) > 18 or not int(number):
        return None
    entry, cutoff = METRICS[f"{stem}@{letter}"], int(number)
    return replace(entry, name=f"{stem}@{cutoff}", title=entry.title.replace(f"@{letter}", f"@{cutoff}"), cutoff=cutoff)


def plotted_scores(mode: str) -> dict[str, str]:
    """The titles of the scores that a kind of dataset's charts offer. On a stream the headline comes first."""
    names = [metric.name for metric in METRICS.values() if mode in metric.plotted]
    if mode == "stream":
        names.sort(key=lambda name: name != HEADLINE[mode])
    return {name: METRICS[name].title for name in names}
