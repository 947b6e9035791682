"""Any number of threads gives the answers of one."""

import multiprocessing
import os
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import hashbench
from hashbench.errors import InputError
from hashbench.runtime.hardware import own_cpus
from hashbench.search import AdaptiveLocator, BucketIndex, ExactIndex, Reranker, hamming_knn, rerank
from hashbench.search.blas import serial_blas
from hashbench.search.lookup import CostIndex
from hashbench.search.threads import by_rows, in_parallel, thread_count, using_threads
from hashbench.search.vote import vote

rng = np.random.default_rng(0)
BASE, QUERIES = np.split(rng.integers(-2, 3, (3037, 32)).astype("f"), [3000])  # with many ties
CODES, ASKED = (np.packbits(x > 0, axis=1, bitorder="little") for x in (BASE, QUERIES))
POOLS, WEIGHTS, COSTS = rng.integers(-1, 3000, (37, 200)), rng.random(32), rng.random((37, 4, 256))
BUCKETS = BucketIndex(CODES.view(np.uint16), 16)
CALLS = {
    "hamming": lambda n, **threads: hamming_knn(CODES, ASKED[:n], 60, **threads),
    "weighted": lambda n, **threads: hamming_knn(CODES, ASKED[:n], 60, WEIGHTS, **threads),
    "rerank": lambda n, **threads: [rerank(BASE, QUERIES[:n], POOLS[:n], 10, "angular", **threads)],
    "reranker": lambda n, **threads: [Reranker(BASE).rerank(QUERIES[:n], POOLS[:n], 10, **threads)],
    "exact": lambda n, **threads: ExactIndex(BASE).search(QUERIES[:n], 10, **threads),
    "probe": lambda n, **threads: BUCKETS.probe(ASKED[:n].view(np.uint16), 50, 500, **threads),
    "locate": lambda n, **threads: [BUCKETS.locate(ASKED[:n].view(np.uint16), 50, **threads)],
    "adaptive": lambda n, **threads: AdaptiveLocator(BUCKETS).locate(ASKED[:n].view(np.uint16), 300, **threads),
}
OF_THE_ENGINE = {
    "costs": lambda n: CostIndex(CODES).search(COSTS[:n], 10),
    "vote": lambda n: [vote(np.stack([POOLS[:n], POOLS[:n] // 2]), WEIGHTS[:2], 10)],
}


def as_bytes(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


@pytest.mark.parametrize("name", CALLS)
def test_a_search_gives_the_same_bytes(name):
    for queries in (0, 1, 2, 15, 37):
        for threads in (2, 5):
            assert as_bytes(CALLS[name](queries, threads=threads)) == as_bytes(CALLS[name](queries))


@pytest.mark.parametrize("call", [*CALLS.values(), *OF_THE_ENGINE.values()], ids=[*CALLS, *OF_THE_ENGINE])
def test_a_workers_threads_are_taken_up_by_every_search(call, monkeypatch):
    alone, used = as_bytes(call(37)), []
    monkeypatch.setattr(
        "hashbench.search.threads.in_parallel", lambda *given: used.append(given[2]) or in_parallel(*given)
    )
    with using_threads(3):
        assert as_bytes(call(37)) == alone
    assert used == [3] and thread_count() == 1


@pytest.mark.parametrize("options", [{}, {"weights": WEIGHTS}, {"asymmetric": True}], ids=str)
@pytest.mark.parametrize("classes", [(), (7,)])
def test_evaluate_gives_the_same_bytes(options, classes, monkeypatch):
    monkeypatch.setattr("hashbench.scoring.histograms._FEWEST_PAIRS", 1)
    labels = np.random.default_rng(1).integers(0, 2, (3037, *classes))
    arguments = QUERIES / 3, BASE / 3, labels[3000:], labels[:3000], ["map", "ndcg@100"]
    one, three = (hashbench.evaluate(*arguments, threads=threads, **options) for threads in (1, 3))
    assert one == three and one.curves == three.curves
    assert as_bytes(one.per_query.values()) == as_bytes(three.per_query.values())


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True, 5000])
def test_a_bad_number_of_threads_is_named(threads):
    for call in CALLS.values():
        with pytest.raises(ValueError, match="threads must be a whole number from 1 to 1,024"):
            call(1, threads=threads)
    with pytest.raises(InputError, match="threads must be"):
        hashbench.evaluate([[1]], [[1]], [0], [0], threads=threads)


def meeting(threads):
    """Each item waits until that many are under way. Returns their threads, and what those may use."""
    barrier = threading.Barrier(threads)

    def work(item):
        barrier.wait(60)
        return threading.get_ident(), thread_count(), own_cpus()

    with using_threads(threads):
        return in_parallel(work, range(threads))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system cannot pin a thread")
def test_threads_work_at_once_on_the_callers_cpus_and_start_no_more():
    everywhere = os.sched_getaffinity(0)
    try:
        for cpus in (everywhere, {min(everywhere)}):
            os.sched_setaffinity(0, cpus)
            names, counts, allowed = zip(*meeting(3), strict=True)
            assert len(set(names)) == 3 and counts == (1, 1, 1) and allowed == (cpus,) * 3
    finally:
        os.sched_setaffinity(0, everywhere)


def test_a_forked_process_has_threads_of_its_own():
    meeting(2)
    child = multiprocessing.get_context("fork").Process(target=meeting, args=(2,))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_an_error_in_another_thread_reaches_the_caller_and_ends_the_work():
    caller, barrier = threading.get_ident(), threading.Barrier(2)

    def work(item):
        if item < 2:
            barrier.wait(60)
        if threading.get_ident() != caller:
            raise KeyError("elsewhere")

    with pytest.raises(KeyError, match="elsewhere"):
        in_parallel(work, range(10**15), 2)


def test_rows_are_shared_equally_in_ranges_of_bounded_size():
    (sizes,) = by_rows(lambda rows: (np.full(rows.stop - rows.start, rows.stop - rows.start),), 1100, 2, most=512)
    assert sizes.tolist() == [275] * 1100


def test_blas_gets_its_threads_back_after_calls_that_overlap():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy.libs" in pool["filepath"]}

    if not counts():
        pytest.skip("this NumPy does not bring OpenBLAS")
    with threadpool_limits(2):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}
