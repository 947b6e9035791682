"""A hasher's codes as a file, for other programs."""

from pathlib import Path

import numpy as np

from hashbench.errors import InputError
from hashbench.files import atomically
from hashbench.jobs.job import Job, Options
from hashbench.jobs.models import trained_worker
from hashbench.runners.base import Runner
from hashbench.search.lookup import split_costs

SUFFIXES = (".npz", ".mat")


def write_codes(job: Job, runner: Runner, options: Options, target: Path) -> None:
    """The database's and the queries' codes, as uint8 0 and 1 with the tables joined, and their labels and rows."""
    collection = job.dataset.collection
    with trained_worker(job, runner, options, "codes") as (worker, step):
        if worker.started.ranking is None:
            raise InputError(f"{job.method.name} is a searcher, which keeps its codes to itself if it has any")
        shape, packed, weights = worker.database_codes()
        queries = worker.all_query_codes(worker.hand_over(step.queries, shared=True), len(step.queries))

    def bits(codes: np.ndarray) -> np.ndarray:
        return np.unpackbits(codes, axis=-1, count=shape.bits, bitorder="little").reshape(len(codes), -1)

    arrays = {"base_codes": bits(packed), "base_rows": step.joining, "query_rows": step.queries}
    for role in ("base", "query"):
        arrays[f"{role}_source_rows"] = collection.get_source_rows(arrays[f"{role}_rows"])
    if shape.piece_bits is None:
        arrays["query_codes"] = bits(queries)
    else:
        arrays |= {"query_costs": queries, "piece_bits": np.array(shape.piece_bits)}
        if shape.head_bits:
            arrays["query_head_costs"], arrays["query_costs"] = split_costs(queries, shape.bits, shape.piece_bits)
    if weights is not None:
        arrays["weights"] = weights.reshape(packed.shape[1], -1)[:, : shape.bits].ravel()
    if collection.labels is not None:
        arrays |= {"base_labels": collection.labels[step.joining], "query_labels": collection.labels[step.queries]}
    with atomically(target) as partial, partial.open("wb") as file:
        if target.suffix.lower() == ".mat":
            from scipy.io import savemat

            savemat(file, arrays, do_compression=True, oned_as="column")
        else:
            np.savez_compressed(file, allow_pickle=False, **arrays)
