"""The commands that make a collection: `import` and `features`."""

import shlex
from collections.abc import Sequence
from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from hashbench.cli.options import Gpus, Local, RunnerName, Timeout, chosen_runner
from hashbench.cli.trained import write_from
from hashbench.errors import InputError
from hashbench.search.limits import MAX_CODE_BITS

if TYPE_CHECKING:
    from hashbench.sources.images.extraction import Recipe


class CodeForm(StrEnum):
    bits = "bits"
    packed = "packed"


class LabelCase(StrEnum):
    ignore = "ignore"
    keep = "keep"


class Decimal(StrEnum):
    point = "."
    comma = ","


Output = Annotated[Path | None, Option("--output", "-o", help="The collection to write. Default: NAME.hdf5 here.")]
Force = Annotated[bool, Option("--force", help="Replace the output if it exists.")]
Queries = Annotated[str | None, Option(metavar="SOURCE", help="Query rows. Default: hold out --test-share.")]
Validation = Annotated[str | None, Option(metavar="SOURCE", help="Queries that are for tuning only.")]
Training = Annotated[str | None, Option(metavar="SOURCE", help="The rows whose labels methods may see.")]
File = Annotated[str | None, Option(metavar="FILE", help="Their labels, if those are in another file.")]
TestShare = Annotated[
    float | None, Option(min=0.001, max=0.9, help="The share to hold out, up to 10,000 rows. Default: 0.2.")
]
Distance = Annotated[str | None, Option(help="euclidean, angular or ip. Default: as the source states, or euclidean.")]
Provenance = Annotated[str, Option(help="Where the data is from; results show it.", show_default=False)]
LabelColumn = Annotated[list[str] | None, Option(help="By title or number; several for a 0/1 matrix.")]
IgnoreColumn = Annotated[list[str] | None, Option(help="A column to leave out.")]
TimeColumn = Annotated[list[str] | None, Option(help="The column of dates or numbers by which a stream is ordered.")]
Format = Annotated[
    str | None, Option(metavar="NAME", help="The source's format, such as csv, npy, fbin or tar. Default: its suffix.")
]
DirectoryLabels = Annotated[
    bool | None,
    Option(help="Whether the images' directories are classes. Default: unless they are shards.", show_default=False),
]
Root = Annotated[Path | None, Option(help="Where a list's paths start. Default: the list's folder.")]
Case = Annotated[LabelCase | None, Option(help="Whether Cat and cat are one class, if both occur.")]
ExtractorName = Annotated[
    str | None,
    Option("--extractor", "--backbone", help="gist (the default), resnet-50, dinov2-small, OWNER/MODEL or a folder."),
]
Pixels = Annotated[
    int | None, Option(min=16, max=1024, help="Image side. Default: the model's own rule, or for GIST up to 128.")
]
KeepImages = Annotated[
    int, Option(min=0, max=1024, metavar="SIZE", help="Keep copies this large, for the site and for fine-tuning.")
]
_RECIPE = ("extractor", "pixels", "keep_images")
_TRAINING = ("from_method", "overrides", "runner", "local", "gpus", "timeout")
_ALWAYS = ("source", "output", "force")


def import_data(
    context: Context,
    source: Annotated[list[str], Argument(help="Features (FILE, FILE:ARRAY or shards), class folders or a list.")],
    output: Output = None,
    format: Format = None,
    labels: File = None,
    queries: Queries = None,
    query_labels: File = None,
    validation: Validation = None,
    validation_labels: File = None,
    training: Training = None,
    training_labels: File = None,
    test_share: TestShare = None,
    codes: Annotated[CodeForm | None, Option(help="The rows are binary codes, to score with `given`.")] = None,
    bits: Annotated[int | None, Option(min=1, max=MAX_CODE_BITS, help="The length of codes that are padded.")] = None,
    distance: Distance = None,
    provenance: Provenance = "",
    label_column: LabelColumn = None,
    ignore_column: IgnoreColumn = None,
    time_column: TimeColumn = None,
    keep_column: Annotated[list[str] | None, Option(help="A column that is a feature, whatever it looks like.")] = None,
    label_case: Case = None,
    directory_labels: DirectoryLabels = None,
    decimal: Annotated[Decimal | None, Option(help="The decimal mark of a text file, if it is unclear.")] = None,
    transpose: Annotated[bool, Option("--transpose", help="Images are columns, not rows.")] = False,
    root: Root = None,
    extractor: ExtractorName = None,
    pixels: Pixels = None,
    keep_images: KeepImages = 0,
    force: Force = False,
) -> None:
    """Make a collection from your own features, codes or images."""
    given = _given(context)
    _import(given, _recipe(given) if given.keys() & set(_RECIPE) else None)


