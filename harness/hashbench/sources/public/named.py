"""The named collections, and how each is made from its originals."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hashbench import keys
from hashbench.data.collection import write_collection
from hashbench.data.labels import share_of_each_class
from hashbench.errors import MissingData, needs_extra
from hashbench.files import cached
from hashbench.paths import home, sources

if TYPE_CHECKING:
    from hashbench.sources.images.extraction import Recipe
    from hashbench.sources.public.copies import Parts

_log = logging.getLogger(__name__)


def _digits(target: Path) -> None:
    from sklearn.datasets import load_digits

    x, labels = load_digits(return_X_y=True)
    test = np.isin(np.arange(len(x)), share_of_each_class(labels, 0.2, np.random.default_rng(0)))
    arrays = {"train": x[~test] / 16, "test": x[test] / 16, "train_labels": labels[~test], "test_labels": labels[test]}
    write_collection(target, arrays, "euclidean", "scikit-learn's digits (Alpaydin and Kaynak, 1998): 8x8 pixels")


def _from_arrays(reader: str, provenance: str, target: Path) -> None:
    from hashbench.sources.public import official

    write_collection(target, getattr(official, reader)(), "euclidean", provenance)


IMAGE_SOURCES = {
    "cifar10": "CIFAR-10 (Krizhevsky, 2009)",
    "cifar100": "CIFAR-100 (Krizhevsky, 2009)",
    "tiny-imagenet": "Tiny ImageNet (Stanford CS231n)",
    "imagenet": "ILSVRC-2012 (Russakovsky et al., 2015)",
}


def _require_backbones(source: str) -> None:
    """Say that an extra is missing before a download, and not after it."""
    with needs_extra("deep", f"making features of {source}"):
        import hashbench.learning.deep.backbone  # noqa: F401


def _small_images(source: str) -> tuple[Parts, list[str]]:
    """The images of CIFAR or Tiny ImageNet, and the names of their classes."""
    from hashbench.sources.public import cifar, official

    if source == "tiny-imagenet":
        return official.tiny_imagenet()
    return (
        (cifar.cifar(10), cifar.CIFAR10_CLASSES) if source == "cifar10" else (cifar.cifar(100), [*cifar.SUPER_CLASSES])
    )


def _identified(source: str, parts: Parts, recipe: Recipe) -> tuple[Parts, str]:
    """The images in the order of their content, and what a collection of them is `made_from`."""
    from hashbench.sources.public.copies import in_content_order
    from hashbench.sources.public.downloads import Source

    ordered, images = in_content_order(parts)
    Source(source).check_copy(images, {part: len(own) for part, own in parts.items()})
    return ordered, keys.digest(images, asdict(recipe))


def from_official_images(source: str, recipe: Recipe, target: Path) -> None:
    """A collection of one of the IMAGE_SOURCES, with its official split."""
    from hashbench.sources.images.extraction import extract
    from hashbench.sources.public import imagenet

    if not recipe.is_gist and (source != "imagenet" or imagenet.is_within_reach()):
        _require_backbones(source)
    origin, class_names, made_from = IMAGE_SOURCES[source], list[str](), ""
    if source == "imagenet":  # which is too large to read twice, and so keeps the order of its copy
        parts = imagenet.imagenet()
        if (sizes := {part: len(own) for part, own in parts.items()}) != imagenet.SIZES:
            origin = (
                f"not the whole of {origin}, but {sizes['train']:,} training and {sizes['test']:,} validation images"
            )
            _log.warning("this is %s", origin)
    else:
        parts, class_names = _small_images(source)
        parts, made_from = _identified(source, parts, recipe)
    for name, problem in extract(parts, recipe, target, origin, class_names=class_names, made_from=made_from):
        _log.warning("left out %s: %s", name, problem)


def _from_images(source: str, extractor: str, pixels: int, keep_images: int, target: Path) -> None:
    from hashbench.sources.images.extraction import Recipe

    from_official_images(source, Recipe(extractor, pixels, keep_images), target)


def _tiny_imagenet_patches(target: Path) -> None:
    from hashbench.sources.images.extraction import Recipe
    from hashbench.sources.images.patches import extract_patches

    _require_backbones("tiny-imagenet")
    recipe, images = Recipe("dinov2-small", 112, patches=True), {"train": 15_625, "test": 2_500}  # of 64 patches
    parts = _small_images("tiny-imagenet")[0]  # drawn in the order of their official names
    made_from = _identified("tiny-imagenet", parts, recipe)[1]
    extract_patches(parts, recipe, images, target, IMAGE_SOURCES["tiny-imagenet"], made_from)


def _from_lists(name: str, target: Path) -> None:
    from hashbench.sources.public.listed import from_lists

    from_lists(name, target)


COLLECTIONS: dict[str, Callable[[Path], None]] = {
    "digits": _digits,
    "mnist": partial(_from_arrays, "mnist", "MNIST (LeCun, Cortes and Burges, 1998): grey pixels from 0 to 1"),
    "nuswide-bow": partial(_from_arrays, "nuswide", "NUS-WIDE (Chua et al., 2009): bags of 500 SIFT words"),
    "cifar10-gist": partial(_from_images, "cifar10", "gist", 32, 0),
    "cifar100-gist": partial(_from_images, "cifar100", "gist", 32, 0),
    "cifar10-resnet": partial(_from_images, "cifar10", "resnet-18", 128, 32),
    "tiny-imagenet-resnet": partial(_from_images, "tiny-imagenet", "resnet-18", 128, 64),
    "tiny-imagenet-patches": _tiny_imagenet_patches,
    "imagenet-resnet": partial(_from_images, "imagenet", "resnet-50", 224, 0),
    **{f"{name}-resnet": partial(_from_lists, name) for name in ("imagenet-100", "nuswide-21", "coco", "mirflickr")},
}


def needs_backbone(name: str) -> bool:
    """Whether making a collection takes the `deep` extra."""
    return name in COLLECTIONS and name.endswith(("-resnet", "-patches"))


def existing_collection(name: str) -> Path | None:
    """The collection's file, if it is in the sources folder or has been made."""
    folders = (sources(), home("collections"))
    return next((f / f"{name}.hdf5" for f in folders if f and (f / f"{name}.hdf5").exists()), None)


def find_collection(name: str) -> Path:
    """The collection's file, made first if need be."""
    path, made_here = existing_collection(name), home("collections") / f"{name}.hdf5"
    if name in COLLECTIONS and path in (None, made_here):
        return cached(made_here, COLLECTIONS[name], costly=True)
    if path is None:
        raise MissingData(f"the collection {name} is missing: put {name}.hdf5 in {sources() or '$HASHBENCH_SOURCES'}")
    return path
