"""The streaming protocol of the IBL paper: chunks and queries drawn from classes that come, drift and go."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from hashbench.data.collection import Collection
from hashbench.data.dealing import SUBCLASSES, Deck, by_companions, split_database_and_queries
from hashbench.data.labels import class_ids, has_class, is_distractor
from hashbench.data.protocol import MAX_STEPS
from hashbench.data.resampled import ResampledStream, make_no_validation_error
from hashbench.data.task import Step, with_departures
from hashbench.declarations import Declaration
from hashbench.errors import InputError

DRIFT_SPACING, DRIFT_WIDTH = 5, 2.0  # steps between sub-classes, and σ of their Gaussian shares
MAX_DRAWS = 100_000_000
_NEWER_KEYS = (("disappears", None), ("labelled", True))  # of a group, with the values that change no dataset's id
Decks = dict[int, list[list[Deck]]]
"""By class and then sub-class, the deck for chunks and the deck for queries."""
RowSplitter = Callable[[np.ndarray], list[np.ndarray]]
"""Divides some rows into those for chunks and those for queries."""


class ClassGroup(Declaration):
    """Classes that behave alike: `count` of them at random, or the ones in `ids`."""

    count: int = Field(0, ge=0)
    ids: tuple[int, ...] = ()
    appears: int = Field(0, ge=0)
    drifts: int | None = Field(None, ge=0)
    disappears: int | None = Field(None, ge=1)
    """From this step they neither arrive nor are asked, and their images leave the database."""
    labelled: bool = True

    @model_validator(mode="after")
    def _counted_or_named(self) -> Self:
        if bool(self.count) == bool(self.ids):
            raise ValueError("give either `count` or `ids`")
        if self.disappears is not None and self.disappears <= self.appears:
            raise ValueError("classes must appear before they disappear")
        return self

    def is_present(self, step: int) -> bool:
        return self.appears <= step and (self.disappears is None or step < self.disappears)

    def shares(self, step: int, subclasses: int) -> np.ndarray:
        """How a class of this group is divided between its sub-classes at a step."""
        since = 0 if self.drifts is None else min(step - self.drifts, DRIFT_SPACING * (subclasses - 1))
        if since <= 0:
            return np.eye(subclasses)[0]
        shares = np.exp(-((since - DRIFT_SPACING * np.arange(subclasses)) ** 2) / (2 * DRIFT_WIDTH**2))
        return shares / shares.sum()


def drift_steps(collection: Collection) -> int:
    """The steps that a drift takes to reach the last sub-class of any class."""
    if collection.labels is not None and collection.labels.ndim == 2:
        given = collection.subclasses
        return DRIFT_SPACING * ((SUBCLASSES if given is None else len(np.unique(given))) - 1)
    if collection.labels is None or collection.subclasses is None or collection.subclasses.ndim == 2:
        return 0
    classes = np.unique(np.column_stack([collection.labels, collection.subclasses]), axis=0)[:, 0]
    return DRIFT_SPACING * (int(np.unique_counts(classes).counts.max()) - 1)


class Scenario(ResampledStream):
    """It draws on train and test rows alike; the seed picks the classes and the images."""

    step_count: int = Field(21, ge=1, le=MAX_STEPS, alias="steps")
    chunk: int = Field(1000, ge=2)
    queries: int = Field(1000, ge=1)
    classes: tuple[ClassGroup, ...] = Field(min_length=1)
    window: int | None = Field(None, ge=1)
    """The database is the newest chunks, so many of them."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        last = self.step_count - 1
        if any(max(group.appears, group.drifts or 0, group.disappears or 0) > last for group in self.classes):
            raise ValueError(f"classes must appear, drift and disappear by the last step, which is {last}")
        if not any(group.labelled and not group.appears for group in self.classes):
            raise ValueError("some classes must be there from step 0, with labels")
        for step in filter(None, (group.disappears for group in self.classes)):
            if not any(group.labelled and group.is_present(step) for group in self.classes):
                raise ValueError(f"no class with labels is left at step {step}")
        if self.step_count * (self.chunk + self.queries) > MAX_DRAWS:
            raise ValueError(f"a stream may draw at most {MAX_DRAWS:,} images")
        return self

    def rules(self, collection: Collection) -> dict[str, Any]:
        rules = super().rules(collection)
        for part, name, default in [
            (rules, "window", None),
            *((g, *key) for g in rules["classes"] for key in _NEWER_KEYS),
        ]:
            if part[name] is default:
                del part[name]
        return rules

    def get_strata(self, collection: Collection) -> np.ndarray:
        """Each sub-class is a stratum. An image of several classes counts in its first."""
        labels, subclasses = self.labels_of(collection), collection.subclasses
        columns = [labels if labels.ndim == 1 else labels.argmax(axis=1)]
        if subclasses is not None and subclasses.ndim == 1:
            columns.append(subclasses)
        strata = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
        strata[collection.repeats] = strata[is_distractor(labels)] = -1
        return strata

    def draw_steps(self, collection: Collection, seed: int, is_validation: np.ndarray) -> list[Step]:
        labels, subclasses, rng = (
            self.labels_of(collection),
            collection.subclasses,
            np.random.default_rng([seed, 0x57E4]),
        )
        drifts = any(group.drifts is not None for group in self.classes)
        if drifts and (labels.ndim == 1 if subclasses is None else subclasses.ndim == 2):
            raise InputError(f"drift needs `train_subclasses`, with one for each image; see {collection.path}")
        rows = np.delete(np.arange(len(labels)), collection.repeats)  # a copy could be a query and in the database
        groups = self._assign(class_ids(labels[rows]), rng)
        split_rows = partial(split_database_and_queries, split=self.split, is_validation=is_validation, rng=rng)
        if labels.ndim == 1 or drifts:
            make_decks = self._decks_by_class if labels.ndim == 1 else self._decks_by_company
            draws = self._draw_by_class(
                make_decks(rows, labels, subclasses, groups, split_rows, rng), groups, seed, rng
            )
        else:
            draws = self._draw_by_image(split_rows(rows), labels, groups, seed, rng)

        def having(rows: np.ndarray, chosen: Callable[[ClassGroup], object]) -> np.ndarray:
            return has_class(
                labels[rows], np.array([name for name, group in groups.items() if chosen(group)], np.int64)
            )

        steps = []
        for number, (chunk, asked) in enumerate(draws):
            labelled = self.labelled_of(~having(chunk, lambda group: not group.labelled), rng)
            if not len(labelled):
                raise InputError(
                    f"with seed {seed}, chunk {number} has no image that may have a label; use larger chunks"
                )
            new, unlabelled = (
                ~having(asked, lambda group: not group.appears),
                ~having(asked, lambda group: group.labelled),
            )
            steps.append(Step(chunk, labelled, chunk, asked, new_queries=new, unlabelled_queries=unlabelled))
        return with_departures(steps, self.window, self._leaves_at(labels, groups))

    def _leaves_at(self, labels: np.ndarray, groups: dict[int, ClassGroup]) -> np.ndarray | None:
        """An image leaves with the last of its classes in the scenario."""
        if not any(group.disappears for group in self.classes):
            return None
        steps = np.zeros(len(labels), np.int64)
        for name, group in groups.items():
            steps = np.maximum(steps, has_class(labels, np.array([name])) * (group.disappears or self.step_count))
        return steps

    def largest_k(self, collection: Collection) -> int:
        return self.chunk

    def _assign(self, classes: np.ndarray, rng: np.random.Generator) -> dict[int, ClassGroup]:
        named = [name for group in self.classes for name in group.ids]
        if len(set(named)) < len(named) or not np.isin(named, classes).all():
            raise InputError(f"the scenario's class ids {named} must be distinct, and in the collection")
        if (wanted := len(named) + sum(group.count for group in self.classes)) > len(classes):
            raise InputError(f"the scenario needs {wanted} classes, and the collection has {len(classes)}")
        free = iter(rng.permutation(np.setdiff1d(classes, named)).tolist())
        return {name: group for group in self.classes for name in group.ids or [next(free) for _ in range(group.count)]}

    def _decks_by_class(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        subclasses: np.ndarray | None,
        groups: dict[int, ClassGroup],
        split_rows: RowSplitter,
        rng: np.random.Generator,
    ) -> Decks:
        decks, subclasses = {}, labels if subclasses is None else subclasses
        for name in groups:
            rows = images[labels[images] == name]
            parts = (rows[subclasses[rows] == subclass] for subclass in rng.permutation(np.unique(subclasses[rows])))
            decks[name] = [[Deck(side, rng) for side in split_rows(part)] for part in parts]
        return decks

    def _decks_by_company(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        subclasses: np.ndarray | None,
        groups: dict[int, ClassGroup],
        split_rows: RowSplitter,
        rng: np.random.Generator,
    ) -> Decks:
        """For multi-label data. An image is in a deck of each of its classes, and on the same side in all of them."""
        side_of, decks = np.full(len(labels), -1), {}
        for side, rows in enumerate(split_rows(images)):
            side_of[rows] = side
        for name, group in groups.items():
            rows = images[labels[images, name] > 0]
            parts = [rows]
            if group.drifts is not None:
                kinds = by_companions(labels[rows], name) if subclasses is None else subclasses[rows]
                parts = [rows[kinds == kind] for kind in rng.permutation(np.unique(kinds))]
                parts = [part for part in parts if {0, 1} <= set(side_of[part].tolist())] or [rows]
            decks[name] = [[Deck(part[side_of[part] == side], rng) for side in (0, 1)] for part in parts]
        return decks

    def _draw_by_class(
        self, decks: Decks, groups: dict[int, ClassGroup], seed: int, rng: np.random.Generator
    ) -> list[list[np.ndarray]]:
        """Chunk and queries for each step, with the classes present equally likely."""
        draws = []
        for step in range(self.step_count):
            present = [name for name, group in groups.items() if group.is_present(step)]
            shares = np.concatenate([groups[name].shares(step, len(decks[name])) for name in present]) / len(present)
            pairs = [pair for name in present for pair in decks[name]]
            sides = []
            for side, total in enumerate((self.chunk, self.queries)):
                if side and self.split == "validation":  # a sub-class may have no validation rows
                    shares = shares * [len(pair[side].rows) > 0 for pair in pairs]
                    if not shares.any():
                        raise make_no_validation_error(seed, step)
                    shares /= shares.sum()
                hands = [pair[side].deal(n) for pair, n in zip(pairs, rng.multinomial(total, shares), strict=True)]
                sides.append(rng.permutation(np.concatenate(hands)))
            draws.append(sides)
        return draws

    def _draw_by_image(
        self,
        row_sets: list[np.ndarray],
        labels: np.ndarray,
        groups: dict[int, ClassGroup],
        seed: int,
        rng: np.random.Generator,
    ) -> list[list[np.ndarray]]:
        """Chunk and queries for each step of multi-label data, uniformly from the images with a class present."""
        decks = [Deck(rows, rng) for rows in row_sets]
        sides, draws = list(zip(decks, (self.chunk, self.queries), strict=True)), []
        for step in range(self.step_count):
            eligible = has_class(labels, np.array([name for name, group in groups.items() if group.is_present(step)]))
            if self.split == "validation" and not eligible[row_sets[1]].any():
                raise make_no_validation_error(seed, step)
            draws.append([rng.permutation(deck.deal(total, eligible[deck.rows])) for deck, total in sides])
        return draws
