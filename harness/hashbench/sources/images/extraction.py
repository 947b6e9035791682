"""From images to a collection. Work is saved in shards, so an interrupted command goes on where it stopped."""

import shutil
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image, UnidentifiedImageError

from hashbench.data.collection import Blocks, write_collection
from hashbench.data.input_validation import check_features
from hashbench.errors import InputError, needs_extra
from hashbench.files import cached, is_whole
from hashbench.keys import digest
from hashbench.paths import home
from hashbench.runtime.hardware import own_cpus
from hashbench.runtime.progress import track
from hashbench.sources.images import pictures
from hashbench.sources.images.models import weights_id
from hashbench.sources.images.pictures import Picture

_SHARD, _GIST_PIXELS = 512, 128
_MARKED = {"train": "labelled_rows", "test": "validation_rows"}


class Extractor(Protocol):
    """Each core takes a batch at a time through decoding, `prepare` and the extractor itself."""

    provenance: str
    batch: int

    def prepare(self, image: Image.Image) -> np.ndarray: ...

    def __call__(self, prepared: np.ndarray) -> np.ndarray: ...

    def one_thread_each(self) -> AbstractContextManager[object]: ...


@dataclass(frozen=True)
class Recipe:
    """How images become features."""

    extractor: str = "gist"
    pixels: int | None = None
    keep_images: int = 0
    """The longer side of the copies kept in the collection, or 0 for none."""
    patches: bool = False
    """Whether an image gives a row for each of a transformer's patches."""

    @property
    def is_gist(self) -> bool:
        return self.extractor.lower() == "gist"


class _Batch(NamedTuple):
    problems: list[str]
    """Why each picture cannot be read, or nothing. The others have only the readable ones."""
    x: np.ndarray | None
    files: list[bytes]
    times: list[float]


def _load(picture: Picture) -> Image.Image | str:
    """The image, or why it cannot be read."""
    try:
        data = picture.read()
        return pictures.decode(data) if isinstance(data, bytes) else Image.fromarray(data)
    except pictures.UNREADABLE as error:
        return "it is not an image file" if isinstance(error, UnidentifiedImageError) else str(error) or repr(error)


