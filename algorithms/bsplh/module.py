"""BSPLH: Wu, Zhu, Cai, Chen and Bu, "Semi-Supervised Nonlinear Hashing Using Bootstrap Sequential Projection
Learning" (2013), in its linear form. Each bit corrects the errors of all the bits before it.

Bit k is the top eigenvector w of ZᵀSZ/L² + λC, where Z holds the L labelled rows, C is the covariance, and S starts as
the label similarity S⁰. With y = sgn(Zw) and H the sum of yyᵀ so far, S then becomes S + (S⁰ − H/k)/2, and C is
deflated by w. IBL and ICH train such bits too, so the loop is `bsplh` in `hashbench.learning.sequential`.

Choices: we had neither the paper's formulas nor its code. This form (corrections accumulate, the labelled rows are not
deflated, λ = 0.4) was calibrated against Table V of the IBL paper. Training uses at most 100,000 labelled images, in at
most 4,000 distinct label sets.
"""

from hashbench import Batch
from hashbench.learning.linear import LinearHasher, Moments
from hashbench.learning.sequential import bsplh


class BSPLH(LinearHasher):
    def __init__(self, bits: int, regulariser: float, seed: int) -> None:
        self.bits, self.regulariser = bits, regulariser

    def fit(self, batch: Batch) -> None:
        moments = Moments(batch.x)
        self.use(bsplh(batch, moments, self.bits, self.regulariser), moments.mean)
