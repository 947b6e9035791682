"""MATLAB's files, as SciPy writes version 5 and hdf5storage writes version 7.3."""

import h5py
import hdf5storage
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from support import clusters, imported, refused

X, LABELS = clusters(40, 6, 3)
X = X.astype(float)
NAMES, ONE_HOT = np.array(["a", "big bee", "çat"])[LABELS], np.eye(3)[LABELS]


def cells(items):
    return np.fromiter(items, object)[:, None]


def save(version, variables):
    if version == "5":
        return savemat("data.mat", variables)
    dense = {name: value for name, value in variables.items() if not sparse.issparse(value)}
    hdf5storage.savemat("data.mat", dense, store_python_metadata=False)
    with h5py.File("data.mat", "a") as file:
        for name in variables.keys() - dense.keys():
            matrix, group = variables[name].tocsc(), file.create_group(name)
            group.update(data=matrix.data, ir=matrix.indices.astype(np.uint64), jc=matrix.indptr.astype(np.uint64))
            group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(matrix.shape[0]))


@pytest.fixture
def clean():
    np.savez("clean.npz", x=X, y=LABELS)
    return imported("clean.npz").content


FORMS = {
    "cell of names": {"features": X, "labels": cells(NAMES.tolist())},
    "row of cells": {"features": X, "labels": cells(NAMES.tolist()).T},
    "cell of numbers": {"features": X, "labels": cells(LABELS.astype(float))},
    "cell of rows": {"features": cells(X), "gnd": LABELS[:, None]},
    "struct": {"data": {"X": X, "Y": LABELS[:, None], "info": {"author": "someone"}}, "version": 2.0},
    "struct array": {"images": np.array([*zip(X, NAMES.tolist(), strict=True)], [("feature", "O"), ("label", "O")])},
    "sparse": {"fea": sparse.csc_array(X), "gnd": sparse.csc_array(ONE_HOT)},
    "images as columns": {"X": X.T, "labels": ONE_HOT},
    "labels as columns": {"X": X, "labels": ONE_HOT.T},
    "both as columns": {"X": X.T, "labels": ONE_HOT.T},
    "logical": {"X": X, "labels": ONE_HOT.astype(bool)},
    "plus and minus": {"X": X, "labels": 2 * ONE_HOT - 1},
}


@pytest.mark.parametrize("version", ["5", "7.3"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_collection(form, version, clean):
    save(version, FORMS[form])
    assert imported("data.mat").content == clean


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_the_parts_of_one_file_each_lie_their_own_way_round(version):
    save(version, {"S": {"db": X[:30].T, "db_L": ONE_HOT[:30]}, "Q": cells([X[30:], ONE_HOT[30:].T])})
    assert "S.db (6, 30)" in refused("data.mat")
    data = imported(
        "data.mat:S.db", "--labels", "data.mat:S.db_L", "--queries", "data.mat:Q.1", "--query-labels", "data.mat:Q.2"
    )
    np.testing.assert_array_equal(data.all_features, X.astype(np.float32))
    np.testing.assert_array_equal(data.labels, LABELS)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_cells_of_several_classes_are_several_labels(version):
    save(version, {"X": X, "labels": cells(np.array([own + 1, 9.0][: 1 + row % 2]) for row, own in enumerate(LABELS))})
    assert imported("data.mat").labels.sum(axis=0).tolist() == [*np.bincount(LABELS), 20]


def test_a_padded_character_matrix_gives_names(clean):
    savemat("data.mat", {"X": X, "labels": NAMES})
    assert imported("data.mat").content == clean


def test_a_string_object_is_refused_with_the_way_out():
    save("7.3", {"X": X})
    with h5py.File("data.mat", "a") as file:
        file["labels"] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], np.uint32)
        file["labels"].attrs["MATLAB_class"] = np.bytes_("string")
    assert "cellstr()" in refused("data.mat")
