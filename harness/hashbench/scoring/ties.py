"""The scores of one query's ranking, as exact expectations over all orders of tied images.

A ranking is described by its ties that hold a relevant image. An image's grade is the number of labels that it shares
with the query. For the whole ranking see He, Cakir, Bargal and Sclaroff, "Hashing as Tie-Aware Learning to Rank".

Only one tie straddles a cut-off. The number of its relevant images that fall inside is hypergeometric, and given that
number it is an ordinary tie. Given where the relevant images are, each has the tie's mean grade, so the weighted AP is
exact too.
"""

import math
from typing import NamedTuple

import numpy as np

from hashbench.search.blocks import read_only
from hashbench.search.compiled import helper, kernel, reads, record_of, writes

_NEGLIGIBLE = 1e-17  # of the likeliest count's probability


class Ties(NamedTuple):
    """Room for one query's ties, nearest first."""

    before: np.ndarray
    """The images that are nearer than the tie."""
    size: np.ndarray
    hits: np.ndarray
    grades: np.ndarray
    """The sum of the tie's grades."""
    gains: np.ndarray
    """The sum of their gains."""
    by_grade: np.ndarray
    """How many images of the whole database have each grade."""
    gain_of: np.ndarray
    """2^grade − 1, in units of the best image's 2^grade, so that it cannot overflow."""

    @classmethod
    def room(cls, ties: int, grades: int) -> Ties:
        before, size, hits = np.empty((3, ties), np.int64)
        return cls(before, size, hits, np.empty(ties), np.empty(ties), np.empty(grades, np.int64), np.empty(grades))


class Places(NamedTuple):
    """The places of a ranking at which it is scored, in rising order, and sums over its first n places."""

    cutoffs: np.ndarray
    curve: np.ndarray
    harmonic: np.ndarray
    discounts: np.ndarray

    @classmethod
    def of(cls, size: int, cutoffs: np.ndarray, curve: np.ndarray) -> Places:
        places = np.arange(1.0, size + 1)
        sums = (np.append(0, np.cumsum(1 / terms)) for terms in (places, np.log2(1 + places)))
        return cls(*map(read_only, (cutoffs, curve, *sums)))


class Top(NamedTuple):
    """What the first places hold, as (queries, cut-offs)."""

    average_precision: np.ndarray
    weighted_precision: np.ndarray
    hits: np.ndarray
    grades: np.ndarray
    ndcg: np.ndarray


TIES = record_of(Ties, *[writes("int64")] * 3, *[writes("float64")] * 2, writes("int64"), writes("float64"))
PLACES = record_of(Places, reads("int64"), reads("int64"), reads("float64"), reads("float64"))
TOP = record_of(Top, *[writes("float64", 2)] * len(Top._fields))


@helper
def set_gains(ties: Ties) -> None:
    """Call this once `by_grade` is filled."""
    best = len(ties.by_grade) - 1
    while best and not ties.by_grade[best]:
        best -= 1
    for grade in range(len(ties.by_grade)):
        ties.gain_of[grade] = math.ldexp(1.0, min(grade - best, 0)) - math.ldexp(1.0, -best)


@helper
def _tie_sum(before: int, size: int, hits: int, gained: float, grade: float, harmonic: np.ndarray) -> float:
    """The expected sum, over a tie's relevant places, of the mean grade up to that place.

    Place j of the tie is relevant with probability hits/size. The grades up to it then sum to
    gained + grade·(1 + (j − 1)·slope), over before + j places. With a grade of 1 that is the precision.
    """
    slope = (hits - 1) / (size - 1) if size > 1 else 0.0
    reciprocals = harmonic[before + size] - harmonic[before]
    return hits / size * ((gained + grade * (1 - slope * (before + 1))) * reciprocals + grade * slope * size)


@helper
def _odds_of_one_more(size: int, hits: int, taken: int, inside: int) -> float:
    """P(inside + 1) / P(inside), for the relevant images among `taken` of a tie."""
    return (hits - inside) * float(taken - inside) / ((inside + 1) * float(size - hits - taken + inside + 1))


