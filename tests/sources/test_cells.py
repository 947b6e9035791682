"""Text is kept as it is until its column has a role, and no column becomes data unclaimed."""

import base64
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import clusters, imported, refused, stored

X, LABELS = clusters(24, 32, 3)
SIZES = {"width": 300 + np.arange(24) ** 2, "height": 900 - np.arange(24) ** 2}
WIDE = pd.DataFrame(X).add_prefix("f")


def import_rows(*arguments):
    """Return the features and the labels of an import, in the order of its source."""
    collection = imported(*arguments)
    order = np.argsort(collection.numbers("positions"))
    return collection.all_features[order], None if collection.labels is None else collection.labels[order].tolist()


def assert_imports_clean_rows(*arguments):
    x, labels = import_rows(*arguments)
    np.testing.assert_allclose(x, X, rtol=1e-5, atol=1e-7)
    assert labels == LABELS.tolist()


VECTOR_FORMATS = {
    "scalars": lambda row: str(list(row)),
    "wrapped": str,
    "repr": repr,
    "nested": lambda row: repr(row[None]),
    "tensor": lambda row: f"tensor({row.tolist()}, device='cuda:0', grad_fn=<SelectBackward0>)",
    "braces": lambda row: "{" + ",".join(map(str, row)) + "}",
    "tuple": lambda row: str(tuple(row.tolist())),
    "indented": lambda row: json.dumps(row.tolist(), indent=1),
    "commas": lambda row: ",".join(map(str, row)),
    "semicolons": lambda row: ";".join(map(str, row)),
    "decimal commas": lambda row: " ".join(map(str, row)).replace(".", ","),
}


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("name", VECTOR_FORMATS)
def test_a_vector_in_a_cell_is_the_features(name, separator):
    cells = [VECTOR_FORMATS[name](row) for row in X]
    pd.DataFrame({"values": cells, **SIZES, "label": LABELS}).to_csv("table.csv", sep=separator, index=False)
    assert_imports_clean_rows("table.csv")


@pytest.mark.parametrize("text", ["".join(f"{row.tolist()}\n" for row in X), "".join(f'"{row}"\n' for row in X)])
def test_a_file_of_vectors_alone_is_one_column(text):
    Path("vectors.txt").write_text(text)
    np.testing.assert_allclose(import_rows("vectors.txt")[0], X, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("format_vector", "message"),
    [
        (lambda row: np.array2string(row, threshold=8), "table.csv, line 2: the vector was printed with `...`"),
        (lambda row: base64.b64encode(row.tobytes()).decode(), "column values may hold the features"),
        (lambda row: str(dict(enumerate(row.tolist()))), "column values may hold the features"),
    ],
    ids=["abbreviated", "base64", "sparse"],
)
def test_other_columns_never_replace_vectors_that_cannot_be_read(format_vector, message):
    table = pd.DataFrame({"values": map(format_vector, X), "sharpness": X[:, 0], "noise": X[:, 1], "label": LABELS})
    table.to_csv("table.csv", index=False)
    assert message in refused("table.csv")


def test_an_error_counts_the_lines_of_cells_that_span_several():
    WIDE.assign(note="first\nsecond", label=[*LABELS[:5], "#N/A", *LABELS[6:]]).to_csv("table.csv", index=False)
    assert "table.csv, line 12: '#N/A'" in refused("table.csv")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("step", [7, 10**17 + 1])
def test_ids_keep_their_leading_zeros_and_all_their_digits(header, step):
    ids = [f"{step * row + 23:020}" for row in range(24)]
    text = pd.concat([pd.Series(ids, name="id"), WIDE], axis=1).to_csv(index=False, header=header)
    Path("table.csv").write_text(text.replace("\n", "\n\n"))
    pd.DataFrame({"id": ids, "label": LABELS})[::-1].to_csv("labels.csv", index=False)
    assert_imports_clean_rows("table.csv", "--labels", "labels.csv")
    assert sorted(stored("train_names") + stored("test_names")) == ids


@pytest.mark.parametrize("classes", [("1.1", "1.10", "1.2"), ("0000", "0001", "0010"), ("100", "101", "110")])
def test_labels_that_look_like_other_numbers_stay_three_classes(classes):
    WIDE.assign(label=np.array(classes)[LABELS]).to_csv("table.csv", index=False)
    assert np.unique(import_rows("table.csv")[1], return_inverse=True)[1].tolist() == LABELS.tolist()


def test_padded_and_plain_spellings_of_an_integer_are_ambiguous_only_within_a_file():
    WIDE.assign(label=np.array(["01", "1", "2"])[LABELS]).to_csv("table.csv", index=False)
    assert "'01' and '1' one class" in refused("table.csv")
    assert_imports_clean_rows("table.csv", "--label-case", "keep")
    WIDE.assign(label=[f"{label:04}" for label in LABELS]).to_csv("base.csv", index=False)
    WIDE.assign(label=LABELS).to_csv("queries.csv", index=False)
    assert imported("base.csv", "--queries", "queries.csv").labels.tolist() == LABELS.tolist() * 2


@pytest.mark.parametrize("template", ["{} 9", "{},9", "{{{},9}}", "[np.int64({}), np.int64(9)]"])
def test_a_few_cells_with_several_ids_are_several_labels(template):
    cells = [template.format(label) if row < 5 else str(label) for row, label in enumerate(LABELS)]
    WIDE.assign(label=cells).to_csv("table.csv", index=False)
    assert import_rows("table.csv")[1] == np.column_stack([np.eye(3)[LABELS], np.arange(24) < 5]).tolist()


