"""Reading a whole results folder, and telling current results from stale ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from hashbench.errors import InputError
from hashbench.results.published import SUFFIX, numbered_records
from hashbench.results.records import Record
from hashbench.results.store import (
    LOCK,
    UNFINISHED,
    Damaged,
    Store,
    check_arrays,
    read_marked_version,
    read_record,
)

_JOB_FOLDER = re.compile(r"[0-9a-f]{16}")


@dataclass
class Contents:
    """What a results folder holds. A row of a published table has the table's path and its number."""

    current: dict[Path, Record] = field(default_factory=dict)
    stale: dict[Path, Record] = field(default_factory=dict)
    """Results of code or weights that a later run of the same method and data has replaced."""
    damaged: list[str] = field(default_factory=list)

    def records(self, stale: bool = False) -> Iterable[Record]:
        return (self.current | self.stale if stale else self.current).values()

    def sort_in(self, records: dict[Path, Record], marked: bool) -> None:
        """A lineage's current version is the one that its marker names, if it is `marked`, or else its newest."""
        newest: dict[str, tuple[Path, str]] = {}
        for path, record in sorted(records.items(), key=lambda item: item[1].finished):
            newest |= {lineage: (path, version) for lineage, version in record.job.versions.items()}
        current = {
            lineage: (marked and read_marked_version(path.parents[1], lineage)) or version
            for lineage, (path, version) in newest.items()
        }
        for path, record in records.items():
            # A published row that does not name its code is replaced only by a run on its own machine.
            is_current = all(current[name] == own for name, own in record.job.versions.items() if own or marked)
            (self.current if is_current else self.stale)[path] = record


def read_contents(folder: Path) -> Contents:
    """Every result file at any depth of the folder, and the published tables that are directly in it."""
    contents, files, rows = Contents(), dict[Path, Record](), dict[Path, Record]()
    for path in sorted(Store(folder).folder.rglob("[!.]*.json")):
        try:
            with suppress(FileNotFoundError):
                if _JOB_FOLDER.fullmatch(path.parent.name):
                    files[path] = _read_unfinished(path) if path.name == UNFINISHED else read_record(path)
                    check_arrays(path.with_suffix(".npz"))
        except Damaged as error:
            contents.damaged.append(str(error))
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            rows |= numbered_records(path)
        except InputError as error:
            contents.damaged.append(str(error))
    contents.sort_in(rows, marked=False)
    contents.sort_in(files, marked=True)
    return contents


def _read_unfinished(path: Path) -> Record:
    """The job is running if a run holds its lock. It is read after that test, so a job that has just ended is gone."""
    running = _is_held(path.with_name(LOCK))
    record = read_record(path)
    return record.model_copy(update={"status": "running", "message": "it is still running"}) if running else record


def _is_held(lock: Path) -> bool:
    try:
        if lock.exists():
            with FileLock(lock, timeout=0.05):  # long enough for another reader's test to end
                pass
    except Timeout:
        return True
    except OSError:  # a folder that cannot be written
        return False
    return False
