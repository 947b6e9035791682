from pathlib import Path

import numpy as np
import pytest

from hashbench.catalogue.datasets import known_datasets, load_dataset, read_protocol
from hashbench.data.collection import read_collection
from hashbench.errors import InputError
from support import clusters, collection

X, LABELS = clusters(360)
PARTS = {"train": slice(-60), "test": slice(-60, None)}


def declared(text, **arrays):
    collection("data.hdf5", **arrays)
    Path("mine.yml").write_text(f"collection: data.hdf5\n{text}")
    return load_dataset("mine.yml")


def steps(dataset, seed=0):
    return dataset.protocol.steps(dataset.collection, seed)


def test_cai_et_als_protocol_labels_a_tenth_of_each_class_and_halves_the_test_rows():
    dataset = declared("validation_from: test")
    (a,), (b,) = steps(dataset), steps(dataset, 1)
    (validation,) = steps(declared("validation_from: test\nsplit: validation"))
    assert (
        np.bincount(LABELS[a.joining[a.labelled]]).tolist() == np.floor(np.bincount(LABELS[:300]) / 10 + 0.5).tolist()
    )
    assert sorted(a.joining) == sorted(b.joining) == list(range(300))
    assert a.joining.tolist() != b.joining.tolist()
    assert a.queries.tolist() == b.queries.tolist()
    assert sorted([*a.queries, *validation.queries]) == list(range(300, 360))
    assert abs(np.bincount(LABELS[a.queries]) - np.bincount(LABELS[validation.queries])).max() <= 1
    np.testing.assert_array_equal(dataset.collection.features(a.joining, shared=True), X[a.joining])


def test_all_of_a_files_test_rows_are_queries_and_validation_queries_come_out_of_the_base():
    train = np.vstack([X[:200], X[:100]])  # the first and the last hundred are copies
    for dataset in (load_dataset(str(collection("raw.hdf5"))), declared("summary: It only adds words.")):
        (step,) = steps(dataset)
        assert (sorted(step.queries), len(step.joining)) == (list(range(300, 360)), 300)
    dataset = declared("split: validation", train=train, labelled_rows=np.arange(150))
    (step,), (other,) = steps(dataset), steps(dataset, 1)
    assert len(step.queries) == 30 and set(step.queries) <= set(range(150, 200))
    assert sorted([*step.queries, *step.joining]) == list(range(300))
    assert step.queries.tolist() == other.queries.tolist()
    assert dataset.first_size == 270


def test_unseen_classes_give_all_the_queries_and_no_labels():
    (step,) = steps(declared("unseen: 0.4"))
    seen, asked = set(LABELS[step.joining[step.labelled]]), set(LABELS[step.queries])
    assert (len(seen), len(asked), seen & asked) == (3, 2, set())


def test_copies_of_base_rows_are_counted_in_a_file_and_left_out_of_a_declared_split():
    test = np.vstack([X[:20], X[320:]])
    assert load_dataset(str(collection("raw.hdf5", test=test, train_labels=None, test_labels=None))).overlap == 20
    assert steps(declared("", test=test))[0].queries.min() >= 320


def test_a_file_never_takes_a_bundled_datasets_name():
    assert load_dataset(str(collection("mnist.hdf5"))).name == "mnist.hdf5"


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y.astype(float),
        lambda y: y[:, None],
        lambda y: np.eye(5)[y],
        lambda y: np.array(list("abcde"), "S")[y],
    ],
)
def test_labels_in_other_forms_give_the_same_collection(form):
    other = collection(
        "other.hdf5",
        " Euclidean",
        train=X[:300].astype(float),
        train_labels=form(LABELS[:300]),
        test_labels=form(LABELS[300:]),
    )
    assert read_collection(other).content == read_collection(collection("clean.hdf5")).content


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"distance": None}, "no attribute `distance`"),
        ({"distance": "euclid"}, "did you mean 'euclidean'"),
        ({"distance": "hamming"}, "0 or 1"),
        ({"test": None}, "no array `test`"),
        ({"test": X[300:, :3]}, "16 values but test rows have 3"),
        ({"train": X[0]}, "matrix of numbers"),
        ({"train": np.where(np.arange(300)[:, None] == 7, np.nan, X[:300])}, "NaN in row 7"),
        ({"test": X[300:].astype(float) * 1e60}, "must be finite"),
        ({"train": X[:300].astype(float) * 1e-60}, "float32 cannot hold them"),
        ({"test_labels": None}, "no array `test_labels`"),
        ({"train_labels": LABELS[:299]}, "299 rows"),
        ({"train_labels": LABELS[:300] - 2}, "from 0 up"),
        ({"train_labels": LABELS[:300] + 0.5}, "whole numbers"),
    ],
)
def test_a_bad_collection_is_named(change, message):
    with pytest.raises(InputError, match=message):
        read_collection(collection("bad.hdf5", **change))


