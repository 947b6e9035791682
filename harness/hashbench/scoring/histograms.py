"""For each query, how many images lie at each plain Hamming distance and have each grade. Nothing is sorted."""

import math
from typing import NamedTuple

import numpy as np

from hashbench.scoring.relevance import LabelWords
from hashbench.scoring.ties import PLACES, TIES, TOP, Places, Ties, Top, score_ties, set_gains
from hashbench.search.blocks import aligned_zeros, row_blocks
from hashbench.search.compiled import byte_popcount, helper, kernel, reads, record_of, writes
from hashbench.search.threads import in_parallel

_TILE = 2048  # rows, which stay in the first-level cache for a block of queries
_LANES = 4  # counters for each bin, so that a run of equal codes does not wait on one of them
_COUNTERS, _PAIRS = 1 << 17, 1 << 26  # in one block of queries
_SHARES, _FEWEST_PAIRS = 16, 1 << 21  # blocks for threads to share, unless they would be smaller than this
_MOST_PAIRED_BINS = 130  # of 64-bit codes and one label
_PLANES = 30  # the bits of so many bytes can be counted in one byte


class Planes(NamedTuple):
    """The bytes of the base as (bytes, rows) and of the queries as (queries, bytes)."""

    base: np.ndarray
    queries: np.ndarray

    @classmethod
    def of(cls, base: np.ndarray, queries: np.ndarray) -> Planes:
        """From words. Bytes are taken in pairs, and a pair that is zero in every row is left out."""
        pairs = [own.view(np.uint16) for own in (base, queries)]
        used = (np.bitwise_or.reduce(base) | np.bitwise_or.reduce(queries)).view(np.uint16) > 0
        used[0] = True
        base, queries = (np.ascontiguousarray(own[:, used]).view(np.uint8) for own in pairs)
        return cls(np.ascontiguousarray(base.T), queries)


PLANES = record_of(Planes, writes("uint8", 2), writes("uint8", 2))


