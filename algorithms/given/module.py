"""Codes made elsewhere: the collection's rows are the codes. `hashbench import --codes` writes such a collection."""

import numpy as np

from hashbench import Batch, Hasher


class Given(Hasher):
    note = "the codes were made elsewhere, so coding and fitting times say nothing about their method"

    def __init__(self, seed: int) -> None:
        pass

    def fit(self, batch: Batch) -> None:
        pass

    def encode(self, x: np.ndarray) -> np.ndarray:
        return x > 0
