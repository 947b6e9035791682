"""Helpers that the tests share."""

import importlib.util
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import textwrap
import time
import zipfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hashbench import Batch
from hashbench.catalogue.methods import load_method
from hashbench.cli import main
from hashbench.data.collection import read_collection
from hashbench.paths import bundled
from hashbench.results.published import read_tables
from hashbench.results.table import as_table
from hashbench.runtime.engine import Engine

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "results" / "published"
PUBLISHED_BY_0_2 = ROOT / "tests" / "results" / "reference-0.2.0"  # two of that release's reference tables
COMMAND = [sys.executable, "-m", "hashbench"]
STARTED = []
ONE_SETTING = ("-k", "10", "--set", "pool=20", "--set", "locator=linear")
SIGN_BITS = (bundled("install") / "new-plugin" / "module.py").read_text()

BRUTE_FORCE = """
import os, sys, time
import numpy as np
from hashbench import Batch, Hasher, Searcher, Skip

class Honest(Searcher):
    def __init__(self, seed, **build):
        self.build, self.steps = build, 0

    def fit(self, batch):
        self.x = batch.x

    def chunk(self, batch):
        self.x, self.steps = np.concatenate([self.x, batch.x]), self.steps + 1

    def query(self, x, k, **search):
        return np.argsort((self.x**2).sum(axis=1) - 2 * x @ self.x.T, axis=1)[:, :k]

class Method(Honest):
"""
QUERY = "def query(self, x, k, **search):\n    ids = super().query(x, k)\n    {}\n    return ids"


def unavailable(reason):
    """Skip on a user's machine, but fail in CI, which is meant to have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def can_build_torch_image():
    """False for an offline engine whose wheelhouse leaves PyTorch out."""
    wheelhouse = os.environ.get("HASHBENCH_WHEELHOUSE")
    return not wheelhouse or any(Path(wheelhouse).glob("torch-*.whl"))


def own_methods():
    """The bundled methods but for contributed ones, which the workflow checks in their containers."""
    return {"given", *pd.read_parquet(PUBLISHED / "digits.hashbench.parquet", columns=["algorithm"]).algorithm}


def published_rows(*datasets):
    """Those of some reference tables, which is quicker than exporting them from all."""
    return as_table(read_tables(PUBLISHED / f"{name}.hashbench.parquet" for name in datasets))


def copy_published(*datasets):
    """The reference tables of these datasets, or of all, into results/published. Contributed ones are left out."""
    Path("results/published").mkdir(parents=True, exist_ok=True)
    for table in PUBLISHED.glob("*.hashbench.parquet"):
        name = table.name.removesuffix(".hashbench.parquet")
        if name in datasets or not (datasets or name.endswith(".method")):
            shutil.copy(table, "results/published")


def _call(arguments, env=None, cwd=None):
    out, err = io.StringIO(), io.StringIO()
    redirected = redirect_stdout(out), redirect_stderr(err)
    with (
        patch.dict(os.environ, env or {}),
        chdir(cwd or "."),
        redirected[0],
        redirected[1],
        pytest.raises(SystemExit) as end,
    ):
        main([*map(str, arguments)])
    return end.value.code, out.getvalue(), err.getvalue()


def hashbench(*arguments, status=0, env=None, cwd=None):
    """Run the command in this process, and return all that it printed."""
    code, out, err = _call(arguments, env, cwd)
    assert code == status, out + err
    return out + err


def in_new_process(*arguments, status=0, env=None, **options):
    """The same, for what depends on how the process starts."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=900, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


