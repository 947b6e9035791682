"""What 0.2.0 stored opens whole, and what followed its manual still runs. It made every file in made-by-0.2.0."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hashbench.catalogue.datasets import load_dataset
from hashbench.results.table import SCORES, load_results
from support import PUBLISHED_BY_0_2, exported, hashbench


@pytest.fixture(autouse=True)
def old_files(own_folder):
    shutil.copytree(Path(__file__).parent / "made-by-0.2.0", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("folder", ["results", "published"])
def test_results_and_published_tables_export_as_they_did(folder):
    then, now = pd.read_csv(f"{folder}.csv"), exported("--results", folder, "--stale")
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert len(load_results(folder)) == 18
    hashbench("site", "--results", folder)
    assert sorted(page.name for page in Path("site").glob("dataset-*")) == [
        "dataset-drifting.html",
        "dataset-fixed.html",
    ]


def test_its_plugins_study_declarations_and_collection_give_its_scores(runner):
    with Path("fixed.yml").open("a") as file:
        file.write("validation_from: test\n")  # the changelog's step for keeping the same queries
    with Path("signs/config.yml").open("a") as file:
        file.write("supervision: labels\n")  # and for keeping the labels, by which `as_chunks` draws its rows
    hashbench("run", "--study", "study.yml", "--score", "map", "--results", "again", *runner)
    then, now = (rows[rows.status == "ok"].reset_index() for rows in (load_results(), load_results("again")))
    what = ["algorithm", "dataset_id", "params", "step", "queries", "bits_stored"]
    pd.testing.assert_frame_equal(now[what], then[what])
    same_ties = (now.algorithm != "ich") | (now["mode"] == "stream")  # on a static base, ICH's ties now go by id too
    scores = [name for name in SCORES if name in pd.read_csv("results.csv")]
    np.testing.assert_allclose(now[scores][same_ties], then[scores][same_ties], atol=1e-9)


def test_a_declaration_that_is_left_as_it_was_has_all_its_test_rows_and_is_not_pooled_with_the_old_half():
    dataset = load_dataset("fixed.yml")
    assert len(dataset.protocol.steps(dataset.collection, 0)[0].queries) == 40
    assert dataset.id not in set(load_results().dataset_id)


def test_new_runs_join_an_old_folder_and_old_tables():
    hashbench("run", "--local", "-a", "exact", "-d", "drifting.yml", "-k", 5)
    hashbench("publish", "-o", "published")
    assert len(load_results()) == len(load_results("published")) == 18 + 3


def test_its_reference_results_open_and_the_bundled_datasets_are_still_theirs():
    rows = load_results(PUBLISHED_BY_0_2)
    assert rows.algorithm.nunique() > 25 and rows.precision[rows.status == "ok"].between(0, 1).all()
    published = rows.groupby("dataset").dataset_id.first()
    assert all(load_dataset(name).id == published[name] for name in ("digits", "digits-stream"))
