"""The static protocol: one base set with a share of it labelled, and held-out queries."""

from copy import deepcopy
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hashbench.data.collection import Collection
from hashbench.data.drawn import MOST_VALIDATION, base_and_queries
from hashbench.data.labels import class_ids, count_of_each_class, has_class, is_distractor, share_of_each_class
from hashbench.data.protocol import Mode, Protocol
from hashbench.data.task import Step, no_rows
from hashbench.errors import InputError


class StaticSplit(Protocol):
    """The seed shuffles the base and picks its labelled rows, and with `queries_per_class` the queries too."""

    mode: ClassVar[Mode] = "static"
    default_k: ClassVar[tuple[int, ...]] = (10, 100)
    default_scores: ClassVar[frozenset[str]] = frozenset({"recall", "map"})

    unseen: float = Field(0, ge=0, lt=1)
    """The share of classes that have no labels and supply all the queries."""
    disjoint: bool = True
    """Whether to leave out the queries that are also in the base."""
    validation_from: Literal["train", "test"] = "train"
    """Where validation queries come from, if the collection names none. Cai et al. halve the `test` rows."""
    queries_per_class: int | None = Field(None, ge=1)
    """Pool the train and test rows, and let the seed draw this many queries of each class."""
    labelled_per_class: int | None = Field(None, ge=1)
    """In place of the share `labelled`."""
    training: Literal["inside", "outside"] = "inside"
    """Whether the labelled rows are in the database, or are only learned from."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.labelled_per_class and "labelled" in self.model_fields_set:
            raise ValueError("give either `labelled` or `labelled_per_class`")
        if self.queries_per_class and (idle := self.model_fields_set & {"validation_from", "disjoint"}):
            raise ValueError(f"`{min(idle)}` has no effect with `queries_per_class`")
        return self

    @property
    def keeps_parts(self) -> bool:
        """Whether the database is the collection's `train` rows, and the queries are among its `test` rows."""
        return not self.queries_per_class and self.training == "inside" and self.split == "test"

    def rules(self, collection: Collection) -> dict[str, Any]:
        rules = super().rules(collection)
        for name in ("queries_per_class", "labelled_per_class", "training"):
            if rules[name] == StaticSplit.model_fields[name].default:
                del rules[name]
        other = self.model_copy(update={"validation_from": "test"})
        if self.queries_per_class or np.array_equal(self._queries(collection), other._queries(collection)):
            del rules["validation_from"]
        if collection.distance == "hamming" and self.split == "test":
            del rules["equal_codes"]
            rules["disjoint"] = False  # it has no effect
        return rules

    def steps(self, collection: Collection, seed: int) -> list[Step]:
        rng = np.random.default_rng([seed, 0x57A7])
        if collection.labels is None and (key := self._key_that_needs_labels()):
            raise InputError(f"{key} needs labels, and {collection.path} has none")
        if self.queries_per_class:
            base, queries = base_and_queries(collection, self.queries_per_class, self.split, rng)
        else:
            rows, queries = rng.permutation(collection.size), self._queries(collection)
            base = rows[~np.isin(rows, queries)]
        rows, fixed_labels = base, collection.labelled_rows
        if (outside := collection.parts.get("training_only")) is not None:
            rows = rng.permutation(np.append(base, outside))
            fixed_labels = outside if fixed_labels is None else np.append(fixed_labels, outside)
        if self.disjoint:
            queries = queries[~np.isin(queries, collection.overlap)]
        labelled = no_rows()
        if collection.labels is not None:
            seen = class_ids(collection.labels)
            if self.unseen:
                unseen = self._unseen_classes(collection.labels)
                seen, queries = np.setdiff1d(seen, unseen), queries[has_class(collection.labels[queries], unseen)]
            fixed = None if fixed_labels is None else np.isin(rows, fixed_labels)
            labelled = self._labelled(collection.labels[rows], seen, fixed, rng)
        if self.training == "outside":
            base = base[~np.isin(base, rows[labelled])]
        if not len(queries):
            raise InputError(f"{collection.path} leaves no {self.split} queries that are not in its base")
        if not len(base):
            raise InputError(f"the queries and the training rows leave nothing of {collection.path} for the database")
        return [Step(rows, labelled, base, queries)]

    def largest_k(self, collection: Collection) -> int:
        return len(self.steps(collection, seed=0)[0].joining)

    def _key_that_needs_labels(self) -> str | None:
        keys = {
            "an unseen-class split": bool(self.unseen),
            "`training: outside`": self.training == "outside",
            "`labelled_per_class`": bool(self.labelled_per_class),
        }
        return next((key for key, is_set in keys.items() if is_set), None)

    def _labelled(
        self, labels: np.ndarray, seen: np.ndarray, fixed: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        eligible = np.flatnonzero(has_class(labels, seen))
        if self.labelled_per_class:
            return count_of_each_class(labels, seen, self.labelled_per_class, rng, "labelled_per_class")
        if fixed is None or self.labelled == 1:
            return eligible[share_of_each_class(labels[eligible], self.labelled, rng)]
        return eligible[fixed[eligible]]

    def test_and_validation(self, collection: Collection) -> tuple[np.ndarray, np.ndarray]:
        """The two kinds of query among the test rows, counted from the first of those, and each in random order."""
        rng, everyone = np.random.default_rng(0), np.arange(collection.test_size)
        if collection.validation_rows is not None:
            test = np.setdiff1d(everyone, collection.validation_rows)
        elif self.validation_from == "test" and collection.labels is not None:
            test = share_of_each_class(collection.labels[collection.parts["test"]], 0.5, rng)
        else:
            test = everyone
        return deepcopy(rng).permutation(test), rng.permutation(np.setdiff1d(everyone, test))

    def _queries(self, collection: Collection) -> np.ndarray:
        test, validation = self.test_and_validation(collection)
        if self.split == "test":
            return collection.size + test
        if len(validation) or self.validation_from == "test":
            return collection.size + validation
        return self._validation_from_training(collection)

    @staticmethod
    def _validation_from_training(collection: Collection) -> np.ndarray:
        """As many rows as there are test rows, within a tenth. Those with a copy or a fixed label stay if they can."""
        free = np.arange(collection.size)
        if collection.labels is not None:
            free = free[~is_distractor(collection.labels[free])]
        for keep in (collection.repeats, collection.repeated, collection.labelled_rows):
            if keep is not None and len(others := np.setdiff1d(free, keep)):
                free = others
        count = min(collection.test_size, MOST_VALIDATION * collection.size)
        return np.random.default_rng(0).permutation(free)[: max(1, int(count))]

    def _unseen_classes(self, labels: np.ndarray) -> np.ndarray:
        classes = class_ids(labels)
        if labels.ndim != 1 or len(classes) < 2:
            raise InputError("an unseen-class split needs at least two classes, and one class for each image")
        count = min(max(1, round(self.unseen * len(classes))), len(classes) - 1)
        return np.random.default_rng(0).permutation(classes)[:count]
