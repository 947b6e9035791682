"""A method is given labels only if it declares `supervision: labels`."""

import numpy as np
import pytest

import hashbench
from hashbench.errors import InputError
from hashbench.paths import bundled
from support import SIGN_BITS, clusters, exported, write_plugin
from support import hashbench as run_command

COUNTS_LABELS = SIGN_BITS.replace(
    "        self.mean =",
    """        sizes = len(batch.labels), len(batch.labelled), len(batch.labelled_ids)
        self.note = "given {} {} {}".format(*sizes)
        self.mean =""",
)


def write_counter(name, config=""):
    return write_plugin(name, COUNTS_LABELS, f"class: SignBits\nbuild: {{bits: 16}}\n{config}")


@pytest.mark.parametrize(("dataset", "label_count"), [("digits", 145), ("digits-stream", 50)])
def test_a_run_gives_no_labels_without_the_declaration(dataset, label_count):
    methods = ("-a", write_counter("silent"), "-a", write_counter("declared", "supervision: labels"))
    output = run_command("run", "--local", *methods, "-d", dataset, "--scores-only")
    notes = exported().groupby("algorithm").notes.first()
    assert notes["silent"].startswith("given 0 0 0;") and notes["declared"] == "given" + f" {label_count}" * 3
    assert "supervision: labels" in output


def test_adding_the_declaration_runs_the_method_again():
    for config in ("", "supervision: labels"):
        run_command("run", "--local", "-a", write_counter("mine", config), "-d", "digits", "--scores-only")
    assert exported().notes.tolist() == ["given 145 145 145"]


def test_build_gives_no_labels_without_the_declaration():
    (x, labels), method = clusters(), write_counter("silent")
    with pytest.warns(UserWarning, match="supervision: labels"):
        indexes = hashbench.build(method, x, labels=labels), hashbench.build(method, hashbench.load_task("digits"))
    assert [index.method.note for index in indexes] == ["given 0 0 0"] * 2


def test_check_names_the_key():
    assert "supervision: labels" in run_command("check", write_counter("silent", "modes: [stream]"), "--local")
    assert "supervision: labels" in run_command("check", write_counter("greedy", "extra_labels: true"), status=2)


def test_a_deep_hasher_without_the_declaration_fails_and_names_the_key():
    source = (bundled("install") / "new-torch-plugin" / "module.py").read_text()
    write_plugin("deep", source, "class: PairwiseHasher\nbuild: {bits: 16, quantisation: 0.1}")
    with pytest.raises(InputError, match="supervision: labels"):
        hashbench.build("./deep", np.eye(40), labels=np.arange(40) % 2)
