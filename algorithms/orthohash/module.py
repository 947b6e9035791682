"""OrthoHash: Hoe et al., "One Loss for All" (2021).

u is a linear layer without bias, followed by batch normalisation. Each class has a fixed random ±1 target o. The loss
is the cross-entropy of the logits 8·(cos(u, o) − 0.2·[the class is a true one]).
"""

import torch
from torch import Tensor, nn

from hashbench.learning.deep.training import DeepHasher, class_loss

SCALE, MARGIN = 8, 0.2


class OrthoHash(DeepHasher):
    def code_layer(self, width: int) -> nn.Module:
        return nn.Sequential(nn.Linear(width, self.bits, bias=False), nn.BatchNorm1d(self.bits))

    def prepare(self, labels: Tensor) -> list[nn.Parameter]:
        targets = self.rng.choice([-1.0, 1.0], (labels.shape[1], self.bits)) / self.bits**0.5
        self.targets = torch.tensor(targets, dtype=torch.float32, device=self.device)
        return []

    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        return class_loss(SCALE * (nn.functional.normalize(u) @ self.targets.T - MARGIN * y), y)
