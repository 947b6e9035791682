"""A collection whose scores would mean nothing is not written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris

from support import clusters, hashbench, imported, refused

X, LABELS = clusters(300, 8, 30)


@pytest.mark.parametrize(
    ("base", "queries", "message"),
    [
        (LABELS * 0 + 7, LABELS * 0 + 7, "every image of the base has the class 7"),
        (np.column_stack([LABELS >= 0, LABELS > 9]), np.eye(2)[LABELS % 2], "every image of the base has the class 0"),
        (LABELS, LABELS + 1, "count their classes from different numbers"),
        (LABELS % 3, LABELS % 4, "70 of the 300 queries have a class that is not in the base (3)"),
        (np.array(["cat", "dog"])[LABELS % 2], LABELS % 2, "not in the base ('0', '1')"),
        (np.eye(3)[LABELS % 3], np.zeros((300, 3)), "no query has a label"),
    ],
    ids=range(6),
)
def test_labels_that_make_everything_or_nothing_relevant_are_refused(base, queries, message):
    np.savez("base", x=X, y=base)
    np.savez("queries", x=X + 1, y=queries)
    assert message in refused("base.npz", "--queries", "queries.npz")


def test_a_few_queries_of_another_class_are_named():
    np.savez("base", x=X, y=LABELS)
    np.savez("queries", x=X + 1, y=np.where(LABELS == 4, 99, LABELS))
    assert "10 of the 300 queries have a class that is not in the base (99)" in hashbench(
        "import", "base.npz", "--queries", "queries.npz"
    )


@pytest.mark.parametrize(
    "extra",
    [
        {"uploaded": 1.7e9 + 86_400 * LABELS},
        {"taken": np.full(300, 1.7e9)},
        {"across": 400 + 50 * LABELS, "down": 2000 - 40 * LABELS},
    ],
    ids=range(3),
)
def test_a_column_that_would_swamp_the_distance_is_refused_and_the_advice_works(extra):
    table = pd.DataFrame(X, columns=list("abcdefgh")).assign(**extra, label=LABELS)
    table.to_csv("table.csv", index=False)
    np.save("x.npy", table.drop(columns="label"))
    assert f"column {next(iter(extra))} would swamp" in refused("table.csv")
    assert "--ignore-column 9" in refused("x.npy")
    for option, width in (("--ignore-column", 8), ("--keep-column", 8 + len(extra))):
        assert imported("table.csv", *[word for name in extra for word in (option, name)]).width == width
        assert imported("x.npy", *[word for n in range(len(extra)) for word in (option, 9 + n)]).width == width


def test_an_offset_swamps_angles_and_not_distances():
    np.save("x.npy", X + np.eye(8)[0] * 200)
    assert imported("x.npy").width == 8
    assert "would swamp" in refused("x.npy", "--distance", "angular")


def test_an_arrays_column_of_row_numbers_is_refused():
    np.save("x.npy", np.column_stack([np.arange(300), 100 * X]))
    assert "column 1 counts the rows" in refused("x.npy")


@pytest.mark.parametrize("load", [load_digits, load_iris])
def test_ordinary_features_pass(load):
    x, labels = load(return_X_y=True)
    np.savez("data", x=x, y=labels)
    assert imported("data.npz").width == x.shape[1]


def test_negative_numbers_in_brackets_are_refused_and_not_taken_for_lists_or_names():
    lines = [f"({row + 1}.5),({row}.25),{row % 3}.1,{'ab'[row % 2]}" for row in range(30)]
    Path("rows.csv").write_text("\n".join(["a,b,c,label", *lines]))
    assert "'(1.5)', which is not a number" in refused("rows.csv")
