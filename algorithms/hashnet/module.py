"""HashNet: Cao, Long, Wang and Yu, "HashNet: Deep Learning to Hash by Continuation" (2017).

With g = tanh(βu) and β = √(1 + ⌊epoch/20⌋), the loss is the mean of ℓ(α·gᵢᵀgⱼ, sᵢⱼ) over a batch's similar pairs plus
its mean over the dissimilar ones, so that the few similar pairs count as much as the many others. As in the
authors' code, α = 10/b.
"""

import math

from torch import Tensor

from hashbench.learning.deep.training import DeepHasher, pair_loss


class HashNet(DeepHasher):
    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        g = (math.sqrt(1 + self.epoch // 20) * u).tanh()
        s = (y @ y.T).clamp(max=1)
        losses = pair_loss(10 / self.bits * g @ g.T, s)
        return (losses * s).sum() / s.sum().clamp(min=1) + (losses * (1 - s)).sum() / (1 - s).sum().clamp(min=1)
