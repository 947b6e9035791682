"""A searcher that uses each optional member of 0.2.0's interface, and its search library."""

import numpy as np

from hashbench import Searcher
from hashbench.search import Reranker, hamming_knn


class Scan(Searcher):
    note = "the sign of each feature"

    def __init__(self, seed):
        pass

    def fit(self, batch):
        self.x = batch.x[:0]
        self.chunk(batch)

    def chunk(self, batch):
        self.x = np.concatenate([self.x, batch.x])
        with self.stage("encoding"):
            self.codes = np.packbits(self.x > 0, axis=1, bitorder="little")
        with self.stage("indexing"):
            self.reranker = Reranker(self.x, batch.distance)
        self.bits_stored, self.index_bytes = self.x.shape[1], self.codes.nbytes

    def query(self, x, k, pool):
        with self.stage("coding"):
            codes = np.packbits(x > 0, axis=1, bitorder="little")
        candidates = hamming_knn(self.codes, codes, pool)[1]
        self.work_counts["candidates"] += candidates.size
        with self.stage("scanning"):
            return self.reranker.rerank(x, candidates, k)