def features(
    context: Context,
    source: Annotated[
        list[str],
        Argument(help="Class folders, a list, shards, or imagenet and its like; with --from-method, a dataset."),
    ],
    output: Output = None,
    extractor: ExtractorName = None,
    pixels: Pixels = None,
    keep_images: KeepImages = 0,
    format: Format = None,
    labels: File = None,
    queries: Queries = None,
    query_labels: File = None,
    validation: Validation = None,
    validation_labels: File = None,
    training: Training = None,
    training_labels: File = None,
    test_share: TestShare = None,
    distance: Distance = None,
    provenance: Provenance = "",
    label_column: LabelColumn = None,
    ignore_column: IgnoreColumn = None,
    time_column: TimeColumn = None,
    label_case: Case = None,
    directory_labels: DirectoryLabels = None,
    root: Root = None,
    from_method: Annotated[str | None, Option(metavar="NAME", help="Train this hasher and take its features.")] = None,
    overrides: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Its parameters.")] = None,
    runner: RunnerName = None,
    local: Local = False,
    gpus: Gpus = "",
    timeout: Timeout = 86_400,
    force: Force = False,
) -> None:
    """Make a collection from images, with GIST or a pretrained backbone. It resumes if interrupted."""
    from hashbench.cli.progress import shown
    from hashbench.sources.public.named import IMAGE_SOURCES, from_official_images

    given, (first, *others) = _given(context), source
    if from_method is not None:
        if others:
            raise InputError("--from-method takes one dataset")
        _refuse(context, given.keys() - {*_ALWAYS, *_TRAINING}, "with --from-method")
        target = _target(output, Path(first), force)
        from hashbench.jobs.embedding import write_embedding

        runner = chosen_runner(runner, local)
        write_from(write_embedding, from_method, first, overrides or [], runner, gpus, timeout, target)
        return _describe(target)
    _refuse(context, given.keys() & set(_TRAINING), "without --from-method")
    if others or first not in IMAGE_SOURCES or Path(first).exists():
        return _import(given, _recipe(given))
    _refuse(context, given.keys() - {*_ALWAYS, *_RECIPE}, f"on {first}, which has its official split and labels")
    target = _target(output, Path(first), force)
    with shown(first, "making its collection"):
        from_official_images(first, _recipe(given), target)
    _describe(target)


def _given(context: Context) -> dict[str, Any]:
    """The arguments and options that are on the command line."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name: context.params[name] for name, source in sources.items() if source and source.name == "COMMANDLINE"}


def _refuse(context: Context, names: set[str], where: str) -> None:
    if option := next((option for option in context.command.params if option.name in names), None):
        raise InputError(f"{option.opts[0]} has no effect {where}")


def _recipe(given: dict[str, Any]) -> Recipe:
    from hashbench.sources.images.extraction import Recipe

    return Recipe(**{name: given[name] for name in _RECIPE if name in given})


def _import(given: dict[str, Any], recipe: Recipe | None) -> None:
    from hashbench.cli.display import warn
    from hashbench.cli.progress import shown
    from hashbench.sources.own.importing import Import, run_import
    from hashbench.sources.own.request import Location, Reading

    label_options = {
        "base": "labels",
        "queries": "query_labels",
        "validation": "validation_labels",
        "training": "training_labels",
    }
    files = {"base": Location.of(*given["source"])}
    files |= {role: Location.of(given[role]) for role in label_options if role in given}
    labels = {role: Location.of(given[option]) for role, option in label_options.items() if option in given}
    reading = Reading(**{field.name: given[field.name] for field in fields(Reading) if field.name in given})
    inputs = [path for location in (*files.values(), *labels.values()) for path in location.paths]
    target = _target(given.get("output"), files["base"].home, given.get("force", False), inputs)
    distance = _distance(given["distance"]) if "distance" in given else None
    with shown(str(files["base"]), "making its collection"):
        remarks = run_import(Import(files, labels, target, reading, recipe, distance, given.get("provenance", "")))
    for remark in remarks:
        warn(remark)
    _describe(target)


def _distance(name: str) -> str:
    from hashbench.data.collection import distance_named

    if distance_named(name) == "hamming":
        raise InputError("for binary codes give --codes bits or --codes packed")
    return distance_named(name)


def _target(output: str | Path | None, source: Path, force: bool, inputs: Sequence[Path] = ()) -> Path:
    def is_input(target: Path) -> bool:
        return target.exists() and any(path.exists() and target.samefile(path) for path in (source, *inputs))

    target = Path(output or f"{source.resolve().stem}.hdf5")
    if not output and is_input(target):
        target = target.with_stem(f"{target.stem}-collection")
    if target.exists() and (not force or target.is_dir() or is_input(target)):
        raise InputError(f"{target} exists; choose another --output{'' if force else ', or give --force'}")
    return target


def _describe(target: Path) -> None:
    from hashbench.cli.display import say, warn
    from hashbench.data.collection import read_collection
    from hashbench.data.labels import class_ids

    made = read_collection(target)
    classes = "no labels" if made.labels is None else f"{len(class_ids(made.labels)):,} classes"
    unit = "bits" if made.distance == "hamming" else "values"
    say(f"Wrote {target}: {made.size:,} base and {made.test_size:,} test rows of {made.width:,} {unit}, {classes}.")
    if len(made.overlap):
        warn(f"{len(made.overlap):,} test rows are also in the base, which flatters every method")
    method = "given" if made.distance == "hamming" else "lsh"
    say(f"Next: hashbench run --algorithm {method} --dataset {shlex.quote(str(target))}")
