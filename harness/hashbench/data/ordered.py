"""A collection as the stream that it really was: in the order of its file, or of its times."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hashbench import keys
from hashbench.data.collection import Collection
from hashbench.data.labels import class_ids, has_class, is_distractor
from hashbench.data.protocol import MAX_STEPS
from hashbench.data.resampled import ResampledStream, make_no_validation_error
from hashbench.data.task import Step, with_departures
from hashbench.errors import InputError

_FEWEST_IMAGES, _DEFAULT_CHUNK = 20, 1000  # of a step
_UNITS = {"hour": "h", "day": "D", "month": "M", "year": "Y"}
_UNIX_SECONDS = (1e8, 1e10)  # where the latest of some dates lies


class OrderedStream(ResampledStream):
    """The seed holds out a share of each chunk as that step's queries, and picks the labelled images."""

    order: Literal["file", "time"]
    chunk: int | None = Field(None, ge=_FEWEST_IMAGES)
    period: Literal["hour", "day", "week", "month", "year"] | None = None
    query_share: float = Field(0.1, gt=0, le=0.4)
    window: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _one_way_to_cut(self) -> Self:
        if self.period and (self.chunk or self.order != "time"):
            raise ValueError("`period` goes with `order: time`, and takes the place of `chunk`")
        return self

    def rules(self, collection: Collection) -> dict[str, Any]:
        """The order is no part of a collection's content."""
        chunks = self._chunks(collection)
        drawn = keys.digest(keys.digest_array(np.concatenate(chunks)), [len(chunk) for chunk in chunks])
        return super().rules(collection) | {"chunks": drawn}

    def remarks(self, collection: Collection) -> list[str]:
        left_out = collection.total_size - len(self._in_order(collection))
        why = (
            "have no time" if self.order == "time" else "are `test` rows with no place in the order of the `train` rows"
        )
        return ([f"{left_out:,} rows {why}, and are left out"] if left_out else []) + super().remarks(collection)

    def get_strata(self, collection: Collection) -> np.ndarray:
        """Each chunk is a stratum."""
        strata = np.full(collection.total_size, -1)
        for number, chunk in enumerate(self._chunks(collection)):
            strata[chunk] = number
        strata[collection.repeats] = strata[collection.repeated] = strata[
            is_distractor(self.labels_of(collection))
        ] = -1
        return strata

    def draw_steps(self, collection: Collection, seed: int, is_validation: np.ndarray) -> list[Step]:
        labels, rng = self.labels_of(collection), np.random.default_rng([seed, 0x08DE])
        copied, chunks, steps = np.zeros(len(labels), np.bool_), self._chunks(collection), []
        copied[collection.repeats] = copied[collection.repeated] = True
        copied |= is_distractor(labels)  # it is no query either
        first_classes = class_ids(labels[chunks[0]])
        for number, chunk in enumerate(chunks):
            count, shuffled = max(1, round(self.query_share * len(chunk))), rng.permutation(chunk)
            queries = held_out = shuffled[~(copied[shuffled] | is_validation[shuffled])][:count]
            if not len(queries):
                raise InputError(
                    f"chunk {number} has only copies and distractors, which cannot be queries; use larger chunks"
                )
            if self.split == "validation":
                if not len(queries := shuffled[is_validation[shuffled]]):
                    raise make_no_validation_error(seed, number)
                held_out = np.append(held_out, queries)
            joining = chunk[~np.isin(chunk, held_out)]
            labelled = self.labelled_of(~is_distractor(labels[joining]), np.random.default_rng([seed, number, 0x08DF]))
            steps.append(
                Step(joining, labelled, joining, queries, new_queries=~has_class(labels[queries], first_classes))
            )
        return with_departures(steps, self.window)

    def largest_k(self, collection: Collection) -> int:
        sizes = np.cumsum([0] + [len(step.joining) - len(step.leaving) for step in self.steps(collection, seed=0)])
        return int(sizes[1:].min())

    def _in_order(self, collection: Collection) -> np.ndarray:
        """Equal times keep the order of the file. Without `positions`, only the `train` rows have such an order."""
        positions = collection.numbers("positions")
        if self.order == "file":
            return np.arange(collection.size) if positions is None else np.argsort(positions, kind="stable")
        times = collection.numbers("times")
        if times is None or np.isnan(times).mean() > 0.5:
            raise InputError(
                f"most rows of {collection.path} have no time; import it with --time-column, or from photos that have "
                "their EXIF dates"
            )
        rows = np.argsort(times, kind="stable") if positions is None else np.lexsort((positions, times))
        return rows[~np.isnan(times[rows])]

    def _chunks(self, collection: Collection) -> list[np.ndarray]:
        """A period with too few images goes on into the next, and a short end joins the last chunk."""
        rows, cuts, size = self._in_order(collection), [0], self.chunk or _DEFAULT_CHUNK
        if len(rows) < _FEWEST_IMAGES:
            raise InputError(f"a stream needs at least {_FEWEST_IMAGES} images, and {collection.path} has {len(rows)}")
        starts = self._period_starts(collection, rows) if self.period else range(size, len(rows), size)
        for start in starts:
            if min(start - cuts[-1], len(rows) - start) >= _FEWEST_IMAGES:
                cuts.append(start)
        if len(cuts) > MAX_STEPS:
            raise InputError(f"that makes {len(cuts):,} steps, and the limit is {MAX_STEPS:,}; use larger chunks")
        return np.split(rows, cuts[1:])

    def _period_starts(self, collection: Collection, rows: np.ndarray) -> list[int]:
        times = collection.numbers("times")
        assert times is not None and self.period is not None
        if not _UNIX_SECONDS[0] < times[rows[-1]] < _UNIX_SECONDS[1]:
            raise InputError(
                f"`period` needs dates or Unix seconds, and the times end at {times[rows[-1]]:g}; use `chunk`"
            )
        dates = np.floor(times[rows]).astype(np.int64).astype("datetime64[s]")
        periods = dates.astype(f"datetime64[{_UNITS.get(self.period, 'D')}]").astype(np.int64)
        if self.period == "week":
            periods = (periods + 3) // 7  # from Monday; day 0 was a Thursday
        return (np.flatnonzero(np.diff(periods)) + 1).tolist()
