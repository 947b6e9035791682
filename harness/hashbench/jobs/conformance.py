"""The checks that every method must pass. They run through a real worker, so the host imports no plugin."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image

from hashbench.catalogue.datasets import Dataset
from hashbench.catalogue.methods import Method
from hashbench.data.collection import Blocks, read_collection, write_collection
from hashbench.data.protocol import Protocol
from hashbench.data.static import StaticSplit
from hashbench.data.stream import ClassGroup, Scenario
from hashbench.data.task import Step
from hashbench.errors import JobFailure
from hashbench.files import cached
from hashbench.jobs import remarks
from hashbench.jobs.conversation import Conversation, converse
from hashbench.jobs.job import Job, Options
from hashbench.jobs.plan import Request, plan
from hashbench.jobs.sweep import Setting, Sweep
from hashbench.paths import home
from hashbench.runners.base import Runner
from hashbench.runners.machine import claim_core
from hashbench.scoring.scorer import Scorer
from hashbench.sources.images import pictures
from hashbench.sources.public.named import find_collection

_K, _WIDTH = 10, 256
_DEFERRED_SECONDS = 1
_ROUNDING = 0.002  # the share of bits that may flip because another shape of matrix product rounds otherwise
_PROTOCOLS: dict[str, Protocol] = {
    "static": StaticSplit(collection="check", labelled=0.2, validation_from="test"),
    "stream": Scenario(
        collection="check",
        steps=3,
        chunk=300,
        queries=60,
        labelled=0.3,
        bits=32,
        classes=(ClassGroup(count=5), ClassGroup(count=5, appears=1)),
    ),
}


@dataclass(frozen=True)
class Finding:
    check: str
    status: str
    """`ok`, `skipped`, or the status that a job would end in."""
    advice: str = ""
    log: str = ""

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")


def check_method(method: Method, runner: Runner, options: Options, prepare: Callable[[], object]) -> Iterator[Finding]:
    """A finding for each check, on the first and the last of the method's builds in each of its modes.

    `prepare` builds the method's environment.
    """
    yield (built := _finding("its environment builds", prepare))
    if method.undeclared_labels_note:
        yield Finding("it declares the labels that it reads", "skipped", method.undeclared_labels_note)
    distance = (method.config.distances or ["euclidean"])[0]
    collection = read_collection(cached(home("collections") / f"check-{distance}.hdf5", partial(_write_data, distance)))
    for mode in method.config.modes if not built.failed else ():
        jobs = plan(Request([method], [Dataset("check", _PROTOCOLS[mode], collection, "")], ks=(_K,)), runner)
        for job in {job.info.key: job for job in (jobs[0], jobs[-1])}.values():
            trial, build = _Trial(job, runner, options), f" with {job.info.build}" if len(jobs) > 1 else ""
            if mode == "stream":
                yield _finding(f"it follows a stream{build}", trial.follows_stream)
                continue
            yield (shapes := _finding(f"it gives valid answers that do not depend on the batch{build}", trial.answers))
            if shapes.status == "ok":
                yield (repeats := _finding(f"the same seed gives the same answers{build}", trial.repeats))
                yield _finding(f"it puts no work off until it is asked{build}", trial.is_ready)
                if not repeats.failed:
                    yield _finding(f"its model can be saved and loaded{build}", trial.survives_pickling)


def _finding(check: str, run: Callable[[], object]) -> Finding:
    try:
        run()
    except JobFailure as failure:
        hint = ". Batches and queries are read-only: work on a copy" if "read-only" in str(failure) else ""
        return Finding(check, failure.status, f"{failure}{hint}", failure.log)
    return Finding(check, "ok")


class _Trial:
    def __init__(self, job: Job, runner: Runner, options: Options) -> None:
        self.job, self.runner, self.options = job, runner, options
        self.steps = job.dataset.protocol.steps(job.dataset.collection, job.info.seed)
        self.extra_seconds: list[float] = []
        """How much longer each worker's first answers took than the same ones asked again."""

    def answers(self) -> None:
        with self._worker() as worker:
            self.first = self._first_outputs(worker)
            if worker.started.ranking and remarks.all_alike(worker.database_codes()[1]):
                raise JobFailure("invalid", remarks.CONSTANT_CODES)
            if remarks.all_alike(self.places):
                raise JobFailure("invalid", remarks.CONSTANT_ANSWERS)
            for rows in (slice(None, 20), slice(None, None, -1), *(slice(i, i + 1) for i in range(3))):
                if _differ(self._outputs(worker, self.steps[0], rows), self.first[rows]):
                    raise JobFailure(
                        "invalid",
                        "a query's result depends on the other rows of its batch, or on chance. Take means, scales and "
                        "random numbers in fit, not in encode or query, and put networks in eval mode",
                    )

    def repeats(self) -> None:
        with self._worker() as worker:
            self.second = self._first_outputs(worker, save=True)
        if not np.array_equal(self.second, self.first):
            if not self.job.method.config.seeded:
                raise JobFailure("skipped", remarks.NOT_SEEDED)
            raise JobFailure("invalid", "two runs differ. Draw all random numbers from `np.random.default_rng(seed)`")

    def is_ready(self) -> None:
        if min(self.extra_seconds) > _DEFERRED_SECONDS:
            raise JobFailure(
                "invalid",
                f"its first query takes {min(self.extra_seconds):.1f} s longer than the next, which a run charges to "
                "its update. Do that work in fit, or in the constructor if it needs no data, as compiling does not",
            )

    def survives_pickling(self) -> None:
        """A method that does not is still measured rightly, so it is not failed."""
        try:
            if self.saving_problem:
                raise JobFailure("error", self.saving_problem)
            with self._worker() as worker, tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(self.model)
                worker.restore(worker.offer(self.steps[0]), Path(file.name))
                if _differ(self._outputs(worker, self.steps[0], slice(None)), self.second):
                    raise JobFailure("invalid", "a loaded copy gives other answers")
        except JobFailure as failure:
            advice = "Each run will train it again, unless all that it learns is in attributes that pickle takes"
            raise JobFailure("skipped", f"{failure}. {advice}") from None

    def follows_stream(self) -> None:
        with self._worker() as worker:
            for step in self.steps:
                worker.update(step)
                self._outputs(worker, step, slice(None))
            if self.places.max() < len(self.steps[0].joining):
                raise JobFailure(
                    "invalid",
                    "no answer comes from a later chunk. Add each chunk to the index, with ids that go on counting, "
                    "or put `modes: [static]` in config.yml",
                )

    @contextmanager
    def _worker(self) -> Iterator[Conversation]:
        never = Event()
        with (
            claim_core(self.runner.cores, never) as core,
            converse(self.job, self.steps[0], self.runner, core, self.options, never) as worker,
        ):
            yield worker

    def _setting(self, worker: Conversation) -> Setting:
        settings = Sweep(self.job, []).settings(worker.info())
        return next((own for own in settings if own.search.get("locator", "linear") == "linear"), Setting(_K, {}))

    def _first_outputs(self, worker: Conversation, save: bool = False) -> np.ndarray:
        worker.update(self.steps[0])
        if save:
            saved = worker.save()
            self.saving_problem = saved.problem
            self.model = b"".join(worker.saved_bytes(min(saved.size, self.options.memory)))
            worker.end_saving()
        first, again = (worker.query_database(range(20), self._setting(worker)).reply.seconds for _ in range(2))
        self.extra_seconds.append(first - again)
        return self._outputs(worker, self.steps[0], slice(None))

    def _outputs(self, worker: Conversation, step: Step, rows: slice) -> np.ndarray:
        """Check the answers to some of a step's queries. Returns them, or a hasher's bits where it has any."""
        queries, dataset = step.queries[rows], self.job.dataset
        files, everyone = worker.hand_over(queries), range(len(queries))
        scorer = Scorer(dataset.collection, dataset.protocol, step, worker.live, frozenset(), _K)
        self.places = scorer.checked(worker.query(files, everyone, self._setting(worker)).ids)
        if worker.started.ranking == "hamming":
            return np.unpackbits(worker.query_codes(files, everyone), axis=-1).view(np.bool_)
        return self.places


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    if a.dtype == np.bool_:
        return (a != b).mean() > _ROUNDING
    return (np.sort(a) != np.sort(b)).any(axis=1).mean() > 0.05


def _write_data(distance: str, target: Path) -> None:
    """The digits, spread over more features so that long codes fit, with their images."""
    digits = read_collection(find_collection("digits"))
    assert digits.labels is not None
    x = np.tanh((digits.all_features - 0.3) @ np.random.default_rng(0).standard_normal((digits.width, _WIDTH)) / 4)
    images = [
        pictures.encode(Image.fromarray((255 * row.reshape(8, 8)).astype(np.uint8)).convert("RGB"), 8)
        for row in digits.all_features
    ]
    arrays: dict[str, np.ndarray | Blocks] = {}
    for part, rows in (("train", slice(digits.size)), ("test", slice(digits.size, None))):
        arrays[part], arrays[f"{part}_labels"] = x[rows] > 0 if distance == "hamming" else x[rows], digits.labels[rows]
        arrays[f"{part}_images"] = Blocks((len(images[rows]),), images[rows])
    write_collection(target, arrays, distance, "random features of scikit-learn's digits, for `hashbench check`")
