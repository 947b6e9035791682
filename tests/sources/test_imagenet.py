"""ImageNet in each of its forms, on a few made-up images. The hub is a mock on loopback."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
from huggingface_hub.errors import XetDownloadError
from scipy.io import savemat

from support import encoded, exported, hashbench, imported, in_new_process, pattern, refused, stored, tar, write_files

WNIDS = ["n01440764", "n01443537", "n01484850"]
TRAIN = {f"{wnid}/{wnid}_{n}.JPEG": encoded(pattern(c, n)) for c, wnid in enumerate(WNIDS) for n in range(4)}
VAL_CLASSES = [2, 0, 1, 1, 0, 2]
VAL = {f"ILSVRC2012_val_{n + 1:08}.JPEG": encoded(pattern(c, 100 + n)) for n, c in enumerate(VAL_CLASSES)}
CLASS_OF = {data: WNIDS.index(name[:9]) for name, data in TRAIN.items()} | dict(
    zip(VAL.values(), VAL_CLASSES, strict=True)
)
CLASS_TARS = {f"{own}.tar": tar({n[10:]: data for n, data in TRAIN.items() if own in n}) for own in WNIDS}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def devkit():
    synsets = np.array([(3 - c, wnid) for c, wnid in enumerate(WNIDS)], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
    savemat(meta := io.BytesIO(), {"synsets": synsets[:, None]})
    truth = "".join(f"{3 - c}\n" for c in VAL_CLASSES).encode()
    files = {"meta.mat": meta.getvalue(), "ILSVRC2012_validation_ground_truth.txt": truth}
    return {"ILSVRC2012_devkit_t12.tar.gz": tar(under("ILSVRC2012_devkit_t12/data", files), "w:gz")}


def archives():
    val = tar(dict(reversed(VAL.items())))
    return {"ILSVRC2012_img_train.tar": tar(CLASS_TARS), "ILSVRC2012_img_val.tar": val} | devkit()


def class_folders():
    return under("train", TRAIN) | {f"val/{WNIDS[CLASS_OF[data]]}/{name}": data for name, data in VAL.items()}


def half_unpacked():
    return under("train", CLASS_TARS) | under("val", VAL) | devkit()


def kaggle():
    rows = [f"{name[:-5]},{WNIDS[CLASS_OF[data]]} 1 2 30 31 \n" for name, data in reversed(VAL.items())]
    images = under("train", TRAIN) | under("val", VAL) | {"test/ILSVRC2012_test_00000001.JPEG": encoded(pattern(0, 9))}
    labels = "".join(["ImageId,PredictionString\n", *rows]).encode()
    return under("ILSVRC/Data/CLS-LOC", images) | {"LOC_val_solution.csv": labels}


def kaggle_zip():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in kaggle().items():
            archive.writestr(name, data)
    return {"imagenet-object-localization-challenge.zip": out.getvalue()}


def shards():
    files, train = {}, list(TRAIN.items())
    pieces = {"train-00000-of-00002": train[::2], "train-00001-of-00002": train[1::2]}
    for stem, own in (pieces | {"validation-00000-of-00001": VAL.items(), "test-00000-of-00001": train[:2]}).items():
        images = [{"bytes": data, "path": Path(name).name} for name, data in own]
        labels = [-1 if "test" in stem else CLASS_OF[data] for _, data in own]
        files[f"data/{stem}.parquet"] = pd.DataFrame({"image": images, "label": labels}).to_parquet(row_group_size=4)
    return files


def assert_has_every_image_with_its_class(path="out.hdf5"):
    """Each form names its images, so a name shows which class is right."""
    expected = {Path(name).name: CLASS_OF[data] for name, data in (TRAIN | VAL).items()}
    found = {}
    for part in ("train", "test"):
        labels = [WNIDS.index(label) if isinstance(label, str) else label for label in stored(f"{part}_labels", path)]
        found |= {Path(name).name: label for name, label in zip(stored(f"{part}_names", path), labels, strict=True)}
    assert (found, len(stored("test", path))) == (expected, 6)


@pytest.mark.parametrize("form", [archives, class_folders, half_unpacked, kaggle, kaggle_zip, shards])
def test_each_form_gives_the_same_images_and_classes(publish, form):
    write_files(class_folders(), "plain")
    expected = imported("plain", command="features")
    expected = sorted(np.column_stack([expected.all_features, expected.labels]).round(5).tolist())
    publish("imagenet", form(), served=False)
    data = imported("imagenet", command="features")
    assert_has_every_image_with_its_class()
    np.testing.assert_allclose(
        sorted(np.column_stack([data.all_features, data.labels]).round(5).tolist()), expected, atol=2e-5
    )
    assert data.provenance.startswith("not the whole of ILSVRC-2012")


@pytest.mark.parametrize(
    ("form", "missing", "message"),
    [
        (kaggle, "LOC_val_solution.csv", "need their classes"),
        (archives, "ILSVRC2012_img_val.tar", "set HF_TOKEN"),
        (shards, "data/train-00001-of-00002.parquet", "1 of the 2 shards"),
    ],
)
def test_a_copy_that_lacks_a_part_is_refused(publish, form, missing, message):
    publish("imagenet", {name: data for name, data in form().items() if name != missing}, served=False)
    assert message in refused("imagenet", command="features")


def test_the_signature_command_extracts_imagenet_and_runs(publish, backbones):
    publish("imagenet", archives(), served=False)
    hashbench("run", "--local", "--algorithm", "ibl", "--dataset", "imagenet-partial", "-k", 3)
    assert set(exported().status) == {"ok"}
    assert np.shape(stored("train", "home/collections/imagenet-resnet.hdf5")) == (12, 2048)
    assert_has_every_image_with_its_class("home/collections/imagenet-resnet.hdf5")


@pytest.fixture
def hub(server, tmp_path):
    """The variables that point at a gated dataset, which only the token `accepted` may read."""
    files, commit = shards(), "a" * 40
    server.fetched, server.broken = [], None

    class Hub(server.RequestHandlerClass):
        def do_GET(self):
            name = self.path.partition("?")[0].partition("/resolve/")[2].partition("/")[2]
            if not name:
                tree = [
                    {"type": "file", "path": own, "size": len(data), "oid": "b" * 40} for own, data in files.items()
                ]
                about = {"id": "ILSVRC/imagenet-1k", "sha": commit, "siblings": [{"rfilename": own} for own in files]}
                return self.answer(200, json.dumps(tree if "/tree/" in self.path else about).encode())
            if self.headers.get("Authorization") != "Bearer accepted":
                return self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
            if self.command == "GET" and name == server.broken:
                return self.answer(400, b"")
            server.fetched += [name] if self.command == "GET" else []
            self.answer(
                200, files[name], {"ETag": f'"{hashlib.sha256(files[name]).hexdigest()}"', "X-Repo-Commit": commit}
            )

        do_HEAD = do_GET

        def answer(self, status, body, headers=()):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

    server.RequestHandlerClass = Hub
    return {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path / "hub")}


def test_with_a_token_the_shards_are_fetched_once_and_a_broken_download_goes_on(publish, hub, server):
    command = ("features", "imagenet", "-o", "out.hdf5", "--force")
    assert "accept its terms" in in_new_process(*command, env=hub | {"HF_TOKEN": "other"}, status=2)
    server.broken = "data/validation-00000-of-00001.parquet"
    assert "the same command goes on" in in_new_process(*command, env=hub | {"HF_TOKEN": "accepted"}, status=2)
    server.broken = None
    in_new_process(*command, env=hub | {"HF_TOKEN": "accepted"})
    in_new_process(*command, env=hub)  # from the hub's cache, with no token
    assert sorted(server.fetched) == sorted(name for name in shards() if "test" not in name)
    assert_has_every_image_with_its_class()


@pytest.mark.parametrize(
    "error", [httpx2.ReadTimeout(""), XetDownloadError("no chunk"), RuntimeError("CAS error\nmore")]
)
def test_any_failure_of_the_hubs_client_is_a_clear_error(publish, monkeypatch, error):
    def download(*arguments, local_files_only=False, dry_run=False, **options):
        if dry_run:
            return []
        raise FileNotFoundError if local_files_only else error

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.get_token", lambda: "token")
    reason = {httpx2.ReadTimeout: "ReadTimeout", XetDownloadError: "no chunk", RuntimeError: "CAS error"}[type(error)]
    assert f"ImageNet could not be downloaded ({reason})" in refused("imagenet", command="features")
