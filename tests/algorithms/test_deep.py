import math
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard
from scipy.spatial.distance import pdist
from scipy.special import expit, log_softmax

import hashbench as library
from hashbench import Batch
from hashbench.data.collection import read_collection
from support import ONE_SETTING, batch, build, can_build_torch_image, exported, hashbench, pattern, trained

DEEP = ["dlbh", "ssdh", "dpsh", "hashnet", "csq", "orthohash"]
LABELS, ROWS = torch.eye(3, dtype=torch.bool)[[0, 0, 1, 2]], torch.arange(4)


def loss(name, u):
    method = build(name)
    method.prepare(LABELS)
    return method.loss(u, LABELS.float(), ROWS).item()


def test_dlbh_thresholds_its_activations_at_a_half():
    method, x = trained("dlbh", batch(), epochs=2), batch().x
    np.testing.assert_array_equal(method.encode(x), method.network(method._tensor(x)).sigmoid() > 0.5)


def test_ssdh_terms_total_minus_an_eighth_for_balanced_binary_activations():
    assert build("ssdh").code_terms(torch.tensor([[0.0, 1, 1, 0], [1, 0, 1, 0]])) == -1 / 8


def softplus(x):
    return np.logaddexp(0, x)


def cross_entropy(logits, y):
    return -log_softmax(logits, axis=1)[y].mean()


def by_the_formulas(name, method, u, y):
    """Each paper's loss, in float64."""
    similar = y @ y.T
    if name in ("dlbh", "ssdh"):
        a, (weight, bias) = expit(u), (p.detach().numpy() for p in method.classifier.parameters())
        code_terms = np.mean((a.mean(axis=1) - 0.5) ** 2) / 2 - np.mean((a - 0.5) ** 2) / 2
        return cross_entropy(a @ weight.T + bias, y) + (code_terms if name == "ssdh" else 0)
    if name == "dpsh":
        theta = u @ u.T / 2
        each = (softplus(theta) - similar * theta).sum(axis=1) + method.eta * ((u - np.sign(u)) ** 2).sum(axis=1)
        return each.mean() / len(u)
    if name == "hashnet":
        theta = 10 / u.shape[1] * np.tanh(u) @ np.tanh(u).T
        return softplus(-theta[similar]).mean() + softplus(theta[~similar]).mean()
    if name == "csq":
        g, centres = (np.tanh(u) + 1) / 2, hadamard(u.shape[1])[y.argmax(axis=1)] > 0
        return -np.log(np.where(centres, g, 1 - g)).mean() + 1e-4 * np.mean((abs(np.tanh(u)) - 1) ** 2)
    targets = np.sign(method.targets.numpy())
    cosines = u @ targets.T / np.outer(np.linalg.norm(u, axis=1), np.linalg.norm(targets, axis=1))
    return cross_entropy(8 * (cosines - 0.2 * y), y)


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize("name", DEEP)
def test_each_loss_is_its_papers_and_depends_on_which_image_has_which_label(name, bits):
    method, u = build(name, bits=bits), np.random.default_rng(0).standard_normal((4, bits))
    values = []
    for labels in (LABELS, LABELS[[1, 2, 0, 3]]):
        method.prepare(labels)
        values.append(method.loss(torch.tensor(u, dtype=torch.float32), labels.float(), ROWS).item())
        assert values[-1] == pytest.approx(by_the_formulas(name, method, u, labels.numpy()), rel=1e-5)
    assert values[0] != pytest.approx(values[1], rel=3e-5)  # more than the two tolerances above could hide


def test_the_pair_losses_at_zero():
    assert loss("dpsh", torch.zeros(4, 8)) == pytest.approx(math.log(2))
    assert loss("hashnet", torch.zeros(4, 8)) == pytest.approx(2 * math.log(2))


def test_csq_centres_are_far_apart():
    assert set(16 * pdist(build("csq", bits=16).draw_centres(32), "hamming")) == {8, 16}
    centres = build("csq", bits=24).draw_centres(10)
    assert (centres.sum(axis=1) == 0).all()
    assert 24 * pdist(centres, "hamming").min() > 6


