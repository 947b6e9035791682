"""What a task was really like is recorded and shown."""

from pathlib import Path

import numpy as np
import pytest

from hashbench.catalogue.datasets import load_dataset
from support import ONE_SETTING, clusters, exported, hashbench, split_collection


def test_queries_with_no_relevant_image_are_counted_and_left_out_or_scored_as_zero():
    classes = np.arange(240) % 4
    x, labels = 10 * np.eye(4)[classes] + clusters(240, 4)[0] / 10, np.eye(5, dtype=np.uint8)[classes]
    labels[-20:] = 0
    labels[-1, 4] = 1  # a class that the base lacks
    split_collection("data.hdf5", x, labels, queries=40)
    Path("zero.yml").write_text("collection: data.hdf5\nunanswerable: zero")
    output = hashbench("run", "--local", "-a", "exact", "-a", "crc", "-d", "data.hdf5", "-d", "zero.yml", *ONE_SETTING)
    assert "data: 20 of 40 queries have no relevant image in the database, and are left out" in output
    assert "zero: 20 of 40 queries have no relevant image in the database, and count as 0" in output
    rows = exported()
    assert rows.status.tolist() == ["ok"] * 4  # no image has two labels, so crc runs
    assert rows.unanswerable.tolist() == [20] * 4
    for score in ("precision", "exact_precision", "map_at_k"):
        assert rows[score].tolist() == pytest.approx([1, 1, 0.5, 0.5])
    assert rows["map"].dropna().tolist() == pytest.approx([1, 0.5])
    assert rows.recall[rows.algorithm == "exact"].tolist() == [1, 1]


def test_the_real_labelled_share_is_shown_where_classes_are_too_small_for_the_declared_one():
    file = split_collection("pairs.hdf5", clusters(460)[0], np.arange(460) % 200)
    assert "50.0% of the 400 rows" in hashbench("run", "--local", "-a", "exact", "-d", file, "-k", 1)
    assert exported().labelled_share.tolist() == [0.5]
    hashbench("site")
    assert "50.0% of the 400 rows" in Path("site/dataset-pairs.html").read_text()


def test_a_streams_repeated_images_are_counted_at_each_step():
    output = hashbench("run", "--local", "-a", "exact", "-d", "digits-stream")
    dataset, rows, drawn, labelled = load_dataset("digits-stream"), exported(), [], set()
    for step, row in zip(dataset.protocol.steps(dataset.collection, 0), rows.itertuples(), strict=True):
        drawn += step.joining.tolist()
        labelled |= set(step.joining[step.labelled].tolist())
        assert (row.distinct_images, row.max_copies) == (len(set(drawn)), np.bincount(drawn).max())
        assert row.labelled_share == pytest.approx(np.mean([image in labelled for image in drawn]))
    sentence = f"{len(set(drawn)):,} distinct images in 4,000 rows, with up to {np.bincount(drawn).max()} copies"
    hashbench("site")
    assert sentence in output and sentence in Path("site/dataset-digits-stream.html").read_text()
