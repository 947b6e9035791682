"""The two ways in which things go wrong: the user's input, or one job."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Literal

Status = Literal["ok", "error", "timeout", "oom", "invalid", "skipped", "running"]
"""No file holds `running`: a reader finds it out."""


class InputError(Exception):
    """A wrong call or bad input. The command prints the message and exits with status 2."""


class MissingData(InputError):
    """Data that the user has to supply."""


class JobFailure(Exception):
    """A job cannot go on. It is recorded with this status, and the other jobs run."""

    def __init__(self, status: Status, message: str, log: str = "") -> None:
        super().__init__(message)
        self.status, self.log = status, log


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Round an import, turn a missing library into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install hashbench's `{extra}` extra, as in `pip install '.[{extra}]'` in its folder"
        raise InputError(f"{purpose} needs {error.name}: {advice}") from None


def summarize_error(error: BaseException) -> str:
    """Return the first line of a library's error message, or the error's type if it has none."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not known, with the nearest one that is."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
