"""ICH: Ng, Tian, Lv, Yeung and Pedrycz, "Incremental Hashing for Semantic Image Retrieval in Nonstationary
Environments" (2017), as the IBL paper summarises it.

Each chunk adds a BSPLH table. On the newest chunk every table gets the weight r = γδ, its similarity consistency times
its code variance, and the lightest beyond the limit is dropped. To return Q images, each table nominates its Q nearest,
and the summed r of its nominators ranks an image.

Choices: five tables of b bits, so ICH stores five times what IBL does. γ is the mean fraction of labelled pairs
that a table's bits get right, and δ the mean variance of its ±1 bits; both readings were calibrated against Table V
of the IBL paper. On static data the vote fills a pool, which is then re-ranked like any hasher's.
"""

from typing import NamedTuple

import numpy as np

from hashbench import Batch, Codes, Locator
from hashbench.learning.chunks import as_chunks
from hashbench.learning.linear import LinearHasher, Moments
from hashbench.learning.sequential import bsplh
from hashbench.learning.similarity import Similarity
from hashbench.runtime.locators import Vote


class Table(NamedTuple):
    w: np.ndarray
    intercepts: np.ndarray
    bit_ids: np.ndarray


class ICH(LinearHasher):
    def __init__(self, bits: int, regulariser: float, kept: int, seed: int) -> None:
        self.bits, self.regulariser, self.kept, self.rng = bits, regulariser, kept, np.random.default_rng(seed)
        self.ensemble, self.chunks = list[Table](), 0

    def fit(self, batch: Batch) -> None:
        for chunk in as_chunks(batch, self.rng):
            self.chunk(chunk)

    def chunk(self, batch: Batch) -> None:
        tables, similarity = [*self.ensemble, self.train_table(batch)], Similarity(batch)
        r = np.array([self.weight(table, batch.x, similarity) for table in tables])
        heaviest = np.argsort(-r, kind="stable")[: self.kept]
        self.use_tables([tables[i] for i in heaviest], r[heaviest])

    def train_table(self, batch: Batch) -> Table:
        moments, bit_ids = Moments(batch.x), self.chunks * self.bits + np.arange(self.bits)
        w = bsplh(batch, moments, self.bits, self.regulariser).astype(np.float32)
        self.chunks += 1
        return Table(w, (moments.mean @ w).astype(np.float32), bit_ids)

    @staticmethod
    def weight(table: Table, x: np.ndarray, similarity: Similarity) -> float:
        bits = x @ table.w > table.intercepts
        gamma = similarity.share_preserved(bits).mean()
        delta = np.where(bits, 1, -1).var(axis=0).mean()
        return gamma * delta

    def use_tables(self, tables: list[Table], r: np.ndarray) -> None:
        self.ensemble, self.r, self.tables = tables, r, len(tables)
        self.planes, self.intercepts, self.bit_ids = (np.hstack(parts) for parts in zip(*tables, strict=True))

    def locator(self, codes: Codes) -> Locator:
        return Vote(codes, self.r)
