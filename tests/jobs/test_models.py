"""A model is trained once, and the scores of its codes belong to the job."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.metrics import average_precision_score

from hashbench import evaluate
from hashbench.paths import home
from support import ONE_SETTING, SIGN_BITS, collection, exported, hashbench, hasher, searcher, write_plugin

TALKS = SIGN_BITS.replace("        self.mean = ", "        print('fitting now')\n        self.mean = ")
FITS = "def fit(self, batch):\n    print('fitting now')\n    super().fit(batch)\n"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HASHBENCH_HOME", str(tmp_path / "home"))
    collection("data.hdf5")


def talker(source=TALKS):
    return write_plugin("talker", source, "class: SignBits\nbuild: {bits: 16}")


def run(plugin, *arguments, runner=("--local",), status=0):
    return hashbench("run", "-a", plugin, "-d", "data.hdf5", *runner, *arguments, status=status)


def log():
    return "".join(path.read_text() for path in Path().rglob("worker.log"))


def test_further_settings_scores_and_codes_reuse_the_model_and_its_time(runner):
    plugin = talker()
    run(plugin, "--scores-only", runner=runner)
    (first,) = exported().to_dict("records")
    assert np.isnan([first["k"], first["total_us"]]).all() and not any(home("truth").iterdir())
    run(plugin, *ONE_SETTING, runner=runner)
    run(plugin, "-k", 5, "--set", "locator=probe", "--set", "pool=30", "--one-by-one", runner=runner)
    times = exported().total_us
    assert "1 already stored" in run(plugin, "--scores-only", runner=runner)
    run(plugin, *ONE_SETTING, "--metric", "NDCG@10", runner=runner)
    hashbench("codes", "-a", plugin, "-d", "data.hdf5", *runner)
    rows = exported()
    assert log().count("fitting now") == 1 and rows.total_us.tolist() == times.tolist() and len(rows) == 2
    for name in ("update_s", "encoding_s", "map", "map@1000", "precision_radius2"):
        assert rows[name].tolist() == [first[name]] * 2
    with np.load("codes.npz") as kept:
        scores = evaluate(
            *(kept[name] for name in ("query_codes", "base_codes", "query_labels", "base_labels")), "ndcg@10"
        )
    assert rows["ndcg@10"].dropna().tolist() == [pytest.approx(scores["ndcg@10"], abs=1e-12)]


def test_a_reused_model_gives_the_answers_of_a_new_one():
    for name in ("ibl", "ich", "posterior", "faiss-rabitq"):
        arguments = ["-k", 10, "--runs", 1, *(["--set", "pool=20,80"] if name in ("ibl", "ich", "posterior") else [])]
        run(name, *arguments, "--results", "new")
        run(name, *arguments, "--results", "reused")
    new, reused = (
        exported("--results", name)[["params", "recall", "precision", "map", "update_s"]] for name in ("new", "reused")
    )
    assert new.equals(reused) and not log()


def test_force_other_code_another_seed_and_a_damaged_model_train_again():
    run(talker(), "--scores-only")
    run(talker(), "--scores-only", "--force")
    run(talker(TALKS + "# edited\n"), "--scores-only")
    (model,) = home("trained").glob("*.model")  # that of the replaced code is gone
    model.write_bytes(model.read_bytes()[:-9])
    run("./talker", "--scores-only", "--metric", "map@5")
    run("./talker", "--scores-only", "--first-seed", 1)
    assert log().count("fitting now") == 5


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        (lambda: talker(TALKS.replace("self.mean = ", "self.f = lambda: 0\n        self.mean = ")), "is not kept"),
        (lambda: talker("M = [9]\n" + TALKS.replace("self.mean", "M[0]")), "gives other codes"),
        (
            lambda: searcher(
                "s",
                "SHIFT = [7]\n" + FITS + "    self.SHIFT[0] = 0\n"
                "def query(self, x, k):\n    return (super().query(x, k) + self.SHIFT[0]) % 300",
            ),
            "gives other answers",
        ),
    ],
)
def test_a_model_that_does_not_survive_pickling_is_trained_again_and_scores_the_same(plugin, reason):
    folder = plugin()
    for results in ("first", "second"):
        run(folder, *ONE_SETTING, "--results", results)
    assert exported("--results", "first").precision.item() == exported("--results", "second").precision.item() > 0.7
    assert log().count("fitting now") == 2 and reason in log()


def test_the_host_never_loads_a_model_and_the_features_are_not_in_it(runner):
    body = (
        "def __setstate__(self, state):\n    print('loaded by', os.getpid(), sys.argv[0])\n    vars(self).update(state)"
    )
    for k in (5, 10):
        run(searcher("s", body), "-k", k, runner=runner)
    assert re.findall(r"loaded by \d+ .*/(\w+/__main__.py)", log()) == ["runtime/__main__.py"]
    assert next(home("trained").glob("*.model")).stat().st_size < 1000


def test_each_parallelism_has_a_fit_time_of_its_own_and_codes_take_any_model():
    run(talker(), "--scores-only", "--parallelism", 2)
    (model,) = home("trained").glob("*.model")
    saved = model.stat().st_mtime_ns
    hashbench("codes", "-a", talker(), "-d", "data.hdf5", "--local")
    assert model.stat().st_mtime_ns == saved
    run(talker(), *ONE_SETTING)
    assert log().count("fitting now") == 2 and exported().update_s.notna().all()
    hashbench("site")


def test_scores_only_skips_what_has_no_ranking_and_that_leaves_no_trace_beside_a_timed_run():
    assert "does not rank the database by codes" in run(searcher("s", FITS), "--scores-only")
    assert not log()
    run("./s", "-k", 10)
    assert exported().status.tolist() == ["ok"]


@pytest.mark.parametrize("option", [["-k", 5], ["--set", "pool=50"], ["--score", "ids"], ["--metric", "recall"]])
def test_scores_only_refuses_what_needs_a_search(option):
    assert re.search("no effect|not a score of a ranking", run(hasher("h"), "--scores-only", *option, status=2))


def test_a_stream_has_the_scores_of_its_codes_at_each_step_and_they_join_a_timed_run():
    arguments = ("run", "--local", "-a", "ibl", "-d", "digits-stream")
    hashbench(*arguments, "--scores-only")
    alone = exported()
    assert "mAP" in hashbench("table")
    hashbench(*arguments)
    hashbench(*arguments, "--score", "map", "--results", "apart")
    assert (
        exported()["map@1000"].tolist()
        == alone["map@1000"].tolist()
        == exported("--results", "apart")["map@1000"].tolist()
    )
    assert alone["map"].nunique() == len(alone) > 3


def test_scores_only_results_are_published_whole_and_shown_on_the_site():
    run(hasher("h"), "--scores-only", "--metric", "wmap@20", "--seeds", 2)
    hashbench("publish", "-o", "tables")
    assert hashbench("table", "--metric", "wmap@20", "--results", "tables") == hashbench("table", "--metric", "wmap@20")
    hashbench("plot", "--figure", "pr", "--results", "tables")
    assert exported("--table", "summary")["wmap@20"].item() == pytest.approx(exported()["wmap@20"].mean())
    hashbench("site")
    assert f"{exported()['map'].mean():.3f} ±" in Path("site/dataset-data.html").read_text()
    assert json.loads(next(Path("results").rglob("codes.json")).read_text())["curves"]["recall"][-1] == 1


def test_weighted_and_asymmetric_codes_are_exported_with_what_ranks_them():
    for name in ("ibl", "posterior"):
        run(name, "--scores-only", "--set", "bits=32")
        hashbench("codes", "--local", "-a", name, "-d", "data.hdf5", "--set", "bits=32", "-o", f"{name}.mat")
    expected, ibl, posterior = exported().set_index("algorithm")["map"], loadmat("ibl.mat"), loadmat("posterior.mat")
    arrays = (ibl[name] for name in ("query_codes", "base_codes", "query_labels", "base_labels"))
    assert evaluate(*arrays, weights=ibl["weights"])["map"] == pytest.approx(expected["ibl"])
    head, nibbles = np.split(posterior["base_codes"], [16], axis=1)
    costs = posterior["query_head_costs"][:, head @ (1 << np.arange(16))]
    for piece, values in enumerate((nibbles.reshape(-1, 4, 4) @ (1 << np.arange(4))).T):
        costs += posterior["query_costs"][:, piece, values]
    relevant = posterior["query_labels"] == posterior["base_labels"].T
    assert np.mean([*map(average_precision_score, relevant, -costs, strict=True)]) == pytest.approx(
        expected["posterior"], abs=1e-3
    )


def test_a_plugins_kernels_are_compiled_for_its_first_worker_alone(runner):
    source = f"""
from hashbench.search.compiled import kernel

@kernel(int)
def twice(number):
    return 2 * number

print("compiled", len(twice.stats.cache_misses), "gives", twice(4))
{SIGN_BITS}"""
    run(talker(source), "--scores-only", "--seeds", 3, runner=runner)
    assert sorted(re.findall(r"compiled (\d) gives 8", log())) == ["0", "0", "1"]
