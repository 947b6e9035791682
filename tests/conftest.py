import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from huggingface_hub import constants as hub_constants
from hypothesis import settings

from hashbench.errors import InputError
from hashbench.runners.docker import DockerRunner
from hashbench.sources.images.models import model_folder
from support import ROOT, STARTED, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=120, database=None)
settings.load_profile("seeded")
OTHER_ENGINES = [pytest.param(name, marks=pytest.mark.engines) for name in ("podman", "apptainer")]
SHARED = ROOT.parent / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "engine" in item.fixturenames or any(isinstance(value, str) and value == "docker" for value in parameters):
            item.add_marker(pytest.mark.docker)


@pytest.fixture(scope="session", autouse=True)
def common(tmp_path_factory):
    """A folder for the whole session, over all its processes. It holds the cache."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["HASHBENCH_HOME"] = str(folder / "home")
    for name in ("HASHBENCH_SOURCES", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):  # with a token, ImageNet would be fetched
        os.environ.pop(name, None)
    os.environ.update(HF_TOKEN_PATH=str(folder / "no-token"), HF_HUB_CACHE=str(folder / "hub"))
    hub_constants.HF_HUB_ETAG_TIMEOUT = min(hub_constants.HF_HUB_ETAG_TIMEOUT, 300)  # its client refuses a huge one
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(hub_constants.HF_HUB_ETAG_TIMEOUT)
    hub_constants.HF_TOKEN_PATH, hub_constants.HF_HUB_CACHE = os.environ["HF_TOKEN_PATH"], os.environ["HF_HUB_CACHE"]
    return folder


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    while STARTED:  # one left by a failed test would keep its core
        STARTED.pop().kill()


@pytest.fixture(scope="session")
def engine(common):
    try:
        return DockerRunner()
    except InputError:
        unavailable("no Docker engine answers")


def _choose(name, request, monkeypatch):
    """The arguments that choose a runner. The others start from an archive of Docker's base image, if there is one."""
    if name == "docker":
        request.getfixturevalue("engine")
    elif name != "local":
        if not shutil.which(name):
            unavailable(f"there is no {name} command")
        if archive := os.environ.get("HASHBENCH_TEST_ARCHIVE"):
            monkeypatch.setenv("HASHBENCH_BASE_IMAGE", archive)
    return ["--runner", name]


@pytest.fixture(params=["local", "docker"])
def runner(request, monkeypatch):
    return _choose(request.param, request, monkeypatch)


@pytest.fixture(params=["docker", *OTHER_ENGINES])
def container(request, monkeypatch):
    return _choose(request.param, request, monkeypatch)


@pytest.fixture(params=["local", "docker", *OTHER_ENGINES])
def any_runner(request, monkeypatch):
    return _choose(request.param, request, monkeypatch)


@pytest.fixture(scope="session")
def real_data(common):
    """A sources folder of real collections, with 8,000 CIFAR-10 images beside them."""
    if not SHARED.is_dir():
        pytest.skip("the real datasets are not beside this checkout")
    folder = common / "real"
    with FileLock(common / "real.lock"):
        if not folder.exists():
            subprocess.run([sys.executable, SHARED / "unpack.py", folder], check=True)
            subprocess.run(["tar", "-xf", SHARED / "cifar10_images_8k.tar.gz", "-C", folder], check=True)
    return folder


@pytest.fixture
def sources(real_data, monkeypatch):
    monkeypatch.setenv("HASHBENCH_SOURCES", str(real_data))
    return real_data


@pytest.fixture(scope="session")
def backbones(common):
    try:
        return [model_folder(name) for name in ("resnet-18", "resnet-50", "dinov2-small")]
    except InputError as error:
        unavailable(str(error))
