"""The manual: its commands and programs run, its links lead somewhere, and its generated parts are up to date."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import generate
from hashbench.catalogue.methods import load_method
from manual import blocks, commands, run_command
from support import ROOT, clusters, encoded, exported, hashbench, own_methods, pattern, write_files, write_plugin

PAGES = [page.relative_to(ROOT).as_posix() for page in generate.pages()]
RUN_ELSEWHERE = {
    "CONTRIBUTING.md": "tests/results/test_contributing.py",
    "docs/guides/run-on-a-cluster.md": "tests/jobs/test_cluster.py and test_slurm.py",
}
SETTING_UP = ("make ", ". .venv/", "eval ", "install/offline-engine.sh ")  # .ci/run and the workflow do these
THEIR_CODE = """
import numpy as np, torch
def to_tensor(image):
    return torch.tensor(np.array(image.convert("L")) / 128 - 1).float()[None]
class Net(torch.nn.Sequential):
    def __init__(self, bits):
        nn = torch.nn
        pooled = nn.Conv2d(1, bits, 5), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        super().__init__(*pooled, nn.BatchNorm1d(bits, momentum=1))
def train(net, loader):
    optimiser = torch.optim.Adam(net.parameters(), 0.03)
    for _ in range(20):
        for images, labels, index in loader:
            optimiser.zero_grad()
            (net(images) - (2 * labels[:, None] - 1)).square().mean().backward()
            optimiser.step()
"""


def run_page(page):
    return [run_command(line) for line in commands(page) if not line.startswith(SETTING_UP)]


def write_photos():
    write_files({f"photos/{n % 2}/{n}.png": encoded(pattern(n % 2, n), "PNG") for n in range(120)})


def check_paper(page):
    run_page(page)
    assert len(blocks(page, "sh")[0].splitlines()) == 4 and len(list(Path().glob("figure-*.pdf"))) == 3
    assert re.search(r"\| sdh +\| \*\*0\.\d+ ± 0\.\d+\*\*", Path("table.md").read_text())
    assert Path("codes.npz").exists() and len(exported("--results", "tuned-results")) == 4
    assert Path("samples.pdf").exists() and exported("--results", "online").final_map.count() == 4


def check_choosing(page):
    assert blocks(page, "python")[0].replace("\n\n", "\n") in run_page(page)[-1]


def check_adding(page):
    assert "FAILED" not in run_page(page)[-1]
    assert '"name":"my-method"' in Path("site/dataset-digits.html").read_text()
    write_plugin("as-shown", blocks(page, "python")[0], blocks(page, "yaml")[0])
    hashbench("run", "--local", "-a", "./as-shown", "-d", "digits", "--scores-only", "--results", "shown")
    assert exported("--results", "shown").bits.tolist() == [16, 32]


def check_deep(page):
    write_photos()
    assert re.search(r"my-net +0\.[5-9]", run_page(page)[1])
    write_plugin(
        "wrapped", blocks(page, "python")[0], "class: Wrapped\nimages: true\nsupervision: labels\nbuild: {bits: 8}"
    )
    Path("wrapped/their_code.py").write_text(THEIR_CODE)
    hashbench("run", "--local", "-a", "./wrapped", "-d", "photos.hdf5", "--scores-only")
    assert exported("-a", "wrapped")["map"].item() > 0.9 and set(exported("-d", "tuned").algorithm) == {"lsh", "isoh"}


def check_own_data(page):
    x, labels = clusters(360)
    write_photos()
    for name, values in (("features", x), ("base", x[:300]), ("queries", x[300:])):
        np.save(name, values)
    for name, values in (("base-codes", x[:300] > 0), ("query-codes", x[300:] > 0)):
        np.save(name, values)
    for name, values in (("labels", labels), ("base", labels[:300]), ("queries", labels[300:])):
        np.savetxt(f"{name}.txt", values, "%d")
    savemat("data.mat", {"fea": x, "gnd": labels})
    pd.DataFrame(x).add_prefix("f").assign(label=labels).to_csv("table.csv", index=False)
    Path("arrivals.yml").write_text(blocks(page, "yaml")[0])
    run_page(page)
    assert set(exported().dataset) == {"photos", "codes", "arrivals"} and len(list(Path().glob("*.hdf5"))) == 7


def check_cai(page):
    """A small collection of photos stands in for Tiny ImageNet, whose stand-in elsewhere has no images."""
    write_photos()
    hashbench("features", "photos", "--keep-images", 32)
    Path("tiny-imagenet-dlbh.yml").write_text(blocks(page, "yaml")[0])
    smaller = {
        "tiny-imagenet-partial": "photos.hdf5",
        "pixels=64": "pixels=32",
        "epochs=12": "epochs=1",
        "-k 100": "-k 50",
    }
    smaller |= {" -a isoh -a dlbh -a ssdh -a dpsh -a crc": " --set pool=50"}
    for line in commands(page):
        run_command(re.sub("|".join(smaller), lambda found: smaller[found[0]], line))
    assert {"photos", "tiny-imagenet-dlbh"} < set(exported().dataset)


def check_readme(page):
    demo = re.search(r"^demo:.*?\n(.*?)\n\n", (ROOT / "Makefile").read_text(), re.DOTALL | re.MULTILINE)[1]
    for line in [*demo.replace("\\\n", "").replace("$(BIN)/", "").splitlines(), *commands(page)]:
        if not line.startswith(SETTING_UP):
            run_command(line, *(["--set", "pool=100", "--set", "tables=1"] if "--dataset" in line else []))
    assert {"dataset-mnist.html", "dataset-digits-stream.html"} < {path.name for path in Path("site").iterdir()}


CHECKS = {
    "README.md": check_readme,
    "docs/guides/write-a-paper.md": check_paper,
    "docs/guides/choose-an-index.md": check_choosing,
    "docs/guides/add-a-method.md": check_adding,
    "docs/guides/add-a-deep-hasher.md": check_deep,
    "docs/guides/use-your-own-data.md": check_own_data,
    "docs/findings/cai.md": check_cai,
}


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page not in RUN_ELSEWHERE])
def test_every_command_runs(page, request):
    text = " ".join(commands(page))
    if re.search(r"--study [\w-]+( |$)", text):
        request.getfixturevalue("engine")
    if "resnet" in text:
        request.getfixturevalue("backbones")
    if page in CHECKS:
        CHECKS[page](page)
    else:
        assert all(run_page(page))


def test_the_python_guide():
    names = {}
    exec("\n".join(blocks("docs/guides/use-from-python.md", "python")), names)
    assert names["scores"]["map"] > 0.3 and len(names["rows"]) == len(names["table"]) == 6


def test_the_generated_parts_are_those_of_the_code_and_the_published_results():
    texts = {page: (ROOT / page).read_text() for page in PAGES}
    assert [page for page, text in texts.items() if generate.filled(text) != text] == [], "run `make docs`"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for address in re.findall(r"\]\((?!https?:)([^)\s]+)\)", (ROOT / page).read_text()):
            file, _, anchor = address.partition("#")
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists(), f"{page}: {address}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings], (
                    page,
                    address,
                )


def test_every_method_of_ours_is_described():
    text = (ROOT / "docs" / "reference" / "methods.md").read_text()
    assert [name for name in own_methods() if f"`{name}`" not in text or not load_method(name).config.summary] == []
