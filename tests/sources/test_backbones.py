"""Each kind of backbone gives the features that its own documented use gives."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_images

from hashbench.sources.images.models import model_folder
from support import (
    ROOT,
    encoded,
    exported,
    hashbench,
    imported,
    in_new_process,
    pattern,
    refused,
    searcher,
    stored,
    unavailable,
    write_files,
)

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 40}
VISION = SMALL | {"image_size": 48, "patch_size": 16}
SQUARE, CROP = {"size": {"height": 48, "width": 48}}, {"size": {"shortest_edge": 56}, "crop_size": 48}


def tiny(kind):
    """A model of random weights as its publishers save one, and its image processor."""
    torch.manual_seed(0)
    both = {"text_config": SMALL | {"vocab_size": 50}, "vision_config": VISION}
    return {
        "resnet": lambda: (
            hf.ResNetForImageClassification(hf.ResNetConfig(depths=[1, 1], hidden_sizes=[8, 16])),
            hf.ConvNextImageProcessorPil(size={"shortest_edge": 48}),
        ),
        "vit": lambda: (hf.ViTForImageClassification(hf.ViTConfig(**VISION)), hf.ViTImageProcessorPil(**SQUARE)),
        "deit": lambda: (
            hf.DeiTForImageClassificationWithTeacher(hf.DeiTConfig(**VISION)),
            hf.DeiTImageProcessorPil(**CROP),
        ),
        "dinov2": lambda: (hf.Dinov2Model(hf.Dinov2Config(**VISION)), hf.BitImageProcessorPil(**CROP)),
        "clip": lambda: (hf.CLIPModel(hf.CLIPConfig(**both, projection_dim=12)), hf.CLIPImageProcessorPil(**CROP)),
        "clip_vision_model": lambda: (
            hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(**VISION, projection_dim=12)),
            hf.CLIPImageProcessorPil(**CROP),
        ),
        "siglip": lambda: (hf.SiglipModel(hf.SiglipConfig(**both)), hf.SiglipImageProcessorPil(**SQUARE)),
        "vit_mae": lambda: (
            hf.ViTMAEForPreTraining(hf.ViTMAEConfig(**VISION, decoder_num_hidden_layers=1)),
            hf.ViTImageProcessorPil(**SQUARE),
        ),
    }[kind]()


def saved(kind, dtype=torch.float32, **options):
    model, processor = tiny(kind)
    model.to(dtype).save_pretrained("model", **options)
    processor.save_pretrained("model")
    return Path("model")


@torch.inference_mode()
def documented(folder, images):
    kind = hf.AutoConfig.from_pretrained(folder).model_type
    inputs = hf.AutoImageProcessor.from_pretrained(folder, backend="pil")(images, return_tensors="pt")
    if kind == "clip_vision_model":
        return hf.CLIPVisionModelWithProjection.from_pretrained(folder)(**inputs).image_embeds
    model = hf.AutoModel.from_pretrained(
        folder, dtype=torch.float32, **({"mask_ratio": 0.0} if kind == "vit_mae" else {})
    )
    if kind in ("clip", "siglip"):
        return model.get_image_features(**inputs).pooler_output
    output = model(**inputs)
    return output.pooler_output.flatten(1) if kind == "resnet" else output.last_hidden_state[:, 0]


@pytest.fixture(autouse=True)
def photos(own_folder):
    """Real photographs of several shapes, and a small image."""
    wide, other = map(Image.fromarray, load_sample_images().images)
    images = [wide, other.rotate(90, expand=True), other.crop((0, 0, 300, 300)), pattern(1, 0)]
    write_files(
        {f"photos/{number}.png": encoded(image, "PNG", compress_level=1) for number, image in enumerate(images)}
    )
    return images


def ours(backbone, *options):
    imported("photos", "--extractor", backbone, *options, command="features")
    return by_name()


def by_name():
    names, x = stored("train_names") + stored("test_names"), np.array(stored("train") + stored("test"))
    return x[np.argsort(names)]


@pytest.mark.parametrize("kind", ["resnet", "vit", "deit", "dinov2", "clip", "clip_vision_model", "siglip", "vit_mae"])
def test_each_architecture(kind, photos):
    expected = documented(saved(kind), photos)
    np.testing.assert_allclose(ours("model"), expected, atol=1e-4)
    assert ours("model", "--pixels", 64).shape == expected.shape


LARGE = ["google/vit-base-patch16-224", "google/siglip-base-patch16-224", "facebook/vit-mae-base"]


@pytest.mark.parametrize(
    "name", ["resnet-50", "dinov2-small", *(pytest.param(own, marks=pytest.mark.slow) for own in LARGE)]
)
def test_published_models(name, photos, backbones):
    np.testing.assert_allclose(ours(name), documented(model_folder(name), photos), atol=1e-3)


@pytest.mark.parametrize("form", ["half", "bfloat16", "shards", "bin"])
def test_each_form_of_weights(form, photos):
    dtype = {"half": torch.float16, "bfloat16": torch.bfloat16}.get(form, torch.float32)
    folder = saved("vit", dtype, max_shard_size="50KB" if form == "shards" else "1GB")
    expected = documented(folder, photos)
    if form == "bin":
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
    np.testing.assert_allclose(ours("model"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "lost"), [("vit", "layernorm.weight"), ("clip", "visual_projection"), ("siglip", "head.probe")]
)
def test_missing_weights_are_refused(kind, lost):
    path = saved(kind) / "model.safetensors"
    save_file({name: value for name, value in load_file(path).items() if lost not in name}, path, {"format": "pt"})
    assert "would be random" in refused("photos", "--extractor", "model", command="features")


READS_BACKBONE = """
def fit(self, batch):
    import hashlib, pathlib
    super().fit(batch)
    weights = pathlib.Path(self.build["backbone"], "model.safetensors").read_bytes()
    self.note = f"{hashlib.sha256(weights).hexdigest()} {sum(map(len, batch.images))}"
