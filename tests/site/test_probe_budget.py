"""Queries that ran out of probes never count as having filled their pool."""

import json

import numpy as np

from hashbench.results.published import numbered_records
from hashbench.site import static_figures
from hashbench.site.cai import findings_of
from hashbench.site.views import split_into_views
from support import PUBLISHED, exported, hashbench


def test_radii_count_the_filled_pools_of_a_brute_force_search():
    options = ("--set", "locator=probe", "--set", "pool=10", "--set", "bits=32", "--set", "probes=5489", "-k", 10)
    hashbench("run", "--local", "-a", "itq", "-d", "digits", *options)  # 5,489 buckets are those within radius 3
    hashbench("codes", "-a", "itq", "-d", "digits", "--local", "--set", "bits=32", "-o", "codes.npz")
    codes, row = np.load("codes.npz"), exported().iloc[0]
    radii = np.sort((codes["query_codes"][:, None] != codes["base_codes"]).sum(axis=2))[:, 9]
    assert 0.1 < row.short_pools < 0.9 and np.isclose(row.short_pools, (radii > 3).mean())
    assert json.loads(row.radii) == np.bincount(radii[radii <= 3]).tolist()
    assert np.isclose(row.radius, radii[radii <= 3].mean())


def test_the_published_figure_and_verdicts_do_not_rest_on_short_pools():
    (view,) = split_into_views(numbered_records(PUBLISHED / "tiny-imagenet-partial.hashbench.parquet"), {})
    panel = next(panel for panel in static_figures.radii(view).panels if panel.choice["k"].value == "100")
    drawn = panel.table.groupby("series").share.sum()
    assert drawn[["16 bits", "32 bits", "36 bits"]].round(2).tolist() == [1, 0.8, 0.51]
    verdicts = {
        own.choice["locator"].value: [
            verdict.word for name, cells in own.verdicts.items() if name[0] == "5" for _, verdict in cells
        ]
        for own in findings_of([view])
        if (own.choice["k"].value, own.choice["limit"].value) == ("100", "1000")
    }
    assert verdicts["probe"] == ["Not testable"] * 2 and verdicts["adaptive"] == verdicts["linear"] == [
        "Holds",
        "Fails",
    ]
