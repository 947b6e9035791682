"""The host's side of the protocol. Nothing that a worker says is trusted, and nothing is unpickled."""

import json
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from threading import Event
from time import perf_counter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hashbench.errors import JobFailure
from hashbench.runners.base import MAX_OUTPUT, Process
from hashbench.runtime import progress
from hashbench.runtime.messages import Arrays, decode_reply

Amount = Annotated[float, Field(ge=0, le=1e30)]
Size = Annotated[int, Field(ge=0, lt=2**62)]


class Reply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Refusal(Reply):
    status: Literal["error", "oom", "invalid", "skipped"]
    message: str


class Progress(Reply):
    """Any number of these may come before a reply."""

    stage: str
    share: float = Field(ge=0, le=1)


class Started(Reply):
    ranking: Literal["hamming", "costs", "own"] | None
    """What ranks a hasher's database. A searcher has none."""
    versions: dict[str, str]
    threads: Size
    pinned: bool


class Measured(Reply):
    seconds: Amount
    cores_used: Amount
    threads: Size = 1
    """Those that it is allowed. The host fills this in."""
    stages: dict[str, float]
    counts: dict[str, Amount]
    note: str
    peak_bytes: Size | None
    index_bytes: Size | None = None
    model_bytes: Size | None = None
    bits_stored: Size | None = None
    nested: bool = False


class Saved(Reply):
    size: Size
    problem: str = ""


class CodeShape(Reply):
    bits: Size
    piece_bits: Size | None
    head_bits: Size


class QueriesCoded(Reply):
    values: Size
    """In each query's code or costs."""


class Session:
    """Requests to one worker, under one allowance of time and memory."""

    def __init__(
        self, process: Process, timeout: float, memory: int, cancelled: Event, log: Callable[[bytes], None]
    ) -> None:
        self.process, self.timeout, self.memory, self.cancelled = process, timeout, memory, cancelled
        self.log, self.waited = log, 0.0
        """The host's own measure of the last request, up to the first byte of the reply."""
        self._left, self._unread = timeout, memoryview(b"")

    def call[Expected: Reply](
        self, verb: str, expected: type[Expected], max_bytes: int = 0, **fields: Any
    ) -> tuple[Expected, Arrays]:
        """Send a request and wait for its reply. Raises JobFailure if there is no good one."""
        self._sent = perf_counter()
        with suppress(OSError):  # a worker that has died is noticed on reading
            self.process.send(json.dumps({"verb": verb, **fields}).encode() + b"\n")
        try:
            answer, arrays = self._next_reply(max_bytes)
            while "stage" in answer:
                update = Progress.model_validate(answer)
                progress.report(update.stage, update.share)
                answer, arrays = self._next_reply(max_bytes)
            if "status" in answer:
                refusal = Refusal.model_validate(answer)
                remedy = f". {self._memory_remedy()}" if refusal.status == "oom" else ""
                raise JobFailure(refusal.status, refusal.message + remedy)
            return expected.model_validate(answer), arrays
        except ValidationError as error:
            problem = error.errors()[0]
            raise JobFailure("invalid", f"its reply is malformed: {problem['loc']}: {problem['msg']}") from None
        except ValueError as error:
            raise JobFailure("invalid", f"its reply is malformed: {error}") from None
        finally:
            self._left -= perf_counter() - self._sent
            self.pass_on_output()

    def pass_on_output(self) -> None:
        if printed := self.process.new_output():
            self.log(printed)

    def _next_reply(self, max_bytes: int) -> tuple[dict[str, Any], Arrays]:
        self._wait_for_bytes()
        self.waited = perf_counter() - self._sent
        return decode_reply(self._read, max_bytes)

    def _read(self, size: int) -> bytearray:
        data, filled = bytearray(size), 0
        while filled < size:
            self._wait_for_bytes()
            piece, self._unread = self._unread[: size - filled], self._unread[size - filled :]
            data[filled : filled + len(piece)] = piece
            filled += len(piece)
        return data

    def _wait_for_bytes(self) -> None:
        while not self._unread:
            self._check_limits()
            try:
                self._unread = memoryview(self.process.replies.get(timeout=0.1))
            except Empty:
                self.pass_on_output()
                if self.process.out_of_memory(ended=False):
                    raise JobFailure("oom", f"it ran out of memory. {self._memory_remedy()}") from None
                continue
            if not self._unread:
                raise self._death()

    def _check_limits(self) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt
        if perf_counter() - self._sent > self._left:
            raise JobFailure("timeout", f"it took more than {self.timeout:g} s; --timeout allows more")
        if self.process.printed > MAX_OUTPUT:
            raise JobFailure("error", f"it printed more than {MAX_OUTPUT >> 20} MiB")

    def _death(self) -> JobFailure:
        code = self.process.exit_code()
        if self.process.out_of_memory(ended=True):
            return JobFailure("oom", f"it ran out of memory. {self._memory_remedy()}")
        if code is None:
            return JobFailure("error", "the connection to its worker was lost")
        how = f"was killed by signal {abs(code) % 128}" if code < 0 or code > 128 else f"exited with status {code}"
        return JobFailure("error", f"its worker {how} without answering")

    def _memory_remedy(self) -> str:
        return f"The limit is {self.memory / 2**30:.3g} GiB; raise --memory or lower --parallelism"