class Histograms:
    """Of codes that are words. Its `blocks` of queries are the same for any number of threads, as sums follow them."""

    def __init__(self, base: np.ndarray, queries: np.ndarray, bits: int, labels: LabelWords) -> None:
        self.shape, self.multi = (bits + 1, labels.grades), labels.multi
        size, width = len(base), (bits + 1) * labels.grades
        self.by_pairs = not labels.multi and width <= _MOST_PAIRED_BINS and size > width**2
        # Shuffling breaks runs of equal codes.
        order = np.random.default_rng(0).permutation(size) if self.by_pairs else slice(None)
        words = (base, queries), (labels.base, labels.queries)
        self.planes = in_parallel(lambda own: Planes.of(own[0][order], own[1]), words)
        share = max(math.ceil(len(queries) / _SHARES), _FEWEST_PAIRS // size)
        self.blocks = list(row_blocks((len(queries),), min(_COUNTERS // (_LANES * width), _PAIRS // size, share)))

    def counts(self, block: slice) -> np.ndarray:
        """(queries, distances, grades)"""
        codes, wanted = (own._replace(queries=own.queries[block]) for own in self.planes)
        sums, bins = aligned_zeros((_TILE,), np.uint8), aligned_zeros((_TILE,), np.uint32)
        width = math.prod(self.shape)
        if self.by_pairs:
            counts = np.zeros((len(codes.queries), width), np.uint32)
            _count_pairs(codes, wanted, sums, bins, np.empty(width**2, np.uint32), counts)
            return np.ascontiguousarray(counts.reshape(-1, *self.shape[::-1]).transpose(0, 2, 1))
        counters = np.zeros((len(codes.queries), _LANES * width), np.uint32)
        _count(codes, wanted, self.multi, self.shape[1], sums, bins, counters)
        lanes = counters.reshape(-1, *self.shape, _LANES)
        return sum(lanes[..., lane] for lane in range(1, _LANES)) + lanes[..., 0]


@helper
def _add_differing(low: np.ndarray, high: np.ndarray, query: np.ndarray, sums: np.ndarray) -> None:
    first, second = query[0], query[1]
    for row in range(len(sums)):
        sums[row] += byte_popcount(low[row] ^ first) + byte_popcount(high[row] ^ second)


@helper
def _add_shared(plane: np.ndarray, wanted: np.uint8, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        sums[row] += byte_popcount(plane[row] & wanted)


@helper
def _keep_equal(low: np.ndarray, high: np.ndarray, wanted: np.ndarray, flags: np.ndarray) -> None:
    first, second = wanted[0], wanted[1]
    for row in range(len(flags)):
        flags[row] *= np.uint8(low[row] == first) & np.uint8(high[row] == second)


@helper
def _move(sums: np.ndarray, stride: int, bins: np.ndarray) -> None:
    """Add the sums to the bins, and start them again."""
    for row in range(len(sums)):
        bins[row] += np.uint32(sums[row]) * np.uint32(stride)
        sums[row] = 0


@helper
def _find_bins(
    codes: Planes, labels: Planes, q: int, start: int, multi: bool, grades: int, sums: np.ndarray, bins: np.ndarray
) -> None:
    bins[:] = 0
    if multi:
        for first in range(0, len(labels.base), _PLANES):
            for plane in range(first, min(first + _PLANES, len(labels.base))):
                if labels.queries[q, plane]:
                    _add_shared(labels.base[plane, start:], labels.queries[q, plane], sums)
            _move(sums, _LANES, bins)
    else:
        sums[:] = 1
        for plane in range(0, len(labels.base), 2):
            _keep_equal(labels.base[plane, start:], labels.base[plane + 1, start:], labels.queries[q, plane:], sums)
        _move(sums, _LANES, bins)
    for first in range(0, len(codes.base), _PLANES):
        for plane in range(first, min(first + _PLANES, len(codes.base)), 2):
            _add_differing(codes.base[plane, start:], codes.base[plane + 1, start:], codes.queries[q, plane:], sums)
        _move(sums, _LANES * grades, bins)


@helper
def _tally(bins: np.ndarray, counters: np.ndarray) -> None:
    for group in range(len(bins) // _LANES):
        for lane in range(_LANES):
            counters[np.uint64(bins[np.uint64(_LANES * group + lane)]) + np.uint64(lane)] += np.uint32(1)
    for row in range(len(bins) // _LANES * _LANES, len(bins)):
        counters[bins[row]] += np.uint32(1)


@kernel(PLANES, PLANES, bool, int, writes("uint8"), writes("uint32"), writes("uint32", 2))
def _count(
    codes: Planes, labels: Planes, multi: bool, grades: int, sums: np.ndarray, bins: np.ndarray, counters: np.ndarray
) -> None:
    size = codes.base.shape[1]
    for start in range(0, size, _TILE):
        for q in range(len(counters)):
            _find_bins(codes, labels, q, start, multi, grades, sums[: size - start], bins[: size - start])
            _tally(bins[: size - start], counters[q])


@kernel(PLANES, PLANES, writes("uint8"), writes("uint32"), writes("uint32"), writes("uint32", 2))
def _count_pairs(
    codes: Planes, labels: Planes, room: np.ndarray, keys: np.ndarray, table: np.ndarray, counts: np.ndarray
) -> None:
    """The same as (queries, grades · distances), where a bin fits a byte. One counter serves two rows' bins at once."""
    size, width = codes.base.shape[1], counts.shape[1]
    for q in range(len(counts)):
        table[:] = 0
        for start in range(0, size, _TILE):
            sums = room[: size - start]
            sums[:] = width // 2
            for plane in range(0, len(labels.base), 2):
                _keep_equal(labels.base[plane, start:], labels.base[plane + 1, start:], labels.queries[q, plane:], sums)
            for plane in range(0, len(codes.base), 2):
                _add_differing(codes.base[plane, start:], codes.base[plane + 1, start:], codes.queries[q, plane:], sums)
            half = len(sums) // 2
            second = sums[half:]
            for row in range(half):
                keys[row] = np.uint32(sums[row]) * np.uint32(width) + np.uint32(second[row])
            for row in range(half):
                table[keys[row]] += np.uint32(1)
            counts[q, sums[-1]] += len(sums) % 2
        own = counts[q]
        for first in range(width):
            pairs, total = table[first * width :], np.uint32(0)
            for other in range(width):
                own[other] += pairs[other]
                total = np.uint32(total + pairs[other])
            own[first] += total


@kernel(reads("uint32", 3), TIES, PLACES, TOP, writes("float64", 2))
def score_histograms(counts: np.ndarray, ties: Ties, places: Places, top: Top, curve_hits: np.ndarray) -> None:
    """Each distance is one tie."""
    for q in range(len(counts)):
        ties.by_grade[:] = 0
        for distance in range(counts.shape[1]):
            for grade in range(counts.shape[2]):
                ties.by_grade[grade] += counts[q, distance, grade]
        set_gains(ties)
        tie = before = 0
        for distance in range(counts.shape[1]):
            hits, grades, gains = 0, 0.0, 0.0
            for grade in range(1, counts.shape[2]):
                count = counts[q, distance, grade]
                hits, grades, gains = hits + count, grades + count * grade, gains + count * ties.gain_of[grade]
            size = hits + counts[q, distance, 0]
            ties.before[tie], ties.size[tie], ties.hits[tie] = before, size, hits
            ties.grades[tie], ties.gains[tie] = grades, gains
            tie, before = tie + (hits > 0), before + size
        score_ties(ties, tie, places, top, q, curve_hits)
