"""What a reader of a point should know about the method, as notes on the results."""

import numpy as np

from hashbench.results.records import WorkerInfo

FROM_IMAGES = "its coding starts from images, which methods on features are not charged for"
CONSTANT_CODES = "its codes are constant: every image has the same one, as when weights are NaN"
CONSTANT_ANSWERS = "its answers are constant: every query gets the same ones"
CACHES_QUERIES = "it caches queries, so each setting has a worker of its own and its first repetition is reported"
NOT_SEEDED = "its library takes no seed, so another fit gives other figures"
NO_RANKING = "it does not rank the database by codes, so it has no scores without a timed search"
_FEWEST_QUERIES = 10  # fewer may well get the same answers


def all_alike(rows: np.ndarray) -> bool:
    return len(rows) >= _FEWEST_QUERIES and bool((rows == rows[0]).all())


def has_constant_answers(ids: np.ndarray) -> bool:
    """Whether all the queries that got any answer got the same ones. A locator may find nothing in a small database."""
    return all_alike(ids[(ids >= 0).any(axis=1)])


def on_limits(worker: WorkerInfo) -> list[str]:
    """The limits that were asked for and do not hold."""
    notes = []
    if not worker.limits["pinned"]:
        notes.append("this system cannot pin a worker to a core")
    if "memory_bytes" not in worker.limits:
        notes.append("the engine did not apply the memory limit")
    if not worker.limits.get("no_network", True):
        notes.append("the engine could not take the network away")
    return notes


def on_deferred_work(seconds: float) -> list[str]:
    return [f"{seconds:.1f} s of work put off until it was first asked is charged to its update"] if seconds else []
