"""Every format has shards, patterns, compression and `--format`, and keeps what its files state."""

import gzip
import json
from compression import zstd
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

from support import clusters, hashbench, imported, refused, stored

X, LABELS = clusters(36, 4, 3)
NAMES = [f"{row:03}.jpg" for row in range(36)]
RECORDS = pd.DataFrame({"file": NAMES, "embedding": X.astype(float).tolist(), "label": LABELS})


def write_hdf5(path, attributes, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes)


WRITERS = {
    "npy": np.save,
    "npz": lambda path, x: np.savez(path, features=x),
    "h5": lambda path, x: write_hdf5(path, {}, features=x),
    "mat": lambda path, x: savemat(path, {"fea": x}),
    "fbin": lambda path, x: path.write_bytes(np.array(x.shape, "<u4").tobytes() + x.tobytes()),
    "csv": lambda path, x: np.savetxt(path, x, delimiter=","),
    "jsonl": lambda path, x: path.write_text("".join(json.dumps({"vector": row}) + "\n" for row in x.tolist())),
    "parquet": lambda path, x: pd.DataFrame({"vector": list(x)}).to_parquet(path),
}


def assert_imports_clean_rows(*arguments, labels=("--labels", "labels.npy")):
    """Each row must have its features and its label at its position in the source."""
    np.save("labels.npy", LABELS)
    collection = imported(*arguments, *labels)
    positions = collection.numbers("positions").astype(int)
    assert sorted(positions) == list(range(36))
    np.testing.assert_array_equal(collection.all_features, X[positions])
    np.testing.assert_array_equal(collection.labels, LABELS[positions])


def write_shards(suffix, template="shards/part_{}"):
    Path("shards").mkdir(exist_ok=True)
    for index, x in enumerate(np.split(X, 12)):
        WRITERS[suffix](Path(f"{template.format(index)}.{suffix}"), x)


@pytest.mark.parametrize("suffix", WRITERS)
def test_shards_of_every_format_are_joined_in_numeric_order(suffix):
    write_shards(suffix)
    Path("shards/README.txt").write_text("twelve shards")
    assert_imports_clean_rows("shards")


def test_every_way_to_name_shards_gives_numeric_order():
    write_shards("npz")
    as_a_shell_expands = sorted(map(str, Path("shards").iterdir()))
    for arguments in (["shards/*.npz"], ["shards/part_*:features"], ["shards/part_{0..11}.npz"], as_a_shell_expands):
        assert_imports_clean_rows(*arguments)
    for index, labels in enumerate(np.split(LABELS, 12)):
        np.savetxt(f"y{index}.txt", labels, "%d")
    assert_imports_clean_rows("shards", labels=("--labels", "y*.txt"))


def test_hexadecimal_shard_numbers_and_an_order_that_the_user_typed_are_kept():
    write_shards("npy", "shards/{:02x}")
    assert_imports_clean_rows("shards")
    np.save("b.npy", X[:30])
    np.save("a.npy", X[30:])
    assert_imports_clean_rows("b.npy", "a.npy")


def test_array_shards_bring_their_labels_and_their_split():
    Path("shards").mkdir()
    for name, rows in {"train_2": slice(20), "train_10": slice(20, 30), "test_0": slice(30, 36)}.items():
        np.savez(f"shards/{name}", x=X[rows], y=LABELS[rows], mean=X.mean())
    collection = imported("shards")
    np.testing.assert_array_equal(collection.all_features, X)
    assert (collection.size, collection.labels.tolist()) == (30, LABELS.tolist())


