"""Sharing a call's work between threads. Each piece is done as it would be alone, so their number changes no answer."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from threading import Event, Lock

import numpy as np

MAX_THREADS = 1024
_default: ContextVar[int] = ContextVar("threads", default=1)


def thread_count(threads: int | None = None) -> int:
    """The number given, checked. For None it is 1, or in a worker its job's `--threads`."""
    if threads is None:
        return _default.get()
    if isinstance(threads, bool) or not hasattr(threads, "__index__") or not 1 <= threads <= MAX_THREADS:
        raise ValueError(f"threads must be a whole number from 1 to {MAX_THREADS:,}, not {threads!r}")
    return operator.index(threads)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Within it, the calls of this thread that name no number of threads use this one."""
    token = _default.set(thread_count(threads))
    try:
        yield
    finally:
        _default.reset(token)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """`work` of each item, in order. The caller is one of the threads, and each takes the next item when it is free.

    Calls within `work` use one thread. After an error or Ctrl-C no further item is begun.
    """
    threads = thread_count(threads)
    waiting, lock, stopped, results = enumerate(items), Lock(), Event(), dict[int, Result]()

    def take_items() -> None:
        try:
            with using_threads(1):
                while not stopped.is_set():
                    with lock:
                        taken = next(waiting, None)
                    if taken is None:
                        break
                    results[taken[0]] = work(taken[1])
        finally:
            stopped.set()

    cpus = frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    helpers = [_pool(os.getpid(), cpus, threads - 1).submit(copy_context().run, take_items) for _ in range(threads - 1)]
    try:
        take_items()
    finally:
        helpers = [helper for helper in helpers if not helper.cancel()]
        wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[place] for place in range(len(results))]


def by_rows(
    work: Callable[[slice], tuple[np.ndarray, ...]], rows: int, threads: int | None = None, most: int | None = None
) -> tuple[np.ndarray, ...]:
    """The arrays that `work` gives for equal ranges of the rows, joined. A range has at `most` so many.

    >>> by_rows(lambda rows: (np.arange(5)[rows] ** 2,), 5, threads=2)
    (array([ 0,  1,  4,  9, 16]),)
    """
    threads = thread_count(threads)
    if rows <= 1 or (threads == 1 and rows <= (most or rows)):
        return work(slice(0, rows))
    joined, lock = list[np.ndarray](), Lock()

    def fill(own: slice) -> None:
        parts = work(own)
        with lock:
            if not joined:
                joined.extend(np.empty((rows, *part.shape[1:]), part.dtype) for part in parts)
        for whole, part in zip(joined, parts, strict=True):
            whole[own] = part

    in_parallel(fill, equal_ranges(rows, threads, most or rows), min(threads, rows))
    return tuple(joined)


def equal_ranges(rows: int, threads: int, most: int) -> list[slice]:
    """As many for each thread, and as few as have at `most` so many rows."""
    count = min(rows, -(-rows // (most * threads)) * threads)
    return [slice(rows * number // count, rows * (number + 1) // count) for number in range(count)]


@lru_cache(maxsize=16)
def _pool(process: int, cpus: frozenset[int] | None, size: int) -> ThreadPoolExecutor:
    """Threads are kept between calls. They do not survive a fork, and stay on the CPUs of the one that started them."""
    return ThreadPoolExecutor(size, "hashbench")
