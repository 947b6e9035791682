"""`verify` compares all that a table claims, within what the method varies by."""

from dataclasses import replace
from pathlib import Path

import pytest

from hashbench.results.published import read_tables, write_published
from support import ONE_SETTING, SIGN_BITS, hashbench, write_plugin

TABLE = Path("tables/digits.hashbench.parquet")


def publish(method):
    hashbench("run", "--local", "-a", method, "-d", "digits", *ONE_SETTING)
    hashbench("publish", "-o", "tables")
    return read_tables([TABLE])


def change_value(record, name, change):
    points = [
        point.model_copy(update={"values": point.values | {name: change(point.values[name])}})
        for point in record.points
        if name in point.values
    ]
    return record.model_copy(update={"points": points or record.points})


def flatten_curve(record):
    curves = record.curves and replace(record.curves, precision=[1.0] * len(record.curves.precision))
    return record.model_copy(update={"curves": curves})


def test_a_small_gain_less_memory_and_a_false_curve_are_each_caught():
    records = publish("itq")
    assert "1 of 1 agree" in hashbench("verify", TABLE, "--local")
    forgeries = {
        "map": lambda record: change_value(record, "map", lambda score: score + 0.004),
        "bytes_per_row": lambda record: change_value(record, "bytes_per_row", lambda size: 1),
        "curve of precision": flatten_curve,
    }
    for figure, forge in forgeries.items():
        write_published(map(forge, records), TABLE)
        assert f" {figure} " in " ".join(hashbench("verify", TABLE, "--local", status=1).split())
    write_published(map(forgeries["map"], records), TABLE)
    assert "1 of 1 agree" in hashbench("verify", TABLE, "--local", "--tolerance", 0.005)


@pytest.mark.parametrize(("gain", "status"), [(0.004, 0), (0.5, 1)])
def test_a_method_that_magnifies_rounding_gets_the_tolerance_that_it_varies_by(gain, status):
    reseeds = "        self.rng = np.random.default_rng(batch.x.view(np.uint32).sum())\n        self.mean ="
    Path("algorithms").mkdir()
    method = write_plugin(
        "algorithms/chaotic", SIGN_BITS.replace("        self.mean =", reseeds), "class: SignBits\nbuild: {bits: 32}"
    )
    write_published([change_value(record, "map", lambda score: score + gain) for record in publish(method)], TABLE)
    hashbench("verify", TABLE, "--local", status=status)
