"""The run loop: for each step, let the method follow it, then time and score each search setting, and its codes."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from hashbench.data.task import Step
from hashbench.errors import JobFailure, Status
from hashbench.jobs import remarks, timing
from hashbench.jobs.asking import StepQueries
from hashbench.jobs.job import describe
from hashbench.jobs.models import Trainer
from hashbench.jobs.stopwatch import Stopwatch, Timed
from hashbench.jobs.sweep import Setting, Sweep
from hashbench.jobs.timing import Timing
from hashbench.results.records import CODES, Point, Record, Sample
from hashbench.runners.session import Measured
from hashbench.runtime.progress import track
from hashbench.scoring.curves import Curves
from hashbench.scoring.metrics import METRICS, metric_names
from hashbench.scoring.scorer import Scored, Scorer

Arrays = Mapping[str, np.ndarray]
_SAMPLES, _SAMPLE_ANSWERS = 3, 10
_QUERY_COUNTS = ("probes", "candidates", "short_pools")


@dataclass
class _Series:
    """One record's points so far, and the scores of each query behind them."""

    points: list[Point] = field(default_factory=list)
    arrays: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    samples: list[Sample] = field(default_factory=list)
    curves: Curves | None = None

    def add(self, point: Point, scored: Scored) -> None:
        self.points.append(point)
        for name, per_query in scored.per_query.items():
            self.arrays[name].append(per_query.astype(np.float32))