def start(*arguments):
    """Start the command. A shell's background job ignores Ctrl-C, so that is switched on again."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    STARTED.append(subprocess.Popen([*COMMAND, *map(str, arguments)], preexec_fn=restore, **options))
    return STARTED[-1]


def exported(*arguments):
    code, out, err = _call(("export", *arguments))
    assert code == 0, err
    return pd.read_csv(io.StringIO(out))


def with_parameters(rows):
    """Exported rows with a column for each of their search parameters."""
    return rows.join(pd.DataFrame(map(json.loads, rows.search), rows.index).drop(columns="probes", errors="ignore"))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def write_plugin(name, module, config):
    folder = Path(name).resolve()
    folder.mkdir(exist_ok=True)
    (folder / "module.py").write_text(module)
    (folder / "config.yml").write_text(config)
    return folder


def searcher(name, body="pass", config=""):
    """A plugin that searches by brute force, with some of its methods replaced."""
    return write_plugin(name, BRUTE_FORCE + textwrap.indent(textwrap.dedent(body), "    "), f"class: Method\n{config}")


def hasher(name, config="build: {bits: 16}"):
    return write_plugin(name, SIGN_BITS, f"class: SignBits\n{config}")


def clusters(size=300, width=16, classes=5, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(size) % classes
    x = rng.standard_normal((classes, width))[labels] + rng.standard_normal((size, width)) * np.linspace(
        1.2, 0.5, width
    )
    return x.astype(np.float32), labels


def batch(size=300, width=16, labelled=60, seed=0, streaming=True):
    x, labels = clusters(size, width, seed=seed)
    return Batch(x, np.arange(labelled), labels[:labelled], streaming=streaming)


def collection(path, distance="euclidean", **arrays):
    """A small labelled collection, with some arrays replaced, or removed by None."""
    x, labels = clusters(360)
    content = {"train": x[:300], "test": x[300:], "train_labels": labels[:300], "test_labels": labels[300:]} | arrays
    with h5py.File(path, "w") as file:
        if distance:
            file.attrs["distance"] = distance
        for name, values in content.items():
            if values is not None:
                file[name] = values
    return Path(path)


def split_collection(path, x, labels=None, queries=60, distance="euclidean"):
    """A collection whose last rows are the test rows."""
    arrays = {"train": x[:-queries], "test": x[-queries:], "train_labels": None, "test_labels": None}
    if labels is not None:
        arrays |= {"train_labels": labels[:-queries], "test_labels": labels[-queries:]}
    return collection(path, distance, **arrays)


def imported(*arguments, command="import"):
    """The collection that a command makes."""
    hashbench(command, *arguments, "--output", "out.hdf5", "--force")
    return read_collection(Path("out.hdf5"))


def refused(*arguments, command="import"):
    """The error with which a command stops, having written nothing."""
    output = hashbench(command, *arguments, "--output", "refused.hdf5", status=2)
    assert not list(Path().glob("*refused.hdf5*"))
    return output


def stored(name, path="out.hdf5"):
    """One array of a collection file, as a list."""
    with h5py.File(path) as file:
        return (file[name].asstr() if h5py.check_string_dtype(file[name].dtype) else file[name])[()].tolist()


def encoded(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def tar(files, mode="w"):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def wheel(name, version, source="", requires=()):
    """The file of a library that is one module."""
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        about = f"{name}-{version}.dist-info"
        archive.writestr(f"{name}.py", source)
        dependencies = "".join(f"Requires-Dist: {line}\n" for line in requires)
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{dependencies}"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")
    return {f"{name}-{version}-py3-none-any.whl": out.getvalue()}


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def write_files(files, folder="."):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data.encode() if isinstance(data, str) else data)


def pattern(label, seed, size=32):
    """A small colour image. Its class sets the direction and width of its stripes, and its seed the rest."""
    rng, (down, across) = np.random.default_rng([label, seed]), np.mgrid[:size, :size] * 32 / size
    angle = np.pi / 2 * (label % 2) + np.pi / 10 * (label // 2)
    wave = np.sin((np.cos(angle) * across + np.sin(angle) * down) * (0.6 + 0.1 * label) + rng.uniform(0, 6))
    pixels = 128 + 90 * wave[:, :, None] * rng.uniform(0.6, 1, 3) + rng.normal(0, 8, (size, size, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def build(name, seed=0, **parameters):
    """A bundled method with its default parameters, but for those given."""
    config = load_method(name).config
    if (folder := str(bundled("algorithms") / name)) not in sys.path:
        sys.path.append(folder)  # for the other files of its folder
    spec = importlib.util.spec_from_file_location(f"bundled_{name}", bundled("algorithms") / name / "module.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    defaults = {key: 8 if values == ["dataset"] else values[0] for key, values in config.build.items()}
    return getattr(module, config.class_name)(**defaults | parameters, seed=seed)


def engine_of(name, *batches, **parameters):
    """A bundled hasher in the engine, which has taken these batches."""
    engine = Engine(build(name, **parameters), seed=0)
    for chunk in batches:
        engine.update(chunk, chunk)
    return engine


def trained(name, *batches, **parameters):
    method = build(name, **parameters)
    method.fit(batches[0])
    for later in batches[1:]:
        method.chunk(later)
    return method
