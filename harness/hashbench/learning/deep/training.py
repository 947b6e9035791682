"""The one training loop of the deep hashers. Each of them is a loss."""

import copy
import io
import math
from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hashbench.learning.deep.backbone import Backbone, best_device
from hashbench.learning.similarity import indicator_matrix, share_label
from hashbench.runtime.images import Images
from hashbench.runtime.plugin import Batch, Hasher, Skip
from hashbench.runtime.progress import track
from hashbench.search.blocks import row_blocks

_HELD_OUT, _MAX_HELD_OUT, _VALIDATION_BASE = 0.1, 1000, 3000
_CHECKS = 10  # how often in a training the held-out images are scored
_BACKBONE_RATE = 0.1  # of the head's learning rate


class DeepHasher(Hasher):
    """A trunk that feeds a linear layer with output u. The code is sgn(u).

    Without a `backbone` the trunk is one hidden layer on the frozen features. With one, it is that pretrained model,
    fine-tuned on the images. An epoch is at most `epoch_images` of the labelled images. A tenth of those is held out,
    and the epoch with the best mAP on them is kept.
    """

    def __init__(
        self,
        bits: int,
        seed: int,
        backbone: str | None = None,
        pixels: int | None = 224,
        hidden: int = 512,
        epochs: int = 40,
        epoch_images: int = 10_000,
        batch_size: int = 128,
        rate: float = 3e-3,
    ) -> None:
        self.bits, self.hidden, self.rate = bits, hidden, rate
        self.epochs, self.epoch_images, self.batch_size = epochs, epoch_images, batch_size
        self.rng, self.device, self.epoch = np.random.default_rng(seed), best_device(), 0
        torch.manual_seed(seed)
        torch.backends.cudnn.deterministic = True
        torch.optim.AdamW([torch.zeros(1)])  # its first use imports much, which must not count as training
        self.backbone = Backbone(Path(backbone), pixels) if backbone else None

    @abstractmethod
    def loss(self, u: Tensor, y: Tensor, rows: Tensor) -> Tensor:
        """The loss of a batch: outputs u, 0/1 labels y, and its positions among the training images."""

    def code_layer(self, width: int) -> nn.Module:
        return nn.Linear(width, self.bits)

    def prepare(self, labels: Tensor) -> list[nn.Parameter]:
        """Set up what the loss needs, given all the training images' 0/1 labels. Returns any parameters to train."""
        return []

    def fit(self, batch: Batch) -> None:
        if not len(batch.labelled):
            raise ValueError("a DeepHasher trains on labels and was given none; config.yml needs `supervision: labels`")
        if len(batch.labelled) < 10:
            raise Skip(f"{len(batch.labelled)} labelled images are too few to train a network")
        inputs, order = batch.images or batch.x, self.rng.permutation(len(batch.labelled))
        held_out, training = np.split(order, [min(int(_HELD_OUT * len(order)), _MAX_HELD_OUT)])
        labels = torch.from_numpy(indicator_matrix(batch.labels)[training]).to(self.device)
        self._build(inputs[batch.labelled[training[:_VALIDATION_BASE]]])
        trunk_rate = self.rate * (_BACKBONE_RATE if self.backbone else 1)
        groups = [
            {"params": self.network[0].parameters()},
            {"params": [*self.network[1].parameters(), *self.prepare(labels)]},
        ]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        size = min(len(training), self.epoch_images)
        steps = math.ceil(size / self.batch_size)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, [trunk_rate, self.rate], max(self.epochs * steps, 20), pct_start=0.15
        )
        best, kept = -1.0, None
        for self.epoch in track(range(self.epochs), "training"):  # noqa: B020
            self.network.train()
            losses = []
            for rows in np.array_split(self.rng.choice(len(training), size, replace=False), steps):
                u = self.network(self._tensor(inputs[batch.labelled[training[rows]]]))
                at = torch.from_numpy(rows).to(self.device)
                optimiser.zero_grad()
                (loss := self.loss(u, labels[at].float(), at)).backward()
                losses.append(loss.detach())
                optimiser.step()
                schedule.step()
            self.network.eval()
            if (self.epochs - 1 - self.epoch) % max(1, self.epochs // _CHECKS) == 0:
                score = self._validate(batch, held_out, training[:_VALIDATION_BASE])
                print(f"epoch {self.epoch + 1}: loss {torch.stack(losses).mean():.4f}, held-out mAP {score:.4f}")
                if score >= best:
                    best, kept = score, copy.deepcopy(self.network.state_dict())
        if kept is not None:
            self.network.load_state_dict(kept)

    def encode(self, x: Any) -> np.ndarray:
        return self.projections(x) > 0

    def projections(self, x: Any) -> np.ndarray:
        return self._apply(self.network, x)

    def embed(self, x: Any) -> np.ndarray:
        """The features that enter the code layer."""
        return self._apply(self.network[0], x)

    def __getstate__(self) -> np.ndarray:
        """In PyTorch's own format, so that a model from a GPU also loads where there is none."""
        torch.save({name: value for name, value in vars(self).items() if name != "device"}, saved := io.BytesIO())
        return np.frombuffer(saved.getbuffer(), np.uint8)

    def __setstate__(self, saved: np.ndarray) -> None:
        self.device = best_device()
        vars(self).update(torch.load(io.BytesIO(saved.data), map_location=self.device, weights_only=False))

    def _build(self, sample: Any) -> None:
        trunk: nn.Module | None = self.backbone
        if trunk is None:
            self.mean, self.scale = sample.mean(axis=0), np.float32(1 / max(sample.std(axis=0).mean(), 1e-15))
            trunk = nn.Sequential(nn.Dropout(0.1), nn.Linear(sample.shape[1], self.hidden), nn.ReLU(), nn.Dropout(0.3))
        self.network = nn.Sequential(trunk).to(self.device).eval()
        self.network.append(self.code_layer(self.embed(sample[:1]).shape[1]).to(self.device)).eval()

    def _tensor(self, x: Any) -> Tensor:
        if self.backbone is None:
            return torch.from_numpy((x - self.mean) * self.scale).to(self.device)
        prepared = x.transformed(self.backbone.prepare)
        images = torch.from_numpy(np.stack([prepared[row] for row in range(len(x))])).to(self.device)
        if self.network.training:
            mirrored = torch.rand(len(images), 1, 1, 1, device=self.device) < 0.5
            return torch.where(mirrored, images.flip(2), images)
        return images

    @torch.inference_mode()
    def _apply(self, module: nn.Module, x: Any) -> np.ndarray:
        blocks = row_blocks((len(x),), 64) if isinstance(x, Images) else row_blocks(x.shape)
        return torch.cat([module(self._tensor(x[block])) for block in blocks]).cpu().numpy()

    def _validate(self, batch: Batch, queries: np.ndarray, base: np.ndarray) -> float:
        """The mAP of held-out labelled images against training ones, which are in random order."""
        inputs = batch.images or batch.x
        a, b = (
            np.where(self.encode(inputs[batch.labelled[rows]]), 1, -1).astype(np.float32) for rows in (queries, base)
        )
        ranking = np.argsort((-a @ b.T).astype(np.int16), axis=1, kind="stable")
        hits = np.take_along_axis(share_label(batch.labels[queries], batch.labels[base]), ranking, axis=1)
        precisions = hits.cumsum(axis=1) / np.arange(1, len(base) + 1)
        return float(((precisions * hits).sum(axis=1) / np.maximum(hits.sum(axis=1), 1)).mean())


def class_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Softmax cross-entropy. An image's labels share the target equally."""
    return nn.functional.cross_entropy(logits, y / y.sum(dim=1, keepdim=True).clamp(min=1))


def pair_loss(theta: Tensor, similar: Tensor) -> Tensor:
    """ℓ(θ, s) = log(1 + exp θ) − sθ, for each pair."""
    return nn.functional.softplus(theta) - similar * theta


class ClassifierHasher(DeepHasher):
    """A hasher trained through a linear classifier on a = sigmoid(u)."""

    def prepare(self, labels: Tensor) -> list[nn.Parameter]:
        self.classifier = nn.Linear(self.bits, labels.shape[1]).to(self.device)
        return list(self.classifier.parameters())
