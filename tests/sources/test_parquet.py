"""Parquet as model hubs publish it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import clusters, encoded, hashbench, imported, pattern, refused, stored, write_files

X, LABELS = clusters(60, 8, 3)
TABLE = pd.DataFrame({"id": np.arange(60) * 7, "width": 640 + LABELS, "embedding": list(X), "label": LABELS})
TABLE["caption"] = [f"photo {row}" for row in range(60)]


def write_shards(table, part, count, name="hub/data/{part}-{number:05}-of-{count:05}.parquet"):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        path = Path(name.format(part=part, number=number, count=count))
        path.parent.mkdir(parents=True, exist_ok=True)
        table.iloc[rows].to_parquet(path, index=False, row_group_size=4)


@pytest.mark.parametrize(
    "name", ["hub/data/{part}-{number:05}-of-{count:05}.parquet", "hub/default/{part}/{number:04}.parquet"]
)
def test_shards_give_their_split_and_only_the_embedding_is_features(name):
    write_shards(TABLE[:45], "train", 3, name)
    write_shards(TABLE[45:], "validation", 2, name)
    write_shards(TABLE[:9].assign(label=-1), "test", 1, name)
    assert "the 9 rows of `test` have no labels" in hashbench("import", "hub")
    data = imported("hub")
    np.testing.assert_array_equal(data.all_features, X)
    assert (data.size, data.labels.tolist()) == (45, LABELS.tolist())
    assert stored("train_names") == TABLE.id[:45].astype(str).tolist()


def test_shards_by_pattern_or_one_by_one_and_a_missing_one():
    write_shards(TABLE, "train", 3)
    TABLE.to_parquet("whole.parquet")
    shards = sorted(Path("hub/data").iterdir())
    assert imported("hub/data/train-*").content == imported(*shards).content == imported("whole.parquet").content
    shards[1].unlink()
    assert "2 of the 3 shards" in refused("hub")


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_an_embedding_of_fixed_size_is_told_from_a_box_and_a_hash(dtype):
    embedding = pa.FixedSizeListArray.from_arrays(X.astype(dtype).ravel(), 8)
    others = {"box": [[1, 2, 3, 4]] * 60, "md5": ["ab" * 16] * 60, "split": ["train"] * 50 + ["test"] * 10}
    pq.write_table(pa.table({"emb": embedding, "label": LABELS, **others}), "table.parquet")
    np.testing.assert_array_equal(imported("table.parquet").all_features, X.astype(dtype))


def test_one_of_two_embeddings_must_be_named():
    TABLE.assign(text_embedding=list(X[:, :3])).to_parquet("two.parquet")
    assert "any of embedding, text_embedding" in refused("two.parquet")
    assert imported("two.parquet", "--keep-column", "text_embedding").width == 3


@pytest.mark.parametrize("form", ["numbers", "names", "flags", "pairs"])
def test_lists_of_labels_are_several_labels(form):
    matrix = np.random.default_rng(0).random((60, 12)) < 0.15
    if form == "pairs":
        matrix = np.eye(12, dtype=bool)[np.arange(60) % 6] | np.eye(12, dtype=bool)[6 + np.arange(60) // 10]
    lists = [np.flatnonzero(row) for row in matrix]
    cells = {"names": [[f"tag {n:02}" for n in own] for own in lists], "flags": list(matrix * 1)}.get(form, lists)
    TABLE.assign(label=cells, split=np.repeat(["train", "test"], [50, 10])).to_parquet("tags.parquet")
    np.testing.assert_array_equal(imported("tags.parquet").labels, matrix)


@pytest.mark.parametrize("form", ["struct", "bytes"])
def test_images_as_bytes_give_the_features_of_their_files(form):
    files = {f"{row % 3}/{row:02}.png": encoded(pattern(row % 3, row), "PNG") for row in range(24)}
    files = dict(sorted(files.items()))
    write_files(files, "photos")
    images = [{"bytes": data, "path": name} if form == "struct" else data for name, data in files.items()]
    table = pd.DataFrame({"img": images, "label": [int(name[0]) for name in files], "score": np.linspace(0, 1, 24)})
    write_shards(table, "train", 2)
    expected = imported("photos", command="features").content
    assert imported("hub", command="features").content == imported("hub").content == expected
    write_shards(table.assign(embedding=list(X[:24])), "train", 2)
    assert (imported("hub").width, imported("hub", command="features").content) == (8, expected)
