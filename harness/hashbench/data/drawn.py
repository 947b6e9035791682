"""Queries that a seed draws from all of a collection's rows, so many for each class."""

import numpy as np

from hashbench.data.collection import Collection
from hashbench.data.labels import class_ids, count_of_each_class, is_distractor, share_of_each_class
from hashbench.errors import InputError

MOST_VALIDATION = 0.1  # of the rows that are not test queries


def base_and_queries(
    collection: Collection, count: int, split: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each in random order. A distractor, or an image that has a copy, is no query.

    The validation queries are the same for every seed, and are never a test query of any.
    """
    labels = collection.labels
    if labels is None:
        raise InputError(f"`queries_per_class` needs labels, and {collection.path} has none")
    if collection.labelled_rows is not None or collection.training_only_size:
        raise InputError(f"{collection.path} fixes its training rows, so `queries_per_class` cannot draw anew")
    classes, rows = class_ids(labels), np.arange(collection.total_size)
    free = np.setdiff1d(rows[~is_distractor(labels)], np.append(collection.repeats, collection.repeated))
    share = min(count * len(classes) / max(len(free), 1), MOST_VALIDATION)
    validation = free[share_of_each_class(labels[free], share, np.random.default_rng(0))]
    free = np.setdiff1d(free, validation)
    test = free[count_of_each_class(labels[free], classes, count, rng, "queries_per_class")]
    queries = validation if split == "validation" else test
    return rng.permutation(np.setdiff1d(rows, np.append(test, queries))), rng.permutation(queries)
