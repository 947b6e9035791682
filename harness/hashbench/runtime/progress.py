"""Telling how far a long loop has come, on the host or in a worker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

Listener = Callable[[str, float], None]
"""Hears a stage's name and the share of it that is done. The last share of a stage is 1."""

_INTERVAL = 1.0  # seconds between reports, so a short loop makes none
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear of the loops that this thread tracks."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, share: float) -> None:
    if listener := _listener.get():
        listener(stage, share)


def track[Item](items: Iterable[Item], stage: str, total: int | None = None) -> Iterator[Item]:
    """The items. Once a loop over them has taken a second, `hashbench run` shows a bar and its time left.

    Without their `total` number, the items are listed first.
    """
    if total is None:
        items = list(items)
        total = len(items)
    last_report, reported = monotonic(), False
    for done, item in enumerate(items):
        if monotonic() - last_report > _INTERVAL:
            report(stage, done / total)
            last_report, reported = monotonic(), True
        yield item
    if reported:
        report(stage, 1.0)
