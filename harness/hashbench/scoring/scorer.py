"""The scores of one step's answers, query by query."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hashbench.data.collection import Collection
from hashbench.data.protocol import Protocol
from hashbench.data.task import LiveRows, Step
from hashbench.errors import JobFailure
from hashbench.scoring.answers import Answers
from hashbench.scoring.metrics import METRICS, Metric, Need, find_metric, metric_names
from hashbench.scoring.relevance import Relevance
from hashbench.scoring.truth import Truth, truth_for


class Scored(NamedTuple):
    means: dict[str, float]
    per_query: dict[str, np.ndarray]
    """NaN where a query is left out. A score that leaves out every query has no mean."""

    @classmethod
    def of(cls, per_query: dict[str, np.ndarray]) -> Scored:
        return cls(
            {name: float(np.nanmean(own)) for name, own in per_query.items() if not np.isnan(own).all()}, per_query
        )

    def joined(self, other: Scored) -> Scored:
        return Scored(self.means | other.means, self.per_query | other.per_query)

    def without_cutoffs(self) -> Scored:
        names = [name for name in self.per_query if name in METRICS]
        means = {name: self.means[name] for name in names if name in self.means}
        return Scored(means, {name: self.per_query[name] for name in names})


class Scorer:
    """Scores of a step's queries against the live database. `wanted` may name `recall`, `map` and cut-offs."""

    def __init__(
        self, collection: Collection, protocol: Protocol, step: Step, live: LiveRows, wanted: frozenset[str], k: int
    ) -> None:
        self.collection, self.protocol, self.step, self.live = collection, protocol, step, live
        self.wanted, self._largest_k = wanted, k

    @cached_property
    def relevance(self) -> Relevance:
        assert self.collection.labels is not None
        return Relevance(self.collection.labels[self.live.rows], self.collection.labels[self.step.queries])

    @cached_property
    def truth(self) -> Truth:
        return truth_for(self.collection, self.protocol.mode, self.live.rows, self.step.queries, self._largest_k)

    @cached_property
    def unanswerable(self) -> np.ndarray:
        """Which queries have no relevant image in the database."""
        return self.relevance.counts(1) == 0

    def facts(self) -> dict[str, float]:
        facts = self.live.facts() | {"queries": len(self.step.queries)}
        if self.collection.labels is None:
            del facts["labelled_share"]
        else:
            facts["unanswerable"] = int(self.unanswerable.sum())
        return facts

    def checked(self, ids: np.ndarray) -> np.ndarray:
        """Answers as places in the live database, if each query's are distinct rows of it."""
        places = self.live.places(ids).astype(np.int32)
        if (places < -1).any():
            query, at = np.argwhere(places < -1)[0]
            size = f"{len(self.live):,} rows"
            raise JobFailure("invalid", f"query {query} returned id {ids[query, at]}, outside the database of {size}")
        ordered = np.sort(ids, axis=1)
        if (repeats := (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
            query, at = np.argwhere(repeats)[0]
            raise JobFailure("invalid", f"query {query} returned id {ordered[query, at]} twice; pad with -1 instead")
        return places

    def collection_rows(self, places: np.ndarray) -> np.ndarray:
        """Places in the database as rows of the collection. The padding stays -1."""
        return np.where(places < 0, -1, self.live.rows[places]).astype(np.int32)

    def score(self, places: np.ndarray, ask: Callable[[int], np.ndarray]) -> Scored:
        """Every score that applies to a search setting's answers."""
        kinds = (self.step.new_queries, self.step.unlabelled_queries)
        new, unlabelled = (np.zeros(len(places), np.bool_) if own is None else own for own in kinds)
        answers = Answers(places, len(self.live), new, unlabelled, lambda: self.relevance, lambda: self.truth, ask)
        available, scores = self._available(None), {}
        for metric in METRICS.values():
            if metric.function is not None and available.issuperset(metric.needs):
                scores[metric.name] = metric.function(answers).astype(np.float64)
                if "labels" in metric.needs and self.protocol.unanswerable == "omit":
                    scores[metric.name][self.unanswerable] = np.nan
        return Scored.of(scores)

    def code_metrics(self, ranked_by: str | None) -> list[Metric]:
        """The scores by codes alone that are wanted and apply to this kind of ranking."""
        metrics, available = map(find_metric, metric_names("score", among=self.wanted)), self._available(ranked_by)
        return [metric for metric in metrics if metric.of_ranking and available.issuperset(metric.needs)]

    def _available(self, ranked_by: str | None) -> set[Need]:
        has: dict[Need, bool] = {
            "labels": self.collection.labels is not None,
            "truth": "recall" in self.wanted,
            "stream": self.protocol.mode == "stream",
            "new classes": self.step.new_queries is not None,
            "ranking": "map" in self.wanted and ranked_by in ("hamming", "costs"),
            "hamming": ranked_by == "hamming",
        }
        return {need for need, present in has.items() if present}
