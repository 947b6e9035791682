"""Measuring the memory that a call leaves allocated, which shows a method that stores its queries or its answers."""

import tracemalloc
from collections.abc import Callable, Iterable


def measure_retained_bytes(calls: Iterable[Callable[[], object]]) -> list[int]:
    """Return by how many bytes each call grew the live allocations of Python and NumPy."""
    was_tracing, growth = tracemalloc.is_tracing(), []
    tracemalloc.start()
    try:
        for call in calls:
            before = tracemalloc.get_traced_memory()[0]
            call()
            growth.append(tracemalloc.get_traced_memory()[0] - before)
    finally:
        if not was_tracing:
            tracemalloc.stop()
    return growth
