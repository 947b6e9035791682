import json
import os
import shutil
from pathlib import Path
from platform import node
from threading import Event

import docker
import psutil
import pytest

from hashbench.paths import home
from hashbench.runners import apptainer, podman
from hashbench.runners.base import OWNER_LABEL, Launch
from hashbench.runners.docker import DockerRunner
from hashbench.runners.machine import claim_core
from support import QUERY, collection, exported, hashbench, searcher, start, wait_for

LOOKS_AROUND = """
def look(self, moment, batch=None):
    from pathlib import Path
    files = [path for path in Path("/input").rglob("*") if path.is_file()]
    arrays = [np.load(path) for path in files]
    status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
    mounts = [line.split() for line in open("/proc/mounts")]
    places = ("/", "/opt", "/plugin", "/input/0", "/opt/hashbench/kernels", *map(str, files))
    seen = {
        "feature rows": sum(len(a) for a in arrays if a.ndim == 2),
        "other values": sum(a.size for a in arrays if a.ndim != 2),
        "interfaces": [line.split(":")[0].strip() for line in open("/proc/net/route").readlines()[1:]],
        "user": os.getuid(),
        "may gain privileges": status["NoNewPrivs"] != "1",
        "host's files": [place for place in HOST if os.path.exists(place)],
        "host's processes": any("pytest" in path.read_text() for path in Path("/proc").glob("[0-9]*/cmdline")),
        "capabilities": int(status["CapEff"], 16) + int(status["CapBnd"], 16),
        "writable": [place for place in places if os.access(place, os.W_OK)],
        "mounted": sorted(m[1] for m in mounts if not m[1].startswith(("/proc", "/sys", "/dev", "/etc", "/input"))),
        "socket": os.path.exists("/var/run/docker.sock") or "DOCKER_HOST" in os.environ,
        "plugin": sorted(os.listdir("/plugin")),
    }
    import json
    print(json.dumps(seen))
    raise RuntimeError(moment)
"""
OWN_MOUNTS = {
    "docker": set(),
    "podman": {"/run/.containerenv"},
    "apptainer": {"/var/tmp", "/plugin", "/opt/hashbench/kernels", "/opt/hashbench/package/hashbench"},
}


@pytest.mark.parametrize(
    ("dataset", "moment", "rows", "labels"),
    [
        ("digits", "fit", 1438, 145),
        ("digits", "fit", 1438, 0),
        ("digits-stream", "fit", 500, 50),
        ("digits-stream", "chunk", 500, 50),
    ],
)
def test_a_container_sees_only_what_the_protocol_allows_by_then(container, dataset, moment, rows, labels):
    looks = LOOKS_AROUND.replace("in HOST", f"in {[str(Path.cwd()), str(home('')), __file__]}")
    supervision = "supervision: labels" if labels else ""
    spy = searcher("spy", looks + f"def {moment}(self, batch):\n    self.look('{moment}')", supervision)
    collection(spy / "mine.hdf5")
    hashbench("run", "-a", "exact", "-d", dataset, "--local", cwd=spy)  # results inside the plugin's own folder
    hashbench("run", "-a", spy, "-d", dataset, *container, status=1, env={"APPTAINER_BIND": str(Path.cwd())})
    log = json.loads(next(Path("results").rglob("failure.json")).read_text())["log"]
    seen = json.loads(log.splitlines()[0])
    assert set(seen.pop("mounted")) - {"/", "/tmp"} <= OWN_MOUNTS[container[1]]
    assert seen == {
        "feature rows": rows,
        "other values": 2 * labels,  # the labelled rows' numbers, and their labels
        "interfaces": [],
        "user": os.getuid() if "apptainer" in container else 65534,
        "may gain privileges": False,
        "host's files": [],
        "host's processes": False,
        "capabilities": 0,
        "writable": [],
        "socket": False,
        "plugin": ["module.py"],
    }


def test_the_host_never_imports_a_plugin_of_a_container(container, tmp_path):
    folder = searcher("marks", f"if os.path.isdir({str(tmp_path)!r}): open({str(tmp_path / 'mark')!r}, 'w')")
    hashbench("run", "-a", folder, "-d", "digits", "-k", 1, *container)
    assert exported().status.tolist() == ["ok"]
    assert not (tmp_path / "mark").exists()


def test_a_container_has_its_limits_and_is_removed(engine):
    process = start(
        "run", "-a", searcher("limited", "def fit(self, batch): time.sleep(600)"), "-d", "digits", "--memory", 1
    )

    def containers():
        """This run's alone: a build has containers too, which come and go."""
        return engine.client.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={process.pid}@{node()}"})

    wait_for(lambda: any(container["State"] == "running" for container in containers()))
    limits = engine.client.api.inspect_container(containers()[0])["HostConfig"]
    process.terminate()
    assert process.wait() == 130
    assert (limits["Memory"], limits["MemorySwap"], limits["PidsLimit"]) == (2**30, 2**30, 256)
    assert (limits["NetworkMode"], limits["ReadonlyRootfs"], limits["CpusetCpus"].isdigit()) == ("none", True, True)
    assert not containers()


@pytest.mark.parametrize("dropped", ["cpuset_cpus", "mem_limit"])
def test_what_an_engine_discards_is_made_good_or_recorded(engine, monkeypatch, dropped):
    create = docker.models.containers.ContainerCollection.create

    def create_without(containers, image, **options):
        return create(containers, image, **options | {dropped: None, "memswap_limit": None})

    monkeypatch.setattr(docker.models.containers.ContainerCollection, "create", create_without)
    hashbench(
        "run",
        "-a",
        searcher("looks", QUERY.format("self.note = len(os.sched_getaffinity(0))")),
        "-d",
        "digits",
        "-k",
        1,
    )
    limits = recorded_limits()
    assert ("memory_bytes" in limits, limits["pinned"]) == (dropped != "mem_limit", 1)
    assert str(exported().notes.item()) == (
        "1; the engine did not apply the memory limit" if dropped == "mem_limit" else "1"
    )


