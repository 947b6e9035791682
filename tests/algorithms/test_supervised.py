from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from direct_bsplh import direct_bsplh
from hashbench import Batch
from hashbench.learning.chunks import as_chunks
from hashbench.learning.lanczos import LowRank, Sandwich, top_eigenvector
from hashbench.learning.similarity import Similarity
from hashbench.runtime.engine import Engine
from support import batch, build, clusters, engine_of, trained

CHUNKS = [batch(seed=seed) for seed in range(4)]
PROBE = batch(seed=9).x


def assert_same_directions(a, b):
    np.testing.assert_allclose(np.abs((a * b).sum(axis=0)), 1, atol=1e-6)


@given(seed=st.integers(0, 2**32), size=st.sampled_from([1, 2, 9, 60]), scale=st.sampled_from([0, 1e-12, 1, 1e12]))
def test_lanczos_finds_the_largest_algebraic_eigenvalue(seed, size, scale):
    rng = np.random.default_rng(seed)
    diagonal, c = scale * rng.standard_normal(size), scale * (rng.standard_normal(3) - 1)
    v, z, s = rng.standard_normal((3, size)), rng.standard_normal((4, size)), scale * rng.standard_normal((4, 4))
    matrix = np.diag(diagonal) + (v.T * c) @ v + z.T @ (s + s.T) @ z
    w = top_eigenvector(diagonal, LowRank(c[:1], v[:1]), Sandwich(z, s + s.T), LowRank(c[1:], v[1:]))
    assert w @ matrix @ w == pytest.approx(np.linalg.eigvalsh(matrix)[-1], abs=1e-8 * scale)


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32), multi=st.booleans(), width=st.sampled_from([16, 50]))
def test_bsplh_has_the_directions_of_the_direct_form(seed, multi, width):
    data = batch(width=width, seed=seed)
    if multi:
        extra = np.random.default_rng(seed).random((60, 5)) < 0.25
        data = replace(data, labels=(extra | np.eye(5, dtype=bool)[data.labels]).astype(np.uint8))
    assert_same_directions(trained("bsplh", data, bits=12).planes, direct_bsplh(data.x, data.labelled, data.labels, 12))


def test_without_labels_the_sequential_methods_give_the_principal_axes():
    axes = PCA(8).fit(CHUNKS[0].x.astype(float)).components_.T
    assert_same_directions(trained("bsplh", Batch(CHUNKS[0].x)).planes, axes)
    assert_same_directions(trained("splh", CHUNKS[0], eta=0).planes, axes)


def test_scaling_the_data_changes_no_bsplh_code():
    scaled = trained("bsplh", replace(CHUNKS[0], x=CHUNKS[0].x * 1024))
    np.testing.assert_array_equal(scaled.encode(PROBE * 1024), trained("bsplh", CHUNKS[0]).encode(PROBE))


def test_splh_corrections_only_strengthen_pairs():
    rng = np.random.default_rng(0)
    s = rng.choice([-1.0, 1.0], (20, 20))
    ratios = build("splh").correct(s, rng.standard_normal(20), 0.5) / s
    assert ratios.min() == 1 < ratios.max()


def test_the_variants_equal_bsplh_at_step_0_and_then_follow_the_stream():
    first = trained("bsplh", CHUNKS[0]).encode(PROBE)
    for name in ("bsplh-newest", "bsplh-all"):
        np.testing.assert_array_equal(trained(name, CHUNKS[0]).encode(PROBE), first)
    drawn = trained("ibl-unweighted", CHUNKS[0])
    np.testing.assert_array_equal(drawn.encode(PROBE), first[:, drawn.bit_ids])
    assert drawn.bit_weights is None
    assert_same_directions(trained("bsplh-newest", *CHUNKS).planes, trained("bsplh", CHUNKS[-1]).planes)
    everything = replace(CHUNKS[-1], x=np.concatenate([chunk.x for chunk in reversed(CHUNKS)]))
    assert_same_directions(trained("bsplh-all", *CHUNKS).planes, trained("bsplh", everything).planes)


def test_preservation_counts_labelled_pairs():
    data, bits = CHUNKS[0], np.random.default_rng(0).random((300, 3)) < 0.4
    i, j = np.triu_indices(60, 1)
    right = (bits[i] == bits[j]) == (data.labels[i] == data.labels[j])[:, None]
    np.testing.assert_allclose(Similarity(data).share_preserved(bits), right.mean(axis=0))


