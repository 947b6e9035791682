"""The protocol of online hashing papers: the database and the queries are fixed, and labelled images keep arriving."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from hashbench.data.collection import Collection
from hashbench.data.drawn import base_and_queries
from hashbench.data.labels import is_distractor
from hashbench.data.protocol import MAX_STEPS, Headline, Stream
from hashbench.data.task import Step, no_rows
from hashbench.errors import InputError


class Online(Stream):
    """Some of the database's images arrive in random order. After each chunk of them comes a checkpoint."""

    default_scores: ClassVar[frozenset[str]] = frozenset({"map"})

    headline: Headline = "final_map"
    labelled: float = Field(1.0, gt=0, le=1)
    arrivals: int = Field(ge=2)
    chunk: int = Field(2000, ge=2)
    queries_per_class: int = Field(100, ge=1)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.arrivals > MAX_STEPS * self.chunk:
            raise ValueError(f"there may be at most {MAX_STEPS:,} chunks")
        return self

    def steps(self, collection: Collection, seed: int) -> list[Step]:
        rng = np.random.default_rng([seed, 0x0171])
        base, queries = base_and_queries(collection, self.queries_per_class, self.split, rng)
        labelled = base[~is_distractor(self.labels_of(collection)[base])]
        if self.arrivals > len(labelled):
            raise InputError(f"arrivals is {self.arrivals:,}, and the database has only {len(labelled):,} images")
        chunks = np.split(rng.permutation(labelled)[: self.arrivals], range(self.chunk, self.arrivals, self.chunk))
        return [
            Step(chunk, self.labelled_of(np.ones(len(chunk), np.bool_), rng), no_rows() if number else base, queries)
            for number, chunk in enumerate(chunks)
        ]

    def largest_k(self, collection: Collection) -> int:
        return len(self.steps(collection, seed=0)[0].joining)