def recorded_limits():
    return json.loads(next(Path("results").rglob("*.json")).read_text())["worker"]["limits"]


def test_each_engine_enforces_the_limits_that_it_records(container):
    counts = """
    def fit(self, batch):
        import threading
        self.x, started, done = batch.x, 0, threading.Event()
        threading.stack_size(1 << 16)
        try:
            for started in range(1, 301):
                threading.Thread(target=done.wait).start()
        except RuntimeError:
            pass
        done.set()
        self.note = f"{len(os.sched_getaffinity(0))} {started > 256} {os.getuid() == 65534}"
    """
    hashbench("run", "-a", searcher("counts", counts), "-d", "digits", "-k", 1, "--memory", 0.5, *container)
    limits, row = recorded_limits(), exported().iloc[0]
    assert row.notes == f"1 {'processes' not in limits} {bool(limits['own_user'])}"
    assert (limits["memory_bytes"], limits["no_network"], row.machine.endswith(container[1])) == (2**29, 1, True)
    greedy = searcher("greedy", "def fit(self, batch):\n    self.x = np.ones(1 << 27)\n    time.sleep(30)")
    hashbench("run", "-a", greedy, "-d", "digits", "--memory", 0.5, "--results", "other", *container, status=1)
    assert exported("--results", "other").status.tolist() == ["oom"]


def test_a_container_ends_with_a_harness_that_is_killed(container):
    name = f"mark{os.getpid()}"
    waits = f"def fit(self, batch):\n    open('/proc/self/comm', 'w').write({name!r})\n    time.sleep(600)"
    process = start("run", "-a", searcher("waits", waits), "-d", "digits", *container)

    def is_running():
        return any(
            own.info["name"] == name and own.info["status"] != "zombie"
            for own in psutil.process_iter(["name", "status"])
        )

    wait_for(is_running, 400)
    process.kill()
    wait_for(lambda: not is_running(), 20)


@pytest.mark.engines
@pytest.mark.parametrize("container", ["apptainer"], indirect=True)
def test_apptainer_says_when_the_system_gives_it_no_network_of_its_own(container, monkeypatch):
    monkeypatch.setattr(apptainer, "_NO_NETWORK", ["--an-option-that-is-refused"])
    hashbench("run", "-a", "exact", "-d", "digits", "-k", 1, *container)
    assert (recorded_limits()["no_network"], exported().notes.item()) == (
        0,
        "the engine could not take the network away",
    )


def test_rootless_podman_is_asked_only_for_what_it_has_been_delegated():
    host = {"cgroupVersion": "v2", "security": {"rootless": True}, "cgroupControllers": ["memory", "pids"]}
    options, limits = podman._granted(
        host | {"idMappings": {"uidmap": [{"size": 1}]}}, Launch(None, Path(), [], [3], 99)
    )
    assert options == ["--memory=99", "--memory-swap=99", "--pids-limit=256"]
    assert (limits["memory_bytes"], limits["own_user"]) == (99, False)


def test_snaps_docker_and_selinux_get_the_options_that_they_need(engine, monkeypatch):
    info = engine.info | {
        "DockerRootDir": "/var/snap/docker/common/var-lib-docker",
        "SecurityOptions": ["name=selinux"],
    }
    create, made = docker.models.containers.ContainerCollection.create, []
    monkeypatch.setattr(docker.DockerClient, "info", lambda self: info)
    monkeypatch.setattr(
        docker.models.containers.ContainerCollection,
        "create",
        lambda *a, **options: made.append(create(*a, **options)) or made[0],
    )
    hashbench("run", "-a", "exact", "-d", "digits", "-k", 1)
    granted = made[0].attrs["HostConfig"]
    assert not granted["SecurityOpt"] and not recorded_limits()["no_new_privileges"]
    assert len(granted["Binds"]) == 2 and all(bind.endswith(":ro,z") for bind in granted["Binds"])


def test_a_daemon_without_the_users_rights_can_reach_a_jobs_inputs():
    looks = QUERY.format("self.note = [oct(os.stat(up).st_mode)[-3:] for up in ('..', '../..')]")
    hashbench("run", "--local", "-a", searcher("looks", looks), "-d", "digits", "-k", 1)
    assert exported().notes.item() == "['700', '711']"


def test_capacity_comes_from_the_engine(engine, monkeypatch):
    info = engine.client.info() | {"NCPU": 777, "MemTotal": 2**31}
    monkeypatch.setattr(docker.DockerClient, "info", lambda self: info)
    assert (len(DockerRunner().cores), DockerRunner().memory) == (777, 2**31)


def test_two_jobs_never_share_a_core():
    never = Event()
    with claim_core([1001, 1000], never) as first, claim_core([1001, 1000], never) as second:
        assert (first, second) == ([1001], [1000])


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="it shows the request by its being refused")
def test_gpus_are_asked_of_the_engine(engine):
    assert "[[gpu]]" in hashbench("run", "-a", "exact", "-d", "digits", "--gpus", "all", status=1)


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="it needs a machine without a GPU")
def test_a_job_that_would_fall_back_to_the_processor_is_refused():
    assert "no CUDA device" in hashbench("run", "--local", "-a", "exact", "-d", "digits", "--gpus", "all", status=1)
    assert set(exported().status) == {"error"}
