"""Methods on real images, against figures that were found independently."""

import json

import pytest

from support import ONE_SETTING, exported, hashbench


def test_ibl_matches_its_paper_and_beats_its_rivals(sources):
    hashbench(
        "run", "--study", "table-v", "-a", "ibl", "-a", "osh", "-a", "lsh", "-d", "cifar10-5", "--seeds", 2, "--local"
    )
    rows = exported("--table", "paper").set_index("algorithm")
    assert rows.paper["ibl"] == 0.353
    assert rows.gap.abs().max() < 0.03
    assert rows.ours["ibl"] > rows.ours["osh"] + 0.025 > rows.ours["lsh"] + 0.04


def test_posterior_codes_beat_a_classifier_and_ibl(sources):
    hashbench("run", "-a", "posterior", "-a", "crc", "-a", "ibl", "-d", "cifar10-5", "--local")
    means = exported().groupby("algorithm").precision_1pct.mean()
    assert means["posterior"] > means["crc"] + 0.1 and means["posterior"] > means["ibl"] + 0.15


def test_exact_search_of_multi_label_images_has_the_known_precision(sources):
    hashbench("run", "-a", "exact", "-d", sources / "corel5k-resnet.hdf5", "--local")
    rows = exported().set_index("k")
    assert rows.queries.tolist() == [499, 499]
    assert rows.precision.to_dict() == pytest.approx({10: 0.7120, 100: 0.5684}, abs=3e-4)


def test_a_users_scenario_runs_on_multi_label_images(sources, tmp_path):
    scenario = "collection: corel5k-resnet\nsteps: 4\nchunk: 300\nqueries: 100\nlabelled: 0.3\nclasses:\n"
    (tmp_path / "corel.yml").write_text(scenario + "  - count: 100\n  - {count: 200, appears: 2}")
    hashbench(
        "run",
        *(f"-a{name}" for name in ("ibl", "okh", "ich", "sklsh", "crc", "posterior")),
        "-d",
        "corel.yml",
        "--local",
    )
    rows = exported()
    means = rows.groupby("algorithm").precision_1pct.mean()
    assert means["posterior"] > means["ibl"] > means["sklsh"] + 0.05 > 0.3
    assert rows[rows.precision_new.notna()].step.min() == 2
    assert "multi-label" in rows[rows.algorithm == "crc"].message.item()


def test_a_curve_goes_on_after_its_precision_has_levelled_off(sources):
    hashbench("run", "-a", "lsh", "-d", "cifar10", "--set", "tables=16", "--set", "locator=linear", "-k", 10, "--local")
    assert exported().recall.max() > 0.99


def test_a_deep_head_beats_lsh_on_cifar10(sources):
    hashbench(
        "run",
        "-a",
        "dlbh",
        "-a",
        "lsh",
        "-d",
        "cifar10",
        "--set",
        "tables=1",
        "--set",
        "epochs=10",
        *ONE_SETTING,
        "--local",
    )
    rows = exported().set_index("algorithm")
    assert {json.loads(params)["bits"] for params in rows.params} == {24}
    assert rows["map"]["dlbh"] > 2 * rows["map"]["lsh"]
