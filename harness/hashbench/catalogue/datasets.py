"""A dataset is a collection and a protocol, found by name or by path."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hashbench import keys
from hashbench.data.collection import Collection, read_collection
from hashbench.data.online import Online
from hashbench.data.ordered import OrderedStream
from hashbench.data.protocol import Protocol
from hashbench.data.static import StaticSplit
from hashbench.data.stream import Scenario
from hashbench.declarations import read_mapping, validated
from hashbench.errors import InputError, unknown
from hashbench.paths import bundled
from hashbench.sources.public.named import COLLECTIONS, find_collection


@dataclass(frozen=True)
class Dataset:
    name: str
    protocol: Protocol
    collection: Collection
    argument: str
    """What `--dataset` takes to find it again."""

    def with_split(self, split: str) -> Dataset:
        if split not in ("test", "validation"):
            raise unknown("split", str(split), ("test", "validation"))
        return replace(self, protocol=self.protocol.model_copy(update={"split": split}))

    @cached_property
    def id(self) -> str:
        """A hash of the content and the protocol. Results with different ids are never pooled."""
        return keys.dataset_id(self.collection.identity, self.protocol.rules(self.collection))

    @cached_property
    def first_size(self) -> int:
        """The rows in the database when it is first asked."""
        return self.protocol.largest_k(self.collection)

    @cached_property
    def overlap(self) -> int:
        """How many queries are also in the database. Only a collection file taken as it is can have any."""
        if self.protocol.mode == "stream":
            return 0
        return int(np.isin(self.protocol.steps(self.collection, 0)[0].queries, self.collection.overlap).sum())


def known_datasets() -> dict[str, Path]:
    """The bundled declarations, by name."""
    return {path.stem: path for path in sorted(bundled("datasets").glob("*.yml"), key=lambda path: path.stem)}


def read_protocol(path: Path) -> Protocol:
    """A declaration. Its keys show its kind."""
    content = read_mapping(path)
    kinds: list[tuple[type[Protocol], set[str]]] = [
        (Online, {"arrivals"}),
        (OrderedStream, {"order", "period"}),
        (Scenario, {"classes", "steps", "chunk", "window"}),
    ]
    return validated(next((kind for kind, own in kinds if content.keys() & own), StaticSplit), content, path)


def load_dataset(name_or_path: str) -> Dataset:
    """A bundled dataset, a user's declaration (.yml), or a collection file under the partial protocol."""
    known, path = known_datasets(), Path(name_or_path).expanduser()
    name = name_or_path if path.is_file() else name_or_path.lower()
    if name in known:
        protocol = read_protocol(known[name])
        dataset = Dataset(name, protocol, read_collection(find_collection(protocol.collection)), name)
    elif path.is_file():
        protocol, file = StaticSplit(collection=path.name, disjoint=False), path
        if path.suffix.lower() in (".yml", ".yaml"):
            protocol = read_protocol(path)
            file = _collection_file(protocol.collection, path)
        name = path.name if path.stem in known else path.stem  # a user's file never passes for a bundled dataset
        collection = read_collection(file.resolve())
        if "bits" in protocol.model_fields_set:
            collection = collection.with_code_length(protocol.bits)
        dataset = Dataset(name, protocol, collection, name_or_path)
    elif path.is_dir():
        raise InputError(f"{path} is a folder; `hashbench import {path} --output NAME.hdf5` makes a collection of it")
    elif path.suffix or os.sep in name_or_path:
        raise InputError(f"there is no file {path}")
    else:
        raise unknown("dataset", name_or_path, known)
    dataset.protocol.steps(dataset.collection, seed=0)  # a declaration that does not suit fails here, not in a job
    return dataset


def _collection_file(name: str, declaration: Path) -> Path:
    beside = declaration.parent / Path(name).expanduser()
    if beside.is_file():
        return beside
    if name.lower() in COLLECTIONS:
        return find_collection(name.lower())
    if beside.suffix or os.sep in name:
        raise InputError(f"{declaration} names the collection {name}, and there is no file {beside}")
    return find_collection(name)
