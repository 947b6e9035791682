"""Folders and lists of images, as people have them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import encoded, hashbench, imported, pattern, refused, stored, write_files

CLASSES = ["ant", "big bee", "train"]
ROWS = [(f"images/{name}/my photo {label}{n}.png", label) for label, name in enumerate(CLASSES) for n in range(5)]


@pytest.fixture(autouse=True)
def clean(own_folder):
    write_files({path: encoded(pattern(label, row), "PNG") for row, (path, label) in enumerate(ROWS)}, "set")
    return imported("set/images", command="features").content


def lines(template, header=""):
    fields = [
        {"path": path, "back": path.replace("/", "\\"), "label": label, "name": CLASSES[label], "row": row + 1}
        | {"flags": " ".join(str(int(label == other)) for other in range(3)), "stem": Path(path).stem}
        for row, (path, label) in enumerate(ROWS)
    ]
    return header + "".join(template.format(**own) + "\n" for own in fields)


@pytest.mark.parametrize(
    "text",
    [
        lines("{path} {label}"),
        lines("{path} {name}", "Our photos, March\n\n"),
        lines("{path} {flags}\r", "# path and classes\n"),
        lines("{path}\t{flags}"),
        lines('"{path}" {label}', "path label\n"),
        lines("{row} {path} {label}"),
        lines("{row} {path}"),
        lines("{row}\t{label}\t{path}"),
        lines("{name},{path}", "Label,File\n"),
        lines("{path};{name}", "filename;species\n"),
        lines("{path},640,{label},a remark {row}", "path,width,label,remark\n"),
        lines("/home/author/data/{path} {label}"),
        lines("D:\\data\\{back} {label}"),
        lines("./data/birds/{path},{label}"),
    ],
    ids=range(14),
)
def test_a_list_gives_the_collection_of_its_class_folders(text, clean):
    write_files({"set/list.txt": text, "list.csv": text})
    assert imported("set/list.txt").content == clean
    assert imported("list.csv", "--root", "set", command="features").content == clean


def test_a_wrapper_folder_is_not_a_class(clean):
    assert imported("set", command="features").content == clean
    assert stored("test_labels") == CLASSES
    assert imported("set/images/ant").labels is None
    Path("set/embeddings.parquet").touch()
    assert imported("set").content == clean
    shutil.copytree("set/images", "both/images")
    shutil.copytree("set/images", "both/segmentations")
    assert "beside `images`" in refused("both")
    shutil.copytree("set/images/train", "asked/train")
    assert imported("set", "--queries", "asked").labels[15:].tolist() == [2] * 5


def test_labels_in_another_file_go_by_order_or_by_name(clean):
    by_name = "id,label\n" + "".join(reversed(lines("{stem},{name}").splitlines(keepends=True)))
    write_files({"set/paths.txt": lines("{path}"), "flags.txt": lines("{flags}"), "named.csv": by_name})
    for source, labels in (("set/paths.txt", "flags.txt"), ("set/paths.txt", "named.csv"), ("set/images", "named.csv")):
        assert imported(source, "--labels", labels, command="features").content == clean
    assert "must name the images" in refused("set/images", "--labels", "flags.txt")
    write_files({"named.csv": by_name.replace("photo 03", "photo 99")})
    assert "no row 'ant/my photo 03.png'" in refused("set/images", "--labels", "named.csv")


def test_a_list_gives_its_labels_to_features():
    np.save("x.npy", x := np.random.default_rng(0).random((15, 4), np.float32))
    write_files({"list.txt": lines("{path} {flags}")})
    for options in ((), ("--ignore-column", 1)):
        data = imported("x.npy", "--labels", "list.txt", *options)
        assert dict(zip(data.all_features[:, 0], data.labels, strict=True)) == dict(
            zip(x[:, 0], np.arange(15) // 5, strict=True)
        )


def test_a_lists_columns_may_be_named_and_give_the_split():
    text = lines("{path},{name},{label}x,train", "file,kind,other,split\n").replace(
        "4.png,ant,0x,train", "4.png,ant,1x,test"
    )
    write_files({"set/list.csv": text})
    assert "any of kind, other" in refused("set/list.csv")
    data = imported("set/list.csv", "--label-column", "kind")
    assert (data.size, stored("test_names"), stored("test_labels")) == (14, [ROWS[4][0]], ["ant"])
    assert imported("set/list.csv", "--ignore-column", "split", "--ignore-column", 3, command="features").test_size == 3


def test_sizes_beside_images_that_exist_are_not_taken_for_features(clean):
    write_files({"set/list.csv": lines("{path},{name},64{label},48{row}", "path,label,width,height\n")})
    assert imported("set/list.csv").content == clean
    write_files({"set/list.csv": lines("{path},{name},64{label},48{row}", "path,label,across,down\n")})
    assert "may list images" in refused("set/list.csv")


@pytest.mark.parametrize("annotated", [True, False])
def test_queries_without_class_folders_take_a_list_beside_them_or_are_left_out(annotated):
    Path("set/images").rename("set/train")
    for part in ("val", "test"):
        write_files({f"{n}.JPEG": encoded(pattern(n % 3, 50 + n)) for n in range(6)}, f"set/{part}/images")
    if annotated:
        write_files({"set/val/notes.txt": "".join(f"{n}.JPEG\t{CLASSES[n % 3]}\t0\t{n * n}\t9\t9\n" for n in range(6))})
    output = hashbench("features", "set")
    assert "`test` have no labels" in output
    assert ("`val` have no labels" in output) != annotated
    assert stored("test_labels", "set.hdf5") == (CLASSES * 2 if annotated else CLASSES)


def test_both_commands_take_a_papers_split():
    listed = lines("{path} {label}").splitlines(keepends=True)
    parts = {
        "database": listed[2:5] + listed[5:8] + listed[10:13],
        "test": listed[8:9],
        "val": listed[13:],
        "train": listed[:3],
    }
    write_files({f"set/{name}.txt": "".join(own) for name, own in parts.items()})
    options = ("--queries", "set/test.txt", "--validation", "set/val.txt", "--training", "set/train.txt")
    data = imported("set/database.txt", *options, command="features")
    assert (data.size, data.test_size, data.labelled_rows.tolist(), data.validation_rows.tolist()) == (
        9,
        3,
        [0],
        [1, 2],
    )
    assert stored("training_only_names") == [path for path, _ in ROWS[:2]]
    assert imported("set/database.txt", *options).content == data.content
    assert "also training rows" in refused(
        "set/database.txt", "--queries", "set/train.txt", "--training", "set/train.txt"
    )


def test_unreadable_images_that_leave_one_class_are_refused():
    write_files({path: "not an image" for path, label in ROWS if label}, "set")
    assert "every image of the base has the class 'ant'" in refused("set")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("import", ("--codes", "bits")),
        ("import", ("--transpose",)),
        ("import", ("--label-column", 2)),
        ("features", ("--root", ".")),
        ("features", ("--gpus", "all")),
        ("features", ("--set", "bits=8")),
        ("features", ("--pixels", 64, "--from-method", "dlbh")),
    ],
    ids=range(7),
)
def test_an_option_that_cannot_apply_to_a_folder_is_refused(command, options):
    assert f"{options[0]} has no effect" in refused("set", *options, command=command)
