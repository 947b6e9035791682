import numpy as np
import pytest
from sklearn.decomposition import PCA

from hashbench import Batch, Skip
from hashbench.learning.linear import Moments
from support import batch, trained


@pytest.mark.parametrize("angle", [0.3, 1.5, 2.8])
def test_lsh_bits_differ_in_proportion_to_the_angle(angle):
    data = Batch(batch().x + 5)
    method = trained("lsh", data, bits=20_000)
    pair = np.zeros((2, 16), np.float32)
    pair[0, 0], pair[1, :2] = 1, (np.cos(angle), np.sin(angle))
    a, b = method.encode(pair + data.x.mean(axis=0))
    assert (a != b).mean() == pytest.approx(angle / np.pi, abs=0.012)


def test_isoh_gives_every_bit_of_every_table_the_same_variance():
    data = batch()
    method = trained("isoh", data, bits=8, tables=16)
    average = PCA(8).fit(data.x).explained_variance_.mean()
    np.testing.assert_allclose((data.x @ method.planes).var(axis=0, ddof=1), average, rtol=1e-4)
    codes = method.encode(data.x)
    assert codes.shape == (300, 16, 8)
    assert len({codes[:, table].tobytes() for table in range(16)}) == 16


def test_itq_never_raises_its_quantisation_error():
    data, errors = batch(), []
    for iterations in range(12):
        method = trained("itq", data, iterations=iterations)
        projections = data.x @ method.planes - method.intercepts
        errors.append(np.linalg.norm(np.sign(projections) - projections))
    assert (np.diff(errors) < 1e-4).all()
    assert errors[-1] < 0.98 * errors[0]


def test_sh_spends_three_bits_on_the_long_side_of_a_box():
    x = (np.random.default_rng(0).random((20_000, 2)) * [3.5, 1]).astype(np.float32)
    method = trained("sh", Batch(x), bits=4)
    assert np.abs(method.w).argmax(axis=0).tolist() == [0, 0, 0, 1]
    along = np.column_stack([np.linspace(0.05, 3.45, 500), np.full(500, 0.2)]).astype(np.float32)
    assert np.diff(method.encode(along), axis=0).sum(axis=0).tolist() == [1, 2, 3, 0]


def test_sklsh_bits_of_distant_points_differ_at_the_known_rate():
    a, b = trained("sklsh", batch(), bits=40_000).encode(np.float32([[0] * 16, [300] * 16]))
    assert (a != b).mean() == pytest.approx(4 / np.pi**2, abs=0.01)


def test_osh_sketch_keeps_the_bound_of_frequent_directions():
    chunks = [batch(330, 150, seed=seed) for seed in range(4)]
    sketch = trained("osh", *chunks).sketch
    a = np.concatenate([chunk.x for chunk in chunks]).astype(float)
    a -= a.mean(axis=0)
    gaps = np.linalg.eigvalsh(a.T @ a - sketch.T @ sketch)
    assert gaps.min() > -1e-6
    assert 0 < gaps.max() <= 2 * np.square(a).sum() / 200


def test_moments_of_chunks_are_those_of_the_whole():
    a, b = batch(seed=1).x + 100, batch(50, seed=2).x
    moments = Moments(a)
    moments.add(b)
    np.testing.assert_allclose(moments.covariance, np.cov(np.vstack([a, b]).T, bias=True))


@pytest.mark.parametrize("name", ["isoh", "itq", "osh"])
def test_more_bits_than_features_is_a_skip(name):
    with pytest.raises(Skip, match="32 bits need at least 32 features"):
        trained(name, batch(), bits=32)
