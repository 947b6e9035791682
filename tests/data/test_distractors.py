"""A row with the label -1 stays in the database, is relevant to no query and is never labelled for a method."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import hashbench
from hashbench.catalogue.datasets import load_dataset
from support import clusters, imported, split_collection, stored

X, CLASS_IDS = clusters(400, 8, 4)
LABELS = np.where(np.arange(400) % 5 == 0, -1, CLASS_IDS)


@pytest.mark.parametrize("split", ["test", "validation"])
@pytest.mark.parametrize(
    "keys",
    [
        "labelled: 1",
        "unseen: 0.5",
        "queries_per_class: 5\nlabelled_per_class: 10\ntraining: outside",
        "queries_per_class: 5\narrivals: 200\nchunk: 100",
        "order: file\nchunk: 200\nlabelled: 1",
        "classes: [{count: 4}]\nsteps: 2\nchunk: 40\nqueries: 8",
    ],
    ids=["static", "unseen", "drawn", "online", "ordered", "scenario"],
)
def test_no_protocol_labels_or_asks_a_distractor(keys, split):
    np.savez("data.npz", x=X, labels=LABELS)
    Path("dataset.yml").write_text(f"collection: {imported('data.npz').path}\nsplit: {split}\n{keys}")
    dataset = load_dataset("dataset.yml")
    labels, steps = dataset.collection.labels, dataset.protocol.steps(dataset.collection, 0)
    for step in steps:
        assert labels[step.learned[step.labelled]].min() >= 0 and labels[step.queries].min() >= 0
    database = np.concatenate([step.joining for step in steps])
    assert np.count_nonzero(labels[database] == -1) == (0 if "classes" in keys else 80)  # a scenario draws by class


def test_a_distractor_among_class_names_keeps_the_names():
    np.savez("data.npz", x=X, labels=np.array(["a", "b", "c", "d", "-1"])[LABELS])
    collection = imported("data.npz")
    assert stored("train_labels") == LABELS[stored("train_positions")].tolist()
    assert collection.describe_classes([0, 1]) == ["distractor", "abcd"[collection.labels[1]]]


def test_a_run_ranks_distractors_and_counts_them_as_misses():
    codes = np.tri(32, dtype=bool)[np.random.default_rng(0).permutation(32)]  # no two are equally far from zero
    labels, query_labels = np.arange(32) % 3 - 1, [0, 1, -1]
    x = np.vstack([codes, np.zeros((3, 32), bool)])
    file = split_collection("codes.hdf5", x, np.append(labels, query_labels), queries=3, distance="hamming")
    row = hashbench.run("given", file, k=8, parameters={"pool": 8, "locator": "linear"}, runner="local").iloc[0]
    ranked = labels[np.argsort(codes.sum(axis=1))]
    assert row["map"] == pytest.approx(np.mean([average_precision_score(ranked == c, -np.arange(32)) for c in (0, 1)]))
    assert (row.precision, row.unanswerable) == (np.mean([ranked[:8] == c for c in (0, 1)]), 1)
