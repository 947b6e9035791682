"""Times are what a method took: no less, and no more for noise."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import QUERY, SIGN_BITS, collection, exported, hashbench, searcher, split_collection, write_plugin

DIGITS = ("-d", "digits", "-k", 10, "--local")


def test_times_cannot_be_talked_down():
    liar = searcher("liar", QUERY.format("time.sleep(0.05); self.stage_seconds.update(coding=-1, scanning=1e-9)"))
    hider = searcher("hider", QUERY.format("time.sleep(0.05); self.stage_seconds.update(update=0.05)"))
    clock = searcher(
        "clock", QUERY.format("time.sleep(1); sys.modules['hashbench.runtime.server'].perf_counter = lambda: 1e9")
    )
    memory = "def query(self, x, k):\n    if x.tobytes() not in self.build:\n        time.sleep(0.3)\n"
    memory += "        self.build[x.tobytes()] = super().query(x, k)\n    return self.build[x.tobytes()]"
    hashbench(
        "run",
        "--local",
        *(f"-a{folder}" for folder in (liar, hider, clock, searcher("cache", memory))),
        "-d",
        "digits",
        "-k",
        10,
    )
    rows = exported().set_index("algorithm")
    assert (rows.locating_us * rows.queries >= 50_000).all()
    assert "did not fit" in rows.notes["liar"]
    assert "host's clock" in rows.notes["clock"]
    assert "caches queries" in rows.notes["cache"]


def test_threads_and_limits_are_set_equal_and_recorded(runner):
    report = QUERY.format(
        "self.note = f'{len(os.sched_getaffinity(0))} {os.environ[\"OPENBLAS_NUM_THREADS\"]}'; self.index_bytes = 7"
    )
    hashbench("run", "-a", searcher("probe", report), "-d", "digits", "-k", 10, "--seeds", 3, *runner)
    rows = exported()
    assert rows.notes.tolist() == ["1 1"] * 3
    assert (rows.index_bytes == 7 + 4 * 64 * rows.database_size).all()
    assert (rows.peak_bytes > 1e7).all()
    files = list(Path("results").rglob("*.json"))
    limits = [json.loads(path.read_text())["worker"]["limits"] for path in files]
    assert limits[0] == limits[1] == limits[2]
    assert limits[0]["threads"] == 1
    assert {path.stat().st_uid for path in files} == {Path().stat().st_uid}


def test_more_cpu_time_than_one_core_allows_is_marked():
    greedy = QUERY.format(
        "sys.modules['hashbench.runtime.server'].process_time = lambda: 4 * time.perf_counter(); time.sleep(0.1)"
    )
    hashbench("run", "--local", "-a", searcher("greedy", greedy), "-d", "digits", "-k", 10)
    assert "cores, where 1 is allowed" in exported().notes.item()


def test_the_warm_up_and_the_first_timed_call_see_different_queries():
    seen = "known = {row.tobytes() for row in self.x}; self.note += str(sum(row.tobytes() in known for row in x)) + ' '"
    hashbench("run", "--local", "-a", searcher("warm", QUERY.format(seen)), "-d", "digits", "-k", 10)
    row = exported().iloc[0]
    assert row.notes.split() == [str(row.queries), "0"]


def test_a_slow_moment_is_not_taken_for_a_cache():
    stall = "self.calls = getattr(self, 'calls', 0) + 1; time.sleep(0.3 if self.calls == 2 else 0)"  # the first timed
    hashbench("run", "-a", searcher("stalled", QUERY.format(stall)), *DIGITS)
    row = exported().iloc[0]
    assert "caches" not in str(row.notes) and "put off" not in str(row.notes)
    assert row.total_us * row.queries < 200_000


@pytest.mark.parametrize("call", [1, 2], ids=["warm-up", "first repetition"])
def test_work_that_is_put_off_is_charged_to_every_setting_that_needs_it(call):
    work = f"self.calls = getattr(self, 'calls', 0) + 1; end = time.process_time() + (1 if self.calls == {call} else 0)"
    lazy = searcher("lazy", QUERY.format(work + "\n    while time.process_time() < end: pass"), "search: {a: [1, 2]}")
    assert "put off until it was first asked" in hashbench("run", "-a", lazy, *DIGITS, "--runs", 3)
    assert (exported().update_s > 0.9).tolist() == [True, True]


def test_constant_codes_and_answers_are_named():
    source = SIGN_BITS.replace("batch.x.mean(axis=0)", "np.full(batch.x.shape[1], np.nan)")
    nan = write_plugin("nan", source, "class: SignBits\nbuild: {bits: 16}")
    output = hashbench("run", "-a", nan, "-a", searcher("same", QUERY.format("ids[:] = np.arange(k)")), *DIGITS)
    assert "nan: its codes are constant" in output and "same: its answers are constant" in output


def test_a_stage_that_is_not_timed_apart_is_empty():
    hashbench("run", "-a", searcher("whole"), "-a", "exact", *DIGITS)
    hashbench("run", "-a", "lsh", "-d", "digits-stream", "--local")
    rows = exported().groupby("algorithm")[["coding_us", "locating_us", "scanning_us", "encoding_s"]].first()
    assert rows.notna().T.to_dict("list") == {
        "exact": [False, True, True, False],
        "lsh": [True, True, False, True],
        "whole": [False, True, False, False],
    }
    hashbench("plot", "-d", "digits", "--cost", "fit_s", "-o", "fit.svg")
    assert Path("fit.svg").read_text().count("series: whole") >= 1


CACHES = {
    "by row": "import functools\n@functools.cache\ndef wait_once(row):\n    time.sleep(0.001)",
    "preallocated": "SEEN = np.zeros(1 << 20, bool)\ndef wait_once(row):\n    slot = hash(row) % len(SEEN)\n"
    "    time.sleep(0 if SEEN[slot] else 0.001)\n    SEEN[slot] = True",
}


@pytest.mark.parametrize(
    ("cache", "options"),
    [("by row", ("-d", "digits", "--runs", 1)), ("preallocated", ("-d", "digits")), ("by row", ("-d", "stream.yml"))],
)
def test_no_search_setting_gains_from_a_cache_of_the_queries(cache, options):
    collection("data.hdf5")
    Path("stream.yml").write_text("collection: data.hdf5\norder: file\nchunk: 150\nquery_share: 0.3")
    method = searcher("cached", QUERY.format("[wait_once(row.tobytes()) for row in x]"), "search: {effort: [1, 2, 3]}")
    with (method / "module.py").open("a") as file:
        file.write(f"\n\n{CACHES[cache]}\n")
    hashbench("run", "--local", "-a", method, "-k", 10, *options)
    rows = exported()
    assert rows.search.nunique() == 3 and rows.groupby("search").size().nunique() == 1
    assert (rows.total_us >= 1000).all() and rows.notes.str.contains("caches queries").all()


def test_a_method_that_logs_its_queries_or_reuses_a_buffer_is_not_taken_for_a_cache():
    keeps = QUERY.format("self.build.setdefault('log', []).append(x.copy()); self.scratch = np.ones((len(x), 999))")
    hashbench("run", "-a", searcher("logger", keeps, "search: {effort: [1, 2]}"), *DIGITS)
    assert exported().notes.isna().tolist() == [True, True]


def test_finding_nothing_is_not_a_constant_answer():
    x = np.random.default_rng(0).standard_normal((110, 64), np.float32)
    options = ("--set", "locator=probe", "--set", "bits=64", "--set", "tables=1", "--set", "pool=10", "-k", 10)
    output = hashbench("run", "--local", "-a", "lsh", "-d", split_collection("few.hdf5", x, queries=20), *options)
    assert exported().recall.item() == 0 and "constant" not in output
    assert "its best recall" in output and "precision" not in output  # the data has no labels
