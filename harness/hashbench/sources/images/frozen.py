"""A pretrained backbone as a feature extractor, on a GPU where there is one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from PIL import Image

from hashbench.errors import InputError, needs_extra, summarize_error
from hashbench.learning.deep.backbone import Backbone, best_device
from hashbench.sources.images.models import model_folder


class _Patches(torch.nn.Module):
    """The last layer's tokens of a Transformers model, without the class token."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=x).last_hidden_state[:, 1:]


class FrozenBackbone:
    def __init__(self, name: str, pixels: int | None, patches: bool = False) -> None:
        self.device, folder = best_device(), model_folder(name)
        self.batch = 8 if self.device.type == "cpu" else 64
        self._turn: AbstractContextManager[object] = nullcontext() if self.device.type == "cpu" else Lock()
        try:
            with needs_extra("timm", f"the backbone {name}"):
                self.backbone = Backbone(folder, pixels).to(self.device).eval()
            if patches:
                self.backbone.model = _Patches(self.backbone.model.model)
            sample = self.prepare(Image.new("RGB", (64, 64)))
            self(sample[None])
        except (ValueError, OSError, RuntimeError, TypeError, AssertionError) as error:
            raise InputError(f"the backbone {name} cannot be used: {summarize_error(error)}") from None
        sizing = f"{pixels} px" if pixels else f"{sample.shape[0]} px by its own preprocessing"
        weights = "stock weights that may have seen ImageNet's labels"
        kind = "patch embeddings" if patches else "pooled features"
        self.provenance = f"{Path(name).name} {kind} at {sizing}, from {weights}"

    def prepare(self, image: Image.Image) -> np.ndarray:
        return self.backbone.prepare(image)

    @torch.inference_mode()
    def __call__(self, prepared: np.ndarray) -> np.ndarray:
        with self._turn:  # a GPU holds one batch at a time
            return self.backbone(torch.tensor(prepared, device=self.device)).cpu().numpy()

    @contextmanager
    def one_thread_each(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
