"""A cached kernel is never that of other constants or helpers."""

import subprocess
import sys

from support import write_files

KERNELS = """
import json, pathlib
import constants
from constants import IMPORTED
from package.helpers import add_offset
from hashbench.search.compiled import kernel

FROM_DATA = json.loads(pathlib.Path("data.json").read_text())

def make_kernel(captured):
    @kernel(int)
    def closure(x):
        return captured
    return closure

@kernel(int)
def read_all(x):
    return IMPORTED, constants.ATTRIBUTE, add_offset(x), FROM_DATA

print(*read_all(0), make_kernel(5)(0), make_kernel(6)(0), len(read_all.stats.cache_hits))
"""
HELPERS = """
import numpy as np
from hashbench.search.compiled import helper

OFFSETS = np.array([{}])

@helper
def add_offset(x):
    return x + OFFSETS[0]
"""


def test_an_edit_anywhere_compiles_the_kernel_again_and_no_edit_does_not(monkeypatch, tmp_path):
    def run_script():
        return list(map(int, subprocess.check_output([sys.executable, "-B", "script.py"]).split()))

    monkeypatch.setenv("HASHBENCH_KERNELS", str(tmp_path / "kernels"))
    files = {"constants.py": "IMPORTED, ATTRIBUTE = 1, 2", "package/helpers.py": HELPERS.format(3), "data.json": "4"}
    write_files(files | {"script.py": KERNELS})
    assert run_script() == [1, 2, 3, 4, 5, 6, 0]
    assert run_script() == [1, 2, 3, 4, 5, 6, 1]
    write_files({"constants.py": "IMPORTED, ATTRIBUTE = 10, 20"})
    assert run_script()[:2] == [10, 20]
    write_files({"package/helpers.py": HELPERS.format(30)})
    assert run_script()[2] == 30
    write_files({"data.json": "40"})
    assert run_script()[3] == 40
