"""A worker with the files that it may read. It gets each file only when the protocol allows."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from hashbench import keys
from hashbench.data.input_validation import MAX_WIDTH
from hashbench.data.task import LiveRows, Step, no_rows
from hashbench.errors import JobFailure
from hashbench.files import cached, is_whole
from hashbench.jobs.job import QUERY_BLOCK, Job, Options
from hashbench.jobs.log import JobLog
from hashbench.jobs.sweep import Setting
from hashbench.paths import home
from hashbench.results.records import WorkerInfo
from hashbench.runners.base import Launch, Runner, scratch_folder
from hashbench.runners.session import CodeShape, Measured, QueriesCoded, Reply, Saved, Session, Started
from hashbench.runtime.messages import SAVED_BYTES, Arrays
from hashbench.runtime.own_kernels import MOST_BYTES
from hashbench.sources.images.models import copy_model

Files = dict[str, str]
Offer = dict[str, Any]
"""A step, as the files that a worker is told of."""
_MAX_CODE_BYTES = 8192


class Answered(NamedTuple):
    """The reply to some queries."""

    reply: Measured
    waited: float
    """The seconds that the host's own clock showed."""
    ids: np.ndarray
    block_seconds: np.ndarray


def _array(arrays: Arrays, name: str, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """An array of a reply, if it has that type and its shape starts so."""
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.shape[: len(shape)] != shape:
        raise JobFailure("invalid", f"its reply is malformed: it lacks {name} of shape {shape}")
    return array


def pages(count: int) -> list[range]:
    """Some queries, in the ranges that are coded at once."""
    return [range(count)[start : start + QUERY_BLOCK] for start in range(0, count, QUERY_BLOCK)]


class Conversation:
    def __init__(self, job: Job, session: Session, inbox: Path, model: Path | None, cores: list[int]) -> None:
        self.job, self.session, self._inbox, self._numbers = job, session, inbox, count()
        self.live = LiveRows(job.dataset.collection.total_size)
        self.newest_rows = 0
        """How many rows joined the database last."""
        self._backbone, self._cores = {"backbone": session.process.path(model)} if model else {}, cores
        self._start_with_kernels()

    def _start_with_kernels(self) -> None:
        """The kernels that a plugin compiles at import are kept, as bytes that only its own workers load."""
        info = self.job.info
        kept = home("compiled") / f"{keys.digest(info.version, info.machine.id)}.zip"
        if is_whole(kept):
            self.session.call("unpack_kernels", Reply, path=self._copy_in(kept, "kernels"))
            return self.start()
        self.start()
        packed = _array(self.session.call("pack_kernels", Reply, MOST_BYTES)[1], "data", np.uint8, ())
        if packed.size:
            with suppress(OSError):
                cached(kept, packed.tofile)

    def start(self) -> None:
        """Have the worker construct the method, in place of any that it has."""
        self.started, _ = self.session.call(
            "start",
            Started,
            folder=self.session.process.plugin_folder,
            class_name=self.job.method.config.class_name,
            build=self.job.info.build | self._backbone,
            seed=self.job.info.seed,
            cores=self._cores,
            gpu=bool(self.job.info.machine.gpus),
        )

    def remark(self, text: str) -> None:
        """Add a line of the host's to the job's log."""
        self.session.log(f"hashbench: {text}\n".encode())

    def info(self, image: str = "") -> WorkerInfo:
        """What the worker is, and the limits that really hold for it."""
        started = self.started
        limits = self.session.process.limits | {"timeout_s": self.session.timeout, "threads": started.threads}
        return WorkerInfo(
            hasher=started.ranking is not None,
            own_locator=started.ranking in ("costs", "own"),
            ranked_by_codes=started.ranking in ("hamming", "costs"),
            image=image,
            versions=started.versions,
            limits=limits | {"pinned": int(started.pinned), "parallelism": self.job.info.parallelism or 1},
        )

    def update(self, step: Step) -> Measured:
        return self.learn(self.offer(step))

    def offer(self, step: Step) -> Offer:
        """Put a step's images, and the labels that the method may have, where the worker can read them."""
        collection, static = self.job.dataset.collection, self.job.dataset.protocol.mode == "static"
        self.live.follow(step)
        for earlier in self._inbox.glob("*.npy"):  # the worker has read those of a stream's last step
            earlier.unlink()
        if not self.job.method.gets_labels:
            step = replace(step, labelled=no_rows())
            if self.started.ranking is None:  # a vector index learns from the rows that it indexes
                step = replace(step, learned=step.joining)
        learned = joining = None
        if len(step.learned):
            learned = self.hand_over(step.learned, mounted=static)
            if self.job.method.gets_labels:
                labels = collection.labels_for_methods(step.learned[step.labelled])
                learned |= self._write(labelled=step.labelled, labels=labels)
        if step.learns_what_joins:
            joining = learned
        else:
            joining = self.hand_over(step.joining, mounted=static) if len(step.joining) else None
            if learned:
                learned |= self._write(labelled_ids=self.live.ids_of(step.learned[step.labelled]))
        self.newest_rows = len(step.joining) or self.newest_rows
        leaving = self._write(ids=step.leaving)["ids"] if len(step.leaving) else None
        kind = {"distance": collection.distance, "streaming": not static}
        return {"learned": learned, "joining": joining, "leaving": leaving} | kind

    def learn(self, offer: Offer) -> Measured:
        return self._measure("update", 0, **offer)[0]

    def restore(self, offer: Offer, model: Path) -> None:
        """In place of learning, have the worker load what an earlier one saved."""
        self.session.call("restore", Reply, 0, saved=self._copy_in(model, "model"), **offer)
        (self._inbox / "model").unlink()

    def save(self) -> Saved:
        """Have the worker pickle its fitted method. `saved_bytes` may follow, and `end_saving` must."""
        return self.session.call("save", Saved)[0]

    def saved_bytes(self, size: int) -> Iterator[memoryview]:
        while size > 0:
            data = _array(self.session.call("saved_bytes", Reply, SAVED_BYTES)[1], "data", np.uint8, ())
            size -= max(data.size, 1)
            yield data.data

    def end_saving(self) -> None:
        self.session.call("end_saving", Reply)

    def hand_over(self, rows: np.ndarray, shared: bool = False, mounted: bool = False) -> Files:
        """Put the features of some rows, and their images if the method needs them, where the worker can read them.

        Static queries are copied from a file `shared` between jobs, and a static base is `mounted` from one.
        """
        collection = self.job.dataset.collection
        if mounted:
            files = {"x": self.session.process.path(collection.features_file(rows))}
        else:
            files = self._write(x=collection.features(rows, shared))
        if not self.job.method.needs_images(self.job.info.build):
            return files
        if mounted:
            path, spans = collection.images_file(rows)
            return files | {"image_data": self.session.process.path(path)} | self._write(image_spans=spans)
        images = collection.images(rows)
        return files | self._write(image_data=images.data, image_spans=images.spans)

    def measure_retention(self, row_ranges: list[range], setting: Setting) -> list[float]:
        """Return the bytes that the method retains after each query of some of the rows that joined last."""
        request = {"ranges": [[rows.start, rows.stop] for rows in row_ranges], "k": setting.k, "search": setting.search}
        arrays = self.session.call("measure_retention", Reply, 8 * len(row_ranges), **request)[1]
        return _array(arrays, "retained_bytes", np.float64, (len(row_ranges),)).ravel().tolist()

    def query(self, files: Files, rows: range, setting: Setting) -> Answered:
        return self._ask("query", rows, setting, files=files)

    def query_database(self, rows: range, setting: Setting) -> Answered:
        """Ask with some of the rows that joined last, in place of queries."""
        return self._ask("query_database", rows, setting)

    def database_codes(self) -> tuple[CodeShape, np.ndarray, np.ndarray | None]:
        """A hasher's packed codes (rows, tables, bytes) in the order of their ids, and any bit weights."""
        shape, arrays = self.session.call("database_codes", CodeShape, (len(self.live) + 64) * _MAX_CODE_BYTES)
        return shape, _array(arrays, "packed", np.uint8, (len(self.live),)), arrays.get("weights")

    def code_queries(self, files: Files, rows: range) -> None:
        """Have a hasher code some queries, for `pools`."""
        self._code(files, rows, send=False, max_bytes=0)

    def query_codes(self, files: Files, rows: range) -> np.ndarray:
        """A hasher's packed codes of some queries, or their tables of costs."""
        dtype, values = np.uint8, _MAX_CODE_BYTES
        if self.started.ranking == "costs":
            dtype, values = np.float32, self._code(files, rows[:1], send=False, max_bytes=0)[0].values  # type: ignore[assignment]
        max_bytes = min(len(rows) * values * np.dtype(dtype).itemsize, self.session.memory)
        return _array(self._code(files, rows, send=True, max_bytes=max_bytes)[1], "queries", dtype, (len(rows),))

    def all_query_codes(self, files: Files, count: int) -> np.ndarray:
        return np.concatenate([self.query_codes(files, rows) for rows in pages(count)])

    def pools(self, rows: range, pool: int, locator: dict[str, Any]) -> np.ndarray:
        """The pools of some of the queries that were coded last."""
        request = {"start": rows.start, "stop": rows.stop, "pool": pool, "locator": locator}
        ids = _array(
            self.session.call("pools", Reply, 4 * len(rows) * pool, **request)[1], "ids", np.int32, (len(rows), pool)
        )
        if ids.ndim != 2 or ids.min() < -1 or ids.max() >= len(self.live):
            raise JobFailure("invalid", f"its locator gave an id outside the database of {len(self.live):,} rows")
        return ids

    def embed(self, files: Files, rows: int) -> np.ndarray:
        x = self.session.call("embed", Reply, rows * 4 * MAX_WIDTH, files=files)[1].get("x")
        if x is None or x.ndim != 2 or len(x) != rows:
            raise JobFailure("invalid", "embed must return a row of features for each image")
        return x

    def _measure(self, verb: str, max_bytes: int, **request: Any) -> tuple[Measured, Arrays]:
        reply, arrays = self.session.call(verb, Measured, max_bytes, **request)
        return reply.model_copy(update={"threads": len(self._cores)}), arrays

    def _code(self, files: Files, rows: range, send: bool, max_bytes: int) -> tuple[QueriesCoded, Arrays]:
        request = {"files": files, "start": rows.start, "stop": rows.stop, "block": self.job.info.block, "send": send}
        return self.session.call("code_queries", QueriesCoded, max_bytes, **request)

    def _ask(self, verb: str, rows: range, setting: Setting, **files: Files) -> Answered:
        block, shape = self.job.info.block, (len(rows), setting.k)
        request = {"start": rows.start, "stop": rows.stop, "k": setting.k, "search": setting.search, "block": block}
        reply, arrays = self._measure(verb, len(rows) * (4 * setting.k + 8), **request, **files)
        ids, seconds = _array(arrays, "ids", np.int32, shape), _array(arrays, "block_seconds", np.float64, ())
        if ids.ndim != 2 or seconds.shape != (len(rows[::block]),) or not np.isfinite(seconds).all():
            raise JobFailure("invalid", "its reply is malformed: it lacks the ids or the time of each block")
        return Answered(reply, self.session.waited, ids, seconds)

    def _copy_in(self, path: Path, name: str) -> str:
        copy = shutil.copyfile(path, self._inbox / name)
        copy.chmod(0o444)
        return self.session.process.path(copy)

    def _write(self, **arrays: np.ndarray) -> Files:
        paths = {name: self._inbox / f"{next(self._numbers)}-{name}.npy" for name in arrays}
        for name, path in paths.items():
            np.save(path, arrays[name])
            path.chmod(0o444)
        return {name: self.session.process.path(path) for name, path in paths.items()}


def shared_files(job: Job, first: Step) -> set[Path]:
    """The cached files of a static base, which a worker maps. Any that are missing are written."""
    if job.dataset.protocol.mode != "static":
        return set()
    collection, bases = job.dataset.collection, [rows for rows in (first.learned, first.joining) if len(rows)]
    files = set(map(collection.features_file, bases))
    if job.method.needs_images(job.info.build):
        files |= {collection.images_file(rows)[0] for rows in bases}
    return files


@contextmanager
def converse(
    job: Job,
    first: Step,
    runner: Runner,
    cores: list[int],
    options: Options,
    cancelled: Event,
    log: JobLog | None = None,
) -> Iterator[Conversation]:
    """Start the job's worker, and end it afterwards. A failure gets the worker's log."""
    with scratch_folder() as scratch:
        inbox, model = scratch / f"input-{secrets.token_hex(8)}", None
        inbox.mkdir()
        inbox.chmod(0o755)  # the container's user is nobody; others cannot list the scratch folder around it
        if backbone := job.method.backbone(job.info.build):
            copy_model(backbone, model := inbox / "backbone")
        inputs = [inbox, *shared_files(job, first)]
        process = runner.start(Launch(job.method, scratch, inputs, cores, options.memory))
        log = log or JobLog(None, lambda line: None)
        session = Session(process, options.timeout, options.memory, cancelled, log.write)

        def close() -> str:
            tail = process.close()
            session.pass_on_output()
            log.close()
            return tail

        try:
            yield Conversation(job, session, inbox, model, cores)
        except JobFailure as failure:
            failure.log = close()
            raise
        except BaseException:
            close()
            raise
        close()
