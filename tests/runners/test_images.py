"""Building images, and the same scores from every engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hashbench.catalogue.datasets import load_dataset
from hashbench.catalogue.methods import load_method
from hashbench.jobs.plan import Request, plan
from hashbench.results.table import SCORES
from hashbench.runners import apptainer, make_runner, recipes
from hashbench.runners.docker import DockerRunner
from hashbench.runners.images import BuildFailed
from hashbench.runners.recipes import LABEL, ImageSource, Recipes, write_context
from hashbench.runners.stages import read_stages
from support import ONE_SETTING, ROOT, exported, hashbench, hasher, searcher, tar, wheel, write_files


@pytest.mark.engines
@pytest.mark.parametrize("container", ["podman", "apptainer"], indirect=True)
def test_the_scores_are_those_of_docker(engine, container):
    arguments = (
        "run",
        "-a",
        "ibl",
        "-a",
        "hnswlib",
        "-a",
        hasher("mine"),
        "-d",
        "digits",
        "-d",
        "digits-stream",
        *ONE_SETTING,
    )
    hashbench(*arguments, *container)
    hashbench(*arguments, "--results", "docker", env={"HASHBENCH_BASE_IMAGE": engine.recipes.source.base_image})
    columns = ["algorithm", "dataset", "status", *SCORES]
    ours, dockers = (
        exported(*own)[columns].sort_values(columns, ignore_index=True) for own in ((), ("--results", "docker"))
    )
    assert (ours.status == "ok").sum() > 20
    pd.testing.assert_frame_equal(ours, dockers, check_exact=True)
    assert re.search(r"images built .*hnswlib.*ibl", hashbench("doctor").partition(container[1].capitalize())[2])


def test_ready_jobs_run_before_a_build_which_is_logged_and_leaves_no_second_copy(engine, tmp_path):
    hashbench("install", "-a", "exact")
    name = f"own{os.getpid()}"
    write_files(wheel(name, "1"), "wheels")
    write_files({"requirements.txt": name}, searcher("needy"))
    wheels = {"HASHBENCH_WHEELHOUSE": str(tmp_path / "wheels")}
    output = hashbench("run", "-a", "needy", "-a", "exact", "-d", "digits", "-k", 1, env=wheels)
    log = re.search(r"needy: building an image; its log is (.+libraries-(\w+)\.log)", output)
    assert output.index("ok      exact") < log.start() < output.index("ok      needy")
    assert f"Successfully installed {name}-1" in Path(log[1]).read_text()
    assert not engine.client.api.images(all=True, filters={"label": f"{LABEL}=stage-of-hashbench-libraries:{log[2]}"})

    source = ImageSource(engine.recipes.source.base_image, wheels["HASHBENCH_WHEELHOUSE"])
    write_context(DockerRunner(source=source).recipes.get_library_layers(load_method("needy"))[-1], Path("rebuild"))
    assert f"{name}==1" in Path("rebuild/constraints.txt").read_text().split()  # a rebuild installs the same version


def plan_job_key(method, runner):
    return plan(Request([load_method(str(method))], [load_dataset("digits")]), runner)[0].info.key


def test_moving_the_tag_of_the_base_image_gives_new_jobs(engine):
    keys, source = [], ImageSource(f"moving:{os.getpid()}", None)
    for content in (b"first", b"second"):
        engine.client.api.import_image_from_data(tar({"file": content}), *source.base_image.split(":"))
        keys += [plan_job_key("exact", DockerRunner(source=source)) for _ in range(2)]
    assert keys[0] == keys[1] != keys[2] == keys[3]


@pytest.mark.engines
@pytest.mark.parametrize("container", ["podman", "apptainer"], indirect=True)
def test_replacing_the_archive_of_the_base_image_gives_new_jobs(container, tmp_path):
    keys = set()
    for content in (b"first", b"second"):
        (tmp_path / "base.tar").write_bytes(content)
        keys.add(plan_job_key("exact", make_runner(container[1], source=ImageSource(str(tmp_path / "base.tar"), None))))
    assert len(keys) == 2


def get_libraries_layer(method, wheelhouse=None, gpu=False):
    return Recipes(ImageSource(None, wheelhouse), gpu, str).get_library_layers(load_method(str(method)))[-1]


def test_an_image_that_may_hold_compiled_code_is_built_for_each_processor(monkeypatch):
    before = {name: get_libraries_layer(name).tag for name in ("lorann", "hnswlib", "faiss-hnsw")}
    monkeypatch.setattr(recipes, "cpu_name", lambda: "another processor")
    assert [name for name, tag in before.items() if get_libraries_layer(name).tag == tag] == ["faiss-hnsw"]


def test_a_build_gets_the_wheels_that_it_needs_and_its_tag_follows_their_content():
    write_files({"requirements.txt": "# a comment\nTop_Level[fast]\n"}, method := searcher("needy"))
    needs = ["indirect; sys_platform == 'linux'", "speedup; extra == 'fast'", "pytest; extra == 'tests'"]
    write_files(wheel("top_level", "1", requires=needs) | wheel("indirect", "1"), "wheels")
    write_files(wheel("speedup", "1") | wheel("pytest", "1") | wheel("unrelated", "1"), "wheels")
    layer = get_libraries_layer(method, "wheels")
    assert [path.name.partition("-")[0] for path in layer.wheels] == ["indirect", "speedup", "top_level"]
    write_files(wheel("unrelated", "2"), "wheels")
    assert get_libraries_layer(method, "wheels").tag == layer.tag
    write_files(wheel("indirect", "1", source="edited = True"), "wheels")
    assert get_libraries_layer(method, "wheels").tag != layer.tag


def test_a_method_gets_the_python_that_it_declares():
    default = (ROOT / ".python-version").read_text().strip()
    for name, version in {"faiss-hnsw": default, "scann": "3.13"}.items():
        base = Recipes(ImageSource(None, None), False, str).get_library_layers(load_method(name))[0]
        assert base.parent == f"docker.io/library/python:{version}-slim"
    assert f"python:{default}-slim" in (ROOT / "install" / "Dockerfile").read_text()
    assert "3.13" in hashbench("check", searcher("old", config="python: 3.11"), "--local", status=2)
    assert "without --local" in hashbench("run", "--local", "-a", "scann", "-d", "digits", status=2)


@pytest.mark.parametrize(("gpu", "version"), [(False, "2.16.0+cpu"), (True, "2.16.0")])
@pytest.mark.parametrize("offline", [False, True])
def test_pytorch_has_cuda_only_for_a_gpu(gpu, version, offline, tmp_path, monkeypatch):
    """What pip would install from a recipe's options, with folders in place of the two indexes."""
    usual, for_cpu = (
        wheel("torch", "2.16.0", requires=["nvidia-cublas"]) | wheel("nvidia_cublas", "1"),
        wheel("torch", "2.16.0+cpu"),
    )
    for folder, wheels in {"index": usual, "cpu/torch": for_cpu, "wheels": usual | for_cpu}.items():
        write_files(wheels, folder)
    monkeypatch.setattr(recipes, "CPU_TORCH", str(tmp_path / "cpu"))
    own = Recipes(ImageSource("any", "wheels" if offline else None), gpu, str)
    layer = own.get_library_layers(load_method("dlbh"))[-1]
    write_context(layer, Path("context"))
    options = [
        *own.get_build_arguments(layer)["PIP_OPTIONS"].split(),
        "--find-links",
        "context/wheels" if offline else "index",
    ]
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "install",
        "--quiet",
        "--dry-run",
        "--ignore-installed",
        "--no-index",
    ]
    report = subprocess.check_output(
        [*pip, "--report", "-", *options, "--constraint", "context/constraints.txt", "torch"],
        env={"PIP_CONFIG_FILE": os.devnull},
    )
    assert json.loads(report)["install"][0]["metadata"]["version"] == version
    assert any(Path("context/wheels").glob("nvidia*")) == (gpu and offline)
    assert layer.tag != Recipes(own.source, not gpu, str).get_library_layers(load_method("dlbh"))[-1].tag


