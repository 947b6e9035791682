"""Files of arrays: NumPy, MATLAB, HDF5, PyTorch, safetensors and the vector formats of nearest-neighbour search."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from hashbench.errors import InputError, needs_extra
from hashbench.sources.formats.content import Arrays, SourceArrays, select_metadata

PICKLES = ("pkl", "pickle", "joblib")
_CONVERT = "If you trust it, load it in Python and save its arrays with `np.savez(FILE, features=…, labels=…)`"
_ATTRIBUTES = "@attributes"  # the key under which a reader returns what is stored beside the arrays


def read_arrays(path: Path, name: str, format_name: str) -> SourceArrays:
    content = READERS[format_name](path)
    attributes = content.pop(_ATTRIBUTES, {}) if isinstance(content, dict) else {}
    arrays = flatten_arrays(content)
    metadata = select_metadata([*arrays.items(), *attributes.items()])
    arrays = {key: array for key, array in arrays.items() if not select_metadata([(key, array)])}
    return SourceArrays(arrays, name, metadata, is_matlab=format_name == "mat")


def flatten_arrays(content: Any) -> Arrays:
    return dict(_flattened("", content))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}".lstrip("."), inner)
    elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim):
        if any(map(_is_nested, value)):
            yield from _flattened(name, dict(enumerate(value, 1)))
        else:
            yield name or "array", _stacked([_plain(item) for item in value])
    elif value is not None:
        yield name or "array", _plain(value)


def _is_nested(item: Any) -> bool:
    """Whether an item of a list is more than a value or a row of them."""
    if isinstance(item, list | tuple):
        return not all(map(np.isscalar, item))
    return isinstance(item, Mapping) or len(getattr(item, "shape", ())) > 1


def _plain(value: Any) -> np.ndarray:
    if sparse.issparse(value):
        return value.toarray()
    if hasattr(value, "detach"):  # NumPy has no bfloat16
        return (value.float() if "bfloat" in str(value.dtype) else value).detach().numpy()
    return np.asarray(value)


def _stacked(items: list[np.ndarray]) -> np.ndarray:
    if len({item.shape for item in items}) <= 1:
        return np.array(items)
    return np.fromiter((np.ravel(item) for item in items), object, len(items))


def _numpy(path: Path) -> Any:
    try:
        content = np.load(path, mmap_mode="r")
        if isinstance(content, np.ndarray):
            return {name: content[name] for name in content.dtype.names} if content.dtype.names else content
        with content:
            return sparse.load_npz(path) if {"format", "shape", "data"} <= set(content) else dict(content)
    except ValueError as error:
        if "object" in str(error).lower():
            raise InputError(f"{path} holds pickled objects, which could run code. {_CONVERT}") from None
        raise


def _hdf5(path: Path) -> dict[str, Any]:
    with h5py.File(path) as file:
        content: dict[str, Any] = {_ATTRIBUTES: dict(file.attrs)}

        def collect_item(name: str, item: Any) -> None:
            content[_ATTRIBUTES] |= item.attrs
            if isinstance(item, h5py.Dataset):
                content[name] = np.asarray(item[()])

        file.visititems(collect_item)
    return content


def _matlab(path: Path) -> dict[str, Any]:
    from pymatreader import read_mat

    with path.open("rb") as file:
        if file.read(4) == b"\x89HDF":  # Octave's -hdf5: no MATLAB header, and columns first
            return {name: array.T for name, array in _hdf5(path).items() if name != _ATTRIBUTES}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        variables = read_mat(path, ignore_fields=["#subsystem#"])
    if any(warning.category is UserWarning for warning in caught):
        advice = "save strings and categoricals with cellstr(), and tables with table2struct() or writetable()"
        raise InputError(f"{path} holds a MATLAB object; {advice}")
    return {name: variables[name] for name in sorted(variables) if not name.startswith("__")}


def _torch(path: Path) -> Any:
    with needs_extra("deep", f"reading {path}"):
        import torch
    try:
        with path.open("rb") as file:  # given a path, PyTorch would choose a reader by its suffix
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path} holds more than tensors, and could run code. {_CONVERT}") from None


def _safetensors(path: Path) -> dict[str, Any]:
    import safetensors

    with safetensors.safe_open(path, "numpy") as file:
        names = file.keys()
        bfloats = {name for name in names if file.get_slice(name).get_dtype() == "BF16"}
        arrays = {name: file.get_tensor(name) for name in names if name not in bfloats}
        arrays[_ATTRIBUTES] = file.metadata() or {}
    if bfloats:  # NumPy has no such type. It is the upper half of a float32
        tensors = dict(safetensors.deserialize(path.read_bytes()))
        for name in sorted(bfloats):
            halves = np.frombuffer(tensors[name]["data"], "<u2")
            arrays[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensors[name]["shape"])
    return arrays


def _pickle(path: Path) -> None:
    raise InputError(f"{path} is a pickle, which could run code. {_CONVERT}")


def _vecs(dtype: str, path: Path) -> np.ndarray:
    """Rows that each start with their length."""
    width = int(np.fromfile(path, "<i4", 1)[0])
    if width <= 0 or path.stat().st_size % (4 + width * np.dtype(dtype).itemsize):
        raise ValueError(f"its size is not a whole number of rows of {width} values; it may be cut short")
    rows = np.memmap(path, [("width", "<i4"), ("values", dtype, (width,))], "r")
    if (rows["width"] != width).any():
        raise ValueError("its rows differ in length")
    return rows["values"]


def _bin(dtype: str, path: Path) -> np.ndarray:
    """The numbers of rows and of columns, and then the values."""
    rows, width = np.fromfile(path, "<u4", 2).tolist()
    if path.stat().st_size != 8 + rows * width * np.dtype(dtype).itemsize:
        raise ValueError(f"its size is not that of the {rows:,} rows of {width:,} values that it states")
    return np.memmap(path, dtype, "r", offset=8, shape=(rows, width))


READERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys(("npy", "npz"), _numpy),
    "mat": _matlab,
    **dict.fromkeys(("h5", "hdf5"), _hdf5),
    **dict.fromkeys(("pt", "pth"), _torch),
    "safetensors": _safetensors,
    **dict.fromkeys(PICKLES, _pickle),
    **{name: partial(_vecs, dtype) for name, dtype in {"fvecs": "<f4", "ivecs": "<i4", "bvecs": "u1"}.items()},
    **{
        name: partial(_bin, dtype)
        for name, dtype in {"fbin": "<f4", "f16bin": "<f2", "ibin": "<i4", "u8bin": "u1", "i8bin": "i1"}.items()
    },
}
"""By format, which is named after its suffix."""
