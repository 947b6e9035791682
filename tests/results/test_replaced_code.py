"""Only the newest code's scores are shown under a method's name."""

import shutil
from pathlib import Path

import pandas as pd

from hashbench.runners import machine
from support import SIGN_BITS, collection, exported, hashbench, write_plugin

CONFIG = "class: SignBits\nbuild: {bits: 16}"
UNCENTRED = SIGN_BITS.replace("batch.x.mean(axis=0)", "-1")


def run_version(source, *options):
    hashbench("run", "-a", write_plugin("mine", source, CONFIG), "--scores-only", *options)


def get_cells(*options):
    hashbench("table", "-o", "cells.csv", *options)
    return pd.read_csv("cells.csv")


def test_an_edit_replaces_the_scores_of_another_runner_and_undoing_it_brings_them_back(engine):
    run_version(UNCENTRED, "-d", "digits", "--local", "--seeds", 2)
    old = get_cells()["mean"].item()
    run_version(SIGN_BITS, "-d", "digits")
    assert get_cells().seeds.item() == 1 and get_cells()["mean"].item() > old + 0.1
    assert exported().runner.tolist() == ["docker"] and len(exported("--stale")) == 3
    run_version(UNCENTRED, "-d", "digits", "--local")
    assert get_cells()["mean"].item() == old


def test_the_newest_code_wins_in_whichever_order_two_machines_results_are_merged(monkeypatch):
    run_version(UNCENTRED, "-d", "digits", "--local", "--results", "older")
    monkeypatch.setattr(machine, "cpu_name", lambda: "another processor")
    run_version(SIGN_BITS, "-d", "digits", "--local", "--results", "newer")
    for order in (("older", "newer"), ("newer", "older")):
        for directory in order:
            shutil.copytree(directory, merged := Path("-".join(order)), dirs_exist_ok=True)
        assert exported("--results", merged).key.tolist() == exported("--results", "newer").key.tolist()


def test_two_versions_on_two_datasets_never_share_a_line():
    run_version(UNCENTRED, "-d", collection("other.hdf5"), "--local")
    run_version(SIGN_BITS, "-d", "digits", "--local")
    assert get_cells().name.nunique() == 2
    run_version(SIGN_BITS, "-d", "other.hdf5", "--local")
    assert get_cells().name.tolist() == ["mine", "mine"]
