"""Codes made elsewhere."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from hashbench.catalogue.datasets import load_dataset
from hashbench.data.collection import read_collection
from support import collection, exported, hashbench, imported, refused

OUTPUTS, LABELS = np.random.default_rng(0).standard_normal((30, 64)), np.arange(30) % 3
OUTPUTS[0, :9] = -1  # as a number, this code would lose its first digits
BITS = OUTPUTS > 0
BYTES = np.packbits(BITS, axis=1)


def distances(bits):
    return (bits[:, None] != bits).sum(axis=2)


@pytest.mark.parametrize(
    ("content", "form"),
    [
        (np.tanh(OUTPUTS), "bits"),
        (1 / (1 + np.exp(-OUTPUTS)), "bits"),
        (BYTES.view(np.uint64).ravel(), "packed"),
        (BYTES.view(np.int64), "packed"),
        (BYTES.view(">u4"), "packed"),
        ((BYTES - 128.0).astype(np.int8), "packed"),
        (BYTES.astype(float), "packed"),
        (["".join(map(str, row * 1)) for row in BITS], "bits"),
        (["".join(map(str, row * 1)) for row in BITS], None),
        ([row.tobytes().hex() for row in BYTES], "packed"),
        ([f"0x{row.tobytes().hex().upper()}" for row in BYTES], None),
        ([str(word) for word in BYTES.view(np.uint64).ravel()], "packed"),
        ([row.tobytes() for row in BYTES], "packed"),
    ],
    ids=range(13),
)
def test_every_form_of_a_code_has_its_bits_and_distances(content, form):
    np.save("labels.npy", LABELS)
    if isinstance(content, np.ndarray):
        np.save(name := "codes.npy", content)
    elif isinstance(content[0], bytes):
        pd.DataFrame({"hash": content}).to_parquet(name := "codes.parquet")
    else:
        Path(name := "codes.txt").write_text("\n".join(content))
    options = ("--codes", form) if form else ()
    data = imported(name, "--labels", "labels.npy", "--queries", name, "--query-labels", "labels.npy", *options)
    assert (data.width, data.distance) == (64, "hamming")
    np.testing.assert_array_equal(distances(data.all_features[:30]), distances(BITS))


@pytest.mark.parametrize(
    ("content", "form", "message"),
    [
        (BYTES, "bits", "--codes packed"),
        (OUTPUTS, "packed", "--codes bits"),
        (np.abs(OUTPUTS), "bits", "no negative values"),
        (BYTES.view(np.uint64).astype(float), "packed", "lost their low bits"),
        (np.where(BITS, np.nan, -1), "bits", "not finite"),
    ],
    ids=range(5),
)
def test_codes_of_another_form_than_stated_are_refused(content, form, message):
    np.save("codes.npy", content)
    assert message in refused("codes.npy", "--codes", form)


def test_bytes_are_not_taken_for_codes_unasked():
    pd.DataFrame({"embedding": [row.tobytes() for row in OUTPUTS]}).to_parquet("floats.parquet")
    assert "--codes packed" in refused("floats.parquet")


def test_a_damaged_code_is_named_by_its_line():
    codes = [row.tobytes().hex() for row in BYTES]
    pd.DataFrame({"file": "a.jpg", "hash": [*codes[:3], "error", *codes[4:]], "label": LABELS}).to_csv(
        "codes.csv", index=False
    )
    assert "line 5: 'error' is not a code" in refused("codes.csv")


def test_equal_codes_are_not_copies_in_any_protocol():
    codes = BITS[LABELS]
    collection("codes.hdf5", "hamming", train=codes, test=codes[:12], train_labels=LABELS, test_labels=LABELS[:12])
    Path("described.yml").write_text("collection: codes.hdf5\nsummary: Mine\n")
    Path("stream.yml").write_text("collection: codes.hdf5\nsteps: 1\nchunk: 90\nclasses: [{count: 3}]\n")
    plain, described, stream = map(load_dataset, ("codes.hdf5", "described.yml", "stream.yml"))
    assert len(described.protocol.steps(described.collection, 0)[0].queries) == 12
    assert described.id == plain.id
    (step,) = stream.protocol.steps(stream.collection, 0)
    assert len({*step.joining, *step.queries}) == 42


@pytest.mark.parametrize(("bits", "stated"), [(64, 64), (64, 8), (60, 60)])
def test_a_bit_packed_collection_is_its_boolean_twin(bits, stated):
    unlabelled = {"train_labels": None, "test_labels": None}
    packed = np.packbits(BITS[:, :bits], axis=1)
    twin = read_collection(
        collection("twin.hdf5", "hamming", train=BITS[:20, :bits], test=BITS[20:, :bits], **unlabelled)
    )
    with h5py.File(
        collection("packed.hdf5", "hamming", train=packed[:20], test=packed[20:], **unlabelled), "a"
    ) as file:
        file.attrs.update(point_type="binary", dimension=stated)
    data = read_collection(Path("packed.hdf5"))
    np.testing.assert_array_equal(data.all_features, BITS[:, :bits])
    assert data.content == twin.content


@pytest.mark.parametrize("form", ["bits", "packed"])
def test_codes_made_elsewhere_are_scored(form):
    labels = np.repeat([0, 1], 16)
    codes = np.tri(32, dtype=bool)[np.random.default_rng(0).permutation(32)]  # no two are equally far from zero
    for name, bits in (("base", codes), ("query", np.zeros((1, 32), bool))):
        np.save(name, np.packbits(bits, axis=1, bitorder="little") if form == "packed" else 2.0 * bits - 1)
    np.savez("labels", base=labels, query=[0])
    hashbench(
        "import",
        "base.npy",
        "--labels",
        "labels.npz:base",
        "--queries",
        "query.npy",
        "--query-labels",
        "labels.npz:query",
        "--codes",
        form,
    )
    hashbench("run", "--local", "-a", "given", "-d", "base.hdf5", "-k", 5, "--set", "locator=linear", "--set", "pool=5")
    row = exported().iloc[0]
    assert row["map"] == pytest.approx(average_precision_score(labels == 0, -codes.sum(axis=1)))
    assert row.precision == (labels[np.argsort(codes.sum(axis=1))[:5]] == 0).mean()