@helper
def _fewest_inside(size: int, hits: int, taken: int) -> tuple[int, float]:
    """The smallest number of relevant images inside that is not negligible, and its odds against the likeliest."""
    inside, odds = (taken + 1) * (hits + 1) // (size + 2), 1.0
    while inside > max(0, taken - size + hits) and odds > _NEGLIGIBLE:
        inside -= 1
        odds /= _odds_of_one_more(size, hits, taken, inside)
    return inside, odds


@helper
def _best_gain(ties: Ties, cutoff: int, discounts: np.ndarray) -> float:
    """The discounted gain of the best order."""
    total, start = 0.0, 0
    for grade in range(len(ties.by_grade) - 1, 0, -1):
        stop = min(cutoff, start + ties.by_grade[grade])
        total += ties.gain_of[grade] * (discounts[stop] - discounts[start])
        start = stop
    return total


@helper
def _hits_along(ties: Ties, count: int, curve: np.ndarray, hits: np.ndarray) -> None:
    tie, found = 0, 0
    for at, place in enumerate(curve):
        while tie < count and ties.before[tie] + ties.size[tie] <= place:
            found += ties.hits[tie]
            tie += 1
        hits[at] = found
        if tie < count and ties.before[tie] < place:
            hits[at] += ties.hits[tie] * (place - ties.before[tie]) / ties.size[tie]


@kernel(TIES, int, PLACES, TOP, int, writes("float64", 2))
def score_ties(ties: Ties, count: int, places: Places, top: Top, query: int, curve_hits: np.ndarray) -> None:
    """Fill the query's row of `top` and of `curve_hits` from the first `count` ties."""
    _hits_along(ties, count, places.curve, curve_hits[query])
    harmonic, discounts = places.harmonic, places.discounts
    tie, found, graded, precisions, weighted, gain = 0, 0, 0.0, 0.0, 0.0, 0.0
    for at, cutoff in enumerate(places.cutoffs):
        while tie < count and ties.before[tie] + ties.size[tie] <= cutoff:
            before, size, hits = ties.before[tie], ties.size[tie], ties.hits[tie]
            precisions += _tie_sum(before, size, hits, found, 1.0, harmonic)
            weighted += _tie_sum(before, size, hits, graded, ties.grades[tie] / hits, harmonic)
            gain += ties.gains[tie] / size * (discounts[before + size] - discounts[before])
            found, graded, tie = found + hits, graded + ties.grades[tie], tie + 1
        best_gain = max(_best_gain(ties, cutoff, discounts), 1e-300)
        if tie == count or ties.before[tie] >= cutoff:
            top.average_precision[query, at] = precisions / max(found, 1)
            top.weighted_precision[query, at] = weighted / max(found, 1)
            top.hits[query, at], top.grades[query, at], top.ndcg[query, at] = found, graded, gain / best_gain
            continue

        before, size, hits = ties.before[tie], ties.size[tie], ties.hits[tie]
        taken, grade = cutoff - before, ties.grades[tie] / hits
        inside, odds = _fewest_inside(size, hits, taken)
        all_odds = plain_sum = weighted_sum = 0.0
        while odds > _NEGLIGIBLE * all_odds:
            share = odds / max(found + inside, 1)
            plain_sum += share * (precisions + _tie_sum(before, taken, inside, found, 1.0, harmonic))
            weighted_sum += share * (weighted + _tie_sum(before, taken, inside, graded, grade, harmonic))
            all_odds += odds
            odds *= _odds_of_one_more(size, hits, taken, inside)
            inside += 1
        top.average_precision[query, at] = plain_sum / all_odds
        top.weighted_precision[query, at] = weighted_sum / all_odds
        top.hits[query, at] = found + hits * taken / size
        top.grades[query, at] = graded + ties.grades[tie] * taken / size
        top.ndcg[query, at] = (gain + ties.gains[tie] / size * (discounts[cutoff] - discounts[before])) / best_gain
