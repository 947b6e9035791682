"""The features and the labels among a file's arrays, each turned so that its rows are images."""

import re

import numpy as np

from hashbench.data.origin import Origin
from hashbench.errors import InputError, unknown
from hashbench.sources.formats import titles
from hashbench.sources.formats.content import SourceArrays, decode_text
from hashbench.sources.formats.titles import LABEL_TITLE, NAME_TITLE, PART_NAMES, title_key
from hashbench.sources.own.request import Account, Location
from hashbench.sources.own.rows import Labels

_LISTED = 12


def feature_array(shard: SourceArrays, source: Location, are_packed: bool) -> tuple[np.ndarray, str]:
    """The features, and their name."""
    arrays = shard.arrays
    likely = [name for name in arrays if _may_be_features(name, arrays[name])]
    name = _chosen(shard, source, likely or [name for name in arrays if _is_titled(name, titles.CODE_TITLE)])
    x = arrays[name][:, None] if arrays[name].ndim == 1 and are_packed else arrays[name]
    if x.ndim < 2 or x.dtype.kind not in "biuf" or not x.size:
        raise InputError(
            f"{shard.file_name} must be a matrix of numbers with a row for each image, not {x.dtype} {x.shape}"
        )
    return x, name


def labels_beside(shard: SourceArrays, name: str, source: Location, account: Account) -> Labels | None:
    """The labels, names and split that lie beside the features of this name, if they can only be theirs."""
    arrays = shard.arrays
    siblings = {own: _squeezed(array) for own, array in arrays.items() if own != name and _parent(own) == _parent(name)}
    if any(_may_be_features(*sibling) for sibling in siblings.items()):
        return None
    fitting = {own: a for own, a in siblings.items() if {*a.shape} & {len(arrays[name]), arrays[name].shape[-1]}}
    names = [own for own in fitting if _is_titled(own.removesuffix("s"), NAME_TITLE)]
    splits = [own for own, array in fitting.items() if _names_parts(array)]
    others = [own for own in fitting if own not in names + splits]
    titled = [own for own in siblings if _is_titled(own, LABEL_TITLE)]
    labels = [own for own in titled if own in fitting] or titled[:1]
    if len(labels) > 1:
        raise InputError(f"{source}: the labels may be any of {', '.join(labels)}; give --labels {source.path}:NAME")
    candidates = [own for own in others if not _is_titled(own, titles.ANNOTATION_TITLE)]
    if not labels and len(candidates) == 1 and _may_be_classes(candidates[0], fitting[candidates[0]]):
        labels = candidates
        account.remark(f"{source}: {labels[0]} is taken as labels")
    if unused := [own for own in others if own not in labels]:
        account.remark(f"{source}: {', '.join(unused[:_LISTED])} is not used")
    return Labels(
        siblings[labels[0]] if labels else None,
        np.array([*map(decode_text, fitting[names[0]])], object) if names else None,
        parts=np.array([title_key(decode_text(part)) for part in fitting[splits[0]]], object) if splits else None,
    )


def _names_parts(values: np.ndarray) -> bool:
    is_text = values.ndim == 1 and values.dtype.kind in "USO"
    return is_text and all(title_key(decode_text(value)) in PART_NAMES for value in values)


def _may_be_classes(name: str, values: np.ndarray) -> bool:
    if values.dtype == object or _is_titled(name, titles.SPLIT_TITLE) or _is_titled(name, titles.FLAG_TITLE):
        return False
    return not (values.dtype.kind == "f" and (values % 1).any()) and 1 < len(np.unique(values)) <= len(values) / 2


def label_array(shard: SourceArrays, source: Location) -> Labels:
    titled = [name for name in shard.arrays if _is_titled(name, LABEL_TITLE)]
    values = _squeezed(shard.arrays[_chosen(shard, source, titled)])
    return Labels(values, origin=Origin.for_file(shard.file_name, len(values)))


def oriented(
    x: np.ndarray, labels: np.ndarray | None, width: int | None, shard: SourceArrays, account: Account
) -> tuple[np.ndarray, np.ndarray | None]:
    """Features and labels with a row for each image, as their sizes or the base's `width` show.

    Only MATLAB's arrays are turned so as to have fewer rows than columns, as that may be a wrong file of labels.
    """
    label_sizes = () if labels is None else labels.shape
    rows, columns = x.shape[0], x.shape[-1]
    if account.reading.transpose:
        account.applied.add("transpose")
        turned = True
    elif width is not None and x.ndim == 2 and width in x.shape:
        turned = columns != width
    else:
        turned = columns in label_sizes and (columns > rows or (shard.is_matlab and rows not in label_sizes))
    if turned:
        x = x.T if x.ndim == 2 else np.moveaxis(x, -1, 0)
        if not account.reading.transpose:
            account.remark(f"{shard.file_name}: its {columns:,} columns are taken as the images")
    if labels is not None and labels.ndim == 2 and labels.shape[1] == len(x):
        labels = labels.T if len(labels) != len(x) or turned else labels
    return x.reshape(len(x), -1), labels


def _may_be_features(name: str, array: np.ndarray) -> bool:
    is_matrix = array.ndim >= 2 and 1 < len(array) < array.size and array.dtype.kind in "biuf"
    return is_matrix and not _is_titled(name, LABEL_TITLE)


def _parent(name: str) -> str:
    return name.replace("/", ".").rpartition(".")[0]


def _is_titled(name: str, title: re.Pattern[str]) -> bool:
    return bool(title.fullmatch(title_key(name.replace("/", ".").rpartition(".")[2])))


def _squeezed(values: np.ndarray) -> np.ndarray:
    return values.ravel() if values.ndim == 0 or (values.ndim == 2 and 1 in values.shape) else values


def _chosen(shard: SourceArrays, source: Location, likely: list[str]) -> str:
    arrays, file_name = shard.arrays, shard.file_name
    names = {name.replace("/", "."): name for name in arrays}
    if source.key is not None:
        if (key := source.key.replace("/", ".").lstrip(".")) not in names:
            raise InputError(f"{file_name}: {unknown('array', source.key, list(arrays)[:100])}")
        return names[key]
    if len(likely) != 1 and len(arrays) != 1:
        listing = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:_LISTED])
        raise InputError(f"{file_name} holds {listing or 'nothing'}; name one, as in {file_name}:NAME")
    return (likely or list(arrays))[0]
