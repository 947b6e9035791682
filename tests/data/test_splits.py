"""The standard splits, and declarations that state their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hashbench import load_task
from hashbench.catalogue.datasets import known_datasets, load_dataset, read_protocol
from hashbench.errors import InputError, MissingData
from hashbench.sources.images.extraction import Recipe
from hashbench.sources.public import listed
from support import clusters, encoded, exported, hashbench, pattern, split_collection, write_files


def declared(keys, x=None, labels=None):
    if x is None:
        x, labels = clusters(1000)
    split_collection("data.hdf5", x, labels)
    Path("split.yml").write_text(f"collection: data.hdf5\n{keys}")
    return load_dataset("split.yml")


def step_of(dataset, seed=0):
    return dataset.protocol.steps(dataset.collection, seed)[0]


@pytest.mark.parametrize(("training", "base"), [("inside", 950), ("outside", 800)])
def test_the_seed_draws_so_many_queries_and_labels_of_each_class(training, base):
    dataset = declared(f"queries_per_class: 10\nlabelled_per_class: 30\ntraining: {training}")
    step, labels = step_of(dataset), dataset.collection.labels
    labelled = step.learned[step.labelled]
    assert np.bincount(labels[step.queries]).tolist() == [10] * 5 and np.bincount(labels[labelled]).tolist() == [30] * 5
    assert (
        sorted([*step.learned, *step.queries]) == list(range(1000)) and len(step.joining) == dataset.first_size == base
    )
    assert np.isin(labelled, step.joining).sum() == (150 if training == "inside" else 0)
    assert set(step.queries) == set(step_of(dataset).queries) != set(step_of(dataset, 1).queries)
    assert (np.diff(labels[step.joining]) != 0).mean() > 0.5


def test_several_labels_are_drawn_class_by_class_and_a_copy_is_never_a_query():
    x, _ = clusters(1000)
    x[500:900] = x[100:500]
    labels = (np.random.default_rng(0).random((1000, 4)) < [0.6, 0.4, 0.3, 0.1]).astype(np.uint8)
    step = step_of(declared("queries_per_class: 8\nlabelled_per_class: 20", x, labels))
    assert (len(step.queries), len(step.labelled)) == (32, 80) and (labels[step.queries].sum(axis=0) >= 8).all()
    assert not ((step.queries >= 100) & (step.queries < 900)).any()


def test_validation_has_no_test_query_of_its_seed_and_asks_none_of_any_seed():
    dataset = declared("queries_per_class: 15\nlabelled_per_class: 30")
    validation = step_of(dataset.with_split("validation"))
    assert not np.isin(step_of(dataset).queries, [*validation.learned, *validation.joining]).any()
    assert not np.isin(validation.queries, [*validation.learned, *validation.joining]).any()
    assert not any(np.isin(step_of(dataset, seed).queries, validation.queries).any() for seed in range(30))


@pytest.mark.parametrize("multi", [False, True])
def test_a_streams_validation_has_no_test_query_of_its_seed(multi):
    x, labels = clusters(1000)
    labels = np.eye(5, dtype=np.uint8)[labels] | np.eye(5, dtype=np.uint8)[::-1][labels] if multi else labels
    dataset = declared("steps: 9\nchunk: 100\nqueries: 100\nclasses: [{count: 4}]", x, labels)
    test, validation = (own.protocol.steps(own.collection, 2) for own in (dataset, dataset.with_split("validation")))
    used = np.concatenate([rows for step in validation for rows in (step.learned, step.queries)])
    assert not np.isin(np.concatenate([step.queries for step in test]), used).any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("queries_per_class: 190", "class 0 has only 180 images"),
        ("labelled_per_class: 500", "labelled_per_class is 500"),
        ("labelled_per_class: 5\nlabelled: 0.5", "either"),
        ("labelled: 1\ntraining: outside", "leave nothing"),
        ("queries_per_class: 5\nvalidation_from: test", "no effect"),
    ],
)
def test_a_split_that_cannot_be_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        declared(keys)


def test_the_headline_is_computed_and_tabled_and_changes_no_id():
    assert declared("").id == declared("headline: mAP@37").id
    hashbench("run", "--local", "-a", "sh", "-d", "split.yml", "--set", "bits=8", "--scores-only")
    assert f"{exported()['map@37'].item():.3f}" in hashbench("table") and "mAP@37" in hashbench("table")


def test_each_standard_split_names_its_headline():
    expected = {"cifar10-5k": "map", "cifar10-50k": "map", "imagenet-100": "map@1000", "mirflickr": "map"}
    for name, headline in (expected | {"nuswide-21": "map@5000", "coco": "map@5000"}).items():
        assert read_protocol(known_datasets()[name]).headline == headline


@pytest.mark.parametrize(("name", "queries", "labelled"), [("cifar10-5k", 100, 500), ("cifar10-50k", 1000, 5000)])
def test_the_cifar_splits_have_the_papers_sizes(sources, name, queries, labelled):
    dataset = load_dataset(name)
    step, labels = step_of(dataset), dataset.collection.labels
    assert np.bincount(labels[step.queries]).tolist() == [queries] * 10 and len(step.joining) == 60_000 - 10 * queries
    assert np.bincount(labels[step.joining[step.labelled]]).tolist() == [labelled] * 10


@pytest.mark.parametrize(("name", "inside"), [("nuswide-21", True), ("mirflickr", False)])
def test_a_split_of_lists_is_made_from_the_sources_folder_if_it_is_the_standard_one(
    name, inside, monkeypatch, tmp_path
):
    monkeypatch.setenv("HASHBENCH_SOURCES", str(tmp_path))
    monkeypatch.setenv("HASHBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(listed, "RECIPE", Recipe("gist", 32, keep_images=32))
    with pytest.raises(MissingData, match=r"database\.txt, test\.txt, train\.txt"):
        load_dataset(name)
    labels = np.eye(3, dtype=int)[np.arange(60) % 3] | (np.arange(60) % 4 == 0)[:, None]
    lines = [f"images/{row}.jpg {' '.join(map(str, own))}\n" for row, own in enumerate(labels)]
    lists = {"test.txt": lines[:9], "train.txt": lines[9:21], "database.txt": lines[9 if inside else 21 :]}
    write_files({f"images/{row}.jpg": encoded(pattern(row % 3, row)) for row in range(60)}, name)
    write_files({file: "".join(own) for file, own in lists.items()}, name)
    with pytest.raises(InputError, match=r"9 queries, 12 training images .* and 3 classes"):
        load_dataset(name)
    sizes = listed.SplitSizes(51 if inside else 39, 9, 12, 12 if inside else 0, 3)
    monkeypatch.setitem(listed.SPLITS, name, replace(listed.SPLITS[name], sizes=sizes))
    task = load_task(name, images=True)
    assert (len(task.base), len(task.base_images), len(task.x)) == (*[51 if inside else 39] * 2, 51)
    assert sorted(task.labels.tolist()) == sorted(labels[9:21].tolist()) and (task.labelled_ids >= 0).all() == inside
    assert sorted(task.query_labels.tolist()) == sorted(labels[:9].tolist())


STREAMS = {
    "scenario": "steps: 9\nchunk: 100\nqueries: 100\nclasses: [{count: 3}, {count: 1, appears: 2}]",
    "ordered": "order: file\nchunk: 200",
}
PROTOCOLS = STREAMS | {f"{name}, reserved": f"{keys}\nvalidation_share: 0.1" for name, keys in STREAMS.items()}
PROTOCOLS |= {
    "online": "arrivals: 200\nchunk: 100\nqueries_per_class: 20",
    "drawn": "queries_per_class: 20",
    "from train": "labelled: 0.2",
    "from test": "validation_from: test",
}


def get_query_rows(dataset, seeds):
    return {
        int(row) for seed in seeds for step in dataset.protocol.steps(dataset.collection, seed) for row in step.queries
    }


@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("keys", PROTOCOLS.values(), ids=PROTOCOLS)
def test_no_validation_query_is_a_test_query_of_any_seed(keys, multi):
    x, labels = clusters(1000)
    labels = np.eye(5, dtype=np.uint8)[labels] | np.eye(5, dtype=np.uint8)[::-1][labels] if multi else labels
    dataset = declared(keys, x, labels)
    validation = get_query_rows(dataset.with_split("validation"), [0, 1, 12])
    assert len(validation) >= 15 and not validation & get_query_rows(dataset, [*range(25), 1000])


def test_a_stream_with_few_validation_images_names_the_key_that_reserves_more():
    dataset = declared(STREAMS["scenario"], *clusters(1000))
    assert "validation_share" in dataset.with_split("validation").protocol.remarks(dataset.collection)[0]
    assert declared(PROTOCOLS["scenario, reserved"]).id != dataset.id
    with pytest.raises(InputError, match="validation_share"):
        get_query_rows(declared(STREAMS["scenario"], *clusters(70, classes=10)).with_split("validation"), [0])
