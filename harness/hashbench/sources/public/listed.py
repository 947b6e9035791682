"""The standard splits that are defined by three lists of images, which users have with the images."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hashbench.data.labels import class_ids
from hashbench.errors import InputError, MissingData, needs_extra
from hashbench.paths import sources
from hashbench.sources.images.extraction import Recipe
from hashbench.sources.own.importing import Import, run_import
from hashbench.sources.own.request import Location
from hashbench.sources.own.rows import Rows

LISTS = {"base": "database.txt", "queries": "test.txt", "training": "train.txt"}
RECIPE = Recipe("resnet-50", 224, keep_images=256)
_log = logging.getLogger(__name__)


class SplitSizes(NamedTuple):
    database: int
    queries: int
    training: int
    training_in_database: int
    classes: int

    def __str__(self) -> str:
        return (
            f"{self.database:,} database images, {self.queries:,} queries, {self.training:,} training images "
            f"({self.training_in_database:,} of them in the database) and {self.classes} classes"
        )


@dataclass(frozen=True)
class ListedSplit:
    credit: str
    sizes: SplitSizes

    def check(self, roles: dict[str, Rows]) -> None:
        """Other lists of the same images are common, and their scores must not pass for this split's."""
        database, queries, training = ({picture.name for picture in roles[role].x} for role in LISTS)
        labels = roles["base"].labels.values
        class_count = 0 if labels is None else labels.shape[1] if labels.ndim == 2 else len(class_ids(labels))
        found = SplitSizes._make([*(len(roles[role]) for role in LISTS), len(training & database), class_count])
        if found != self.sizes:
            problem = f"have {found}, and the standard split has {self.sizes}"
        elif repeated := len(roles["base"]) + len(roles["queries"]) - len(database | queries):
            problem = f"repeat {repeated:,} images among the database and the queries"
        elif missing := [picture.name for rows in roles.values() for picture in rows.x if picture.stamp is None]:
            problem = f"name {len(set(missing)):,} images that are not there, such as {missing[0]}"
        else:
            return
        raise InputError(
            f"the lists beside {roles['base'].origin} {problem}. For another split, make a collection of your own "
            "with `hashbench features database.txt --queries test.txt --training train.txt`"
        )


SPLITS = {  # the sizes of DeepHash-pytorch's lists
    "imagenet-100": ListedSplit(
        "100 classes of ILSVRC-2012 (Russakovsky et al., 2015)", SplitSizes(128_503, 5000, 13_000, 13_000, 100)
    ),
    "nuswide-21": ListedSplit(
        "the 21 commonest concepts of NUS-WIDE (Chua et al., 2009)", SplitSizes(193_734, 2100, 10_500, 10_500, 21)
    ),
    "coco": ListedSplit("MS COCO (Lin et al., 2014)", SplitSizes(117_218, 5000, 10_000, 10_000, 80)),
    "mirflickr": ListedSplit("MIRFLICKR-25000 (Huiskes and Lew, 2008)", SplitSizes(20_000, 1000, 4000, 0, 38)),
}


def from_lists(name: str, target: Path) -> None:
    folder = (sources() or Path("$HASHBENCH_SOURCES")) / name
    if missing := [file for file in LISTS.values() if not (folder / file).is_file()]:
        raise MissingData(f"{name} needs {', '.join(missing)} in {folder}, with the images at the paths that they list")
    if not RECIPE.is_gist:
        with needs_extra("deep", f"making features of {name}"):
            import hashbench.learning.deep.backbone  # noqa: F401
    files, split = {role: Location((folder / file,)) for role, file in LISTS.items()}, SPLITS[name]
    for remark in run_import(Import(files, {}, target, recipe=RECIPE, provenance=split.credit), split.check):
        _log.warning("%s: %s", name, remark)