def test_ibl_weights_fall_within_0_and_1():
    method = trained("ibl", *CHUNKS)
    assert (np.diff([1, *method.bit_weights, 0]) <= 0).all()
    assert len(method.pool.ids) == 4 * 8
    assert len(set(method.bit_ids // 8)) > 1


def test_a_copy_or_negation_of_a_selected_bit_scores_zero():
    pool = trained("ibl", CHUNKS[0]).pool
    pool.w[1], pool.w[2] = pool.w[0], -pool.w[0]
    chosen, v = pool.select(np.linspace(1, 0.9, 8), 3)
    assert chosen[0] == 0
    np.testing.assert_allclose(v[1:3], 0, atol=1e-7)


@pytest.mark.parametrize(("steps", "m"), [(1, 1), (2, 1), (4, 100)])
def test_ibl_light_equals_ibl_until_its_pool_is_cut(steps, m):
    light, full = trained("ibl-light", *CHUNKS[:steps], m=m), trained("ibl", *CHUNKS[:steps])
    np.testing.assert_array_equal(light.bit_ids, full.bit_ids)
    np.testing.assert_allclose(light.bit_weights, full.bit_weights)


def test_ibl_light_keeps_its_size_over_200_chunks():
    method = trained("ibl-light", *(batch(80, seed=seed) for seed in range(200)))
    assert method.pool.w.shape == (8, 16)


def test_ich_with_one_table_answers_as_that_bsplh_table():
    ich, engine = engine_of("ich", CHUNKS[0], kept=1), engine_of("bsplh-newest", CHUNKS[0])
    np.testing.assert_array_equal(np.sort(ich.query(PROBE, 20)), np.sort(engine.query(PROBE, 20)))


def test_ich_returns_the_images_with_the_most_votes():
    ich = engine_of("ich", *CHUNKS, kept=3)
    base, queries = (ich.hasher.encode(x) for x in (np.concatenate([own.x for own in CHUNKS]), PROBE))
    votes, order = np.zeros((len(PROBE), 1200)), ich.database.tie_order()
    for table, weight in enumerate(ich.hasher.r):
        distances = (queries[:, None, table] != base[order, table]).sum(axis=2)
        votes[np.arange(len(PROBE))[:, None], order[distances.argsort(axis=1, kind="stable")[:, :20]]] += weight
    np.testing.assert_allclose(np.take_along_axis(votes, ich.query(PROBE, 20), 1), -np.sort(-votes)[:, :20])
    assert ich.bits_stored == 3 * 8


@pytest.mark.parametrize("similar", [True, False])
def test_an_uncapped_okh_step_flips_its_bits_by_the_margin(similar):
    method = trained("okh", Batch(CHUNKS[0].x, streaming=True), bits=32, cap=1e9, beta=0.9)
    f = (
        method.features(CHUNKS[0].x[:2]).astype(float)
        if not similar
        else np.array([[1], [-1]]) * method.features(PROBE[:1])
    )
    before = f @ method.w.T
    method.learn_pair(f, similar)
    after, distance = f @ method.w.T, ((before[0] > 0) != (before[1] > 0)).sum()
    r = distance - 0.2 * 32 if similar else 0.9 * 32 - distance
    moved = np.flatnonzero((before != after).any(axis=0))
    image = np.abs(before).argmin(axis=0)[moved]
    assert len(moved) == np.ceil(r)
    assert 2 * (np.sign(before[image, moved]) * after[image, moved]).sum() == pytest.approx(-np.sqrt(r))


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_crc_precision_is_its_classifiers_accuracy():
    x, labels = clusters(500, 4)
    engine = Engine(build("crc", bits=16), seed=0)
    engine.fit(Batch(x[:400], np.arange(400), labels[:400]))
    precision = (labels[engine.query(x[400:], 10, "probe", 10)] == labels[400:, None]).mean()
    assert 0.5 < precision == (engine.hasher.classifier.predict(x[400:]) == labels[400:]).mean() < 1
    assert not engine.note
    assert "predicted class" in engine_of("crc", batch(streaming=False)).note


def test_a_static_batch_becomes_21_bounded_chunks_with_the_right_labels():
    labels = np.arange(60_000) % 300
    chunks = list(
        as_chunks(Batch(labels[:, None].astype(np.float32), np.arange(60_000), labels), np.random.default_rng(0))
    )
    assert [len(chunk.labels) for chunk in chunks] == [2000] * 21
    assert all((chunk.x[chunk.labelled, 0] == chunk.labels).all() for chunk in chunks)


@pytest.mark.parametrize("name", ["lsh", "osh", "ibl", "ibl-unweighted"])
def test_the_engine_re_encodes_what_changed_and_nothing_else(name):
    engine = Engine(build(name, bits=12), seed=0)
    engine.fit(CHUNKS[0])
    for step, chunk in enumerate(CHUNKS[1:], 1):
        earlier = engine.hasher.bit_ids
        engine.work_counts.clear()
        engine.chunk(chunk)
        changed = {"lsh": 0, "osh": 12}.get(name) if earlier is None else len(set(engine.hasher.bit_ids) - set(earlier))
        assert engine.work_counts["bits_encoded"] == 300 * 12 + 300 * step * changed
        afresh = engine.coder.encode_queries(np.concatenate([own.x for own in CHUNKS[: step + 1]]))
        np.testing.assert_array_equal(engine.database.packed(), afresh)


def test_ties_on_a_stream_favour_neither_old_nor_new_images():
    engine, same = Engine(build("lsh"), seed=0), Batch(np.ones((1000, 4), np.float32), streaming=True)
    engine.fit(same)
    engine.chunk(same)
    assert 0.4 < (engine.query(same.x[:1], 200) < 1000).mean() < 0.6