@pytest.mark.parametrize(
    "extra",
    [
        {"camid": np.arange(24) % 6, "score": X[:, 0] / 9},
        {"frame": np.arange(24) % 5, "is_blurred": LABELS == 1},
        {"coarse_label": LABELS // 2, "album_id": LABELS + 1},
        {f"class_{label}": (label == LABELS) * 1 for label in range(3)},
    ],
    ids=range(4),
)
def test_columns_beside_numbered_features_are_not_used(extra):
    WIDE.assign(**extra, species=LABELS).to_csv("table.csv", index=False)
    assert_imports_clean_rows("table.csv", "--label-column", "species")


def test_named_columns_beside_a_few_numbered_ones_must_be_kept_or_ignored():
    WIDE.iloc[:, :4].assign(hue=X[:, 4], gain=X[:, 5]).to_csv("table.csv", index=False)
    assert "are hue, gain features" in refused("table.csv")
    np.testing.assert_array_equal(import_rows("table.csv", "--keep-column", "hue", "--ignore-column", 6)[0], X[:, :5])


def test_an_untitled_column_of_integers_beside_fractions_is_no_feature_unasked():
    np.savetxt("rows.txt", np.column_stack([X, LABELS]))
    assert "--label-column 33" in refused("rows.txt")
    assert_imports_clean_rows("rows.txt", "--label-column", 33)


def test_what_describes_an_image_is_not_taken_for_its_class():
    WIDE.assign(license=np.array(["cc0", "by"])[LABELS % 2]).to_csv("table.csv", index=False)
    np.savez("arrays.npz", x=X, camids=LABELS)
    assert imported("table.csv").labels is None and imported("arrays.npz").labels is None


def test_a_nul_character_is_refused_in_text_and_escaped_in_other_formats():
    table = WIDE.assign(name=[f"a\0{row}" if row == 3 else f"a{row}" for row in range(24)])
    table.to_csv("table.csv", index=False)
    assert "table.csv, line 5 has a NUL" in refused("table.csv")
    table.to_parquet("table.parquet")
    assert imported("table.parquet") and r"a\x003" in stored("train_names") + stored("test_names")


@pytest.mark.parametrize("label", ["-2", "1.5", "one", "nan", "99"])
def test_a_bad_query_label_is_reported_with_its_file_and_line(label):
    names = [f"{row}.jpg" for row in range(12)]
    WIDE.assign(label=LABELS).to_csv("base.csv", index=False)
    WIDE[:12].assign(file=names).to_csv("queries.csv", index=False)
    lines = [f"{name},{label if row == 2 else LABELS[row]}\n" for row, name in enumerate(names)]
    Path("query-labels.csv").write_text("".join(["file,label\n", "\n", *reversed(lines)]))
    assert "query-labels.csv, line 12" in refused(
        "base.csv", "--queries", "queries.csv", "--query-labels", "query-labels.csv"
    )


def test_a_bad_value_in_an_array_or_a_shard_is_reported_with_its_file_and_row():
    np.savez("base.npz", x=X, y=LABELS)
    np.savez("queries.npz", x=X[:4], y=[0, 1, -3, 2])
    assert "queries.npz, row 3" in refused("base.npz", "--queries", "queries.npz")
    WIDE.to_csv("part1.csv", index=False)
    WIDE.assign(f0=np.where(np.arange(24) == 1, np.inf, 0.5)).to_csv("part2.csv", index=False)
    assert "part2.csv has inf in line 3" in refused("part*.csv")


def test_invisible_characters_make_no_other_class():
    classes = np.array(["ant", "bee", "cat"])[LABELS].tolist()
    classes[:3] = f"{classes[0]}\0", f"\ufeff{classes[1]}", f"\x1b[1;32m{classes[2]}\x1b[0m"
    WIDE.assign(label=classes).to_parquet("table.parquet")
    assert_imports_clean_rows("table.parquet")


def test_one_word_among_a_few_integer_labels_is_refused():
    WIDE[:10].assign(label=["about 1", *LABELS[1:10]]).to_csv("table.csv", index=False)
    assert "table.csv, line 2: 'about 1' is not a class" in refused("table.csv")


def test_a_null_in_the_first_vector_is_reported_with_its_entry():
    Path("rows.json").write_text(json.dumps([{"values": [None, 1.5]}, *({"values": row} for row in X[:, :2].tolist())]))
    assert "rows.json, entry 1: column values is not a list of 2 numbers" in refused("rows.json")


def test_a_vector_that_the_separator_cuts_up_is_refused_unless_it_follows_a_path():
    Path("table.csv").write_text("".join(f"{row * 7},{X[row].tolist()},{LABELS[row]}\n" for row in range(24)))
    assert "put each in double quotes" in refused("table.csv")
    Path("list.txt").write_text("".join(f"{row}.jpg [{' '.join(map(str, X[row]))}]\n" for row in range(24)))
    np.testing.assert_array_equal(import_rows("list.txt")[0], X)


def test_the_title_tells_an_embedding_from_a_box():
    pd.DataFrame({"bbox": list(X[:, :4]), "embedding": list(X), "label": LABELS}).to_parquet("table.parquet")
    assert_imports_clean_rows("table.parquet")