class Execution:
    """One job, talking to its worker. `save` gets each record as soon as its last step is scored.

    `stored_scores` are the arrays of the job's record of its codes, if that is stored.
    """

    def __init__(
        self,
        sweep: Sweep,
        trainer: Trainer,
        image: str,
        runs: int | None,
        save: Callable[[Record, Arrays], None],
        stored_scores: Arrays | None = None,
    ) -> None:
        self.job, self.sweep, self.trainer, self.worker, self.save = sweep.job, sweep, trainer, trainer.worker, save
        self.info, self.stopwatch = self.worker.info(image), Stopwatch(self.worker, runs)
        self.setting: Setting | None = None
        """The one that is being run. A failure belongs to it, and otherwise to the whole job."""
        self.has_postponed_settings = False
        """Whether some settings need a new worker, because this one has cached their queries."""
        self._first_setting: Setting | None = None
        self._bits_recoded = 0.0
        self._stored_scores, self._series = stored_scores, defaultdict[str, _Series](_Series)

    def run(self, steps: list[Step], report: Callable[[str], None] = lambda text: None) -> None:
        if self.job.scores_only and not self.info.ranked_by_codes:
            return self._finish(None, "skipped", remarks.NO_RANKING)
        for number, step in enumerate(track(steps, "steps")):
            report("fitting" if self.sweep.static else f"step {number + 1} of {len(steps)}")
            settings, is_last = self.sweep.missing(self.info), number == len(steps) - 1
            update, queries = self._follow(step, settings)
            code_scores = cache(partial(self._score_codes, number, is_last, update, queries))
            for setting in track(settings, "search settings"):
                self._first_setting = self._first_setting or setting
                if self._postpone_if_cached(setting):
                    continue
                self.setting = setting
                if self.sweep.static:
                    report(f"k={setting.k} {describe(setting.search)}")
                try:
                    self._measure(setting, update, queries, code_scores)
                except JobFailure as failure:
                    if failure.status != "skipped":
                        raise
                    self._finish(setting, "skipped", str(failure))
                else:
                    if is_last and not self._postpone_if_cached(setting):  # the measurement may have shown a cache
                        self._finish(setting, "ok")
                    if setting in (settings[0], settings[-1]):
                        self.trainer.vouch(setting, self.stopwatch.deferred_seconds)
            self.setting = None
            if self.sweep.lacks_code_scores(self.info):
                code_scores()

    @property
    def steps_done(self) -> list[dict[str, float]]:
        """On a stream, the values so far of the setting that is being run, or else of the first."""
        series = self._series.get(self.setting.id) if self.setting else next(iter(self._series.values()), None)
        return [point.values for point in series.points] if series and not self.sweep.static else []

    def _postpone_if_cached(self, setting: Setting) -> bool:
        """Return whether `setting` must be left to a new worker. Only the first setting meets unseen queries."""
        is_postponed = self.stopwatch.caches_queries and setting != self._first_setting
        self.has_postponed_settings |= is_postponed
        return is_postponed

    def _follow(self, step: Step, settings: list[Setting]) -> tuple[Timing, StepQueries]:
        """Let the method take a step. Returns the figures that all its search settings share, and its queries."""
        if self.job.info.extra_labels:
            step = replace(step, labelled=np.arange(len(step.learned)))
        fit, dataset = self.trainer.follow(step), self.job.dataset
        values, notes = timing.update_times(fit.reply, fit.waited)
        self.stopwatch.deferred_seconds = fit.deferred_seconds
        scorer = Scorer(
            dataset.collection, dataset.protocol, step, self.worker.live, self.sweep.scores, self.job.ks[-1]
        )
        values |= _sizes(fit.reply) | scorer.facts()
        if "bits_encoded" in fit.reply.counts:
            self._bits_recoded += fit.reply.counts.get("bits_recoded", 0)
            values |= {"bits_encoded": fit.reply.counts["bits_encoded"], "bits_recoded": self._bits_recoded}
        notes = [fit.reply.note, self.job.method.undeclared_labels_note, *notes, *remarks.on_limits(self.info)]
        if not self.job.method.config.seeded:
            notes.append(remarks.NOT_SEEDED)
        if self.job.method.needs_images(self.job.info.build):
            notes.append(remarks.FROM_IMAGES)
        if self.info.hasher and remarks.all_alike(self.worker.database_codes()[1]):
            notes.append(remarks.CONSTANT_CODES)
        return Timing(values, notes), StepQueries(self.worker, scorer, settings)

    def _score_codes(self, number: int, is_last: bool, update: Timing, queries: StepQueries) -> Scored:
        """A step's scores by codes alone. Unless they are stored, they also go into a record of their own."""
        if self._stored_scores is not None:
            per_query = {name: steps[number] for name, steps in self._stored_scores.items()}
            values = self.sweep.done[CODES].points[number].values
            return Scored({name: values[name] for name in per_query if name in values}, per_query)
        metrics = queries.scorer.code_metrics(self.worker.started.ranking)
        ranking = queries.ranking(metrics) if metrics else None
        scored = Scored.of(ranking.scores() if ranking else {})
        if self.sweep.lacks_code_scores(self.info):
            point = Point(values=update.values | scored.means, repetitions=[], radii=[], notes=_distinct(update.notes))
            self._series[CODES].add(point, scored)
            if is_last:
                self._series[CODES].curves = ranking.curves() if ranking and ranking.counted.any() else None
                self._finish(None, "ok")
        return scored

    def _measure(
        self, setting: Setting, update: Timing, queries: StepQueries, code_scores: Callable[[], Scored]
    ) -> None:
        # Timing comes first, so that it meets queries that the method has not been asked in any other way.
        timed = self.stopwatch.time_queries(queries.files, queries.count, setting)
        places, series = queries.answers(setting, timed.repetitions), self._series[setting.id]
        scored = queries.scorer.score(places, lambda k: queries.ask(setting._replace(k=k)))
        scored = scored.joined(code_scores().without_cutoffs())
        series.add(self._to_point(update, timed, scored, places), scored)
        if "ids" in self.sweep.scores:
            series.arrays["neighbours"].append(queries.scorer.collection_rows(places))
            series.arrays["queries"].append(queries.scorer.step.queries)
        if self.job.dataset.collection.has_images:
            series.samples = _samples(queries.scorer, places)

    def _to_point(self, update: Timing, timed: Timed, scored: Scored, places: np.ndarray) -> Point:
        first, deferred = timed.repetitions[0], self.stopwatch.deferred_seconds
        reply, asked = first.answered.reply, len(first.rows)
        values = update.values | _sizes(reply) | timed.reported.values | {"timed_queries": asked} | scored.means
        if "peak_bytes" in update.values:  # a loaded model has the peak of its training
            values["peak_bytes"] = max(values["peak_bytes"], update.values["peak_bytes"])
        if "index_bytes" in values:
            values["bytes_per_row"] = math.ceil(values["index_bytes"] / max(values["database_size"], 1))
        if "update_s" in values:
            values["update_s"] += deferred
        values |= {name: reply.counts[name] / asked for name in _QUERY_COUNTS if name in reply.counts}
        radii = list(np.trim_zeros([int(reply.counts.get(f"radius_{radius}", 0)) for radius in range(65)], "b"))
        notes = [reply.note, *update.notes, *timed.reported.notes, *remarks.on_deferred_work(deferred)]
        if remarks.CONSTANT_CODES not in notes and remarks.has_constant_answers(places):
            notes.append(remarks.CONSTANT_ANSWERS)
        repetitions = [repetition.timing.values for repetition in timed.repetitions]
        return Point(values=values, repetitions=repetitions, radii=radii, notes=_distinct(notes))

    def _finish(self, setting: Setting | None, status: Status, message: str = "") -> None:
        """Store a search setting, or with None the scores of the codes."""
        series = self._series.pop(setting.id if setting else CODES, None)
        if series is None or status != "ok":
            series = _Series()
        own: dict[str, Any] = setting._asdict() if setting else {}
        record = Record(
            job=self.job.info,
            worker=self.info,
            finished=time.time(),
            status=status,
            scores=sorted(self.sweep.scores),
            points=series.points if self.sweep.static else _with_figures_of_steps(series.points),
            samples=series.samples,
            curves=series.curves,
            message=message,
            stop_reason=self.sweep.stop_reason(setting) if setting and status == "ok" else "",
            **own,
        )
        self.save(record, {name: _stacked(steps) for name, steps in series.arrays.items()})
        self.sweep.done[record.setting] = record


