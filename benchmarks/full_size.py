"""Time and memory on a synthetic collection of ImageNet's shape. Run `python benchmarks/full_size.py FOLDER SHARE`.

It times `run.py --algorithm ibl --dataset imagenet-partial` with default settings, on a stand-in that it writes under
FOLDER. The results there say that they are synthetic, and must not be published. SHARE is 1 for all 1,281,167 rows and
25,000 queries, which takes 22 GB of disk, or 0.1 for a tenth of both. It needs Docker, and Linux as root to read the
memory of the containers' processes.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from hashbench.data.collection import Blocks, write_collection
from hashbench.jobs.job import QUERY_BLOCK
from hashbench.results.table import load_results
from hashbench.search import ExactIndex
from hashbench.search.blocks import mapped, row_blocks
from timing import best_times

ROWS, WIDTH, CLASSES, HELD_OUT = 1_281_167, 2048, 1000, 50_000
RUN = Path(__file__).parents[1] / "run.py"


def generate(path: Path, size: int, held_out: int) -> None:
    """Classes that overlap in 128 hidden dimensions, spread over non-negative features."""
    rng, arrays = np.random.default_rng(0), {}
    centres, spread = rng.standard_normal((CLASSES, 128), np.float32), rng.standard_normal((128, WIDTH), np.float32)

    def rows(labels: np.ndarray) -> np.ndarray:
        return np.maximum((centres[labels] + 1.3 * rng.standard_normal((len(labels), 128), np.float32)) @ spread, 0)

    for part, count in (("train", size), ("test", held_out)):
        labels = arrays[f"{part}_labels"] = np.arange(count) * CLASSES // count
        arrays[part] = Blocks((count, WIDTH), map(rows, [labels[block] for block in row_blocks((count, WIDTH))]))
    write_collection(path, arrays, "euclidean", "synthetic, in the shape of ImageNet's ResNet-50 features")


def held() -> int:
    """The memory of the host and its workers. Proportional set sizes count each shared page once."""
    total = 0
    for process in psutil.process_iter(["cmdline"]):
        if {str(RUN), "hashbench.runtime"} & set(process.info["cmdline"] or ()):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def compare_last_points(folder: Path) -> None:
    """Print the time of each curve's last point, and that of exact search on the features that the run cached."""
    rows = load_results(folder / "results")
    print(rows.loc[rows.stop_reason != "", ["k", "search", "total_us", "recall"]].to_string(index=False))
    queries, base = sorted(map(mapped, (folder / "home" / "features").glob("*.npy")), key=len)
    index, block = ExactIndex(base, "euclidean"), np.array(queries[:QUERY_BLOCK])
    (seconds,) = best_times(lambda: index.search(block, 10))
    print(f"Exact search: {1e6 * seconds / len(block):.0f} µs")


if __name__ == "__main__":
    share = float(sys.argv[2])
    size = round(share * ROWS)
    folder = Path(sys.argv[1]).resolve() / f"synthetic-{size}"
    if not (file := folder / "imagenet-resnet.hdf5").exists():
        generate(file, size, round(share * HELD_OUT))
    for made in ("home", "results"):  # checking, shuffling and ground truth are part of the time
        shutil.rmtree(folder / made, ignore_errors=True)
    environment = os.environ | {"HASHBENCH_HOME": str(folder / "home"), "HASHBENCH_SOURCES": str(folder)}
    start, peak = time.perf_counter(), 0
    command = [sys.executable, RUN, "--algorithm", "ibl", "--dataset", "imagenet-partial"]
    run = subprocess.Popen(command, cwd=folder, env=environment)
    while run.poll() is None:
        peak = max(peak, held())
        with suppress(subprocess.TimeoutExpired):
            run.wait(10)
    seconds, rows = time.perf_counter() - start, load_results(folder / "results")
    print(rows[["update_s", "encoding_s", "indexing_s"]].max().round(1).to_string())
    print(f"{size:,} rows, {len(rows)} settings: {seconds:.0f} s, at most {peak / 1e9:.1f} GB", end=", ")
    print(f"{peak / (4 * size * WIDTH):.2f}x the features")
    compare_last_points(folder)
    sys.exit(run.returncode)
