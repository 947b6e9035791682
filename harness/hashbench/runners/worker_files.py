"""The part of this package that a worker is given, and the part of that which one method can run.

The second is found by reading imports. Where the reading is in doubt, a file counts as run.
"""

import ast
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from hashbench.paths import PACKAGE

WORKER_FOLDERS = ("runtime", "search", "learning")
_WORKER, _ENGINE = "hashbench.runtime.__main__", "hashbench.runtime.engine"


@cache
def worker_files() -> dict[str, bytes]:
    """By path from the package's parent. The package's own __init__.py only names what is in those folders."""
    paths = [PACKAGE / "__init__.py", *(p for name in WORKER_FOLDERS for p in sorted((PACKAGE / name).rglob("*.py")))]
    return {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in paths}


class _Outline(NamedTuple):
    imports: list[str]
    """Dotted names in this package: a module, or a name in one."""
    bases: dict[str, list[str]]
    """The names of each class's bases."""


@lru_cache(maxsize=1024)
def _outline(source: bytes) -> _Outline:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return _Outline(["hashbench"], {})
    names, bases = list[str](), dict[str, list[str]]()
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value:  # for import_module
            names.append(node.value.rstrip("."))
        elif isinstance(node, ast.ClassDef):
            bases.setdefault(node.name, []).extend(ast.unparse(base).rpartition(".")[2] for base in node.bases)
    return _Outline([name for name in names if name.partition(".")[0] == "hashbench"], bases)


def _files_of(name: str) -> Iterator[str]:
    """The files that importing a dotted name may run at once. A whole package stands for all that is in it."""
    files, path = worker_files(), name.replace(".", "/")
    parent, _, member = path.rpartition("/")
    if f"{path}.py" in files or f"{parent}.py" in files:
        yield f"{path}.py" if f"{path}.py" in files else f"{parent}.py"
    elif f"{path}/__init__.py" in files:
        yield from (file for file in files if file.startswith(f"{path}/") and not file.endswith("__init__.py"))
    elif f"{parent}/__init__.py" in files:
        for offered in _outline(files[f"{parent}/__init__.py"]).imports:
            if offered != name and "." in offered and member in ("*", offered.rpartition(".")[2]):
                yield from _files_of(offered)


def _reached(names: list[str]) -> set[str]:
    reached, waiting = set[str](), list(names)
    while waiting:
        for file in set(_files_of(waiting.pop())) - reached:
            reached.add(file)
            # The worker imports the engine only for a hasher.
            waiting += [name for name in _outline(worker_files()[file]).imports if name != f"{_ENGINE}.Engine"]
    return reached


def _is_searcher(class_name: str, outlines: list[_Outline]) -> bool:
    ancestors, waiting = set[str](), [class_name]
    while waiting:
        name = waiting.pop()
        ancestors.add(name)
        waiting += {base for outline in outlines for base in outline.bases.get(name, ())} - ancestors
    return "Searcher" in ancestors and "Hasher" not in ancestors


def files_run_by(plugin_files: Mapping[str, bytes], class_name: str) -> dict[str, bytes]:
    """The worker's own files, those that the plugin imports, and for a hasher the engine's."""
    outlines = [_outline(source) for name, source in plugin_files.items() if name.endswith(".py")]
    reached = _reached([_WORKER, *(name for outline in outlines for name in outline.imports)])
    if not _is_searcher(class_name, outlines + [_outline(worker_files()[file]) for file in reached]):
        reached |= _reached([_ENGINE])
    return {file: worker_files()[file] for file in reached}
