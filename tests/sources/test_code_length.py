"""Imported codes have their own length: no padding, and no other column."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import hashbench
from support import imported, refused

RNG = np.random.default_rng(0)
BITS, LABELS = RNG.random((40, 64)) < 0.5, np.arange(40) % 4
WORDS = np.packbits(BITS, axis=1).view(">u8").ravel().astype(np.uint64)
CHECKSUMS = [RNG.bytes(16).hex() for _ in range(40)]


def assert_imports_bits(bit_count, *arguments, bits=BITS):
    collection = imported(*arguments)
    assert (collection.width, collection.distance) == (bit_count, "hamming")
    x = collection.all_features[np.argsort(collection.numbers("positions"))]
    np.testing.assert_array_equal(pdist(x, "cityblock"), pdist(bits[:, :bit_count] * 1, "cityblock"))


PACKERS = {
    "little": lambda bits: np.packbits(bits, axis=1, bitorder="little"),
    "big": lambda bits: np.packbits(bits, axis=1),
    "uint64": lambda bits: WORDS >> np.uint64(64 - bits.shape[1]),
    "int64": lambda bits: (WORDS >> np.uint64(64 - bits.shape[1])).astype(np.int64),
}


@pytest.mark.parametrize("bit_count", [12, 36, 48])
@pytest.mark.parametrize("packer", PACKERS)
def test_padding_is_no_part_of_a_packed_code(packer, bit_count):
    np.save("codes.npy", PACKERS[packer](BITS[:, :bit_count]))
    assert_imports_bits(bit_count, "codes.npy", "--codes", "packed")


def test_a_stated_length_decides_between_padding_and_constant_bits():
    bits = BITS & (np.arange(64) < 12)
    np.save("codes.npy", packed := np.packbits(bits[:, :16], axis=1))
    np.savez("codes.npz", codes=packed, nbits=14)
    assert_imports_bits(16, "codes.npy", "--codes", "packed", "--bits", 16, bits=bits)
    assert_imports_bits(14, "codes.npz", "--codes", "packed", bits=bits)
    assert "length cannot be 11" in refused("codes.npy", "--codes", "packed", "--bits", 11)
    assert "length cannot be 17" in refused("codes.npy", "--codes", "packed", "--bits", 17)


@pytest.mark.parametrize(("used", "declared", "expected"), [(12, 16, 16), (15, 15, 15), (15, 32, 16), (12, 32, 12)])
def test_a_declaration_states_the_length_of_padded_codes(used, declared, expected):
    np.savez("codes.npz", codes=np.packbits(BITS[:, :used], axis=1), labels=LABELS)
    Path("codes.yml").write_text(f"collection: {imported('codes.npz', '--codes', 'packed').path}\nbits: {declared}")
    task = hashbench.load_task("codes.yml")
    assert task.base.shape[1] == expected
    assert sorted(np.vstack([task.base, task.queries]).sum(axis=1)) == sorted(BITS[:, :used].sum(axis=1))


def test_a_run_reports_the_length_without_padding():
    np.savez("codes.npz", codes=np.packbits(BITS[:, :12], axis=1), labels=LABELS)
    rows = hashbench.run("given", imported("codes.npz", "--codes", "packed").path, scores_only=True, runner="local")
    assert rows.bits.tolist() == [12]


@pytest.mark.parametrize("point_type", ["bit", "binary"])
def test_an_hdf5_file_of_codes_needs_no_option(point_type):
    with h5py.File("codes.h5", "w") as file:
        file["train"] = BITS[:, :63] if point_type == "bit" else np.packbits(BITS[:, :63], axis=1)
        file.attrs.update(distance="hamming", point_type=point_type, dimension=63)
    assert_imports_bits(63, "codes.h5")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
@pytest.mark.parametrize(
    "columns",
    [
        {"phash": WORDS, "stars": LABELS + 1},
        {"value": WORDS.view(np.int64), "width": 640 + LABELS, "md5": CHECKSUMS},
        {"etag": CHECKSUMS, "dhash": [hex(word) for word in WORDS]},
        {"code": [f"{word:064b}" for word in WORDS], "stars": LABELS + 1},
        {"h0": WORDS.view(np.uint32)[::2], "h1": WORDS.view(np.uint32)[1::2], "file_size": LABELS},
    ],
    ids=range(5),
)
def test_only_the_column_of_codes_gives_bits(columns, suffix):
    table = pd.DataFrame(columns)
    {"csv": table.to_csv, "parquet": table.to_parquet, "json": table.to_json}[suffix](f"codes.{suffix}")
    assert_imports_bits(64, f"codes.{suffix}", "--codes", "packed")


@pytest.mark.parametrize(
    ("titles", "message", "column"),
    [(["phash", "dhash"], "any of phash, dhash", "phash"), (["a", "b"], "any of a, b", "a"), (False, "column 2", 1)],
)
def test_several_columns_that_may_be_codes_must_be_chosen_from(titles, message, column):
    pd.DataFrame({"first": WORDS, "second": 640 + LABELS}).to_csv("codes.csv", header=titles, index=False)
    assert message in refused("codes.csv", "--codes", "packed")
    assert_imports_bits(64, "codes.csv", "--codes", "packed", "--keep-column", column)


def test_a_json_object_of_hexadecimal_hashes_is_codes():
    Path("hashes.json").write_text(json.dumps({f"{row}.jpg": f"{word:016x}" for row, word in enumerate(WORDS)}))
    assert_imports_bits(64, "hashes.json")


def test_the_base_and_the_queries_must_have_one_layout_of_bits():
    np.save("base.npy", WORDS)
    np.save("bytes.npy", np.packbits(BITS, axis=1)[:, :1])
    Path("queries.txt").write_text("\n".join(f"{word:016x}" for word in WORDS))
    assert "different orders" in refused("base.npy", "--queries", "queries.txt", "--codes", "packed")
    assert "8-bit words" in refused("base.npy", "--queries", "bytes.npy", "--codes", "packed")
    Path("queries.txt").write_text("3\n7\n")
    collection = imported("base.npy", "--queries", "queries.txt", "--codes", "packed")
    assert collection.all_features[40:].sum(axis=1).tolist() == [2, 3]


def test_short_hexadecimal_codes_are_no_title_and_no_class_names():
    codes = ["abc", "123", "1e5", "00f", "abc", "fed", "010", "777"]
    Path("codes.txt").write_text("\n".join(codes))
    bits = np.array([[digit == "1" for digit in f"{int(code, 16):012b}"] for code in codes])
    assert_imports_bits(12, "codes.txt", "--codes", "packed", bits=bits)
