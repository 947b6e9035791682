"""A method's class, imported into this process from a private copy of its folder."""

import importlib
import tempfile
from pathlib import Path

from hashbench.catalogue.methods import Method, read_method
from hashbench.errors import InputError
from hashbench.keys import digest_files
from hashbench.runners.base import write_files
from hashbench.runners.local import missing_requirement
from hashbench.runners.modules import PluginModules

_IMPORTED: dict[tuple[str, str], ImportedMethod] = {}


class ImportedMethod:
    """An edit to the method's own folder does not reach it, so an index is saved with the code that built it."""

    def __init__(self, name: str, files: dict[str, bytes]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="hashbench-method-")
        self.method: Method = read_method(name, write_files(Path(self._folder.name), files))
        if needed := missing_requirement(self.method):
            raise InputError(f"{name} needs `pip install '{needed}'`")
        self.modules = PluginModules(self.method.folder)
        with self.modules.importable():
            self.construct = getattr(importlib.import_module("module"), self.method.config.class_name)


def imported_method(name: str, files: dict[str, bytes]) -> ImportedMethod:
    """The same files are imported once."""
    if (key := (name, digest_files(files))) not in _IMPORTED:
        _IMPORTED[key] = ImportedMethod(name, files)
    return _IMPORTED[key]
