"""Running jobs on this machine, each on its own cores. Every job ends in a stated outcome."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from hashbench.catalogue.methods import Method
from hashbench.errors import InputError, JobFailure
from hashbench.files import atomically
from hashbench.jobs.job import Job, Options
from hashbench.jobs.log import JobLog
from hashbench.jobs.reporting import Outcome, Reporter
from hashbench.jobs.sweep import Setting, Sweep
from hashbench.results.records import CODES, Record
from hashbench.results.store import LOG, Store, thumbnail_path
from hashbench.runners.base import Runner
from hashbench.runners.machine import claim_core, claim_cores
from hashbench.sources.images.pictures import shrunk

if TYPE_CHECKING:
    from hashbench.jobs.execute import Execution

_MEMORY_SHARE = 0.8
INTERRUPTED = JobFailure("error", "it was interrupted; the same command finishes it")
_THUMBNAIL_PIXELS = 96


def with_limits(options: Options, runner: Runner) -> Options:
    """The options with an equal memory limit for each job, if the runner has the capacity."""
    if options.parallelism < 1 or options.timeout <= 0 or options.memory < 0 or (options.runs or 1) < 1:
        raise InputError("parallelism, runs, timeout and memory must be above 0")
    if options.parallelism > len(runner.cores):
        raise InputError(
            f"--parallelism {options.parallelism} needs a core for each job, and there are {len(runner.cores)}"
        )
    if (needed := options.threads * options.parallelism) > len(runner.cores):
        jobs = f" with --parallelism {options.parallelism}" if options.parallelism > 1 else ""
        raise InputError(
            f"--threads {options.threads}{jobs} needs {needed} physical cores, and there are {len(runner.cores)}"
        )
    if options.memory * options.parallelism > runner.memory:
        raise InputError(
            f"--memory for {options.parallelism} job(s) is more than the {runner.memory / 2**30:.1f} GiB there is"
        )
    return replace(options, memory=options.memory or int(_MEMORY_SHARE * runner.memory / options.parallelism))


def is_stored(job: Job, store: Store) -> bool:
    """Whether nothing is left to run. It starts no worker."""
    if store.is_marked_complete(job.info, job.request):
        return True
    sweep = Sweep(job, store.finished(job.info))
    if complete := sweep.complete:
        if (begun := store.unfinished(job.info)) is None or begun.k is None or begun.setting in sweep.done:
            store.mark_ended(job.info)
        store.mark_complete(job.info, job.request)
    return complete


def failure_record(job: Job, failure: JobFailure, setting: Setting | None = None) -> Record:
    record = Record(job=job.info, finished=time.time(), status=failure.status, message=str(failure), log=failure.log)
    return record.model_copy(update=setting._asdict()) if setting else record


def record_failure(job: Job, store: Store, failure: JobFailure, execution: Execution | None = None) -> Outcome:
    record = failure_record(job, failure, execution.setting if execution else None)
    store.add_failure(record.model_copy(update={"steps_done": execution.steps_done if execution else []}))
    store.mark_ended(job.info)
    return Outcome(job, failure.status, str(failure), failure.log)


def _weight(method: Method) -> tuple[bool, bool, int]:
    """An order of methods by how long their libraries take to install."""
    names = [needed.name.lower() for needed in method.requirements]
    return (
        any(name.startswith(("torch", "tensorflow", "jax")) for name in names),
        "Dockerfile" in method.code_files,
        len(names),
    )


class Scheduler:
    def __init__(self, runner: Runner, store: Store, options: Options, reporter: Reporter) -> None:
        self.runner, self.store, self.reporter = runner, store, reporter
        self.options = with_limits(options, runner)
        self.cancelled = Event()

    def run(self, jobs: list[Job], alone: bool = True) -> None:
        """Run what is missing. Images and ground truth come first, as making them would disturb a timed job.

        Ground truth takes the cores that are free. Unless the run is `alone` on its machine, images take a free one.
        """
        for job in {
            (job.method.name, job.dataset.name, job.method.backbone(job.info.build)): job for job in jobs
        }.values():
            self.store.make_current(job.info)
        waiting = []
        for job in jobs:
            if job.skip_reason:
                self.reporter.outcome(record_failure(job, self.store, JobFailure("skipped", job.skip_reason)))
            elif not self.options.force and is_stored(job, self.store):
                self.reporter.outcome(Outcome(job, "stored"))
            else:
                waiting.append(job)
        for wave in self._waves(waiting):
            self._run_wave(wave, alone)

    def _waves(self, jobs: list[Job]) -> list[list[Job]]:
        """The jobs that are ready, and then those of each image that is not, the largest last.

        So no build holds up a job that could run, and none runs beside a job that is being timed.
        """
        methods, libraries = {job.method.name: job.method for job in jobs}, {}
        for method in sorted(methods.values(), key=_weight):
            libraries[method.name] = "" if self.runner.is_ready(method) else self.runner.libraries(method)
        waves = (
            [job for job in jobs if libraries[job.method.name] == own]
            for own in dict.fromkeys(["", *libraries.values()])
        )
        return [wave for wave in waves if wave]

    def _run_wave(self, jobs: list[Job], alone: bool) -> None:
        with ExitStack() as stack:
            if not alone:
                stack.enter_context(claim_core(self.runner.cores, self.cancelled))
                stack.enter_context(threadpool_limits(1))
            prepared = {name: self._prepare_method(job) for name, job in {j.method.name: j for j in jobs}.items()}
            if alone:
                with self.reporter.doing("Jobs", "waiting for a free core"):
                    stack.enter_context(claim_core(self.runner.cores, self.cancelled))
            for job in {
                (j.dataset.name, j.info.seed, j.ks, j.method.needs_images(j.info.build)): j for j in jobs
            }.values():
                self._prepare_data(job)
        with threadpool_limits(1), ThreadPoolExecutor(self.options.parallelism) as pool:
            try:
                for future in as_completed([pool.submit(self._run, job, prepared[job.method.name]) for job in jobs]):
                    self.reporter.outcome(future.result())
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _prepare_method(self, job: Job) -> str | JobFailure:
        with self.reporter.doing(job.method.name, "preparing its environment"):
            try:
                return self.runner.prepare(job.method, partial(self.reporter.building, job.method.name))
            except JobFailure as failure:
                return failure

    def _prepare_data(self, job: Job) -> None:
        from hashbench.scoring.truth import truth_for  # a run with nothing to do does not wait for Numba

        protocol, collection = job.dataset.protocol, job.dataset.collection
        with self.reporter.doing(job.dataset.name, "preparing its data"):
            if protocol.mode == "stream":
                collection.all_features  # noqa: B018
            else:
                (step,) = protocol.steps(collection, job.info.seed)
                if not job.scores_only:
                    truth_for(collection, protocol.mode, step.joining, step.queries, job.ks[-1])
                if job.method.needs_images(job.info.build):
                    collection.images_file(step.learned)

    def _run(self, job: Job, image: str | JobFailure) -> Outcome:
        with (
            self.reporter.doing(str(job), "waiting for a free core") as report,
            claim_cores(self.runner.cores, self.cancelled, job.info.threads) as cores,
            self.store.locked(job.info, self.cancelled),
        ):
            sweep = Sweep(job, self.store.finished(job.info), self.options.force)
            if sweep.complete:  # another run on this folder did it meanwhile
                return Outcome(job, "stored")
            if isinstance(image, JobFailure):
                return record_failure(job, self.store, image)
            report("starting")
            if self.store.unfinished(job.info) is None:
                self.store.mark_unfinished(failure_record(job, INTERRUPTED))
            return self._execute(sweep, image, cores, report)

    def _execute(self, sweep: Sweep, image: str, cores: list[int], report: Callable[[str], None]) -> Outcome:
        from hashbench.jobs.conversation import converse
        from hashbench.jobs.execute import Execution
        from hashbench.jobs.models import Trainer

        job, execution, options = sweep.job, None, self.options
        steps = job.dataset.protocol.steps(job.dataset.collection, job.info.seed)
        reuse = not (options.force or options.retrain)
        try:
            while execution is None or execution.has_postponed_settings:
                log = JobLog(self.store.job_folder(job.info) / LOG, partial(self.reporter.printed, str(job)))
                codes = sweep.done.get(CODES)
                scores = self.store.arrays(codes) if codes and codes.points else None
                with converse(job, steps[0], self.runner, cores, options, self.cancelled, log) as worker:
                    is_restart = execution is not None
                    trainer = Trainer(worker, reuse=reuse or is_restart)
                    execution = Execution(sweep, trainer, image, options.runs, partial(self._save, job), scores)
                    execution.stopwatch.caches_queries = is_restart
                    self._note_what_is_left(job, sweep.missing(execution.info))
                    execution.run(steps, report)
        except JobFailure as failure:
            message = "; ".join(filter(None, (str(failure), job.method.undeclared_labels_note)))
            return record_failure(job, self.store, JobFailure(failure.status, message, failure.log), execution)
        self.store.mark_ended(job.info)
        self.store.mark_complete(job.info, job.request)
        return Outcome(job, *sweep.verdict())

    def _note_what_is_left(self, job: Job, settings: list[Setting]) -> None:
        """An earlier run's interruption stays as a failure, if this run will not make it good."""
        earlier = self.store.unfinished(job.info)
        if earlier and earlier.k is not None and earlier.setting not in {setting.id for setting in settings}:
            self.store.add_failure(earlier)
        self.store.mark_unfinished(failure_record(job, INTERRUPTED, settings[-1] if settings else None))

    def _save(self, job: Job, record: Record, arrays: Mapping[str, np.ndarray]) -> None:
        for row in {row for sample in record.samples for row in (sample.query, *sample.answers) if row >= 0}:
            if not (path := thumbnail_path(self.store.job_folder(job.info), job.info, row)).exists():
                (image,) = job.dataset.collection.images(np.array([row]))
                with atomically(path) as partial_path:
                    partial_path.write_bytes(shrunk(image, _THUMBNAIL_PIXELS))
        self.store.add(record, arrays)
