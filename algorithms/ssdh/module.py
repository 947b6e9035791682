"""SSDH: Yang, Lin and Chen, "Supervised Learning of Semantics-Preserving Hash via Deep Convolutional Neural
Networks" (2017).

DLBH's loss, less ½·mean((a − ½)²) to make activations binary, plus ½·mean((ā − ½)²) to balance each image's code.
All three weights are 1.
"""

from torch import Tensor

from hashbench.learning.deep.training import ClassifierHasher, class_loss


class SSDH(ClassifierHasher):
    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        a = u.sigmoid()
        return class_loss(self.classifier(a), y) + self.code_terms(a)

    @staticmethod
    def code_terms(a: Tensor) -> Tensor:
        return ((a.mean(dim=1) - 0.5).square().mean() - (a - 0.5).square().mean()) / 2