def _with_figures_of_steps(points: list[Point]) -> list[Point]:
    steps = [dict(point.values) for point in points]
    for metric in METRICS.values():
        if metric.of_steps and steps:
            for values, value in zip(steps, metric.of_steps(steps), strict=True):
                values |= {} if value is None else {metric.name: value}
    return [point.model_copy(update={"values": values}) for point, values in zip(points, steps, strict=True)]


def _stacked(steps: list[np.ndarray]) -> np.ndarray:
    """A step with fewer queries than another is padded, with NaN or with -1."""
    shape, kind = (len(steps), max(map(len, steps)), *steps[0].shape[1:]), steps[0].dtype
    stacked = np.full(shape, np.nan if kind.kind == "f" else -1, kind)
    for row, values in zip(stacked, steps, strict=True):
        row[: len(values)] = values
    return stacked


def _distinct(notes: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, notes)))


def _sizes(reply: Measured) -> dict[str, float]:
    return reply.model_dump(include=set(metric_names("size")), exclude_none=True)


def _samples(scorer: Scorer, places: np.ndarray) -> list[Sample]:
    """The first queries, which are in random order, so that none is picked for looking good."""
    first = np.ascontiguousarray(places[:_SAMPLES, :_SAMPLE_ANSWERS])
    hits = [[]] * len(first) if scorer.collection.labels is None else scorer.relevance.hits(first).tolist()
    answers = scorer.collection_rows(first).tolist()
    return [
        Sample(query=query, answers=own, hits=marks, classes=scorer.collection.describe_classes([query, *own]))
        for query, own, marks in zip(scorer.step.queries.tolist(), answers, hits, strict=False)
    ]
