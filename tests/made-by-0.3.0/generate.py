"""Writes the files of this directory. Run it here, with hashbench 0.3.0 and its pinned libraries installed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import transformers
from PIL import Image

import hashbench
from hashbench.catalogue.methods import known_methods, load_method

EXCLUDED = {"given", "hnswlib", "lorann", "scann", "symphonyqg"}  # their libraries are not installed for the tests
SMALL_PARAMETERS = {"bits": 16, "tables": 2, "epochs": 3, "axes": 16, "anchors": 30}


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "hashbench", *arguments], check=True)


def write_results(x, labels):
    with h5py.File("clusters.hdf5", "w") as file:
        file.attrs["distance"] = "euclidean"
        file.update(train=x[:300], test=x[300:], train_labels=labels[:300], test_labels=labels[300:])
    Path("static.yml").write_text("collection: clusters.hdf5\nbits: 16\nlabelled: 0.25\n")
    Path("stream.yml").write_text(
        "collection: clusters.hdf5\nbits: 16\nsteps: 3\nchunk: 60\nqueries: 20\nlabelled: 0.5\nwindow: 2\n"
        "classes:\n  - {count: 3}\n  - {count: 1, appears: 1}\n"
    )
    run_command("new", "scaffolded")
    common = ["run", "--local", "-k", "5", "--seeds", "2"]
    methods = ["-a", "./scaffolded", "-a", "ibl", "-a", "exact"]
    run_command(*common, *methods, "-d", "static.yml", "--set", "pool=20", "--set", "locator=linear,probe")
    run_command(*common, *methods, "-d", "stream.yml")
    run_command("run", "--local", "-a", "itq", "-d", "static.yml", "--set", "bits=8,64", "--scores-only")
    run_command("publish", "--output", "published")
    for name in ("results", "published"):
        run_command("export", "--results", name, "--stale", "--output", f"{name}.csv")


def write_indexes(x, labels):
    base, queries, expected = x[:300], x[300:], {}
    Path("indexes").mkdir()

    def save_index(name, index, **inputs):
        index.save(f"indexes/{name}.index")
        expected[name] = index.search(queries, k=5, **inputs)

    for name in sorted(known_methods().keys() - EXCLUDED):
        config = load_method(name).config
        if "static" in config.modes:
            grid = config.grids("static")[0]
            parameters = {key: value for key, value in SMALL_PARAMETERS.items() if grid.get(key, ["auto"]) != ["auto"]}
            given_labels = labels[:300] if config.supervision == "labels" else None
            save_index(name, hashbench.build(name, base, labels=given_labels, **parameters))
    for rerank in ("8bit", "none"):
        save_index(f"itq-{rerank}", hashbench.build("itq", base, bits=16, rerank=rerank))
        save_index(f"pq-{rerank}", hashbench.build("pq", base, bits=16, rerank=rerank))
    for distance in ("angular", "ip"):
        save_index(
            f"lsh-8bit-{distance}", hashbench.build("lsh", base, bits=16, tables=1, distance=distance, rerank="8bit")
        )
    save_index("scaffolded", hashbench.build("./scaffolded", base, bits=16))

    rng, files = np.random.default_rng(1), []
    with tempfile.TemporaryDirectory() as directory:
        for label in labels:
            pixels = np.uint8(rng.integers(0, 3, (4, 4, 3)) + 50 * label)
            Image.fromarray(pixels).save(path := Path(directory, "image.png"))
            files.append(path.read_bytes())
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], layer_type="basic")
        transformers.ResNetModel(config).save_pretrained(directory)
        transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(directory)
        images = hashbench.Images.of(files)
        parameters = {"bits": 16, "epochs": 2, "pixels": 16, "backbone": directory}
        index = hashbench.build("csq", base, labels=labels[:300], images=hashbench.Images.of(files[:300]), **parameters)
    query_images = hashbench.Images.of(images[300:])
    save_index("csq-images", index, images=query_images)
    np.savez_compressed("expected-ids.npz", **expected)
    np.savez_compressed("queries.npz", x=queries, image_data=query_images.data, image_spans=query_images.spans)


if __name__ == "__main__":
    assert hashbench.__version__ == "0.3.0"
    for old in ("results", "published", "indexes", "scaffolded"):
        shutil.rmtree(old, ignore_errors=True)
    rng = np.random.default_rng(0)
    labels = rng.permutation(340) % 5
    x = (rng.standard_normal((5, 16))[labels] + rng.standard_normal((340, 16))).astype(np.float32)
    write_results(x, labels)
    write_indexes(x, labels)
