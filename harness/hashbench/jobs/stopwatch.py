"""Timing one search setting: the warm-up, the repetitions, and the checks on both."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

from hashbench.jobs import remarks, timing
from hashbench.jobs.conversation import Answered, Conversation, Files
from hashbench.jobs.sweep import Setting
from hashbench.jobs.timing import Timing

DEFAULT_RUNS, ENOUGH_SECONDS, ENOUGH_SAMPLE_SECONDS = 3, 1.0, 0.2
SAMPLE_QUERIES, SMALL_SAMPLE_QUERIES = 1000, 250
_LARGE_SCAN = 1 << 19  # feature values in a pool. Scanning that many takes most of the time, alike for every query.
_SUSPICIOUS_RATIO, _NOISE_SECONDS = 3, 0.02
_CACHE_TRIALS, _SHORT_WARM_UP = 4, 32
_RETENTION_ROWS, _LEAST_RETAINED_BYTES = 4, 100
_LEAST_DEFERRED_SECONDS = 0.25


@dataclass(frozen=True)
class Repetition:
    rows: range
    """The queries that were asked."""
    answered: Answered
    timing: Timing

    @property
    def query_seconds(self) -> float:
        return self.timing.values["total_us"] / 1e6


@dataclass(frozen=True)
class Timed:
    repetitions: list[Repetition]
    reported: Timing


class Stopwatch:
    """Times the settings of one worker. It remembers what it has found out about the method."""

    def __init__(self, worker: Conversation, runs: int | None) -> None:
        self.worker, self.runs, self.block = worker, runs, worker.job.info.block
        self.static = worker.job.dataset.protocol.mode == "static"
        self.deferred_seconds = 0.0
        """Work that the method has put off to a warm-up or to its first queries."""
        self.caches_queries = False
        """Whether the method was shown to keep something of each query. Only its first answer to one is then timed."""
        self._warmed_up: set[str] = set()
        self._next_trial_row = 0

    def time_queries(self, files: Files, count: int, setting: Setting) -> Timed:
        warm_up = self._warm_up(setting, count)
        sampled = self.static and warm_up is not None and warm_up.reply.nested
        slices = cycle(self._samples(count, setting) if sampled else [range(count)])
        repetitions = [self._repeat(files, next(slices), setting)]
        while self._wants_another(repetitions, count):
            repetitions.append(self._repeat(files, next(slices), setting))
        if warm_up is not None and not self.caches_queries:
            self.caches_queries = self._retains_queries(setting)
        reported, notes = self._representative(repetitions, setting)
        if warm_up is not None:
            self._charge(warm_up.reply.seconds, len(warm_up.ids), reported)
        first = repetitions[0].answered
        busy = first.reply.cores_used * first.reply.seconds  # a stall uses no processor time, and is not work
        self._charge(min(busy, first.reply.seconds), len(first.ids), reported)
        return Timed(repetitions, Timing(reported.timing.values, reported.timing.notes + notes))

    def _warm_up(self, setting: Setting, count: int) -> Answered | None:
        """Before a setting's first step, on database rows, so that no timed query has been seen before."""
        if setting.id in self._warmed_up:
            return None
        self._warmed_up.add(setting.id)
        size = min(self.block, count, _SHORT_WARM_UP if self._scans_much(setting) else count)
        rows = range(self.worker.newest_rows // 2, self.worker.newest_rows)  # the first half is for `_trial_rows`
        return self.worker.query_database(rows[-size:], setting)

    def _samples(self, count: int, setting: Setting) -> list[range]:
        """Nested pools are scored apart, so a repetition needs only some queries. Each takes the next ones."""
        size = min(count, SMALL_SAMPLE_QUERIES if self._scans_much(setting) else SAMPLE_QUERIES)
        return [range(start, start + size) for start in range(0, count - size + 1, size)]

    def _scans_much(self, setting: Setting) -> bool:
        pool = setting.search.get("pool")
        return isinstance(pool, int) and pool * self.worker.job.dataset.collection.width > _LARGE_SCAN

    def _repeat(self, files: Files, rows: range, setting: Setting) -> Repetition:
        answered = self.worker.query(files, rows, setting)
        if timing.clocks_disagree(answered.reply, answered.waited):  # the host may just have been kept waiting
            again = self.worker.query(files, rows, setting)
            if not timing.clocks_disagree(again.reply, again.waited) and self._as_slow(again, answered):
                answered = answered._replace(waited=answered.reply.seconds)
        values, notes = timing.query_times(answered.reply, answered.waited, len(rows))
        if self.block == 1:
            values |= timing.latencies(answered.block_seconds)
        return Repetition(rows, answered, Timing(values, notes))

    @staticmethod
    def _as_slow(again: Answered, first: Answered) -> bool:
        return first.reply.seconds * _SUSPICIOUS_RATIO >= again.reply.seconds

    def _wants_another(self, repetitions: list[Repetition], count: int) -> bool:
        """By default only a short static measurement is repeated. A stream's steps are its repetitions."""
        if self.runs is not None:
            return len(repetitions) < self.runs
        asked = len(repetitions[0].rows)
        short = repetitions[0].query_seconds * asked < (ENOUGH_SECONDS if asked == count else ENOUGH_SAMPLE_SECONDS)
        return self.static and short and len(repetitions) < DEFAULT_RUNS

    def _representative(self, repetitions: list[Repetition], setting: Setting) -> tuple[Repetition, list[str]]:
        """The median repetition, or the first if the method is shown to remember its answers."""
        first = repetitions[0]
        median = sorted(repetitions, key=lambda repetition: repetition.query_seconds)[(len(repetitions) - 1) // 2]
        saved = (first.query_seconds - median.query_seconds) * len(first.rows)
        suspicious = first.query_seconds > _SUSPICIOUS_RATIO * median.query_seconds and saved > _NOISE_SECONDS
        if suspicious and not self.caches_queries:
            trials = self._trial_rows(SMALL_SAMPLE_QUERIES)
            self.caches_queries = all(self._second_time_is_faster(rows, setting) for rows in trials)
        return (first, [remarks.CACHES_QUERIES]) if self.caches_queries else (median, [])

    def _retains_queries(self, setting: Setting) -> bool:
        """Whether its memory grows with each new query and not with a repeated one. This needs no clock.

        The first trial is not judged, since scratch buffers are allocated in it.
        """
        trials = [rows for rows in self._trial_rows(min(self.block, _RETENTION_ROWS)) for _ in range(2)]
        growth = self.worker.measure_retention(trials, setting)[2:]
        pairs = zip(growth[::2], growth[1::2], strict=True)
        return all(new >= max(_LEAST_RETAINED_BYTES, 2 * repeated) for new, repeated in pairs)

    def _trial_rows(self, most_rows: int) -> Iterator[range]:
        """Database rows that the method has not been asked. Noise does not pass several trials in a row."""
        size = max(1, min(most_rows, self.worker.newest_rows // (4 * _CACHE_TRIALS)))
        for _ in range(_CACHE_TRIALS):
            start = self._next_trial_row % (self.worker.newest_rows - size + 1)
            self._next_trial_row += size
            yield range(start, start + size)

    def _second_time_is_faster(self, rows: range, setting: Setting) -> bool:
        first, second = (self.worker.query_database(rows, setting).reply.seconds for _ in range(2))
        return first > _SUSPICIOUS_RATIO * second

    def _charge(self, seconds: float, queries: int, reported: Repetition) -> None:
        """Count what some unreported queries took beyond any likely cost of answering them."""
        expected = queries * reported.query_seconds
        if seconds > _SUSPICIOUS_RATIO * expected + _LEAST_DEFERRED_SECONDS:
            self.deferred_seconds += seconds - expected
