"""Joining a user's files of base, query, validation and training rows into one collection."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from hashbench.data.collection import Blocks, distance_named, write_collection
from hashbench.data.input_validation import (
    validate_features,
    validate_relevance,
)
from hashbench.errors import InputError
from hashbench.sources.formats.content import Metadata, merge_metadata
from hashbench.sources.images.extraction import Recipe, extract
from hashbench.sources.own.classes import restore_class_names, validate_role_labels
from hashbench.sources.own.codes import convert_codes
from hashbench.sources.own.discovery import FileResolver
from hashbench.sources.own.matching import with_columns_of
from hashbench.sources.own.reading import SourceReader
from hashbench.sources.own.request import Account, Location, Reading
from hashbench.sources.own.rows import Rows
from hashbench.sources.own.soundness import check_columns
from hashbench.sources.own.splitting import find_training, held_out, own_split

Parts = dict[str, list[Rows]]
"""The rows of each part of the collection."""


@dataclass(frozen=True)
class Import:
    """`files` and `labels` are by role: `base`, which comes first, `queries`, `validation` and `training`."""

    files: dict[str, Location]
    labels: dict[str, Location]
    target: Path
    reading: Reading = field(default_factory=Reading)
    recipe: Recipe | None = None
    """How images become features. If there is one, the source must be images."""
    distance: str | None = None
    provenance: str = ""

    @property
    def origin(self) -> str:
        return self.provenance or self.files["base"].home.resolve().name


def run_import(request: Import, check: Callable[[dict[str, Rows]], None] = lambda roles: None) -> list[str]:
    """Write the collection, if `check` accepts its rows. Returns what the user should know about them."""
    account = Account(request.reading)
    with account.cleanup:
        roles = _read_roles(request, account)
        class_names = validate_role_labels(roles, account)
        check(roles)
        metadata = _get_source_metadata(roles, request)
        distance = _choose_distance(request, roles["base"], metadata, account)
        length_range = None if roles["base"].are_images else _prepare_features(roles, distance, metadata, account)
        parts, marked = _split(roles, distance == "hamming", account, all_are_queries="queries" in request.files)
        if (base_labels := parts["train"][0].labels.values) is not None:
            for queries in parts["test"]:
                assert queries.labels.values is not None
                if note := validate_relevance(base_labels, queries.labels.values, class_names, queries.label_origin):
                    account.remark(note)
        account.refuse_unapplied()
        parts = restore_class_names(parts, class_names)
        if roles["base"].are_images:
            _write_images(request, parts, marked, class_names, distance, account)
        else:
            arrays = _get_feature_blocks(parts) | _described(parts) | marked
            arrays |= {"class_names": np.array(class_names, object)} if class_names else {}
            arrays |= {"code_length_range": np.array(length_range)} if length_range else {}
            write_collection(request.target, arrays, distance, request.origin)
    return list(account.remarks)


def _get_feature_blocks(parts: Parts) -> dict[str, np.ndarray | Blocks]:
    width = parts["train"][0].x.shape[1]
    return {
        part: Blocks((sum(map(len, sources)), width), chain.from_iterable(map(Rows.blocks, sources)))
        for part, sources in parts.items()
    }


def _write_images(
    request: Import,
    parts: Parts,
    marked: dict[str, np.ndarray],
    class_names: list[str],
    distance: str,
    account: Account,
) -> None:
    def check_readable(arrays: dict[str, np.ndarray]) -> None:
        if "train_labels" in arrays:
            validate_relevance(arrays["train_labels"], arrays["test_labels"], class_names)

    pictures = {part: list(chain.from_iterable(map(Rows.pictures, sources))) for part, sources in parts.items()}
    recipe, target, origin = request.recipe or Recipe(), request.target, request.origin
    for name, problem in extract(pictures, recipe, target, origin, distance, marked, check_readable, class_names):
        account.remark(f"left out {name}: {problem}")


def _read_roles(request: Import, account: Account) -> dict[str, Rows]:
    if stray := request.labels.keys() - request.files.keys():
        raise InputError(f"there are labels for the {min(stray)}, but no --{min(stray)} file")
    inputs = [path for location in (*request.files.values(), *request.labels.values()) for path in location.paths]
    resolver = FileResolver(request.reading.format, request.files["base"].path, inputs, request.recipe is not None)
    reader = SourceReader(account, True if request.recipe else None, resolver)
    sources = reader.read(request.files["base"], request.labels.get("base"))
    roles = own_split([_with_positions(sources[0])] if len(sources) == 1 else sources, account)
    if len(roles) == 1:
        roles["base"] = _with_positions(roles["base"])
    for role, source in list(request.files.items())[1:]:
        own = own_split(reader.read(source, request.labels.get(role)), account)
        if len(own) > 1 or role in roles:
            holder = source if len(own) > 1 else request.files["base"]
            raise InputError(f"{holder} has its own split; name one part of it, or leave out --{role}")
        roles[role] = own["base"].with_name_prefix(f"{role}/") if source.path.is_dir() else own["base"]
    if "validation" in roles and "queries" not in roles:
        raise InputError("--validation needs --queries")
    return roles


def _with_positions(rows: Rows, first: int = 0) -> Rows:
    """Return the rows with consecutive positions, unless they have some."""
    if rows.labels.places is not None:
        return rows
    return replace(rows, labels=replace(rows.labels, places=first + np.arange(len(rows))))


def _get_source_metadata(roles: dict[str, Rows], request: Import) -> Metadata:
    """Return what the files state, without what an option overrides."""
    overridden = {"distance": request.distance or request.reading.codes, "bits": request.reading.bits}
    return merge_metadata(
        (str(rows.origin), {key: value for key, value in rows.metadata.items() if not overridden.get(key)})
        for rows in roles.values()
    )


def _choose_distance(request: Import, base: Rows, metadata: Metadata, account: Account) -> str:
    """Return the distance of codes, or else that of `--distance`, or else the one that the source states."""
    if not base.are_images and (request.reading.codes or base.code_form):
        if request.distance:
            raise InputError("--distance has no effect here: codes are compared by their Hamming distance")
        return "hamming"
    if "distance" not in metadata:
        return request.distance or "euclidean"
    try:
        distance = distance_named(metadata["distance"])
    except InputError as error:
        raise InputError(f"{base.origin} states an {error}. To use another, give --distance") from None
    account.remark(f"{base.origin} states the distance {distance}")
    return distance


def _prepare_features(
    roles: dict[str, Rows], distance: str, metadata: Metadata, account: Account
) -> tuple[int, int] | None:
    """Check the features of every role, and convert codes. Return the range of code lengths that fit, if unsure."""
    if other := next((rows for rows in roles.values() if rows.code_form != roles["base"].code_form), None):
        forms = " and ".join(f"{rows.origin} has {rows.code_form or 'numbers'}" for rows in (roles["base"], other))
        raise InputError(f"{forms}, so their bits may be in different orders; save both in one form")
    for role, rows in roles.items():
        roles[role] = with_columns_of(rows, roles["base"])
    length_range = convert_codes(roles, metadata, account) if distance == "hamming" else None
    for rows in {id(rows.x): rows for rows in roles.values()}.values():
        validate_features(rows.x, rows.origin, distance)
    if distance != "hamming":
        check_columns(roles["base"], distance)
    return length_range


def _split(
    roles: dict[str, Rows], are_codes: bool, account: Account, all_are_queries: bool
) -> tuple[Parts, dict[str, np.ndarray]]:
    """The parts, and the collection's `labelled_rows` and `validation_rows` where the user has fixed them."""
    base, queries = (roles["base"], roles["queries"]) if "queries" in roles else held_out(roles["base"], account)
    parts, marked = {"train": [base], "test": [queries]}, {}
    if "validation" in roles:
        parts["test"].append(roles["validation"])
    if "validation" in roles or all_are_queries:
        marked["validation_rows"] = np.arange(len(queries), sum(map(len, parts["test"])))
    if "training" in roles:
        marked["labelled_rows"], outside = find_training(roles["training"], base, parts["test"], are_codes)
        if len(outside):
            positions = roles["base"].labels.places
            parts["training_only"] = [outside if positions is None else _with_positions(outside, positions.max() + 1)]
            account.remark(
                f"{len(outside):,} training rows are not in the base: methods learn from them, and do not search them"
            )
    return parts, marked


def _described(parts: Parts) -> dict[str, np.ndarray]:
    """The collection's arrays that describe its rows."""
    arrays: dict[str, np.ndarray] = {}
    for kind, field_name in (("labels", "values"), ("names", "names"), ("times", "times"), ("positions", "places")):
        values = {part: [getattr(rows.labels, field_name) for rows in sources] for part, sources in parts.items()}
        if all(own is not None for part in values.values() for own in part):
            arrays |= {f"{part}_{kind}": np.concatenate(own) for part, own in values.items()}
    return arrays
