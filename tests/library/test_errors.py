"""Bad input to the library raises InputError."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import hashbench
from hashbench.errors import InputError
from support import clusters
from support import hashbench as run_command

X = clusters()[0]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("lsh", {"seed": -1}, "seed must be"),
        ("lsh", {"seed": 2**32}, "seed must be"),
        ("lsh", {"seed": "1"}, "seed must be"),
        ("signpost", {"bits": 33}, "multiple of 32"),
        ("itq", {"bits": 8, "iterations": "many"}, "itq"),
        ("lsh", {"bits": 65536, "tables": 1024}, "limit is 65,536"),
    ],
)
def test_a_bad_argument_of_build(method, arguments, message):
    with pytest.raises(InputError, match=message):
        hashbench.build(method, X, **arguments)


def test_a_bad_search_parameter_of_a_searcher():
    with pytest.raises(InputError, match="reach must be above 0"):
        hashbench.build("signpost", X).search(X, reach=-1)


def test_a_code_over_the_limit_is_refused_when_planning():
    options = ("--set", "bits=32,65536", "--set", "tables=1024")
    assert "limit is 65,536" in run_command("run", "--local", "-a", "lsh", "-d", "digits", *options, status=2)
    assert not Path("results").exists()


def test_a_damaged_index_is_refused_or_gives_the_same_answers():
    index = hashbench.build("lsh", X[:20], bits=8, tables=1)
    index.save("whole.index")
    content, expected = Path("whole.index").read_bytes(), index.search(X, k=3)
    directory = content.index(b"PK\x01\x02")
    for position in (*range(0, 60, 2), *range(60, directory, 397), *range(directory, len(content), 3)):
        Path("damaged.index").write_bytes(
            content[:position] + bytes([content[position] ^ 0x41]) + content[position + 1 :]
        )
        try:
            np.testing.assert_array_equal(hashbench.load("damaged.index").search(X, k=3), expected)
        except InputError as error:
            assert "damaged.index" in str(error)


@pytest.mark.parametrize(
    ("member", "content"),
    [("index.json", b"[]"), ("index.json", b"{"), ("index.json", b'{"format": 1}'), ("model", b"x"), ("base.npy", b"")],
)
def test_an_archive_with_a_malformed_member_is_refused(member, content):
    hashbench.build("lsh", X, bits=8).save("whole.index")
    with zipfile.ZipFile("whole.index") as whole, zipfile.ZipFile("bad.index", "w") as bad:
        for name in whole.namelist():
            bad.writestr(name, content if name == member else whole.read(name))
    with pytest.raises(InputError, match=r"bad\.index"):
        hashbench.load("bad.index")
