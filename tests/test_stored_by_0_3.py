"""Files that release 0.3.0 stored open whole. made-by-0.3.0/generate.py wrote them under Python 3.11."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hashbench
from hashbench.catalogue.datasets import load_dataset
from hashbench.results.table import SCORES, load_results
from support import exported
from support import hashbench as run_command

FIXTURES = Path(__file__).parent / "made-by-0.3.0"


@pytest.fixture
def stored_files(own_folder):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("indexes"))


@pytest.mark.parametrize("directory", ["results", "published"])
def test_results_and_published_tables_export_unchanged(stored_files, directory):
    expected = pd.read_csv(f"{directory}.csv")
    pd.testing.assert_frame_equal(exported("--results", directory, "--stale")[expected.columns], expected)
    assert len(load_results(directory)) == len(expected) == 30
    run_command("site", "--results", directory)
    assert {page.name for page in Path("site").glob("dataset-*")} == {"dataset-static.html", "dataset-stream.html"}


def test_declarations_keep_their_ids_and_a_scaffolded_plugin_its_scores(stored_files):
    stored = load_results().query("algorithm == 'scaffolded'").reset_index()
    assert {load_dataset(f"{name}.yml").id for name in ("static", "stream")} == set(stored.dataset_id)
    options = ["--local", "-a", "./scaffolded", "-k", 5, "--seeds", 2, "--results", "repeated"]
    run_command("run", *options, "-d", "static.yml", "--set", "pool=20", "--set", "locator=linear,probe")
    run_command("run", *options, "-d", "stream.yml")
    repeated = load_results("repeated")
    pd.testing.assert_frame_equal(repeated[["params", "seed", "step"]], stored[["params", "seed", "step"]])
    np.testing.assert_allclose(repeated[SCORES], stored[SCORES], atol=1e-9)


@pytest.mark.parametrize("name", sorted(path.stem for path in (FIXTURES / "indexes").iterdir()))
def test_a_saved_index_returns_the_same_ids_and_can_be_saved_again(name):
    queries, expected = np.load(FIXTURES / "queries.npz"), np.load(FIXTURES / "expected-ids.npz")[name]
    images = hashbench.Images(queries["image_data"], queries["image_spans"])
    inputs = {"images": images} if name.endswith("-images") else {}
    index = hashbench.load(FIXTURES / "indexes" / f"{name}.index")
    ids = index.search(queries["x"], k=5, **inputs)
    assert (ids == expected).all(axis=1).mean() >= 0.95  # another processor may round a projection across zero
    index.save("again.index")
    np.testing.assert_array_equal(hashbench.load("again.index").search(queries["x"], k=5, **inputs), ids)