def _extractor(recipe: Recipe, base: list[Picture]) -> tuple[Extractor, int | None]:
    """The extractor, and the pixels of its square unless a model's own preprocessing sets them."""
    if recipe.is_gist:
        from hashbench.sources.images.gist import Gist

        sample = map(_load, base[:: max(1, len(base) // 15)])
        sides = (min(image.size) for image in sample if not isinstance(image, str))
        pixels = recipe.pixels or int(np.clip(np.median([*sides] or [_GIST_PIXELS]), 32, _GIST_PIXELS))
        return Gist(pixels), pixels
    with needs_extra("deep", f"the backbone {recipe.extractor}"):
        import transformers  # noqa: F401

        from hashbench.sources.images.frozen import FrozenBackbone
    return FrozenBackbone(recipe.extractor, recipe.pixels, recipe.patches), recipe.pixels


def _extract_batch(extractor: Extractor, pixels: int | None, keep: int, batch: Sequence[Picture]) -> _Batch:
    problems, prepared, files, times = [], [], [], []
    for image in map(_load, batch):
        problems.append(image if isinstance(image, str) else "")
        if not isinstance(image, str):
            times.append(pictures.time_taken(image))
            if pixels and (factor := min(image.size) // (2 * max(pixels, keep))) > 1:
                image = image.reduce(factor)  # much faster than resizing a large photograph at once
            prepared.append(extractor.prepare(image))
            if keep:
                files.append(pictures.encode(image, keep))
    if not prepared:
        return _Batch(problems, None, files, times)
    x = extractor(np.stack(prepared))
    return _Batch(problems, check_features(x.reshape(len(x), -1), extractor.provenance).reshape(x.shape), files, times)


def _map_on_all_cores(
    work: Callable[[Sequence[Picture]], _Batch], batches: Sequence[Sequence[Picture]]
) -> Generator[_Batch]:
    """Yield the result of `work` for each batch, in order. Few batches are submitted ahead, which bounds the memory."""
    threads = len(own_cpus())
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, batches, buffersize=2 * threads)


def _write_shard(batches: list[_Batch], path: Path) -> None:
    features = [batch.x for batch in batches if batch.x is not None]
    files = [data for batch in batches for data in batch.files]
    with path.open("wb") as file:
        np.savez(
            file,
            problems=[problem for batch in batches for problem in batch.problems],
            times=np.array([time for batch in batches for time in batch.times], np.float64),
            x=np.concatenate(features) if features else np.empty((0, 0), np.float32),
            files=np.frombuffer(b"".join(files), np.uint8),
            ends=np.cumsum([len(data) for data in files], dtype=np.int64),
        )


def make_shards(parts: dict[str, list[Picture]], recipe: Recipe, origin: str) -> tuple[dict[str, list[Path]], str]:
    """Each part's shards, all in one folder, and the extractor's provenance."""
    extractor, pixels = _extractor(recipe, parts["train"])
    weights = "" if recipe.is_gist else weights_id(recipe.extractor)
    folder = home("shards") / digest(origin, extractor.provenance, weights, recipe.keep_images, _Batch._fields)
    folder.mkdir(exist_ok=True)
    paths, missing = {part: list[Path]() for part in parts}, {}
    for part, own in parts.items():
        for shard in batched(own, _SHARD, strict=False):
            paths[part].append(folder / f"{digest([(picture.name, picture.stamp) for picture in shard])}.npz")
            if not is_whole(paths[part][-1]):
                missing[paths[part][-1]] = list(batched(shard, extractor.batch, strict=False))
    batches = [batch for shard in missing.values() for batch in shard]
    work = partial(_extract_batch, extractor, pixels, recipe.keep_images)
    with extractor.one_thread_each(), closing(_map_on_all_cores(work, batches)) as results:
        done = track(results, "making features", len(batches))
        for path, shard_batches in missing.items():
            cached(path, partial(_write_shard, list(islice(done, len(shard_batches)))))
        next(done, None)  # this ends the progress bar
    return paths, extractor.provenance


def shard_arrays(shards: list[Path], *names: str) -> Iterator[list[np.ndarray]]:
    for path in shards:
        with np.load(path) as shard:
            yield [shard[name] for name in names]


def extract(
    parts: dict[str, list[Picture]],
    recipe: Recipe,
    target: Path,
    origin: str,
    distance: str = "euclidean",
    marked: Mapping[str, np.ndarray] | None = None,
    check: Callable[[dict[str, Any]], None] | None = None,
    class_names: Sequence[str] = (),
    made_from: str = "",
) -> list[tuple[str, str]]:
    """Write the collection of these parts. Returns the names of the unreadable pictures, each with its reason.

    `marked` has `labelled_rows` and `validation_rows`, counted with the unreadable pictures. `check` sees the arrays
    before they are written.
    """
    shards, provenance = make_shards(parts, recipe, origin)
    folder, unreadable = shards["train"][0].parent, list[tuple[str, str]]()
    arrays: dict[str, np.ndarray | Blocks] = {}
    for part, own in parts.items():
        problems = np.concatenate([problems for (problems,) in shard_arrays(shards[part], "problems")])
        unreadable += [(picture.name, str(problem)) for picture, problem in zip(own, problems, strict=True) if problem]
        readable = np.flatnonzero(problems == "")
        if not len(readable):
            shutil.rmtree(folder)
            reasons = "; ".join(f"{name}: {problem}" for name, problem in unreadable[-len(own) :][:3])
            raise InputError(f"{origin} has no readable {part} image. {reasons}")
        arrays |= _part_arrays(part, [own[row] for row in readable], shards[part], recipe)
        if marked and (name := _MARKED.get(part, "")) in marked:
            arrays[name] = np.flatnonzero(np.isin(readable, marked[name]))
    if all(np.isnan(np.asarray(arrays[f"{part}_times"])).all() for part in parts):
        arrays = {name: values for name, values in arrays.items() if not name.endswith("_times")}
    if not all(f"{part}_positions" in arrays for part in parts):
        arrays = {name: values for name, values in arrays.items() if not name.endswith("_positions")}
    if class_names:
        arrays["class_names"] = np.array(class_names, object)
    if check and unreadable:
        check(arrays)
    write_collection(target, arrays, distance, f"{origin}: {provenance}", made_from)
    shutil.rmtree(folder)
    return unreadable


def _part_arrays(part: str, kept: list[Picture], shards: list[Path], recipe: Recipe) -> dict[str, np.ndarray | Blocks]:
    width = next(x.shape[1] for (x,) in shard_arrays(shards, "x") if len(x))
    arrays: dict[str, np.ndarray | Blocks] = {
        part: Blocks((len(kept), width), (x for (x,) in shard_arrays(shards, "x") if len(x))),
        f"{part}_names": np.array([picture.name for picture in kept], object),
    }
    if kept[0].label is not None:
        arrays[f"{part}_labels"] = np.array([picture.label for picture in kept])
    if kept[0].subclass is not None:
        arrays[f"{part}_subclasses"] = np.array([picture.subclass for picture in kept])
    if all(picture.place is not None for picture in kept):
        arrays[f"{part}_positions"] = np.array([picture.place for picture in kept])
    taken = np.concatenate([times for (times,) in shard_arrays(shards, "times")])
    given = [own if picture.time is None else picture.time for picture, own in zip(kept, taken, strict=True)]
    arrays[f"{part}_times"] = np.array(given, np.float64)
    if recipe.keep_images:
        files = (data for files, ends in shard_arrays(shards, "files", "ends") for data in np.split(files, ends)[:-1])
        arrays[f"{part}_images"] = Blocks((len(kept),), files)
    return arrays
