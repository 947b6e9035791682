"""Keeping dask workers alive on Slurm. dask-jobqueue gives the scheduler and the job script, and Slurm is asked what
has become of each job, since dask never hears of one that ends before it connects."""

import secrets
import shutil
import subprocess
import time
from pathlib import Path
from typing import Self

import dask
from dask_jobqueue import SLURMCluster

from hashbench.errors import InputError
from hashbench.jobs.job import ClusterOptions
from hashbench.paths import home

_HARNESS_MEMORY = 2 << 30
_FIRST_INTERVAL, _LAST_INTERVAL = 2, 30  # seconds between questions to Slurm, which grow as the run goes on
_MOST_FAILURES = 3
_HOPELESS = ("PartitionTimeLimit", "PartitionConfig", "PartitionNodeLimit", "BadConstraints", "Invalid", "PerJob")
"""Parts of Slurm's reasons for a job that will never start."""


class SlurmWorkers:
    """Each has one core, and is called after its job's number."""

    def __init__(self, options: ClusterOptions, memory: int) -> None:
        if not shutil.which("sbatch"):
            raise InputError("--slurm needs Slurm's commands, and there is no `sbatch` here")
        self.options, self.name = options, f"hashbench-{secrets.token_hex(4)}"
        scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        self.cluster = SLURMCluster(
            cores=1,
            processes=1,
            nanny=False,
            memory=memory + _HARNESS_MEMORY,
            walltime=options.walltime or "12:00:00",
            security=True,  # other users of the cluster can reach the scheduler's port
            shared_temp_directory=str(home("slurm")),
            worker_extra_args=["--name", "$SLURM_JOB_ID", "--memory-limit", "0", "--dashboard-address", "127.0.0.1:0"],
            scheduler_options=scheduler | dask.config.get("jobqueue.slurm.scheduler-options", {}),
        )
        self.reason = "nothing yet"
        self._jobs, self._connected, self._failures = set[str](), set[str](), 0
        self._start, self._next_look = time.monotonic(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        _slurm("scancel", f"--name={self.name}")
        self.cluster.close()

    def keep(self, wanted: int) -> None:
        """Have this many workers running or queued, within the user's limit. Raises InputError if none can start."""
        self._connected.update(str(worker["name"]) for worker in list(self.cluster.scheduler_info["workers"].values()))
        if (now := time.monotonic()) > self._next_look:
            self._next_look = now + min(_FIRST_INTERVAL + (now - self._start) / 60, _LAST_INTERVAL)
            self._look()
        while len(self._jobs) < min(wanted, self.options.slurm):
            arguments = [f"--job-name={self.name}", f"--output={self._log('%j')}", *self.options.slurm_options]
            done = _slurm("sbatch", "--parsable", "--no-requeue", *arguments, script=self.cluster.job_script())
            if done.returncode == 0:
                self._jobs.add(done.stdout.strip().partition(";")[0])
            elif self._jobs:  # the user may have no more jobs than these
                return
            else:
                raise InputError(f"Slurm refuses the workers: {done.stderr.strip()}")

    def _look(self) -> None:
        done = _slurm("squeue", "--noheader", f"--name={self.name}", "--format=%i %T %r")
        if done.returncode:  # a busy controller does not answer at times
            self.reason = done.stderr.strip()
            return
        rows = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
        for _, state, reason in rows:
            self.reason = f"{state.lower()}, {reason}"
            if state == "PENDING" and any(part in reason for part in _HOPELESS):
                raise InputError(
                    f"Slurm will never start the workers: {reason}. Change --walltime, --memory or --slurm-option"
                )
        for ended in self._jobs - {job for job, state, _ in rows if state != "COMPLETING"}:
            self._jobs.remove(ended)
            self._failures = 0 if ended in self._connected else self._failures + 1
            if self._failures >= _MOST_FAILURES and not self._jobs & self._connected:
                log = self._log(ended)
                tail = log.read_text(errors="replace")[-1500:] if log.exists() else "(it was not written)"
                raise InputError(
                    f"{_MOST_FAILURES} workers ended before they connected. The last log is {log}:\n{tail}"
                )

    def _log(self, job: str) -> Path:
        return home("logs") / f"slurm-{job}.log"


def _slurm(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, input=script, capture_output=True, text=True, check=False, timeout=300)
    except subprocess.TimeoutExpired as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
