"""A method as an index in the caller's program."""

import pickle
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from hashbench.errors import InputError, unknown
from hashbench.jobs.job import QUERY_BLOCK
from hashbench.jobs.plan import check_values
from hashbench.jobs.sweep import AUTO, ENGINE_PARAMETERS, check_rerank
from hashbench.library import archive
from hashbench.library.inputs import Data, as_queries
from hashbench.library.loading import ImportedMethod
from hashbench.runtime import saving
from hashbench.runtime.coder import as_bits, input_blocks
from hashbench.runtime.images import Images
from hashbench.runtime.methods import method_of
from hashbench.runtime.plugin import Hasher, Skip
from hashbench.runtime.settings import NONE, RERANKS
from hashbench.search.blocks import row_blocks
from hashbench.search.limits import MAX_IDS

POOLS_PER_K = 20


class Index:
    """A fitted method and its database. Threads may share it, and take turns."""

    def __init__(self, code: ImportedMethod, about: archive.Description, searcher: Any, data: Data | None) -> None:
        """`data` is None if no query reads the features."""
        self._code, self._about, self._searcher, self._data, self._lock = code, about, searcher, data, Lock()
        self.method = method_of(searcher)
        """The plugin's own object."""
        self.parameters = dict(about.parameters)
        """Its build parameters, with the defaults filled in."""
        grid = code.method.config.grids("static")[1]
        self._search_defaults = {name: values[len(values) // 2] for name, values in grid.items()}
        if isinstance(self.method, Hasher):
            locators = ENGINE_PARAMETERS if searcher.ranking == "hamming" else ()
            self._search_names, self._search_defaults = {"pool", "rerank", *locators}, {"pool": AUTO}
            self._search_defaults["rerank"] = about.rerank
        else:
            self._search_names = set(grid)
        self._at_once = QUERY_BLOCK if isinstance(self.method, Hasher) else MAX_IDS  # tables of costs are large
        self._as_input_errors, self._last_search = AsInputErrors(about.method), ("", dict[str, Any]())

    def __len__(self) -> int:
        return self._about.rows

    def __repr__(self) -> str:
        return f"<Index: {self._about.method} {self.parameters} of {len(self):,} rows>"

    def search(self, queries: Any, k: int = 10, *, images: Images | None = None, **search: Any) -> np.ndarray:
        """The rows of each query's k nearest images, best first: (n, k), padded with -1.

        `search` are the method's search parameters, each by default the middle of its grid. A hasher takes `pool`,
        `locator`, `probes` and `rerank`: its `pool` nearest codes, by default 20 for each answer, are re-ranked on
        `float` features, on an `8bit` copy or with `none` not at all. The default is what the index was built with.
        """
        asked, checked = self._last_search
        if asked != (asking := repr((k, search))):
            checked = self._search_parameters(k, search)
            self._last_search = asking, checked
        x, search = self._queries(queries), checked
        pictures = self._images(images, len(x)) if self._about.on_images else None
        with self._lock, self._as_input_errors:
            if pictures is None and 0 < len(x) <= self._at_once and k <= self._about.rows:
                return np.array(self._searcher.query(x, int(k), **search), np.int64)  # not the method's buffer
            ids, found = np.full((len(x), k), -1), min(int(k), len(self))
            for block in row_blocks((len(x),), self._at_once):
                own = search if pictures is None else search | {"images": pictures[block]}
                ids[block, :found] = self._searcher.query(x[block], found, **own)
        return ids

    def encode(self, x: Any) -> np.ndarray:
        """A hasher's boolean codes of features, or of `Images` if it was built on those: (n, bits), tables joined."""
        hasher = self._hasher()
        inputs: Any = self._images(x, len(x)) if self._about.on_images else self._queries(x)
        codes = np.empty((len(inputs), self._searcher.bits_stored), np.bool_)
        with self._lock:
            for block in input_blocks(inputs):
                codes[block] = as_bits(hasher.encode(inputs[block]), len(codes[block])).reshape(len(codes[block]), -1)
        return codes

    @property
    def codes(self) -> np.ndarray:
        """A hasher's stored codes of the database, in the same form. A labelled row's may hold its label."""
        self._hasher()
        packed, bits = self._searcher.codes.packed, self._searcher.codes.bits
        return np.unpackbits(packed, axis=2, count=bits, bitorder="little").view(np.bool_).reshape(len(packed), -1)

    @property
    def weights(self) -> np.ndarray | None:
        """The weights of a hasher's bits, if it has any, as `evaluate` takes them."""
        weights = self._hasher().bit_weights
        return None if weights is None else np.array(weights).ravel()

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all, with the method's code, its model and what it holds of the database."""
        learned, base = (self._data.learned, self._data.base) if self._data else (None, None)
        with self._lock, self._code.modules.importable():
            try:
                model = saving.as_parts(self._searcher, learned, base)
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise InputError(f"{self._about.method} cannot be pickled ({error}); give it __getstate__") from error
            archive.write_archive(Path(path), self._about, self._code.method.files, model, self._data)

    def _hasher(self) -> Hasher:
        if not isinstance(self.method, Hasher):
            raise InputError(f"{self._about.method} is a searcher, which keeps its codes to itself if it has any")
        return self.method

    def _queries(self, given: Any) -> np.ndarray:
        return as_queries(given, self._about.width, self._about.distance, self._about.scale)

    def _images(self, images: Any, rows: int) -> Images:
        if not isinstance(images, Images) or len(images) != rows:
            raise InputError(
                f"{self._about.method} works on images, so give it a hashbench.Images with one for each row"
            )
        return images

    def _search_parameters(self, k: int, given: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number from 1 up, not {k!r}")
        for name in given.keys() - self._search_names:
            if not self._search_names:
                raise InputError(f"{self._about.method} has no search parameters, so leave out {name}")
            raise unknown("search parameter", name, self._search_names)
        search = self._search_defaults | plain_values(given)
        if given:
            check_values({}, {name: [value] for name, value in search.items()}, self._code.method)
        if (kept := self._about.rerank) is not None:
            check_rerank(rerank := search["rerank"])
            if RERANKS.index(rerank) < RERANKS.index(kept):
                raise InputError(f"the index was built with rerank={kept!r}, so it cannot re-rank on {rerank}")
            if rerank == NONE and search["pool"] not in (AUTO, k):
                raise InputError("with rerank='none' the k nearest codes are the answers, so leave out pool")
        if search.get("pool") == AUTO:
            search["pool"] = POOLS_PER_K * int(k)
        if search.get("pool", k) < k:
            raise InputError(f"a pool of {search['pool']} cannot hold k={k} neighbours")
        return search


def plain_values(parameters: dict[str, Any]) -> dict[str, Any]:
    """With Python's own numbers and text."""
    values = {name: fspath(value) if isinstance(value, PathLike) else value for name, value in parameters.items()}
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}


class AsInputErrors:
    """Raises a method's refusal of its data or of a parameter as an InputError.

    It is a class, since a generator would add a microsecond to each query.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Skip):
            raise InputError(f"{self.name} cannot run on this data: {error}") from None
        if isinstance(error, ValueError | TypeError):
            raise InputError(f"{self.name}: {error}") from error