def test_files_that_are_not_shards_of_one_matrix_are_refused():
    write_shards("npy")
    np.save("shards/classes.npy", LABELS)
    assert_imports_clean_rows("shards", labels=("--labels", "shards/classes.npy"))
    assert "not shards of one series" in refused("shards")
    np.save("shards/part_3.npy", X[:3, :2])
    assert "shards/part_3.npy has rows of 2 float32" in refused("shards/part_*")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_format_is_found_before_other_suffixes_or_is_named(suffix):
    WRITERS[suffix](path := Path(f"x.{suffix}"), X)
    Path(f"x.{suffix}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert_imports_clean_rows(f"x.{suffix}.gz")
    assert_imports_clean_rows(path.copy(f"x.{suffix.upper()}.first_36"))
    assert "--format" in refused(path.copy("x.bin"))
    assert_imports_clean_rows(path.copy("x.dat"), "--format", suffix)


def test_the_stated_format_applies_to_the_queries_and_not_to_labels():
    for name in ("base.bin", "queries.bin"):
        WRITERS["fbin"](Path(name), X)
    Path("classes.zst").write_bytes(zstd.compress("\n".join(map(str, LABELS)).encode()))
    labels = ("--labels", "classes.zst", "--query-labels", "classes.zst")
    assert imported("base.bin", "--queries", "queries.bin", "--format", "fbin", *labels).test_size == 36
    assert "did you mean 'fbin'" in refused("base.bin", "--format", "fbn")


@pytest.mark.parametrize(
    "text",
    [
        RECORDS.to_json(orient="records", double_precision=15),
        RECORDS.to_json(orient="columns", double_precision=15),
        RECORDS.set_index("file").to_json(orient="index", double_precision=15),
        json.dumps(RECORDS.to_dict("list")),
        json.dumps({"version": 2, "data": RECORDS.to_dict("records")}),
    ],
    ids=range(5),
)
def test_every_layout_of_json_gives_the_same_rows(text):
    Path("rows.json").write_text(text)
    assert_imports_clean_rows("rows.json", labels=())


def test_json_objects_by_image_name_are_matched():
    Path("x.json").write_text(json.dumps(dict(zip(NAMES, X.tolist(), strict=True))))
    Path("y.json").write_text(json.dumps(dict(zip(NAMES[::-1], LABELS[::-1].tolist(), strict=True))))
    assert_imports_clean_rows("x.json", labels=("--labels", "y.json"))
    Path("y.json").write_text('{"000.jpg": 1, "000.jpg": 2}')
    assert "'000.jpg' is given twice" in refused("x.json", "--labels", "y.json")
    Path("x.jsonl").write_text('{"vector": [1.5, 2]}\n\n{"vector": [1.5,\n')
    assert "line 3" in refused("x.jsonl")


def write_parquet(path, metric):
    (table := RECORDS.copy()).attrs["metric"] = metric
    table.to_parquet(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.hdf5", lambda path, metric: write_hdf5(path, {"distance": np.bytes_(metric)}, x=X)),
        ("x.npz", lambda path, metric: np.savez(path, x=X, metric=metric)),
        ("x.mat", lambda path, metric: savemat(path, {"X": X, "distance": metric})),
        ("x.safetensors", lambda path, metric: save_file({"x": X}, path, {"distance": metric})),
        ("x.json", lambda path, metric: Path(path).write_text(json.dumps({"metric": metric, "vectors": X.tolist()}))),
        ("x.parquet", write_parquet),
    ],
)
def test_the_distance_that_a_file_states_is_kept(name, write):
    write(name, "Cosine")
    assert imported(name).distance == "angular"
    write(name, "jaccard")
    assert "unknown distance 'jaccard'" in refused(name)
    assert imported(name, "--distance", "ip").distance == "ip"


def test_an_ann_benchmarks_file_is_imported_beside_itself_and_never_replaced():
    write_hdf5("glove.hdf5", {"distance": "dot"}, train=X[:30], test=X[30:])
    hashbench("import", "glove.hdf5:train", "--queries", "glove.hdf5:test", "--force")
    with h5py.File("glove-collection.hdf5") as file:
        assert file.attrs["distance"] == "ip"
    write_hdf5("other.hdf5", {"distance": "angular"}, test=X[30:])
    arguments = ("glove.hdf5:train", "--queries", "other.hdf5")
    assert "states distance = dot, and other.hdf5 states angular" in refused(*arguments)
    assert imported(*arguments, "--distance", "angular").distance == "angular"
    assert "exists" in hashbench("import", *arguments, "-o", "other.hdf5", "--force", status=2)


def test_utf8_names_and_labels_in_hdf5_are_text():
    names, classes = [f"é{row}".encode() for row in range(36)], np.array(["é".encode(), b"b", b"c"])[LABELS]
    write_hdf5("x.h5", {}, x=X, names=names, labels=classes, split=[b"train"] * 30 + [b"test"] * 6)
    imported("x.h5")
    assert stored("test_names") == [f"é{row}" for row in range(30, 36)]
    assert stored("test_labels") == np.array(["é", "b", "c"])[LABELS[30:]].tolist()


def test_held_out_rows_keep_their_positions_beside_training_rows():
    np.savez("base.npz", x=X[:30], y=LABELS[:30])
    np.savez("training.npz", x=X[30:], y=LABELS[30:])
    assert_imports_clean_rows("base.npz", "--training", "training.npz", labels=())
