"""Training a static job's model once. The cache keeps what its worker saved, as bytes that only a worker loads.

A stream's model is another one at each step, and its updates are what is measured, so it is not kept.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from pydantic import BaseModel, ValidationError

from hashbench import keys
from hashbench.data.task import Step
from hashbench.errors import InputError, JobFailure
from hashbench.files import adopt, atomically, is_whole, write_text
from hashbench.jobs.conversation import Answered, Conversation, Offer, converse
from hashbench.jobs.job import Job, Options
from hashbench.jobs.sweep import Setting
from hashbench.paths import home
from hashbench.runners.base import Runner
from hashbench.runners.machine import claim_core
from hashbench.runners.session import Measured

_CHECK_ROWS = 32
_COPIES_TO_SAVE = 3  # a compiled library may copy its index twice to pickle it


class Fit(BaseModel):
    """How a model was trained, or a step of a stream followed."""

    reply: Measured
    waited: float
    parallelism: int
    threads: int = 1
    deferred_seconds: float = 0
    checks: list[tuple[Setting, str]] = []
    """Hashes of a searcher's answers to some database rows. A loaded copy must give the same."""


class Trainer:
    """It takes a worker through its job's steps. With `reuse` it may load a model, and with `keep` it saves one.

    Where the fit's time is reported (`timed`), a model must come from a run with the job's own parallelism and threads.
    """

    def __init__(self, worker: Conversation, reuse: bool = True, keep: bool = True, timed: bool = True) -> None:
        self.worker, self.timed, info = worker, timed, worker.job.info
        self._parallelism, self._threads = info.parallelism or 1, info.threads
        self.reuse, self.keep = (wish and info.dataset.mode == "static" for wish in (reuse, keep))
        self._slot = keys.model_slot(info.lineage, info.build, info.seed)
        self._file = home("trained") / f"{self._slot}-{keys.digest(info.version, info.weights)}.model"
        self._to_check: Fit | None = None

    def follow(self, step: Step) -> Fit:
        offer = self.worker.offer(step)
        if self.reuse and (fit := self._load(offer)):
            return fit
        reply = self.worker.learn(offer)
        fit = Fit(reply=reply, waited=self.worker.session.waited, parallelism=self._parallelism, threads=self._threads)
        if self.keep and self._save(fit):
            if self.worker.started.ranking is None:
                self._to_check = fit
            else:  # the engine checks a loaded hasher against its codes
                self._describe(fit)
        return fit

    def vouch(self, setting: Setting, deferred_seconds: float) -> None:
        """Note a searcher's answers under a setting that has been timed. Until then its model is not used."""
        if (fit := self._to_check) is not None:
            answered = self._ask(setting)
            fit.checks, fit.deferred_seconds = [*fit.checks, (setting, _digest(answered))], deferred_seconds
            peak = max(fit.reply.peak_bytes or 0, answered.reply.peak_bytes or 0)  # a loaded index may not read x again
            fit.reply = fit.reply.model_copy(update={"peak_bytes": peak or None})
            self._describe(fit)

    def _load(self, offer: Offer) -> Fit | None:
        try:
            fit = Fit.model_validate_json(self._file.with_suffix(".json").read_bytes())
            timed_alike = (fit.parallelism, fit.threads) == (self._parallelism, self._threads)
            if (self.timed and not timed_alike) or not is_whole(self._file):
                return None
            self.worker.restore(offer, self._file)
            if all(_digest(self._ask(setting)) == answers for setting, answers in fit.checks):
                return fit
            reason = "it gives other answers"
        except OSError, ValidationError:
            return None
        except JobFailure as failure:
            if failure.status in ("timeout", "oom"):
                raise
            reason = str(failure)
        self._file.with_suffix(".json").unlink(missing_ok=True)
        self.worker.remark(f"its saved model cannot be used ({reason}), so it is trained again")
        self.worker.start()
        return None

    def _save(self, fit: Fit) -> bool:
        """A model that cannot be kept is no reason to fail its job."""
        memory = self.worker.session.memory
        if self.worker.started.ranking is None and _COPIES_TO_SAVE * (fit.reply.peak_bytes or 0) > memory:
            self.worker.remark("its model is not kept, since saving it might take more memory than the job has")
            return False
        saved = self.worker.save()
        try:
            if saved.problem:
                raise OSError(saved.problem)
            if saved.size > min(memory, shutil.disk_usage(self._file.parent).free // 2):
                raise OSError(f"there is too little room for {saved.size / 1e9:.1f} GB")
            for earlier in self._earlier_files():
                earlier.unlink(missing_ok=True)
            with atomically(self._file) as partial, partial.open("wb") as file:
                file.writelines(self.worker.saved_bytes(saved.size))
            adopt(self._file, replace=True)
        except OSError as error:
            self.worker.remark(f"its model is not kept, so further settings or scores will train it again: {error}")
            return False
        finally:
            self.worker.end_saving()
        return True

    def _earlier_files(self) -> Iterator[Path]:
        """Those of the same job under any code, so that editing a method does not fill the cache."""
        return self._file.parent.glob(f"*{self._slot}-*")

    def _describe(self, fit: Fit) -> None:
        with suppress(OSError):
            write_text(self._file.with_suffix(".json"), fit.model_dump_json())

    def _ask(self, setting: Setting) -> Answered:
        return self.worker.query_database(range(self.worker.newest_rows)[-_CHECK_ROWS:], setting)


def _digest(answered: Answered) -> str:
    return str(keys.digest_array(answered.ids))


@contextmanager
def trained_worker(job: Job, runner: Runner, options: Options, purpose: str) -> Iterator[tuple[Conversation, Step]]:
    """A static job's worker with its model, outside any run. `purpose` names what it is to give."""
    if job.skip_reason or job.dataset.protocol.mode != "static":
        reason = job.skip_reason or "it is a stream"
        raise InputError(f"{job.method.name} cannot make {purpose} of {job.dataset.name}: {reason}")
    (step,), never = job.dataset.protocol.steps(job.dataset.collection, job.info.seed), Event()
    runner.prepare(job.method)
    with claim_core(runner.cores, never) as cores, converse(job, step, runner, cores, options, never) as worker:
        Trainer(worker, timed=False).follow(step)
        yield worker, step