def test_orthohash_loss_ignores_the_scale_of_u():
    u = torch.tensor(np.random.default_rng(0).standard_normal((4, 8)), dtype=torch.float32)
    assert loss("orthohash", 7 * u) == pytest.approx(loss("orthohash", u), rel=1e-5)


@pytest.mark.parametrize("name", DEEP)
def test_each_learns_from_several_labels_for_each_image(name):
    data = batch(labelled=300)
    matrix = np.eye(10, dtype=np.uint8)[data.labels] + np.eye(10, dtype=np.uint8)[data.labels + 5]
    codes = trained(name, Batch(data.x, data.labelled, matrix), bits=16, epochs=15).encode(data.x)
    distances, same = pdist(codes, "hamming"), pdist(data.labels[:, None]) == 0
    assert distances[same].mean() < 0.5 * distances[~same].mean()


@pytest.fixture
def photos(backbones):
    for number in range(140):
        Path(f"photos/{number % 10}").mkdir(parents=True, exist_ok=True)
        pattern(number % 10, number).save(f"photos/{number % 10}/{number}.png")
    hashbench("features", "photos", "--keep-images", 32)
    return "photos.hdf5"


@pytest.mark.parametrize("name", DEEP)
def test_each_fine_tunes_a_backbone(name, photos, backbones):
    data = read_collection(Path(photos))
    rows = np.arange(0, data.size, 3)
    images = data.images(rows)
    method = build(name, backbone=str(backbones[0]), pixels=32, epochs=1)
    first_layer = next(method.backbone.parameters())
    before = first_layer.detach().clone()
    method.fit(Batch(data.all_features[rows], np.arange(len(rows)), data.labels[rows], images=images))
    assert not torch.equal(first_layer, before)
    assert method.encode(images).shape == (len(rows), 8)


def test_a_worker_fine_tunes_with_the_hosts_weights_and_exports_its_features(photos, engine):
    tuning = ("--set", "backbone=resnet-18", "--set", "pixels=32", "--set", "epochs=2")
    tuning += () if can_build_torch_image() else ("--local",)
    hashbench("run", "-a", "dlbh", "-d", photos, *tuning, *ONE_SETTING)
    hashbench("features", photos, "--from-method", "dlbh", *tuning, "-o", "tuned.hdf5")
    hashbench("run", "-a", "lsh", "-d", "tuned.hdf5", "--set", "tables=1", *ONE_SETTING)
    rows = exported().set_index("algorithm")
    assert (rows.status == "ok").all()
    assert rows.queries.nunique() == 1
    assert rows.provenance["lsh"].startswith("features of dlbh")


def test_the_scaffold_learns_from_images_and_its_index_is_saved_with_its_backbone(photos):
    hashbench("new", "--torch", "net")
    task = library.load_task(photos, images=True)
    everything = {"labels": task.base_labels, "images": task.images}
    library.build("net", task.x, **everything, bits=16, pixels=32, epochs=12).save("net.index")
    index = library.load("net.index")
    assert (
        library.evaluate(index.encode(task.query_images), index.codes, task.query_labels, task.base_labels)["map"] > 0.4
    )
    assert index.search(task.queries, 3, images=task.query_images).shape == (len(task.queries), 3)


def test_features_from_a_method_keep_the_split_that_its_seed_drew():
    Path("split.yml").write_text("collection: digits\nqueries_per_class: 5\nlabelled_per_class: 9\ntraining: outside")
    hashbench("features", "split.yml", "--from-method", "csq", "--set", "epochs=1", "--local", "-o", "own.hdf5")
    drawn, kept = library.load_task("split.yml"), library.load_task("own.hdf5")
    for name in ("labels", "base_labels", "query_labels"):
        assert sorted(getattr(kept, name)) == sorted(getattr(drawn, name))
    assert (kept.labelled_ids == -1).all()
