"""A collection of the features that a trained hasher makes its codes from, so that other methods get its inputs."""

from itertools import chain
from pathlib import Path

import numpy as np

from hashbench.data.collection import Blocks, write_collection
from hashbench.data.input_validation import check_features
from hashbench.data.static import StaticSplit
from hashbench.jobs.job import Job, Options, describe
from hashbench.jobs.models import trained_worker
from hashbench.runners.base import Runner
from hashbench.search.blocks import row_blocks

_ROWS = 2048


def write_embedding(job: Job, runner: Runner, options: Options, target: Path) -> None:
    """Train the job's method and write its features. The labelled rows and the queries stay the same."""
    protocol, collection = job.dataset.protocol, job.dataset.collection
    with trained_worker(job, runner, options, "features") as (worker, step):
        assert isinstance(protocol, StaticSplit)

        def embed(rows: np.ndarray) -> np.ndarray:
            x = worker.embed(worker.hand_over(rows), len(rows))
            return check_features(x, f"what {job.method.name} gave", int(rows[0]))

        parts, validation = collection.parts, np.sort(protocol.test_and_validation(collection)[1])
        if not protocol.keeps_parts:  # the new collection has the split that the method was trained on
            parts = {"train": np.sort(step.joining), "test": np.sort(step.queries)}
            parts["training_only"], validation = np.setdiff1d(step.learned, step.joining), validation[:0]
            parts = {part: rows for part, rows in parts.items() if len(rows)}
        labelled = np.flatnonzero(np.isin(parts["train"], step.learned[step.labelled]))
        arrays: dict[str, np.ndarray | Blocks] = {"labelled_rows": labelled, "validation_rows": validation}
        width = embed(np.arange(1)).shape[1]
        for part, rows in parts.items():
            blocks = [rows[block] for block in row_blocks(rows.shape, _ROWS)]
            arrays[part] = Blocks((len(rows), width), map(embed, blocks))
            for kind, values in (("labels", collection.labels), ("subclasses", collection.subclasses)):
                if values is not None:
                    arrays[f"{part}_{kind}"] = values[rows]
            if collection.has_images:
                arrays[f"{part}_images"] = Blocks(rows.shape, chain.from_iterable(map(collection.images, blocks)))
        method = f"{job.method.name} ({describe(job.info.build)})"
        provenance = f"features of {method}, trained with {len(step.labelled):,} labels of {job.dataset.name}"
        write_collection(target, arrays, "euclidean", provenance)
