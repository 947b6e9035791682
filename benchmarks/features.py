"""Images a second through `hashbench features`. Run `python benchmarks/features.py FOLDER gist|BACKBONE...`.

FOLDER holds photographs. GIST is set against its Fourier form, and a backbone against the bare model on images that
are already decoded and in memory. Each side has all the cores, and the better of one thread for each and all on one
batch. Loading a model is not counted.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np

from direct_gist import DirectGist
from hashbench.runtime.hardware import own_cpus
from hashbench.sources.images import extraction
from hashbench.sources.images.pictures import Picture, decode, picture_file
from hashbench.sources.own.folders import image_names

_ROUNDS = 3


def rate(work: Callable[[], object], images: int) -> float:
    start = time.perf_counter()
    work()
    return images / (time.perf_counter() - start)


def compare(name: str, pictures: list[Picture]) -> None:
    recipe, target = extraction.Recipe(name), Path(tempfile.mkdtemp(), "features.hdf5")
    extractor, pixels = extraction._extractor(recipe, pictures)
    images = [decode(picture.read()) for picture in pictures[:256]]
    if recipe.is_gist:
        peer, inputs = DirectGist(pixels), [image.resize((pixels, pixels)) for image in images]
    else:
        peer, inputs = extractor, np.stack([extractor.prepare(image) for image in images])

    def batches(size: int) -> list:
        return [inputs[start : start + size] for start in range(0, len(inputs), size)]

    def one_batch_for_each_core() -> None:
        with extractor.one_thread_each(), ThreadPoolExecutor(len(own_cpus())) as pool:
            list(pool.map(peer, batches(8)))

    def ours() -> None:
        with patch.object(extraction, "_extractor", return_value=(extractor, pixels)):
            extraction.extract({"train": pictures[8:], "test": pictures[:8]}, recipe, target, "benchmark")

    works = [(ours, len(pictures)), (lambda: [*map(peer, batches(8 if recipe.is_gist else 32))], len(inputs))]
    works.append((one_batch_for_each_core, len(inputs)))
    whole, together, apart = np.max([[rate(*work) for work in works] for _ in range(_ROUNDS)], axis=0)
    target.unlink()
    size = pixels or inputs.shape[1]
    print(
        f"| {name} at {size} px | {whole:,.0f} | {together:,.0f} | {apart:,.0f} | {whole / max(together, apart):.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    pictures = [picture_file(folder / name, name) for name in image_names(folder)]
    print("| Extractor | Ours, from files | Peer, one batch at a time | Peer, a batch for each core | Ratio |")
    print("|---|---|---|---|---|")
    for name in sys.argv[2:]:
        compare(name, pictures)
