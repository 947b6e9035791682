"""What `build` accepts, what it shares with the other entry points, and what an index owns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

import hashbench
from hashbench.errors import InputError
from hashbench.search.blocks import read_only
from support import clusters, refused, searcher, split_collection

X, LABELS = clusters(60, 8, 3)
NEAREST = cdist(X[:5], X).argsort()[:, :4]
NAMES = np.array(["ant", "bee", "cat"])[LABELS]
RECORDER = """
def fit(self, batch):
    self.x, self.batch, self.buffer = batch.x, batch, np.zeros((1, 1), np.int64)

def query(self, x, k):
    self.buffer[:] = super().query(x, k)
    return self.buffer
"""


def build_recorder(x, config="", **options):
    return hashbench.build(searcher("recorder", RECORDER, f"supervision: labels\n{config}"), x, **options)


def map_file(mode):
    np.save("x.npy", X)
    return np.load("x.npy", mmap_mode=mode)


@pytest.mark.parametrize("make_owner", [X.copy, lambda: map_file("r+"), lambda: map_file("c")], ids=["ram", "r+", "c"])
@pytest.mark.parametrize(
    "make_view",
    [
        read_only,
        torch.from_numpy,
        lambda x: pd.DataFrame(x, copy=False).to_numpy(),
        lambda x: np.frombuffer(x.data.toreadonly(), np.float32).reshape(x.shape),
    ],
    ids=["view", "tensor", "pandas", "buffer"],
)
def test_editing_the_array_behind_a_view_changes_no_answer(make_owner, make_view):
    index = hashbench.build("lsh", make_view(owner := make_owner()))
    owner[:] = X[::-1]
    np.testing.assert_array_equal(index.search(X[:5], 4, pool=60), NEAREST)


def test_a_file_that_is_mapped_read_only_is_not_copied():
    mapped = map_file("r")
    assert np.shares_memory(build_recorder(mapped[10:], labels=LABELS[10:]).method.x, mapped)
    task = hashbench.load_task(split_collection("data.hdf5", X, LABELS, queries=9))
    assert np.shares_memory(build_recorder(task).method.x, task.x)


@pytest.mark.parametrize("as_task", [False, True])
def test_an_index_shares_no_memory_with_the_labels_images_or_task_of_its_caller(as_task):
    x, labels, rows = X.copy(), LABELS.copy(), np.arange(60)
    images = hashbench.Images.of([b"image"] * 60)
    arguments = {"x": x, "labels": labels, "labelled": rows, "images": images}
    if as_task:
        task = hashbench.load_task(split_collection("data.hdf5", X, LABELS, queries=9))
        arguments = {"x": replace(task, **arguments, base=x, labelled_ids=rows)}
    batch = build_recorder(config="images: true", **arguments).method.batch
    for array in (x, labels, rows, images.data, images.spans):
        array[:] = 0
    assert (batch.x == X).all() and (batch.labels == LABELS).all() and list(batch.images) == [b"image"] * 60
    assert batch.labelled.tolist() == batch.labelled_ids.tolist() == list(range(60))


def test_what_an_index_returns_belongs_to_the_caller():
    index = build_recorder(X, labels=LABELS)
    assert [ids.item() for ids in [index.search(X[[row]], 1) for row in (3, 4)]] == [3, 4]
    index = hashbench.build("ibl", X, labels=LABELS, bits=8)
    weights, codes = index.weights.tolist(), index.codes.tolist()
    index.weights[:], index.codes[:], index.parameters["bits"] = 0, False, 99
    index.save("saved")
    assert (index.weights.tolist(), index.codes.tolist()) == (weights, codes)
    assert hashbench.load("saved").parameters["bits"] == 8


@pytest.mark.parametrize("classes", [["é".encode(), "ü".encode(), b"-1"], ["a", "b ", "-1"], ["0", "1.0", "-1"]])
def test_a_method_gets_class_ids_and_no_distractor(classes):
    batch = build_recorder(X, labels=np.array(classes)[LABELS]).method.batch
    assert batch.labelled.tolist() == np.flatnonzero(LABELS < 2).tolist()
    assert batch.labels.tolist() == LABELS[LABELS < 2].tolist()


def replace_row(values, value):
    return np.array([value if row == 7 else own for row, own in enumerate(values)])


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        (replace_row(X, X[7] * np.nan), LABELS, "finite"),
        (X, replace_row(LABELS, -2), "whole numbers from 0 up"),
        (X, replace_row(LABELS, 0.5), "whole numbers from 0 up"),
        (X, replace_row(LABELS, "one"), "'one' is not a class"),
        (X, replace_row(NAMES, " "), "the label is empty"),
        (X, replace_row(NAMES, "#N/A"), "'#N/A' is not a class"),
        (X, replace_row(NAMES, "Cat"), "'Cat' and 'cat' one class"),
        (X, np.column_stack([LABELS, LABELS % 2]), "must be 0 or 1"),
        (X, LABELS * 0, "has the class 0"),
    ],
    ids=range(9),
)
def test_evaluate_build_and_import_refuse_the_same_input(x, labels, message):
    with pytest.raises(InputError, match=message):
        hashbench.evaluate(x, x, labels, labels)
    with pytest.raises(InputError, match=message):
        hashbench.build("sdh", x, labels=labels)
    np.savez("data.npz", x=x, labels=labels)
    assert message in refused("data.npz")
