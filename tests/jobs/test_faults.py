"""A plugin cannot spoil a score, a time or another job."""

import json
import resource
from functools import partial
from pathlib import Path

import pytest

from support import QUERY, exported, hashbench, in_new_process, searcher

FAULTS = {
    "raises": (QUERY.format("print('last words'); raise KeyError('oops')"), "error", "KeyError: 'oops'"),
    "exits": (QUERY.format("os._exit(0)"), "error", "exited with status 0"),
    "segfaults": (QUERY.format("import ctypes; ctypes.string_at(0)"), "error", "signal 11"),
    "unparsable": ("def (", "error", "SyntaxError"),
    "scales-base": ("def fit(self, batch):\n    x = batch.x\n    x *= 0", "error", "read-only"),
    "scales-queries": (QUERY.format("x *= 0"), "error", "read-only"),
    "repeats-id": (QUERY.format("ids[:] = ids[:, :1]"), "invalid", "twice"),
    "far-id": (QUERY.format("ids[0, 0] += 2**32"), "invalid", "outside the database"),
    "short": (QUERY.format("ids = ids[:, 1:]"), "invalid", "shape"),
    "floats": (QUERY.format("ids = ids + 0.5"), "invalid", "integer ids"),
    "floods": (QUERY.format("while True: print('x' * 1_000_000)"), "error", "printed more than"),
    "garbles": (QUERY.format("os.write(4, b'\\x05\\0\\0\\0hello')"), "invalid", "malformed"),
    "hoards": (
        QUERY.format("kept = [np.ones(2**24) for _ in range(10)]; time.sleep(60)"),
        "oom",
        "0.5 GiB; raise --memory",
    ),
    "declines": (QUERY.format("raise Skip('not today')"), "skipped", "not today"),
    "chatters": (QUERY.format("print('{}'); os.write(1, b'noise'); assert not sys.stdin.read()"), "ok", ""),
}


def test_each_faulty_plugin_fails_alone_with_its_reason(runner):
    plugins = [f"-a{searcher(name, body)}" for name, (body, _, _) in FAULTS.items()]
    output = hashbench("run", *plugins, "-a", "exact", "-d", "digits", "-k", 10, "--memory", 0.5, *runner, status=1)
    rows = exported().fillna({"message": ""}).set_index("algorithm")
    for name, (_, status, reason) in FAULTS.items():
        assert (name, rows.status[name]) == (name, status)
        assert reason in rows.message[name]
    assert rows.recall["exact"] == rows.recall["chatters"] == 1
    assert "last words" in json.loads(next(Path("results/digits/raises").glob("*/failure.json")).read_text())["log"]
    assert "16 jobs" in output


def test_a_timeout_keeps_the_finished_points_and_the_next_run_does_what_is_missing(runner):
    slow = searcher("slow", QUERY.format("time.sleep(search['pause'])"), "search: {pause: 0}")
    arguments = ("run", "-a", slow, "-d", "digits", "-k", 10, "--runs", 1, *runner)
    hashbench(*arguments, "--set", "pause=0,600", "--timeout", 5, status=1)
    assert sorted(exported().status) == ["ok", "timeout"]
    (first,) = [path for path in Path("results").rglob("*.json") if path.name != "failure.json"]
    before = first.read_bytes()
    hashbench(*arguments, "--set", "pause=0,0.01")
    assert exported().status.tolist() == ["ok", "ok", "timeout"]
    assert first.read_bytes() == before


def test_on_a_stream_future_ids_are_invalid_and_decline_shows(runner):
    early = searcher("early", QUERY.format("ids[0, 0] = len(self.x)"))
    fading = searcher("fading", QUERY.format("ids[:, k - k * self.steps // 7 :] = -1"))
    hashbench("run", "-a", early, "-a", fading, "-d", "digits-stream", "--score", "recall", *runner, status=1)
    rows = exported()
    assert rows[rows.algorithm == "early"].status.tolist() == ["invalid"]
    assert rows[rows.algorithm == "fading"].recall.tolist() == pytest.approx(
        [1 - step / 7 for step in range(8)], abs=0.02
    )


def test_a_crash_is_noticed_though_the_plugins_child_lives_on():
    forks = searcher("forks", QUERY.format("os._exit(3) if os.fork() else time.sleep(600)"))
    assert "exited with status 3" in hashbench("run", "--local", "-a", forks, "-d", "digits", "--timeout", 60, status=1)


def test_open_files_do_not_grow_with_the_steps():
    Path("long.yml").write_text("collection: digits\nsteps: 300\nchunk: 20\nqueries: 5\nclasses: [{count: 3}]")
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (128, 128))
    in_new_process("run", "--local", "-a", "lsh", "-d", "long.yml", "-k", 5, preexec_fn=few_files)
    assert exported().status.tolist() == ["ok"] * 300