def test_dockers_context_is_followed_and_a_missing_credential_helper_is_no_obstacle(engine, monkeypatch, tmp_path):
    address = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    for name, host in {"wanted": address, "saved": f"unix://{tmp_path}/nothing"}.items():
        subprocess.run(
            ["docker", "context", "create", name, "--docker", f"host={host}"], check=True, capture_output=True
        )
    write_files({"config.json": json.dumps({"currentContext": "saved", "credsStore": "gone"})})
    assert "no Docker engine answers" in hashbench("install", "-a", "exact", status=2)
    monkeypatch.setenv("DOCKER_CONTEXT", "wanted")
    assert DockerRunner().info["ID"] == engine.info["ID"]
    assert "building an image" in hashbench("install", "-a", searcher("new", f"mark = {str(tmp_path)!r}"))


@pytest.mark.parametrize("line", ["ADD a.tar /", "RUN --mount=type=cache,target=/a true", "COPY --from=busybox /a /a"])
def test_what_apptainer_cannot_build_is_named(line):
    with pytest.raises(BuildFailed, match="under Apptainer"):
        read_stages(f"FROM base\n{line}\n".encode(), {})


def test_a_plugins_dockerfile_cannot_start_from_the_users_files(tmp_path):
    layer = get_libraries_layer("hnswlib")
    assert apptainer._resolve_parent(str(tmp_path), layer) == f"docker://{tmp_path}"
    assert apptainer._resolve_parent(f"docker-archive://{tmp_path}", layer).startswith("docker://")


@pytest.mark.parametrize("name", ["podman", "apptainer"])
def test_a_missing_engine_is_named(name):
    assert f"no `{name}` command" in hashbench("run", "--runner", name, "-d", "digits", env={"PATH": ""}, status=2)
