"""A method supplies the parts that are its own, and the engine has the rest."""

import re

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from hashbench import Batch
from hashbench.catalogue.datasets import load_dataset
from hashbench.search import Reranker
from support import ROOT, SIGN_BITS, batch, engine_of, exported, hashbench, write_plugin


@pytest.mark.parametrize("name", ["ibl", "ich", "posterior"])
def test_every_hasher_is_re_ranked_by_the_one_refiner(name, monkeypatch):
    calls, rerank = [], Reranker.rerank
    monkeypatch.setattr(Reranker, "rerank", lambda *arguments: calls.append(arguments[2].shape) or rerank(*arguments))
    data = batch(streaming=False)
    engine = engine_of(name, data)
    engine.query(data.x[:7], 5, pool=60)
    assert calls == [(7, 60)]
    assert engine.index_bytes > Reranker(data.x).nbytes


def test_the_guides_asymmetric_hasher_has_the_map_of_its_real_valued_ranking():
    guide = (ROOT / "docs" / "reference" / "plugins.md").read_text()
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", guide, re.DOTALL) if "piece_bits" in code]
    folder = write_plugin("asymmetric", SIGN_BITS + example, "class: AsymmetricSigns\nbuild: {bits: 60}")
    hashbench("run", "--local", "-a", folder, "-d", "digits", "-k", 10, "--set", "pool=10")
    dataset, namespace = load_dataset("digits"), {}
    data, (step,) = dataset.collection, dataset.protocol.steps(dataset.collection, 0)
    exec(SIGN_BITS, namespace)
    method, x = namespace["SignBits"](60, seed=0), data.all_features[step.joining]
    method.fit(Batch(x))
    similarities = (data.all_features[step.queries] - method.mean) @ method.planes @ (2 * method.encode(x).T - 1)
    relevant = data.labels[step.queries, None] == data.labels[step.joining]
    row = exported().iloc[0]
    assert row["map"] == pytest.approx(
        np.mean([*map(average_precision_score, relevant, similarities, strict=True)]), abs=1e-4
    )
    top = np.argsort(-similarities, axis=1)[:, :10]
    assert row.precision == pytest.approx(np.take_along_axis(relevant, top, axis=1).mean(), abs=2e-3)
    assert np.isnan(row.precision_radius2)


def test_posterior_has_a_whole_ranking_map_on_both_kinds_of_dataset():
    hashbench("run", "--local", "-a", "posterior", "-d", "digits", "-d", "digits-stream", "--score", "map", "-k", 10)
    assert (exported()["map"] > 0.8).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("piece_bits = 5", "must be from 1 to 16 and divide the code's 16 bits"),
        ("head_bits, piece_bits = 8, 8", "head_bits must be 0 or 16"),
        ("piece_bits = 8", "needs costs(x)"),
        ("piece_bits = 8\n    def costs(self, x): return np.zeros((len(x), 2, 9))", "values, not"),
        ("piece_bits = 8\n    def costs(self, x): return np.full((len(x), 2, 256), np.nan)", "must be finite"),
        (
            "def locator(self, codes): return self\n    nbytes = 0\n    def locate(self, *_): return [[0]]",
            "locate must",
        ),
    ],
)
def test_a_part_that_does_not_fit_is_named(body, message):
    folder = write_plugin("mine", f"{SIGN_BITS}\n    {body}", "class: SignBits\nbuild: {bits: 16}")
    assert message in hashbench("run", "--local", "-a", folder, "-d", "digits", status=1)
