"""What a user asks to import, and how the files were then taken."""

import glob
import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from hashbench.data.label_names import LabelCase
from hashbench.errors import InputError
from hashbench.paths import home
from hashbench.sources.formats.shards import sort_numerically


@dataclass(frozen=True)
class Location:
    """A folder, a file, one array of a file, or several shards."""

    paths: tuple[Path, ...]
    key: str | None = None
    format: str | None = None
    """The format of the files, if their suffixes do not give it."""
    name: str | None = None
    """What the user called the source, once a directory has been replaced by its shards."""

    @classmethod
    def of(cls, *arguments: str) -> Location:
        """Each argument is a path or a pattern, and may end in :ARRAY."""
        paths, keys = list[Path](), set[str | None]()
        for argument in arguments:
            file, _, key = argument.rpartition(":")
            if not (matches := _expand_pattern(argument)) and not (file and _expand_pattern(file)):
                raise InputError(f"there is no file or folder {argument}")
            paths += matches or _expand_pattern(file)
            keys.add(None if matches else key)
        if len(keys := keys - {None}) > 1:
            raise InputError(f"the shards of a source must name one array, not {' and '.join(sorted(map(str, keys)))}")
        names = [*map(str, paths)]
        is_alphabetical = any(names == sorted(names, key=key) for key in (str, _get_collation_key))  # as from a shell
        return cls(tuple(dict.fromkeys(sort_numerically(paths) if is_alphabetical else paths)), next(iter(keys), None))

    @property
    def path(self) -> Path:
        return self.paths[0]

    @property
    def home(self) -> Path:
        """What the source is called after: its one path, or the folder of its shards."""
        return self.path if len(self.paths) == 1 else self.path.parent

    def __str__(self) -> str:
        others = f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else ""
        return self.name or f"{self.path}{f':{self.key}' if self.key else ''}{others}"


def _expand_pattern(pattern: str) -> list[Path]:
    """Return the paths of a name, a glob pattern, or a range such as `shard-{000..127}.tar`."""
    if Path(pattern).exists():
        return [Path(pattern)]
    if numbered := re.fullmatch(r"(.*)\{(\d{1,6})\.\.(\d{1,6})\}([^:]*)", pattern):
        prefix, first, last, suffix = numbered.groups()
        return [Path(f"{prefix}{number:0{len(first)}}{suffix}") for number in range(int(first), int(last) + 1)]
    return sort_numerically(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207


def _get_collation_key(name: str) -> str:
    """Most locales sort without regard to case and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True)
class Reading:
    """What the user has said about the files. Each field is the option of its name, and is empty if not given."""

    label_column: tuple[str, ...] = ()
    ignore_column: tuple[str, ...] = ()
    keep_column: tuple[str, ...] = ()
    time_column: tuple[str, ...] = ()
    transpose: bool | None = None
    decimal: str | None = None
    root: str | Path | None = None
    codes: str | None = None
    bits: int | None = None
    format: str | None = None
    label_case: LabelCase | None = None
    directory_labels: bool | None = None
    test_share: float | None = None


_APPLIES_TO = {
    "label_column": "a table, an array, a list or a file of labels",
    "ignore_column": "a table, an array, a list or a file of labels",
    "keep_column": "features",
    "time_column": "a table, an array, a list or a file of labels",
    "transpose": "a matrix of features with no column titles",
    "decimal": "a table in a text file",
    "root": "a list of images",
    "codes": "codes, not to images",
    "bits": "codes",
    "format": "files of features, lists or shards",
    "label_case": "labels that are names",
    "directory_labels": "images that have no other labels",
    "test_share": "a source without queries of its own",
}


@dataclass
class Account:
    """The options that have had an effect, and what the user should know about how the files were taken."""

    reading: Reading
    applied: set[str] = field(default_factory=set)
    remarks: dict[str, None] = field(default_factory=dict)
    cleanup: ExitStack = field(default_factory=ExitStack)
    """It removes the scratch files when the import ends."""

    def make_scratch_path(self, name: str) -> Path:
        return Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=home("shards"))), name)

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def refuse_unapplied(self) -> None:
        for name, value in vars(self.reading).items():
            if value not in (None, ()) and name not in self.applied:
                raise InputError(f"--{name.replace('_', '-')} has no effect here: it applies to {_APPLIES_TO[name]}")
