"""Dealing a scenario's images: without replacement, and never the same image to a chunk and as a query."""

import numpy as np

from hashbench.errors import InputError

SUBCLASSES = 5  # that a class of multi-label data is given


class Deck:
    """Rows dealt without replacement, and reshuffled when they run out."""

    def __init__(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.rows, self.rng, self.fresh = rows, rng, np.ones(len(rows), np.bool_)

    def deal(self, count: int, eligible: np.ndarray | bool = True) -> np.ndarray:
        hands = [self.rows[:0]]
        while count:
            if not (self.fresh & eligible).any():
                self.fresh[:] = True
            left = np.flatnonzero(self.fresh & eligible)
            if not len(left):
                raise InputError("a class of the scenario has too few images to give both chunks and queries")
            dealt = self.rng.choice(left, min(count, len(left)), replace=False)
            self.fresh[dealt] = False
            hands.append(self.rows[dealt])
            count -= len(dealt)
        return np.concatenate(hands)


def split_database_and_queries(
    rows: np.ndarray, split: str, is_validation: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return two thirds of `rows` for chunks and the rest for test queries, so that no query is ever in the database.

    The rows of the mask `is_validation` are the queries of the validation split, which does not use the test queries.
    """
    database, queries = np.split(rng.permutation(rows), [2 * len(rows) // 3])
    if split == "validation":
        return [database[~is_validation[database]], rows[is_validation[rows]]]
    return [database, queries[~is_validation[queries]]]


def by_companions(labels: np.ndarray, name: int) -> np.ndarray:
    """Sub-classes for images that all have the class `name` among several: the company that it is seen in.

    An image's companion is its rarest other label. Companions go, the commonest first, to the smallest sub-class.
    """
    counts = np.count_nonzero(labels, axis=0)
    order = np.array([column for column in np.argsort(counts, kind="stable") if column != name] + [name])
    companions = (labels[:, order] > 0).argmax(axis=1)
    sizes, totals = np.bincount(companions), np.zeros(SUBCLASSES, np.int64)
    subclass_of = np.empty(len(sizes), np.int64)
    for companion in np.argsort(-sizes, kind="stable"):
        subclass_of[companion] = totals.argmin()
        totals[subclass_of[companion]] += sizes[companion]
    return subclass_of[companions]
