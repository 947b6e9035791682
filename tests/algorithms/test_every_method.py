"""What must hold for each bundled method."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from hashbench import Batch, Hasher, Skip
from hashbench.catalogue.methods import load_method
from hashbench.runtime.engine import Engine
from support import (
    ONE_SETTING,
    build,
    can_build_torch_image,
    clusters,
    exported,
    hashbench,
    own_methods,
    split_collection,
)

METHODS = {name: load_method(name) for name in sorted(own_methods())}
# Methods with the same Dockerfile and requirements run in the same image, but for their own files.
ENVIRONMENTS = {(m.files.get("Dockerfile"), m.files.get("requirements.txt")): name for name, m in METHODS.items()}
IN_CONTAINERS = set(ENVIRONMENTS.values())
ALWAYS_CHECKED = IN_CONTAINERS - {"lorann"} | {"exact", "given", "ibl", "ich", "posterior", "hcoh"}
if not can_build_torch_image():
    IN_CONTAINERS -= {name for name, method in METHODS.items() if b"torch" in method.files.get("requirements.txt", b"")}
IMPORTABLE = sorted(set(METHODS) - {"hnswlib", "symphonyqg", "scann", "lorann", "given"})


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in ALWAYS_CHECKED else pytest.mark.slow) for n in METHODS]
)
def test_each_passes_the_public_check_and_one_of_each_environment_does_so_in_its_container(name, request):
    if name in IN_CONTAINERS:
        request.getfixturevalue("engine")
    report = hashbench("check", name, "--runner", "docker" if name in IN_CONTAINERS else "local")
    assert report.count("ok ") >= 4 + ("stream" in METHODS[name].config.modes)
    assert all("takes no seed" in line for line in report.splitlines() if "skipped" in line)


def answers(name, batch, queries, k):
    config = METHODS[name].config
    method = build(name, **{"epochs": 5} if "epochs" in config.build else {})
    searcher = Engine(method, 0) if isinstance(method, Hasher) else method
    searcher.fit(batch)
    search = {parameter: values[len(values) // 2] for parameter, values in config.search.items()}
    return searcher.query(queries, k, **{"pool": 4 * k} if isinstance(method, Hasher) else search)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("name", sorted(set(IMPORTABLE) - {"posterior", "bihalf"}))  # a shift changes roots and cosines
def test_features_far_from_the_origin_are_searched_as_well_as_those_near_it(name):
    x, labels = clusters(1100, width=32)
    x, recalls = np.round(x * 256) / 256, []  # the shift loses nothing of these
    truth = NearestNeighbors(n_neighbors=10).fit(x[100:]).kneighbors(x[:100], return_distance=False)
    batch = Batch(x[100:], np.arange(100), labels[100:200])
    for shift in (0, 10_000):
        ids = answers(name, replace(batch, x=batch.x + shift), x[:100] + shift, 10)
        recalls.append((ids[:, :, None] == truth[:, None]).any(axis=2).mean())
    assert recalls[1] > recalls[0] - 0.05


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [1, 8, 40])
@pytest.mark.parametrize("name", IMPORTABLE)
def test_a_tiny_base_is_searched_or_skipped(name, size):
    x, labels = clusters(size + 3)
    try:
        ids = answers(name, Batch(x[3:], np.arange(size), labels[3:]), x[:3], 1)
    except Skip as reason:
        assert "too few" in str(reason)
    else:
        assert ((ids >= 0) & (ids < size)).all()


def test_tiny_features_give_the_scores_of_ordinary_ones():
    x, labels = clusters(360)
    files = [split_collection(f"{name}.hdf5", x * scale, labels) for name, scale in (("a", 1), ("b", 2.0**-80))]
    methods = (f"-a{name}" for name in ("okh", "sklsh", "faiss-hnsw"))
    hashbench("run", "--local", *methods, *(f"-d{file}" for file in files), *ONE_SETTING, "--set", "ef=4")
    recalls = exported().pivot_table("recall", "algorithm", "dataset")
    np.testing.assert_allclose(recalls.b, recalls.a, atol=0.01)


def test_on_the_embedded_stream_posterior_beats_a_classifier_and_ibl_beats_lsh():
    hashbench("run", "--local", *(f"-a{name}" for name in ("posterior", "crc", "ibl", "lsh")), "-d", "digits-stream")
    means = exported().groupby("algorithm").precision.mean()
    assert means["posterior"] > means["crc"] + 0.02 > means["ibl"] + 0.1 > means["lsh"] + 0.14