"""


def test_a_container_reads_the_images_and_a_private_folder_of_links(engine):
    """As the hub's cache keeps a model."""
    snapshot = Path("cache/snapshots/abc")
    write_files({"cache/refs/main": "abc", "cache/snapshots/abc/README.md": ""})
    for path in saved("vit").iterdir():
        path.chmod(0o600)
        (snapshot / path.name).symlink_to(path.resolve())
    Path("model").chmod(0o700)
    write_files({f"set/{n % 2}/{n}.png": encoded(pattern(n % 2, n), "PNG") for n in range(150)})
    collection = imported("set", "--keep-images", 32)
    hashbench("run", "-a", searcher("reader", READS_BACKBONE, "build: {backbone: cache}"), "-d", "out.hdf5", "-k", 5)
    checksum = hashlib.sha256(Path("model/model.safetensors").read_bytes()).hexdigest()
    image_bytes = sum(map(len, collection.images(np.arange(collection.size))))
    assert exported().notes.item().startswith(f"{checksum} {image_bytes};")


WITHOUT_COMPILED_OPERATORS = """
import glob, os, torch
try:  # a CPU build of torch cannot load those of torchvision's CUDA build, and timm needs none
    for path in glob.glob(os.path.dirname(__file__) + "/torchvision/_C*.so"):
        torch.ops.load_library(path)
except OSError:
    library = torch.library.Library("torchvision", "FRAGMENT")
    for name in ("nms", "qnms"):
        library.define(f"{name}(Tensor boxes, Tensor scores, float threshold) -> Tensor")
"""
BY_TIMM = """
import json, sys, timm, torch
from PIL import Image
model = timm.create_model("local-dir:" + sys.argv[1], pretrained=True, num_classes=0).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model), is_training=False)
print(json.dumps(model(torch.stack([transform(Image.open(f"photos/{n}.png")) for n in range(4)])).tolist()))
"""


def test_a_model_of_timm(backbones, tmp_path):
    name, libraries = "timm/resnet18.a1_in1k", tmp_path / "libraries"
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--constraint",
        ROOT / "install" / "constraints.txt",
    ]
    if subprocess.run([sys.executable, "-m", *install, "--target", libraries, "timm", "torchvision"]).returncode:
        unavailable("timm could not be installed")
    write_files({"sitecustomize.py": WITHOUT_COMPILED_OPERATORS}, libraries)
    variables = {"PYTHONPATH": str(libraries)}
    in_new_process("features", "photos", "--extractor", name, "-o", "out.hdf5", env=variables)
    expected = subprocess.check_output([sys.executable, "-c", BY_TIMM, model_folder(name)], env=os.environ | variables)
    np.testing.assert_allclose(by_name(), json.loads(expected), atol=1e-3)
