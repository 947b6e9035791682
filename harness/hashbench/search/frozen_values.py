"""The values that Numba compiles into a kernel as constants: its globals, its closure, and those of its helpers."""

from collections.abc import Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_COMPILER_PACKAGES = ("numba", "llvmlite", "numpy")


def serialize_frozen_values(value: Any, visited: set[int], names: tuple[str, ...] = ()) -> Iterator[bytes]:
    """Yield bytes that change with any code or constant that `value` reaches, and are the same in every process.

    `names` are those that the referring code uses. Only those attributes of a module are followed.
    """
    if isinstance(value, bool | int | float | complex | str | bytes | np.generic | np.dtype | Enum | None):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield from (repr((value.dtype, value.shape)).encode(), value.tobytes())
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", ()))).encode()
        for item in value:
            yield from serialize_frozen_values(item, visited, names)
    elif isinstance(value, CodeType):
        yield from (value.co_code, repr(value.co_names).encode())
        yield from serialize_frozen_values(value.co_consts, visited)
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] not in _COMPILER_PACKAGES and id(value) not in visited:
            visited.add(id(value))  # only while it is being read, since other code uses other names of it
            yield from serialize_frozen_values(tuple(vars(value).get(name) for name in names), visited, names)
            visited.remove(id(value))
    elif isinstance(value, type) and issubclass(value, Enum):
        yield from serialize_frozen_values(tuple(value), visited)
    elif isinstance(function := _unwrap_function(value), FunctionType) and id(function) not in visited:
        visited.add(id(function))
        if (function.__module__ or "").partition(".")[0] not in _COMPILER_PACKAGES:
            names = tuple(_list_names(function.__code__))
            cells = tuple(cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell))
            used = (function.__code__, function.__defaults__, cells, *map(function.__globals__.get, names))
            yield from serialize_frozen_values(used, visited, names)


def _unwrap_function(value: Any) -> Any:
    """Return the Python function behind a Numba dispatcher or intrinsic, or else `value`."""
    attributes = getattr(value, "__dict__", {})
    return attributes.get("py_func") or attributes.get("_defn") or value


def _list_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            yield from _list_names(nested)


def _is_filled(cell: Any) -> bool:
    """The cell of a nested function that calls itself is still empty while it is decorated."""
    return cell != type(cell)()
