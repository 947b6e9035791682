"""Lists with fields before the path, directories that are no classes, tar shards and broken EXIF blocks."""

import gzip
import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from hashbench.catalogue.datasets import load_dataset
from hashbench.errors import InputError
from hashbench.sources.images.pictures import decode
from hashbench.sources.public import listed
from support import encoded, hashbench, imported, pattern, refused, stored, tar, write_files

FILES = [encoded(pattern(row % 3, row), "PNG") for row in range(12)]


def import_labels(*arguments):
    """Return each image's label in the order of the source, or None."""
    collection = imported(*arguments, command="features")
    assert collection.total_size == 12
    if collection.labels is None:
        return None
    return np.unique(collection.labels, return_inverse=True)[1][np.argsort(collection.numbers("positions"))].tolist()


@pytest.mark.parametrize(
    ("header", "template", "options"),
    [
        ("image_id class_id super_class_id path\n", "{row} {label} 1 {path}", ()),
        ("12\nimage_name item_id evaluation_status\n", "{path} id_0{label} kept", ("--label-column", "item_id")),
        ("kind camera file\n\n", "k{label} c{row} {path}", ()),
        ("", "{label} {path}", ()),
        ("", "k{label} {path}", ()),
        ("", "{row} 7 {label} {path}", ("--label-column", 3)),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("directory", ["chairs", "2019 sale"])
def test_fields_before_a_path_are_columns(header, template, options, directory):
    write_files({f"{row}.png": data for row, data in enumerate(FILES)}, directory)
    lines = [template.format(row=row + 1, label=row % 3, path=f"{directory}/{row}.png") for row in range(12)]
    Path("list.txt").write_text(header + "\n".join(lines))
    assert import_labels("list.txt", *options) == [0, 1, 2] * 4


@pytest.mark.parametrize(
    "template",
    ["{0:05}/{0:05}{1:04}", "a/{0:x}/a{0:x}f3c9{1:04x}", "shard_{0}/{1}", "2024-03-0{0}/{1}", "10{0}CANON/IMG_{1}"],
)
def test_directories_of_shards_are_no_classes_unless_the_user_says_so(template):
    write_files({f"{template.format(row // 4 + 1, row)}.png": data for row, data in enumerate(FILES)}, "images")
    assert import_labels("images") is None
    assert import_labels("images", "--directory-labels") == np.repeat([0, 1, 2], 4).tolist()


@pytest.mark.parametrize("template", ["{0:05}/{0:05}_{1:05}", "{0}/{1}", "batch_{2}/class{0}/{1}"])
def test_numbered_class_directories_are_classes_and_the_command_says_so(template):
    names = [f"{template.format(row % 3, row, row // 6)}.png" for row in range(12)]
    write_files(dict(zip(names, FILES, strict=True)), "images")
    assert "are taken as classes" in hashbench("features", "images", "-o", "out.hdf5")
    assert [int(str(label)[-1]) for label in stored("train_labels")] == [
        names.index(n) % 3 for n in stored("train_names")
    ]
    assert import_labels("images", "--no-directory-labels") is None


def test_numbered_files_have_numeric_positions_and_sidecars_are_no_shards():
    write_files({f"frame{row}.png": data for row, data in enumerate(FILES)}, "images")
    write_files({f"frame{row}.{suffix}": "1" for row in range(12) for suffix in ("json", "npy")}, "images")
    imported("images")
    assert stored("train_names") == [f"frame{position}.png" for position in stored("train_positions")]


@pytest.mark.parametrize(
    "make_sample",
    [
        lambda row: {f"{row:04}.png": FILES[row], f"{row:04}.cls": b"%d\n" % (row % 3)},
        lambda row: {
            f"./a/{row}.json": json.dumps({"label": row % 3, "w": row}).encode(),
            f"./a/{row}.png": FILES[row],
        },
        lambda row: {f"{row}.png": FILES[row], f"{row}.mask.png": FILES[0], f"{row}.cls": b"%d" % (row % 3)},
        lambda row: {f"photos/class{row % 3}/{row}.png": FILES[row], f"photos/._{row}.png": b"shadow"},
    ],
    ids=["cls", "json", "mask", "directories"],
)
def test_tar_shards_give_their_images_and_labels(make_sample):
    shards = [tar({k: v for row in range(n, n + 4) for k, v in make_sample(row).items()}) for n in (0, 4, 8)]
    write_files({"s-8.tar": shards[0], "s-9.tar": shards[1], "s-10.tar": shards[2], "s-8_stats.json": "{}"}, "shards")
    write_files({f"s-{n}.tar.gz": gzip.compress(data) for n, data in enumerate(shards)})
    write_files({f"{row}.png": data for row, data in enumerate(FILES)}, "plain")
    Path("list.txt").write_text("".join(f"plain/{row}.png {row % 3}\n" for row in range(12)))
    expected = imported("list.txt").content
    assert imported("shards", command="features").content == imported("s-*.tar.gz").content == expected


def test_captions_in_a_tar_file_are_no_labels_and_a_truncated_one_is_refused():
    sidecars = {f"{row}.json": json.dumps({"source": "ab"[row % 2]}).encode() for row in range(12)}
    data = tar({f"{row}.png": FILES[row] for row in range(12)} | {"0.txt": b"a cat"} | sidecars)
    write_files({"whole.bin": data, "cut.tar": data[:5000]})
    assert import_labels("whole.bin", "--format", "webdataset") is None
    assert import_labels("whole.bin", "--format", "tar", "--label-column", "source") == [0, 1] * 6
    assert "cut.tar cannot be read" in refused("cut.tar", command="features")


def make_exif(*entries):
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4)


ROTATED = struct.pack("<HHII", 0x112, 3, 1, 6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("exif", "quarter_turns"),
    [
        (make_exif(ROTATED, struct.pack("<HHI4s", 283, 2, 4, b"300")), -1),
        (make_exif(ROTATED, struct.pack("<HHII", 0x8769, 4, 1, 10**6)), -1),
        (make_exif(struct.pack("<HHI4s", 0x112, 2, 4, b"top")), 0),
        (b"Exif\0\0garbage of any kind", 0),
        (b"Exif\0\0II*\0", 0),
    ],
    ids=range(5),
)
def test_a_broken_exif_block_leaves_the_image_readable(exif, quarter_turns, kind):
    image = pattern(0, 0).crop((0, 0, 32, 16))
    expected = np.rot90(decode(encoded(image, kind)), quarter_turns)
    np.testing.assert_array_equal(decode(encoded(image, kind, exif=exif, dpi=(72, 72))), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_as_pillow_applies_it(orientation):
    pattern(0, 0).save("a.png", exif=make_exif(struct.pack("<HHII", 0x112, 3, 1, orientation)))
    with Image.open("a.png") as image:
        np.testing.assert_array_equal(decode(Path("a.png").read_bytes()), ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("database", "message"),
    [
        (range(3, 11), "have 8 database images"),
        ([*range(6, 12), 12, 13, 14], r"\(0 of them in the database\)"),
        ([0, *range(3, 11)], "repeat 1 images"),
        ([*range(3, 11), 12], r"not there, such as 12\.png"),
    ],
    ids=["smaller", "training outside", "query inside", "missing image"],
)
def test_other_lists_do_not_pass_for_a_standard_split(database, message, monkeypatch, tmp_path):
    monkeypatch.setenv("HASHBENCH_SOURCES", str(tmp_path))
    monkeypatch.setenv("HASHBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(listed, "RECIPE", listed.Recipe("gist", 32))
    split = replace(listed.SPLITS["nuswide-21"], sizes=listed.SplitSizes(9, 3, 3, 3, 3))
    monkeypatch.setitem(listed.SPLITS, "nuswide-21", split)
    lists = {"test.txt": range(3), "train.txt": range(3, 6), "database.txt": database}
    files = {name: "".join(f"{row}.png {row % 3}\n" for row in rows) for name, rows in lists.items()}
    write_files(files | {f"{row}.png": data for row, data in enumerate(FILES)}, "nuswide-21")
    with pytest.raises(InputError, match=message):
        load_dataset("nuswide-21")
