"""Streams whose seed draws the test queries from all the rows, and the validation queries that no seed may draw."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from hashbench.data.collection import Collection
from hashbench.data.protocol import Stream
from hashbench.data.task import Step
from hashbench.errors import InputError

UNRESTRICTED_SEEDS = 10
"""Seeds below this may draw any row as a test query, as they did for the published results."""
_MAX_VALIDATION_SHARE, _FEW_VALIDATION_ROWS = 0.1, 200
_ADVICE = "`validation_share: 0.1` in the declaration reserves more, and gives the dataset other test queries"


class ResampledStream(Stream):
    """The validation rows are the same for every seed, and are no seed's test queries.

    By default they are rows that the unrestricted seeds did not draw, and every later seed avoids them.
    """

    validation_share: float | None = Field(None, gt=0, le=0.3)
    """Reserve this share of the rows for validation instead, and keep them from the test queries of all seeds."""

    def rules(self, collection: Collection) -> dict[str, Any]:
        rules = super().rules(collection)
        if self.split == "test" and self.validation_share is None:
            del rules["validation_share"]
        return rules

    def remarks(self, collection: Collection) -> list[str]:
        if self.split == "validation" and (count := self.get_validation_mask(collection).sum()) < _FEW_VALIDATION_ROWS:
            return [f"only {count} images can be validation queries, so their scores are noisy; {_ADVICE}"]
        return []

    def steps(self, collection: Collection, seed: int) -> list[Step]:
        if self.split == "test" and seed < UNRESTRICTED_SEEDS and self.validation_share is None:
            return self.draw_steps(collection, seed, np.zeros(collection.total_size, np.bool_))
        return self.draw_steps(collection, seed, self.get_validation_mask(collection))

    def get_validation_mask(self, collection: Collection) -> np.ndarray:
        """Return which rows of the collection are reserved for validation: at most a fixed share of each stratum."""
        strata = self.get_strata(collection)
        is_free = strata >= 0
        quotas = (np.bincount(strata[is_free]) * (self.validation_share or _MAX_VALIDATION_SHARE)).astype(np.int64)
        if self.validation_share is None:
            test = self.model_copy(update={"split": "test"})
            for seed in range(UNRESTRICTED_SEEDS):
                is_free[np.concatenate([step.queries for step in test.steps(collection, seed)])] = False
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_free))
        rows = rows[np.argsort(strata[rows], kind="stable")]
        ranks = np.arange(len(rows)) - np.searchsorted(strata[rows], strata[rows])
        mask = np.zeros(collection.total_size, np.bool_)
        mask[rows[ranks < quotas[strata[rows]]]] = True
        return mask

    @abstractmethod
    def get_strata(self, collection: Collection) -> np.ndarray:
        """Return for each row the group within which queries are drawn, or -1 if the row is never a query."""

    @abstractmethod
    def draw_steps(self, collection: Collection, seed: int, is_validation: np.ndarray) -> list[Step]:
        """Return a seed's task. The rows of the mask `is_validation` are queries of the validation split only."""


def make_no_validation_error(seed: int, step: int) -> InputError:
    return InputError(f"with seed {seed}, no image is left as a validation query of step {step}; {_ADVICE}")
