"""The worker's side of the protocol: load a plugin, then time its learning and its queries."""

import importlib
import json
import os
import random
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from hashbench.runtime import saving
from hashbench.runtime.hardware import pin_to, require_gpu
from hashbench.runtime.images import Images
from hashbench.runtime.messages import SAVED_BYTES, Arrays, encode_reply
from hashbench.runtime.methods import method_of, searcher_of
from hashbench.runtime.own_kernels import OwnKernels
from hashbench.runtime.plugin import Batch, Hasher, Searcher, Skip
from hashbench.runtime.progress import listening, track
from hashbench.runtime.retention import measure_retained_bytes
from hashbench.runtime.usage import array_bytes, forget_peak, loaded_versions, peak_bytes
from hashbench.search.blocks import mapped, read_only
from hashbench.search.threads import using_threads

if TYPE_CHECKING:
    from hashbench.runtime.engine import Engine

Fields = dict[str, Any]
Files = dict[str, str]


class InvalidAnswer(Exception):
    """The method's answer breaks the protocol."""


def serve(requests: BinaryIO, replies: BinaryIO, kernels: Path) -> None:
    """Answer requests until the host closes the channel."""

    def send(fields: Fields, arrays: Arrays) -> None:
        replies.writelines(encode_reply(fields, arrays))
        replies.flush()

    worker = Worker(OwnKernels(kernels))
    with listening(lambda stage, share: send({"stage": str(stage)[:100], "share": share}, {})):
        for line in requests:
            send(*answer(worker, json.loads(line)))


def answer(worker: "Worker", request: Fields) -> tuple[Fields, Arrays]:
    """The reply to a request, which may say why it failed."""
    try:
        with using_threads(worker.threads):
            return getattr(worker, request.pop("verb"))(**request)
    except Skip as reason:
        return {"status": "skipped", "message": str(reason)[:2000]}, {}
    except InvalidAnswer as reason:
        return {"status": "invalid", "message": str(reason)}, {}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        status = "oom" if isinstance(error, MemoryError) else "error"
        return {"status": status, "message": _described(error)}, {}


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]


def _read(path: str) -> np.ndarray:
    """A .npy file, read-only and in memory. Unlike a mapped one, it keeps no file open."""
    return read_only(np.load(path))


def _images(files: Files, keep_open: bool = True) -> Images | None:
    if "image_data" not in files:
        return None
    data = mapped(files["image_data"]) if keep_open else _read(files["image_data"])
    return Images(data, _read(files["image_spans"]))


def _batch(files: Files | None, distance: str, streaming: bool) -> Batch | None:
    """A static base is mapped, as it may be larger than memory. A stream has too many chunks to keep them open."""
    if files is None:
        return None
    labels = {name: _read(files[name]) for name in ("labelled", "labels", "labelled_ids") if name in files}
    x = _read(files["x"]) if streaming else mapped(files["x"])
    return Batch(x, distance=distance, streaming=streaming, images=_images(files, not streaming), **labels)


def _rows_of(files: Files, start: int, stop: int) -> tuple[np.ndarray, Images | None]:
    images = _images(files)
    return np.array(mapped(files["x"])[start:stop]), images and images[start:stop]


