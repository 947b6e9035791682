"""A long run survives anything: nothing finished is lost, nothing stays running, and the rest is done next time."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path
from unittest.mock import ANY

import psutil
import pytest

from hashbench.results.contents import read_contents
from hashbench.results.table import load_results
from support import ROOT, exported, hashbench, searcher, start, wait_for

PAUSES = "def query(self, x, k, n):\n    time.sleep(0.005 if n >= 0 else 600)\n    return super().query(x, k)"


def long_run(settings, *more):
    plugin = searcher("steady", PAUSES, f"search: {{n: {list(range(settings))}}}")
    return ("run", "-a", plugin, "-d", "digits", "-k", 5, "--runs", 1, *more)


def finished():
    return {path: path.read_bytes() for path in Path("results").rglob("?" * 16 + ".json")}


def workers(parent):
    """The processes of a run's workers, under either runner."""
    found = []
    for process in psutil.process_iter(["cmdline", "status", "cwd"]):
        if "hashbench.runtime" in (process.info["cmdline"] or ()) and process.info["status"] != psutil.STATUS_ZOMBIE:
            try:
                mounts = Path(f"/proc/{process.pid}/mountinfo").read_text()
            except OSError:
                continue
            if f"scratch/{parent}@" in mounts + (process.info["cwd"] or ""):
                found.append(process)
    return found


def test_sigkill_at_random_moments(runner):
    """Thirteen trials under each runner."""
    rng, arguments, kept = random.Random(0), long_run(200, *runner), {}
    for trial in range(13):
        process = start(*arguments)
        if trial % 2:
            time.sleep(rng.uniform(0, 1.5))
        else:
            wait_for(lambda before=kept: len(finished()) > len(before))
            assert workers(process.pid)
            time.sleep(rng.uniform(0, 0.08))
        process.kill()
        process.communicate()
        wait_for(lambda: not workers(process.pid), 10)  # noqa: B023
        assert kept.items() <= finished().items()
        kept = finished()
        assert not read_contents(Path("results")).damaged
    assert "interrupted" in exported().dropna(subset="message").message.item()
    hashbench(*arguments)
    assert kept.items() <= finished().items()
    assert exported().status.tolist() == ["ok"] * 200
    assert not list(Path("results").rglob("*.partial"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_stuck_in_compiled_code_ends_with_the_harness(runner, how):
    stuck = searcher("stuck", "def fit(self, batch):\n    import ctypes\n    ctypes.PyDLL(None).sleep(600)")
    process = start("run", "-a", stuck, "-d", "digits", *runner)
    wait_for(lambda: len(workers(process.pid)) == 2)
    time.sleep(1)
    assert load_results().status.tolist() == ["running"]
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=30)[0]
    assert process.returncode == (130 if how == signal.SIGINT else -9)
    wait_for(lambda: not workers(process.pid), 10)
    assert load_results()[["status", "message"]].to_numpy().tolist() == [["error", ANY]]


def test_an_interruption_stays_on_record_while_only_other_settings_are_asked_for():
    process = start(*long_run(1, "--local", "--set", "n=0,-1"))
    wait_for(finished)
    process.kill()
    process.communicate()
    for settings, statuses in ((1, ["error", "ok"]), (2, ["error", "ok", "ok"])):
        hashbench(*long_run(settings, "--local"))
        assert exported().status.tolist() == statuses


def test_two_runs_share_one_results_folder():
    runs = [start(*long_run(20, "--local", "--seeds", 3)) for _ in range(2)]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sum(output.count("] ok ") for output in outputs) == 3
    assert exported().status.tolist() == ["ok"] * 60


def test_a_full_disk_stops_the_run_and_loses_nothing():
    Path("results").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100k", "none", "results"]).returncode:
        pytest.skip("a small file system needs root")
    try:
        output = hashbench(*long_run(40, "--local"), status=1)
        assert "No space left on device" in output
        assert "Traceback" not in output
        kept = finished()
        assert kept
        subprocess.run(["mount", "-o", "remount,size=10m", "results"], check=True)
        hashbench(*long_run(40, "--local"))
        assert kept.items() <= finished().items()
        assert exported().status.tolist() == ["ok"] * 40
    finally:
        subprocess.run(["umount", "results"], check=True)


@pytest.mark.alone
def test_a_restart_of_the_engine(engine):
    if not (folder := os.environ.get("HASHBENCH_TEST_ENGINE")):
        pytest.skip("it restarts the engine, so it needs the private one that .ci/run starts")
    process = start(*long_run(20, "--set", "n=0,1,2,-1"))  # the last does not end
    wait_for(lambda: len(finished()) == 3)
    script = ROOT / "install" / "offline-engine.sh"
    subprocess.run([script, "stop", folder], check=True)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode == 1
    kept = finished()
    subprocess.run([script, "start", folder], check=True, stdout=subprocess.DEVNULL)
    hashbench(*long_run(20))
    assert kept.items() <= finished().items()
    assert exported().status.tolist() == ["error"] + ["ok"] * 20  # the setting that never ends is still missing
    assert not engine.client.containers.list(all=True)
