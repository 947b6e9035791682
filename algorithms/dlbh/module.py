"""DLBH: Lin, Yang, Hsiao and Chen, "Deep Learning of Binary Hash Codes for Fast Image Retrieval" (2015).

A linear classifier reads the activations a = sigmoid(u), and the code is a > ½.

Choice: the optimiser is the shared loop's AdamW, and not the paper's SGD.
"""

from torch import Tensor

from hashbench.learning.deep.training import ClassifierHasher, class_loss


class DLBH(ClassifierHasher):
    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        return class_loss(self.classifier(u.sigmoid()), y)
