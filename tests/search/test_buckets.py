import math
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hashbench.search import AdaptiveLocator, BucketIndex
from hashbench.search.replay import ProbeReplay


def probe_by_the_book(codes, query, bits, pool, budget):
    probes = (
        (radius, table, int(query[table]) ^ sum(1 << bit for bit in flipped))
        for radius in range(bits + 1)
        for flipped in combinations(range(bits), radius)
        for table in range(codes.shape[1])
    )
    found = {}
    for spent, (radius, table, code) in enumerate(islice(probes, budget), 1):  # noqa: B007
        found |= dict.fromkeys(np.flatnonzero(codes[:, table] == code).tolist())
        if len(found) >= min(pool, len(codes)):
            break
    return [*found, *[-1] * pool][:pool], spent, radius


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([1, 9, 300]),
    bits=st.sampled_from([1, 3, 8, 13, 33, 64]),
    tables=st.sampled_from([1, 2, 5, 16]),
    pool=st.sampled_from([1, 7, 50, 400]),
    budget=st.sampled_from([1, 11, 2500]),
)
def test_equals_the_papers_procedure(seed, size, bits, tables, pool, budget):
    rng = np.random.default_rng(seed)
    flips = (rng.random((size + 3, tables, bits)) < min(0.5, 1.5 / bits)) ^ (rng.random(bits) < 0.5)
    codes = (flips.astype(np.uint64) << np.arange(bits, dtype=np.uint64)).sum(axis=2)
    located = BucketIndex(codes[3:], bits).probe(codes[:3], pool, budget)
    for q in range(3):
        expected = probe_by_the_book(codes[3:], codes[q], bits, pool, budget)
        assert (located.ids[q].tolist(), located.probes[q], located.radius[q]) == expected
    np.testing.assert_array_equal(ProbeReplay(codes[3:], bits, budget).pools(codes[:3], pool), located.ids)


def test_one_table_probes_the_whole_ball_through_a_radius():
    last_of_radius_3 = np.array([[0b111 << 13]])
    located = BucketIndex(last_of_radius_3, 16).probe(np.array([[0]]), pool=1)
    assert located.probes[0] == sum(math.comb(16, i) for i in range(4))


def test_a_hopeless_query_stops_at_the_default_budget():
    assert BucketIndex(np.array([[-1]]), 64).locate(np.array([[0]]), pool=2).tolist() == [[-1, -1]]


@pytest.mark.parametrize(
    ("codes", "bits", "message"),
    [([[1]], 65, "at most 64"), ([[4]], 2, "more than 2 bits"), ([1], 2, "shape"), ([[0.5]], 2, "integers")],
)
def test_bad_codes_are_named(codes, bits, message):
    with pytest.raises(ValueError, match=message):
        BucketIndex(np.array(codes), bits)


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([1, 9, 2000]),
    bits=st.sampled_from([1, 8, 13, 33, 64]),
    tables=st.sampled_from([1, 2, 16]),
    pool=st.sampled_from([1, 7, 50, 400]),
    spread=st.sampled_from([0.01, 0.1, 0.5]),
)
def test_the_adaptive_locator_fills_its_pool_by_growing_radius(seed, size, bits, tables, pool, spread):
    rng = np.random.default_rng(seed)
    flips = rng.random((size + 5, rng.choice([1, tables]), bits)) < spread  # tables that agree repeat their rows
    flips = flips ^ (rng.random((tables, bits)) < 0.5)
    flips[0] = ~flips[0]
    codes = (flips.astype(np.uint64) << np.arange(bits, dtype=np.uint64)).sum(axis=2)
    locator = AdaptiveLocator(BucketIndex(codes[5:], bits))
    located = locator.locate(codes[:5], pool)
    np.testing.assert_array_equal(located.ids, locator.locate(codes[:5], 1500).ids[:, :pool])  # pools are nested
    radii = (flips[:5, None] != flips[5:]).sum(axis=3).min(axis=2)
    for ids, radius, own in zip(located.ids, located.radius, radii, strict=True):
        assert len(set(ids[:size])) == min(pool, size) and (ids[size:] == -1).all()
        assert own[ids[:size]].tolist() == sorted(own)[:pool]
        assert radius == own[ids[:size]].max()