def test_a_rewritten_file_is_read_again():
    before = read_collection(collection("data.hdf5")).content
    assert read_collection(collection("data.hdf5", train=X[:300] + 1)).content != before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labeled: 0.5", "did you mean 'labelled'"),
        ("classes: [{count: 2, apears: 1}]", "did you mean 'appears'"),
        ("classes: [{count: 6}]", "needs 6 classes"),
        ("classes: [{ids: [0, 9]}]", "in the collection"),
        ("classes: [{count: 2, appears: 3}]", "from step 0"),
        ("classes: [{count: 2}, {count: 2, appears: 21}]", "last step"),
        ("classes: [{count: 2, drifts: 0}]", "train_subclasses"),
        ("bits: 8\nbits: 16", "given twice"),
        ("bits: " + "[" * 5000, "nested"),
    ],
)
def test_a_bad_declaration_is_named(text, message):
    with pytest.raises(InputError, match=message):
        declared(text)


def test_all_the_papers_scenarios_are_declared():
    streams = {name for name, path in known_datasets().items() if read_protocol(path).mode == "stream"}
    assert (
        len(streams - {"digits-stream", "tiny-imagenet-stream", "cifar10-open", "mnist-online", "cifar10-online"}) == 15
    )


def test_a_stream_depends_on_the_seed_alone_and_keeps_queries_out_of_the_database():
    dataset = declared(
        "chunk: 50\nqueries: 40\nclasses: [{ids: [1, 3]}, {count: 2, appears: 6}]", test=X[:60], test_labels=LABELS[:60]
    )
    task, labels, x = steps(dataset), dataset.collection.labels, dataset.collection.all_features
    assert all(
        (a.joining == b.joining).all() and (a.queries == b.queries).all()
        for a, b in zip(task, steps(dataset), strict=True)
    )
    assert (task[0].joining != steps(dataset, 1)[0].joining).any()
    assert [len(set(labels[step.joining])) for step in task] == [2] * 6 + [4] * 15
    assert not {x[row].tobytes() for s in task for row in s.joining} & {
        x[row].tobytes() for s in task for row in s.queries
    }
    assert len(set(task[0].joining)) == 50
    assert {len(step.labelled) for step in task} == {5}
    np.testing.assert_array_equal(task[9].new_queries, ~np.isin(labels[task[9].queries], [1, 3]))


@pytest.mark.parametrize("real", [False, True])
def test_a_drifting_class_walks_through_its_sub_classes(real, request):
    if real:
        request.getfixturevalue("sources")
        dataset = load_dataset("cifar100-10-3")
    else:
        fine, x = np.arange(3060) % 50, clusters(3060)[0]
        columns = {"": x, "_labels": fine // 5, "_subclasses": fine}
        arrays = {part + kind: values[rows] for kind, values in columns.items() for part, rows in PARTS.items()}
        dataset = declared("classes: [{count: 7}, {count: 3, drifts: 0}]", **arrays)
    task, data = steps(dataset), dataset.collection
    walks = []
    for name in np.unique(data.labels[task[0].joining]):
        own = [data.subclasses[step.joining[data.labels[step.joining] == name]] for step in task]
        assert len(set(own[0])) == 1
        walks.append(len({np.bincount(own[step]).argmax() for step in (0, 5, 10, 15, 20)}))
    assert sorted(walks) == [1] * 7 + [5] * 3