class Worker:
    """One method, built with one set of parameters. Each public function answers the request of its name."""

    threads = 1
    searcher: Searcher
    engine: "Engine"
    newest: Batch
    """The rows that joined the database last."""
    learned: Batch | None
    unsent: Iterator[memoryview]

    def __init__(self, kernels: OwnKernels | None = None) -> None:
        self.kernels = kernels

    def unpack_kernels(self, path: str) -> tuple[Fields, Arrays]:
        """Before `start`, take the kernels that an earlier worker of the same code compiled."""
        if self.kernels:
            self.kernels.unpack(path)
        return {}, {}

    def pack_kernels(self) -> tuple[Fields, Arrays]:
        return {}, {"data": np.frombuffer(self.kernels.packed() if self.kernels else b"", np.uint8)}

    def start(
        self, folder: str, class_name: str, build: Fields, seed: int, cores: list[int], gpu: bool
    ) -> tuple[Fields, Arrays]:
        pinned, self.gpu, self.fitted, self.seed = pin_to(cores), gpu, False, seed
        self.threads = len(cores)
        random.seed(seed)
        np.random.seed(seed)
        sys.path.insert(0, folder)
        with using_threads(self.threads):
            self._use(searcher_of(getattr(importlib.import_module("module"), class_name)(**build, seed=seed), seed))
        if gpu:
            require_gpu()
        return {
            "ranking": self.engine.ranking if isinstance(self.method, Hasher) else None,
            "versions": loaded_versions(),
            "threads": int(os.environ.get("OMP_NUM_THREADS") or 1),
            "pinned": pinned,
        }, {}

    def update(
        self, learned: Files | None, joining: Files | None, leaving: str | None, distance: str, streaming: bool
    ) -> tuple[Fields, Arrays]:
        """One step of a task. `leaving` is a file of ids."""
        batch = _batch(learned, distance, streaming)
        rows = batch if joining == learned else _batch(joining, distance, streaming)
        ids = np.empty(0, np.int64) if leaving is None else _read(leaving)
        with self._measured() as fields:
            if isinstance(self.method, Hasher):
                self.engine.update(batch, rows, ids)
            else:
                self._update_searcher(batch, rows, ids)
        if rows is not None:
            self.newest, self.learned = rows, batch
        if self.gpu:
            require_gpu()  # again, since a method may import PyTorch as late as this
        bits = self.searcher.bits_stored
        return fields | {
            "bits_stored": None if bits is None else int(bits),
            "model_bytes": array_bytes(self.method),
        }, {}

    def save(self) -> tuple[Fields, Arrays]:
        """Pickle a method that has been fitted to a static base. `saved_bytes` then gives the bytes."""
        try:
            parts = saving.as_parts(self.searcher, self.learned, self.newest)
        except Exception as error:
            return {"size": 0, "problem": _described(error)}, {}
        self.unsent = (part[at : at + SAVED_BYTES] for part in parts for at in range(0, len(part), SAVED_BYTES))
        return {"size": sum(map(len, parts))}, {}

    def saved_bytes(self) -> tuple[Fields, Arrays]:
        return {}, {"data": np.frombuffer(next(self.unsent), np.uint8)}

    def end_saving(self) -> tuple[Fields, Arrays]:
        """What saving took is not the method's memory."""
        self.unsent = iter(())
        forget_peak()
        return {}, {}

    def restore(
        self, saved: str, learned: Files | None, joining: Files, leaving: None, distance: str, streaming: bool
    ) -> tuple[Fields, Arrays]:
        """In place of `update`, load what an earlier worker saved after it."""
        base = _batch(joining, distance, streaming)
        assert base is not None
        self.newest, self.learned = base, base if learned == joining else _batch(learned, distance, streaming)
        with Path(saved).open("rb") as file:
            self._use(saving.from_file(file, self.learned, base, self.seed))
        if self.gpu:
            require_gpu()
        forget_peak()
        return {}, {}

    def query(self, files: Files, start: int, stop: int, k: int, search: Fields, block: int) -> tuple[Fields, Arrays]:
        return self._answer(*_rows_of(files, start, stop), k, search, block)

    def query_database(self, start: int, stop: int, k: int, search: Fields, block: int) -> tuple[Fields, Arrays]:
        """Ask for the neighbours of some of the newest rows, which shows the method no query."""
        images = self.newest.images and self.newest.images[start:stop]
        return self._answer(np.array(self.newest.x[start:stop]), images, k, search, block)

    def measure_retention(self, ranges: list[list[int]], k: int, search: Fields) -> tuple[Fields, Arrays]:
        """Query with each range of the newest rows in turn, and return the bytes that each query leaves allocated."""

        def query_rows(start: int, stop: int) -> None:
            images = {"images": self.newest.images[start:stop]} if self.newest.images else {}
            self.searcher.query(read_only(np.array(self.newest.x[start:stop])), k, **search, **images)

        growth = measure_retained_bytes(partial(query_rows, *bounds) for bounds in ranges)
        return {}, {"retained_bytes": np.array(growth, np.float64)}

    def database_codes(self) -> tuple[Fields, Arrays]:
        """A hasher's packed codes (rows, tables, bytes), and any bit weights."""
        arrays, weights = {"packed": self.engine.database.packed()}, self.engine.coder.weights()
        if weights is not None:
            arrays["weights"] = weights.ravel()
        pieces = {"piece_bits": self.engine.hasher.piece_bits, "head_bits": self.engine.hasher.head_bits}
        return {"bits": self.engine.coder.shape[1]} | pieces, arrays

    def code_queries(self, files: Files, start: int, stop: int, block: int, send: bool) -> tuple[Fields, Arrays]:
        """Code some queries in the blocks that `query` would, and keep them for `pools`."""
        x, images = _rows_of(files, start, stop)
        x.flags.writeable = False
        blocks = ((images or x)[first : first + block] for first in range(0, len(x), block))
        self.coded = np.concatenate([self.engine.coder.encode_queries(inputs) for inputs in blocks])
        return {"values": self.coded[0].size}, {"queries": self.coded} if send else {}

    def pools(self, start: int, stop: int, pool: int, locator: Fields) -> tuple[Fields, Arrays]:
        """The pools of some of the queries that were coded last."""
        places = self.engine.choose_locator(**locator).pools(self.coded[start:stop], pool)
        return {}, {"ids": np.asarray(places, np.int32)}

    def embed(self, files: Files) -> tuple[Fields, Arrays]:
        """The features that a hasher's code is made from."""
        if not hasattr(self.method, "embed"):
            raise Skip("it has no embed(x), so it has no features of its own")
        return {}, {"x": np.asarray(self.method.embed(_images(files) or mapped(files["x"])), np.float32)}

    def _use(self, searcher: Any) -> None:
        self.searcher, self.method = searcher, method_of(searcher)
        if isinstance(self.method, Hasher):
            self.engine = searcher

    def _update_searcher(self, learned: Batch | None, joining: Batch | None, leaving: np.ndarray) -> None:
        if learned is not joining:
            raise Skip("a searcher indexes the rows that it learns from, and this protocol keeps them apart")
        if len(leaving):
            self.searcher.remove(leaving)
        if learned is not None:
            (self.searcher.chunk if self.fitted else self.searcher.fit)(learned)
            self.fitted = True

    def _answer(
        self, x: np.ndarray, images: Images | None, k: int, search: Fields, block: int
    ) -> tuple[Fields, Arrays]:
        """Ids for all the queries, and the seconds that each block of them took."""
        x.flags.writeable = False
        ids, seconds = np.empty((len(x), k), np.int32), []
        with self._measured() as fields:
            for start in track(range(0, len(x), block), "queries"):
                rows = slice(start, start + block)
                asked, arguments = x[rows], search | {"images": images[rows]} if images else search
                began = perf_counter()
                answer = self.searcher.query(asked, k, **arguments)
                seconds.append(perf_counter() - began)
                ids[rows] = _as_ids(answer, (len(asked), k))
        fields["seconds"] = sum(seconds)
        if self.searcher.index_bytes is not None:
            fields["index_bytes"] = int(self.searcher.index_bytes)
        if isinstance(self.method, Hasher):
            locator = {name: value for name, value in search.items() if name != "pool"}
            fields["nested"] = bool(self.engine.choose_locator(**locator).nested)
        return fields, {"ids": ids, "block_seconds": np.array(seconds)}

    @contextmanager
    def _measured(self) -> Iterator[Fields]:
        self.searcher.stage_seconds.clear()
        self.searcher.work_counts.clear()
        fields: Fields = {}
        began, cpu = perf_counter(), process_time()
        yield fields
        elapsed = perf_counter() - began
        fields.update(
            seconds=elapsed,
            cores_used=(process_time() - cpu) / max(elapsed, 0.05),  # a clock's tick must not look like a second core
            stages=self.searcher.stage_seconds,
            counts={name: float(count) for name, count in self.searcher.work_counts.items()},
            peak_bytes=peak_bytes(),
            note=str(self.searcher.note)[:500],
        )


def _as_ids(answer: Any, shape: tuple[int, int]) -> np.ndarray:
    answer = np.asarray(answer)
    if answer.shape != shape or answer.dtype.kind not in "iu":
        given = f"{answer.dtype} {answer.shape}"
        raise InvalidAnswer(f"query must return integer ids of shape {shape}, padded with -1, but gave {given}")
    return answer.astype(np.int64, copy=False).clip(-2, 2**31 - 1)  # a wrong id stays wrong in 32 bits
