"""`hashbench best`, and the program that it prints."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hashbench.results.best import closest, field_of
from hashbench.results.table import load_results
from support import ROOT, clusters, hashbench, hasher, searcher

RUN = ("run", "--local", "-d", "digits", "-k", 10, "--runs", 1)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("best") / "results"
    settings = ("--set", "rerank=none,8bit", "--set", "pool=80", "--set", "bits=64", "--seeds", 2)
    hashbench(*RUN, "-a", "sign", "-a", "pq", "-a", "exact", *settings, "--results", folder)
    return folder


@pytest.fixture
def results(measured):
    shutil.copytree(measured, "results")
    return load_results()


def run_program(output):
    """The index that the printed lines build, the recall that they get, and the one that was promised."""
    exec(output[output.index("import hashbench") :], names := {})
    distances = cdist(names["task"].queries, names["task"].base, "sqeuclidean")
    near = np.take_along_axis(distances, names["ids"], axis=1) <= np.sort(distances)[:, [9]]
    return names["index"], near.mean(), float(re.search(r"a recall of ([\d.]+):", output)[1])


@pytest.mark.parametrize(("recall", "memory"), [(0.6, 12), (0.8, 64), (0.95, 100), (1, 400)])
def test_its_lines_build_the_fastest_setting_within_the_limits_and_get_its_recall(results, recall, memory):
    output = hashbench("best", "--recall", recall, "--bytes", memory)
    ok = results[results.status == "ok"]
    means = ok.groupby(["algorithm", "params"])[["recall", "bytes_per_row", "total_us"]].mean()
    name, parameters = means[(means.recall >= recall) & (means.bytes_per_row <= memory)].total_us.idxmin()
    index, got, promised = run_program(output)
    assert f"The fastest is {name}." in output and "means over seeds 0, 1" in output
    assert got == pytest.approx(promised, abs=0.01 if name == "pq" else 5e-5)  # k-means follows how BLAS rounds
    measured = ok[(ok.algorithm == name) & (ok.params == parameters) & (ok.seed == 0)].recall.item()
    assert promised == pytest.approx(measured, abs=5e-5)
    index.save("saved")
    assert Path("saved").stat().st_size < memory * len(index) + 8000  # with the method's code


def test_a_strangers_folder_is_built_from_its_path():
    hashbench(*RUN, "-a", hasher("mine"), "--set", "locator=probe", "--set", "pool=50")
    _, got, promised = run_program(hashbench("best", "--recall", 0.1))
    assert got == pytest.approx(promised, abs=5e-5)


@pytest.mark.parametrize("options", [(), ("--queries", "queries.npy")], ids=["held out", "queries apart"])
def test_its_lines_return_the_rows_of_the_users_own_file(options):
    x = clusters(330)[0]
    np.save("base.npy", x[:300]), np.save("queries.npy", x[300:])
    hashbench("import", "base.npy", *options, "-o", "mine.hdf5")
    hashbench("run", "--local", "-a", "exact", "-d", "mine.hdf5", "-k", 10)
    output = hashbench("best", "--recall", 1)
    exec(output[output.index("import hashbench") :], names := {})
    task = names["task"]
    np.testing.assert_array_equal(x[task.query_source_rows], task.queries)
    distances = cdist(task.queries, x)
    distances[:, [*task.query_source_rows, *range(300, 330)]] = np.inf
    np.testing.assert_array_equal(names["ids"], distances.argsort()[:, :10])
    assert task.get_source_rows(np.array([-1])) == -1


def test_where_nothing_qualifies_it_names_what_comes_closest(results):
    output = hashbench("best", "--recall", 0.95, "--bytes", 64, status=1)
    assert "No setting that was run has a recall@10 of 0.95 within 64 bytes a row" in output
    assert re.search(r"highest recall within the memory +pq .*rerank=none", output)
    assert re.search(r"least memory at the recall +sign .*rerank=8bit", output) and "import" not in output
    settings = field_of(results[results.algorithm == "sign"], 10, needs_memory=True).settings()
    found = closest(settings[settings.bytes_per_row < 50], 0.99, 1)
    assert list(found) == ["least memory of all", "highest recall of all"]
    assert json.loads(found["highest recall of all"].search)["locator"] == "asymmetric"


def test_only_results_of_one_set_up_and_the_same_seeds_with_known_memory_are_compared(results):
    hashbench(*RUN, "-a", searcher("silent"))
    output = hashbench("best", "--recall", 1, "--bytes", 400)
    assert "since they have no bytes_per_row: silent (1)" in output and "seeds 0, 1" in output
    assert "settings, seed 0, on" in hashbench("best", "--recall", 1)
    for change, reason in (({"machine": "another"}, "another set-up"), ({"seed": 7}, "lack seed 0")):
        rows = results[(results.algorithm != "pq") | (results.seed == 0)].copy()
        rows.loc[rows.algorithm == "pq", list(change)] = list(change.values())
        field = field_of(rows, None, needs_memory=True)
        assert set(field.rows.algorithm) == {"sign", "exact"} and f"{reason}: pq (2)" in field.left_out[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--recall", 90), "a share from 0 to 1"),
        (("--recall", 0.9, "-k", 7), "no result has k=7; there are 10"),
        (("--recall", 0.9, "-d", "digit"), "did you mean 'digits'"),
        (("--recall", 0.9, "--bytes", 999, "--results", ROOT / "tests/results/made-by-0.2.0/published"), "up to 0.2.0"),
    ],
)
def test_a_question_that_the_results_cannot_answer_is_refused(results, arguments, message):
    assert message in hashbench("best", *arguments, status=2)
