"""A worker behind a command's standard streams."""

import csv
import io
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from hashbench.runners.base import STDERR, STDOUT, Process


def visible_gpus(gpus: str) -> dict[str, str]:
    """The variable that limits a worker to these GPUs. `all` are those that a cluster's scheduler has granted."""
    if gpus != "all":
        return {"CUDA_VISIBLE_DEVICES": gpus}
    return {name: value for name, value in os.environ.items() if name == "CUDA_VISIBLE_DEVICES"}


def mount_option(*fields: str) -> str:
    """The value of --mount, which is a line of CSV."""
    csv.writer(line := io.StringIO(), lineterminator="").writerow(["type=bind", *fields])
    return line.getvalue()


def _frames(stream: int, pipe: IO[bytes] | None) -> Iterator[tuple[int, bytes]]:
    assert pipe is not None
    with pipe:
        while data := os.read(pipe.fileno(), 1 << 16):
            yield stream, data
    yield stream, b""


class PipedProcess(Process):
    """The host watches the memory of all that the command starts."""

    def __init__(
        self, command: Sequence[str | Path], memory: int, folder: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.memory, self.limits = memory, {"memory_bytes": memory}
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        self.listen(_frames(STDOUT, self.child.stdout))
        self.listen(_frames(STDERR, self.child.stderr))
        self._family: list[psutil.Process] = []
        self._looks = 0

    def send(self, data: bytes) -> None:
        assert self.child.stdin is not None
        self.child.stdin.write(data)

    def exit_code(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.child.wait(timeout=5)
        return None

    def out_of_memory(self, ended: bool) -> bool:
        """On Linux mapped files are not counted, as the kernel can drop their pages."""
        used = 0
        with suppress(psutil.Error):
            # Listing children reads every process, on the job's own core. So it is rare once the worker has started.
            if not self.has_answered or self._looks % 50 == 0:
                self._family = psutil.Process(self.child.pid).children(recursive=True)
        self._looks += self.has_answered
        for process in self._family:
            with suppress(psutil.Error):
                memory = process.memory_info()
                used += memory.rss - getattr(memory, "shared", 0)
        return used > self.memory

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._family += psutil.Process(self.child.pid).children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)
        for process in self._family:  # some may have left the group
            with suppress(psutil.Error):
                process.kill()
        self.child.wait()
        assert self.child.stdin is not None
        self.child.stdin.close()
