"""A results folder: DATASET/ALGORITHM/KEY/ holds one job, with a file for each search setting and for its codes."""

import json
import os
import re
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import numpy as np
from filelock import FileLock, Timeout
from pydantic import ValidationError

from hashbench.errors import InputError
from hashbench.files import atomically, write_text
from hashbench.keys import digest
from hashbench.paths import OUTPUT_MARKER
from hashbench.results.records import CODES, FORMAT, JobInfo, Record

UNFINISHED, LOCK, LOG = "unfinished.json", ".lock", "worker.log"
_NEWEST_FAILURE, _COMPLETE = "failure.json", ".complete"


def slug(name: str) -> str:
    """A name that is safe in a path. Nothing is ever read back from it."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60]


def thumbnail_path(job_folder: Path, job: JobInfo, row: int) -> Path:
    """Where the small image of a row is. The jobs of a dataset share them."""
    return job_folder.parents[1] / "thumbnails" / f"{slug(job.dataset.content)}-{row}.jpg"


class Damaged(Exception):
    """A result file that cannot be read."""


def read_record(path: Path) -> Record:
    """Raises FileNotFoundError if a running job has just removed the file."""
    try:
        return Record.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Damaged(f"{path} cannot be read ({error.strerror})") from None
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise Damaged(f"{path} is in format {problem['input']}, and this hashbench reads format {FORMAT}") from None
        raise Damaged(f"{path} is damaged ({problem['msg']})") from None


def check_arrays(path: Path) -> None:
    """Raises Damaged if an .npz file fails its own checksums, and FileNotFoundError if there is none."""
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} fails its checksum")
    except FileNotFoundError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise Damaged(f"{path} is damaged ({error})") from None


def read_marked_version(method_directory: Path, lineage: str) -> str | None:
    """Return the version of a lineage that was run last. Each machine has its own marker, so that folders merge."""
    markers = []
    for path in method_directory.glob(f"{lineage}*.current"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            marker = json.loads(path.read_bytes())
            markers.append((float(marker["time"]) if "time" in marker else 0, str(marker["version"])))
    return max(markers)[1] if markers else None


class Store:
    """Writing results, and reading those of one job. `hashbench.results.contents` reads the whole folder."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder of results")
        self.folder = folder

    def job_folder(self, job: JobInfo) -> Path:
        return self.folder.joinpath(slug(job.dataset.name), slug(job.method.name), job.key)

    def finished(self, job: JobInfo) -> list[Record]:
        """The job's finished search settings. One with a damaged or missing file is not, so it is run again."""
        records = []
        for path in (*self.job_folder(job).glob("?" * 16 + ".json"), self.job_folder(job) / f"{CODES}.json"):
            with suppress(Damaged, FileNotFoundError):
                record = read_record(path)
                if record.points:
                    check_arrays(path.with_suffix(".npz"))
                records.append(record)
        return records

    def arrays(self, record: Record) -> dict[str, np.ndarray]:
        """Each query's scores by step, of a finished record that has points."""
        with np.load(self.job_folder(record.job) / f"{record.setting}.npz") as stored:
            return dict(stored)

    def failures(self, job: JobInfo) -> dict[Path, Record]:
        failures = {}
        for path in self.job_folder(job).glob("failure*.json"):
            with suppress(Damaged, FileNotFoundError):
                failures[path] = read_record(path)
        return failures

    def add(self, record: Record, arrays: Mapping[str, np.ndarray]) -> None:
        """Store a finished setting, in place of any earlier result or failure. Its JSON file marks it as finished."""
        path = self.job_folder(record.job) / f"{record.setting}.json"
        if arrays:
            with atomically(path.with_suffix(".npz")) as partial, partial.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
        write_text(path, record.model_dump_json())
        self.drop_failures_mended_by(record)

    def drop_failures_mended_by(self, finished: Record) -> None:
        """Those of the same setting, and those that came before any setting."""
        for path, failure in self.failures(finished.job).items():
            if failure.k is None or failure.setting == finished.setting:
                path.unlink(missing_ok=True)

    def add_failure(self, record: Record) -> None:
        """Store why the job stopped. The failures of its other settings stay, under their own names."""
        for path, earlier in self.failures(record.job).items():
            if earlier.setting == record.setting:
                path.unlink(missing_ok=True)
            elif path.name == _NEWEST_FAILURE:
                path.replace(path.with_name(f"failure-{earlier.setting}.json"))
        write_text(self.job_folder(record.job) / _NEWEST_FAILURE, record.model_dump_json())

    def unfinished(self, job: JobInfo) -> Record | None:
        """The note of a run that has begun the job and has not ended it. It names the run's last setting."""
        with suppress(Damaged, FileNotFoundError):
            return read_record(self.job_folder(job) / UNFINISHED)
        return None

    def mark_unfinished(self, record: Record) -> None:
        """The note stays if the process is killed."""
        write_text(self.job_folder(record.job) / UNFINISHED, record.model_dump_json())

    def mark_ended(self, job: JobInfo) -> None:
        (self.job_folder(job) / UNFINISHED).unlink(missing_ok=True)

    def mark_complete(self, job: JobInfo, request: str) -> None:
        """Note that the job's files, as they are now, hold all that a request asks for."""
        write_text(self.job_folder(job) / _COMPLETE, self._state(job, request))

    def is_marked_complete(self, job: JobInfo, request: str) -> bool:
        """Whether that note still holds. This reads no result, so planning many stored jobs is quick."""
        try:
            return (self.job_folder(job) / _COMPLETE).read_bytes() == self._state(job, request).encode()
        except OSError:
            return False

    def make_current(self, job: JobInfo) -> None:
        """Say that this job's code and weights are the ones to show. Undoing an edit so brings earlier results back."""
        directory = self.job_folder(job).parent
        for lineage, version in job.versions.items():
            marker = directory / f"{lineage}-{job.machine.id}.current"
            if not marker.exists() or read_marked_version(directory, lineage) != version:
                write_text(marker, json.dumps({"version": version, "time": time.time()}))
        if not (self.folder / OUTPUT_MARKER).exists():
            (self.folder / OUTPUT_MARKER).touch()

    @contextmanager
    def locked(self, job: JobInfo, cancelled: Event) -> Iterator[None]:
        """Keep other runs on this folder off a job, and clear what a killed one left half written."""
        folder = self.job_folder(job)
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK, timeout=0.2)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                if cancelled.is_set():
                    raise KeyboardInterrupt from None
        try:
            for abandoned in folder.glob(".*.partial"):
                abandoned.unlink()
            yield
        finally:
            lock.release()

    def _state(self, job: JobInfo, request: str) -> str:
        files = [entry for entry in os.scandir(self.job_folder(job)) if not entry.name.startswith(".")]
        return digest(request, {file.name: (file.stat().st_size, file.stat().st_mtime_ns) for file in files})
