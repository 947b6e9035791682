"""`hashbench.build` and `hashbench.load`: the two ways to get an index."""

import random
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from hashbench import __version__
from hashbench.catalogue.methods import Method, load_method
from hashbench.errors import InputError, unknown
from hashbench.jobs.plan import check_seed, check_values
from hashbench.jobs.sweep import check_rerank
from hashbench.library import archive
from hashbench.library.index import AsInputErrors, Index, plain_values
from hashbench.library.inputs import Data, data_of_arrays, data_of_task
from hashbench.library.loading import imported_method
from hashbench.library.tasks import Task
from hashbench.runtime import saving
from hashbench.runtime.images import Images
from hashbench.runtime.methods import method_of, searcher_of
from hashbench.runtime.plugin import Batch, Hasher, Skip
from hashbench.runtime.settings import FLOAT
from hashbench.sources.images.models import copy_model

DEFAULT_BITS = 64


def build(
    method: str | PathLike[str],
    x: Any,
    *,
    labels: Any = None,
    labelled: Any = None,
    distance: str | None = None,
    images: Images | None = None,
    seed: int = 0,
    **parameters: Any,
) -> Index:
    """Fit a method, by name or folder, to the rows of x and index them. It runs unconfined, in this process.

    x is a matrix of features, or a `Task`. `labels` are for every row, where the class -1 is no label, or for the rows
    `labelled`. `distance` is `euclidean` by default. `parameters` are build parameters; each that is left out takes the
    first value of its grid, and `bits` is 64. A hasher also takes `rerank`: with `8bit` or `none`, its index keeps an
    8-bit copy in place of the features, or the codes alone. Bad input raises `hashbench.errors.InputError`.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal((1000, 32))
    >>> index = build("itq", x, bits=16)
    >>> index.search(x[[7, 500]], k=1, pool=100).tolist(), index.encode(x).shape
    ([[7], [500]], (1000, 16))
    """
    found, seed = load_method(fspath(method)), check_seed(seed)
    rerank = None if "rerank" in found.config.grids("static")[0] else parameters.pop("rerank", None)
    if rerank is not None:
        check_rerank(rerank)
    parameters = _build_parameters(found, plain_values(parameters))
    if not isinstance(x, Task):
        data = data_of_arrays(x, labels, labelled, distance or "euclidean", images)
    elif any(given is not None for given in (labels, labelled, distance, images)):
        raise InputError("a Task has its own labels, distance and images, so leave those out")
    else:
        data = data_of_task(x)
    data = _suited(found, parameters, data)
    code = imported_method(found.name, found.files)
    with code.modules.importable(), AsInputErrors(found.name), _seeded(seed), tempfile.TemporaryDirectory() as folder:
        arguments = dict(parameters)
        if backbone := found.backbone(parameters):
            copy_model(backbone, Path(folder, "backbone"))
            arguments["backbone"] = str(Path(folder, "backbone"))
        searcher: Any = searcher_of(code.construct(**arguments, seed=seed), seed)
        if isinstance(plugin := method_of(searcher), Hasher):
            searcher.update(data.learned, data.base)
            rerank = rerank or FLOAT
            if not (reads_features := rerank == FLOAT):
                searcher = searcher.without_floats(rerank)
        elif rerank is not None:
            raise InputError(f"{found.name} is a searcher, which has its own way to re-rank, so leave out rerank")
        elif data.learned is data.base or not found.gets_labels:
            searcher.fit(data.base)
            reads_features = plugin.reads_features
        else:
            raise Skip("a searcher indexes the rows that it learns from, and this task keeps them apart")
    about = archive.Description(
        hashbench=__version__,
        method=found.name,
        parameters=parameters,
        seed=seed,
        distance=data.base.distance,
        scale=data.scale,
        rows=len(data.base.x),
        width=data.base.x.shape[1],
        on_images=bool(data.base.images),
        rerank=rerank,
    )
    return Index(code, about, searcher, data if reads_features else None)


def load(path: str | PathLike[str]) -> Index:
    """An index that `Index.save` wrote. The file holds its method's code, which this runs: load only what you trust.

    >>> import numpy as np
    >>> index = build("lsh", np.eye(8), bits=32)
    >>> index.save("lsh.index")
    >>> load("lsh.index").search(np.eye(8)[[3]], k=1).tolist()
    [[3]]
    """
    with archive.opened_archive(Path(path)) as file:
        about = archive.read_description(file)
        code, data = imported_method(about.method, archive.read_method_files(file)), archive.read_data(file, about)
        learned, base = (data.learned, data.base) if data else (None, None)
        with code.modules.importable(), file.open(archive.MODEL) as model:
            return Index(code, about, saving.from_file(model, learned, base, about.seed), data)


def _build_parameters(method: Method, given: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: values[0] for name, values in method.config.grids("static")[0].items()}
    for name in given.keys() - defaults.keys():
        raise unknown(
            f"parameter of {method.name}", name, [*defaults, "labels", "labelled", "distance", "rerank", "seed"]
        )
    parameters = defaults | given
    if parameters.get("bits") == "dataset":
        parameters["bits"] = DEFAULT_BITS
    check_values({name: [value] for name, value in parameters.items()}, {}, method)
    return parameters


def _suited(method: Method, parameters: dict[str, Any], data: Data) -> Data:
    """Return the data with labels and images only if the method declares that it needs them."""
    learned, base = data.learned, data.base
    if reason := method.unsuited(parameters, "static", base.distance, len(learned.labelled) > 0, bool(base.images)):
        raise InputError(f"{method.name} cannot be built: {reason}")
    if method.undeclared_labels_note:
        warnings.warn(f"{method.name}: {method.undeclared_labels_note}", stacklevel=3)

    def restrict(batch: Batch) -> Batch:
        batch = batch if method.gets_labels else Batch(batch.x, distance=batch.distance, images=batch.images)
        return batch if method.needs_images(parameters) else replace(batch, images=None)

    restricted = restrict(base)
    return replace(data, learned=restricted if learned is base else restrict(learned), base=restricted)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The global generators as a worker has them. Afterwards they go on where the caller left them."""
    pythons, numpys = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
