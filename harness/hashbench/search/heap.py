"""Keeping each query's k nearest rows by float64 distances, which the packed keys of a shortlist cannot hold.

A query has a row of k distances and a row of k ids. They form a binary heap with the farthest at place 0, and ties go
to the lowest id. Empty places are infinitely far and have the id -1.
"""

import numpy as np

from hashbench.search.compiled import helper, kernel, writes
from hashbench.search.selection import Found


def new_heaps(queries: int, k: int) -> Found:
    return np.full((queries, k), np.inf), np.full((queries, k), -1)


@helper
def _farther(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@helper
def _replace_farthest(distances: np.ndarray, ids: np.ndarray, size: int, distance: float, row: int) -> None:
    place, child = 0, 1
    while child < size:
        sibling = min(child + 1, size - 1)
        child += _farther(distances[sibling], ids[sibling], distances[child], ids[child])
        if not _farther(distances[child], ids[child], distance, row):
            break
        distances[place], ids[place] = distances[child], ids[child]
        place, child = child, 2 * child + 1
    distances[place], ids[place] = distance, row


@helper
def keep_if_nearer(distances: np.ndarray, ids: np.ndarray, distance: float, row: int) -> None:
    if _farther(distances[0], ids[0], distance, row):
        _replace_farthest(distances, ids, len(ids), distance, row)


@helper
def sort_heap(distances: np.ndarray, ids: np.ndarray) -> None:
    """Turn a heap into a row in order, nearest first."""
    for last in range(len(ids) - 1, 0, -1):
        distance, row = distances[last], ids[last]
        distances[last], ids[last] = distances[0], ids[0]
        _replace_farthest(distances, ids, last, distance, row)


@kernel(writes("float64", 2), writes("int64", 2))
def sort_heaps(distances: np.ndarray, ids: np.ndarray) -> None:
    for q in range(len(ids)):
        sort_heap(distances[q], ids[q])
