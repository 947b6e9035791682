from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.neighbors import NearestNeighbors

from direct_gist import DirectGist
from hashbench.sources.images import extraction, pictures
from hashbench.sources.images.extraction import Recipe, extract
from hashbench.sources.images.gist import Gist
from hashbench.sources.images.pictures import Picture
from support import ROOT, encoded, hashbench, pattern


def photo(seed, size=(48, 40)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)).resize(size)


def gist(images, pixels=32):
    extractor = Gist(pixels)
    return extractor(np.stack([*map(extractor.prepare, images)]))


def test_images_are_decoded_as_a_viewer_shows_them():
    image, exif = photo(0), Image.Exif()
    exif[0x0112] = 6
    grey = image.convert("L")
    clear = image.convert("RGBA")
    clear.putalpha(0)
    for data, expected in [
        (encoded(image.rotate(90, expand=True), "PNG", exif=exif), image),
        (encoded(image.convert("CMYK"), "JPEG", quality=100), image),
        (encoded(grey, "PNG"), grey),
        (encoded(Image.fromarray(np.asarray(grey) * np.uint16(257)), "PNG"), grey),
        (encoded(clear, "PNG"), Image.new("RGB", image.size, "white")),
    ]:
        np.testing.assert_allclose(np.asarray(pictures.decode(data), int), expected.convert("RGB"), atol=3)


@pytest.fixture
def photos():
    for number in range(24):
        path = Path("photos", ["cats", "dogs é"][number % 2], f"my photo {number}.{['jpg', 'PNG'][number % 3 == 0]}")
        path.parent.mkdir(parents=True, exist_ok=True)
        photo(number).save(path)
    Path("photos/cats/cut.jpg").write_bytes(encoded(photo(0), "JPEG")[:700])
    Path("photos/cats/._shadow.jpg").write_text("not a picture")
    Path("photos/notes.txt").write_text("not a picture")
    return Path("photos")


def test_class_folders_become_a_collection_and_unreadable_images_are_listed(photos):
    output = hashbench("features", photos, "--keep-images", 32)
    assert output.count("left out") == 1
    assert "cats/cut.jpg" in output
    with h5py.File("photos.hdf5") as file:
        names, labels = (
            np.append(*(file[f"{p}_{kind}"].asstr()[()] for p in ("train", "test"))) for kind in ("names", "labels")
        )
        assert len(names) == 24
        assert [name.partition("/")[0] for name in names] == labels.tolist()
        np.testing.assert_allclose(
            file["train"][0], gist([pictures.decode((photos / names[0]).read_bytes())], 40)[0], rtol=1e-4
        )
        assert pictures.decode(file["train_images"][0].tobytes()).size == (32, 27)


def test_a_phones_photo_and_a_jpeg_without_its_last_bytes_are_read():
    image = photo(0, (320, 240))
    for data in (encoded(image, "HEIF", quality=95), encoded(image, quality=95)[:-7]):
        assert np.abs(np.asarray(pictures.decode(data), int) - image).mean() < 3
    with pytest.raises(OSError, match="truncated"):
        pictures.decode(encoded(image)[: len(encoded(image)) // 2])


@pytest.mark.parametrize("pixels", [16, 32, 50, 128])
def test_gist_has_the_values_of_the_fourier_form(pixels):
    images = [*map(Image.fromarray, load_sample_images().images), pattern(3, 0), Image.new("RGB", (9, 9))]
    np.testing.assert_allclose(gist(images, pixels), DirectGist(pixels)(images), rtol=1e-4, atol=1e-7)


def test_an_interrupted_extraction_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(extraction, "_SHARD", 4)
    reads, stop = [], [21]

    def picture(number):
        def read():
            if number in stop:
                raise KeyboardInterrupt
            reads.append(number)
            return np.asarray(photo(number))

        return Picture(str(number), read, number % 2)

    parts = {"train": [picture(n) for n in range(16)], "test": [picture(n) for n in range(16, 24)]}
    with pytest.raises(KeyboardInterrupt):
        extract(parts, Recipe(pixels=32), Path("out.hdf5"), "resumed")
    assert not Path("out.hdf5").exists()
    reads.clear()
    stop.clear()
    extract(parts, Recipe(pixels=32), Path("out.hdf5"), "resumed")
    assert sorted(reads) == [20, 21, 22, 23]


def test_gist_agrees_with_an_independent_implementation(real_data):
    reference = np.load(ROOT.parent / "shared" / "data" / "cifar10_gist512.npz")
    root, row_of = real_data / "cifar10_images_8k", {name: row for row, name in enumerate(reference["names"])}
    paths = sorted(root.glob("train/*/*.png"))[::10]
    ours = gist(map(Image.open, paths))
    theirs = (
        reference["x_q"][[row_of[path.relative_to(root).as_posix()] for path in paths]] * reference["scale"]
        + reference["offset"]
    )
    a, b = (NearestNeighbors().fit(x).kneighbors(n_neighbors=10)[1] for x in (ours, theirs))
    assert np.mean([len(set(p) & set(q)) for p, q in zip(a, b, strict=True)]) > 9.5


def test_gist_answers_most_to_the_direction_of_stripes_and_not_to_their_brightness():
    images = [pattern(0, 0), pattern(0, 0).transpose(Image.Transpose.ROTATE_90), pattern(0, 0).point(lambda v: v // 2)]
    upright, turned, dim = gist(images)
    strongest = [features.reshape(4, 8, 16).sum(axis=(0, 2)).argmax() for features in (upright, turned)]
    assert strongest == [0, 4]
    assert np.linalg.norm(dim - upright) < 0.2 * np.linalg.norm(turned - upright)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(("name", "width"), [("resnet18", 512), ("facebook/dinov2-small", 384)])
def test_a_backbone_by_name_puts_a_class_together(real, request, backbones, name, width):
    if real:
        folder = request.getfixturevalue("real_data") / "cifar10_images_8k" / "test"
        paths = [path for kind in ("ship", "horse") for path in sorted((folder / kind).iterdir())[:25]]
    else:
        paths = [Path(str(number % 2), f"{number}.png").resolve() for number in range(50)]
        for number, path in enumerate(paths):
            path.parent.mkdir(exist_ok=True)
            pattern(number % 2, number).save(path)
    Path("two.txt").write_text("".join(f"{path},{path.parent.name}\n" for path in paths))
    hashbench("features", "two.txt", "--extractor", name, "--pixels", 112, "--test-share", 0.4)
    with h5py.File("two.hdf5") as file:
        assert file["train"].shape == (30, width)
        nearest = NearestNeighbors(metric="cosine").fit(file["train"]).kneighbors(file["test"], 1)[1][:, 0]
        assert (file["train_labels"][()][nearest] == file["test_labels"][()]).mean() >= 0.85
        assert "ImageNet's labels" in file.attrs["provenance"]
