"""DPSH: Li, Wang and Kang, "Feature Learning Based Deep Supervised Hashing with Pairwise Labels" (2016).

Each image of a batch is paired with the latest stored output of all N training images. Its loss is
[Σⱼ ℓ(uᵢᵀuⱼ/2, sᵢⱼ) + η‖uᵢ − sgn uᵢ‖²]/N.

Choice: η = 100 was the best of 10 to 1,000 on validation queries. The authors use 10 or 50.

Departure: beyond 2,000 training images, each step estimates the sum from 2,000 drawn at random.
"""

from typing import Any

import torch
from torch import Tensor, nn

from hashbench.learning.deep.training import DeepHasher, pair_loss

PARTNERS = 2000


class DPSH(DeepHasher):
    def __init__(self, eta: float, **training: Any) -> None:
        super().__init__(**training)
        self.eta = eta

    def prepare(self, labels: Tensor) -> list[nn.Parameter]:
        self.labels, self.stored = labels, torch.zeros(len(labels), self.bits, device=self.device)
        return []

    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        n = len(self.stored)
        self.stored[rows] = u.detach()
        partners = slice(None) if n <= PARTNERS else torch.randint(n, [PARTNERS], device=self.device)
        similar = (y @ self.labels[partners].float().T).clamp(max=1)
        pairs = pair_loss(u @ self.stored[partners].T / 2, similar).mean()
        return pairs + self.eta * (u - u.sign()).square().sum(dim=1).mean() / n
