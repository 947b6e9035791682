"""BSPLH beside its direct form, and the cost of each chunk of a long stream. Run `python benchmarks/training.py`."""

from functools import partial
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from direct_bsplh import direct_bsplh
from hashbench import Batch
from hashbench.catalogue.datasets import load_dataset
from hashbench.learning.linear import Moments
from hashbench.learning.sequential import bsplh
from hashbench.runtime.usage import array_bytes
from real import fitted
from timing import best_times


def chunks(name: str, steps: int) -> list[Batch]:
    dataset = load_dataset(name)
    data, protocol = dataset.collection, dataset.protocol.model_copy(update={"step_count": steps})
    return [
        Batch(data.all_features[step.learned], step.labelled, data.labels[step.learned[step.labelled]], streaming=True)
        for step in protocol.steps(data, seed=0)
    ]


def against_direct_form(name: str) -> None:
    chunk = chunks(name, 8)[-1]

    def ours() -> np.ndarray:
        return bsplh(chunk, Moments(chunk.x), 64, 0.4)

    direct = partial(direct_bsplh, chunk.x, chunk.labelled, chunk.labels, 64)
    fast, slow = best_times(ours, direct, rounds=2)
    cosine = np.abs((ours() * direct()).sum(axis=0)).min()
    print(
        f"BSPLH, d={chunk.x.shape[1]}: {fast:.3f} s against {slow:.2f} s, {slow / fast:.0f}x; least |cos| {cosine:.7f}"
    )


def long_stream(name: str) -> None:
    (first, *later), costs = chunks("cifar10-5", 201), []
    with threadpool_limits(1):
        method = fitted(name, first, bits=64)
        for chunk in later:
            start = perf_counter()
            method.chunk(chunk)
            costs.append((perf_counter() - start, array_bytes(getattr(method, "classifier", method))))
    for start in (20, 180):
        seconds, size = np.median(costs[start : start + 20], axis=0)
        print(f"{name}, chunks {start + 1} to {start + 20}: {seconds:.3f} s, a model of {size:,.0f} bytes")


if __name__ == "__main__":
    against_direct_form("mnist-5")
    against_direct_form("cifar10-5")
    long_stream("ibl-light")
    long_stream("posterior")
