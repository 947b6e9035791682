"""Every kind of page in a real browser, and `hashbench plot`."""

import json
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest

from browsing import HOSTILE, choose, downloaded, labels, marks, settled
from hashbench.site.style import DARK, LIGHT, SLOTS
from support import ONE_SETTING, hashbench

CUT = """() => [...document.querySelectorAll('main *')]
    .filter(one => !one.closest('.scroll, svg') && one.getBoundingClientRect().right > innerWidth)
    .filter(one => one.checkVisibility()).map(one => one.outerHTML.slice(0, 100))"""


def test_every_chart_draws_every_link_works_and_every_page_fits_a_phone(built, visit):
    pages, charts = sorted((built / "site").glob("*.html")), set()
    visit(built, "index.html").set_viewport_size({"width": 375, "height": 700})
    for path in pages:
        page = visit(built, path.name)
        for name in page.locator(".figure:has(.drawn:visible)").evaluate_all("all => all.map(one => one.id)"):
            assert len(marks(page, name)), (path.name, name)
            charts.add(name)
        for address in page.eval_on_selector_all("a, img", "all => all.map(one => one.href || one.src)"):
            if (target := urlparse(address)).scheme != "https":
                text = Path(unquote(target.path)).read_bytes()
                assert not target.fragment or f'id="{target.fragment}"'.encode() in text
        assert not page.evaluate(CUT), path.name
    static, stream = {"pareto", "code-length", "radii"}, {"steps", "time", "updates", "scenario"}
    assert charts >= {*static, *stream, "bits", "pr", "precision-at-n", "samples"}


def test_a_fresh_clone_builds_the_whole_site(reference):
    site, tables = reference / "site", reference / "results" / "published"
    assert len(list(site.glob("dataset-*.html"))) == len(list(tables.glob("*.parquet")))
    assert max(page.stat().st_size for page in site.glob("*.html")) < 2_000_000


def test_the_dark_theme_follows_the_system_or_the_button_and_images_stay_light(built, visit):
    page = visit(built, "dataset-digits.html")
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("getComputedStyle(document.body).backgroundColor == 'rgb(20, 24, 28)'")
    page.wait_for_selector(f".points_marks [stroke='{DARK.colours[0]}']")
    assert DARK.paper not in downloaded(page, "pareto", "SVG")[1].read_text()
    page.click(".theme")
    assert set(marks(visit(built, "dataset-digits.html"), "pareto").colour.dropna()) <= set(LIGHT.colours)


def test_the_keyboard_reaches_the_leaderboard_and_a_curve_soon(reference, visit):
    for address, target, most in (("index.html", "[name=kind]", 25), ("dataset-mnist.html", ".key button", 22)):
        page = visit(reference, address)
        for _ in range(most):
            page.keyboard.press("Tab")
            if page.evaluate(f"document.activeElement.matches('{target}')"):
                break
        else:
            pytest.fail(f"{target} is more than {most} stops away")
    first = labels(page, "pareto")
    page.keyboard.press("Enter")
    assert labels(settled(page), "pareto") == first[:1]
    page.keyboard.press("Enter")
    assert labels(settled(page), "pareto") == first


def test_failures_events_and_samples_are_shown_and_text_stays_text(built, visit):
    page = visit(built, "dataset-digits.html")
    problems = page.text_content("#problems")
    assert "ZeroDivisionError" in problems and "</pre></script><script>alert(1)</script>" in problems
    assert f"'{HOSTILE}" in pd.read_csv(downloaded(page, "pareto", "CSV")[1]).series.tolist()
    assert visit(built, "methods.html").get_by_role("link", name=HOSTILE).count() == 1

    problems = visit(built, "dataset-digits-stream.html").text_content("#problems")
    assert "late, seed 0, at step 5: SystemExit: need a GPU" in problems
    assert problems.partition("that it finished:")[2].partition("They")[0].count("0.") == 5
    assert "new classes" in page.text_content("#steps .chart")

    query = visit(built, "dataset-photos.html").locator(".sample").first
    assert page.locator(".hit, .miss").count() == 30 and query.locator(".query").inner_text() in ("cat", "dog")
    assert set(query.locator(".strip > :has(.hit)").all_inner_texts()) == {query.locator(".query").inner_text()}


def test_a_group_at_the_last_step_and_the_end_of_a_drift_are_drawn(reference, visit):
    assert "drift ends" in visit(reference, "dataset-cifar100-dn.html").text_content("#steps .chart")
    groups = "[{count: 4}, {count: 1, appears: 2}]"
    Path("late.yml").write_text(f"collection: digits\nsteps: 3\nchunk: 100\nqueries: 50\nclasses: {groups}")
    hashbench("run", "--local", "-a", "lsh", "-d", "late.yml")
    hashbench("site")
    assert marks(visit(".", "dataset-late.html"), "scenario").name.tolist() == ["1: 4 classes", "2: 1 class"]


def test_code_length_is_drawn_for_any_locator_and_plot_says_what_is_missing(built, visit):
    page = visit(built, "dataset-digits.html")
    choose(page, locator="linear", method="sh")
    assert labels(page, "code-length") == ["12 bits", "16 bits", "20 bits"]
    assert marks(page, "code-length").setting.str.contains("linear").all()
    hashbench("run", "--local", "-a", "itq", "-d", "digits", *ONE_SETTING)
    assert "two or more code lengths" in hashbench("plot", "--figure", "code-length", status=2)
    hashbench("run", "--local", "-a", "itq", "-d", "digits", *ONE_SETTING, "--set", "bits=8,24")
    hashbench("plot", "--figure", "code-length")
    assert "24 bits" in Path("plot.svg").read_text()
    assert "pareto" in hashbench("plot", "--figure", "xyz", "--results", "nowhere", status=2)
    assert "locator=probe" in hashbench("plot", "--figure", "radii", status=2)
    assert "there are any, linear" in hashbench("plot", "--locator", "probe", status=2)


def test_other_hardware_gets_its_own_page_and_a_rebuild_removes_only_its_own_files(built):
    for name in ("exact", "sh"):
        shutil.copytree(built / "results" / "digits" / name, f"results/digits/{name}")
    hashbench("site")
    Path("site/CNAME").write_text("mine")
    for path in Path("results/digits/exact").rglob("*.json"):
        record = json.loads(path.read_text())
        record["job"]["machine"]["cpu"] = "Another CPU"
        path.write_text(json.dumps(record))
    hashbench("site")
    tables = [set(pd.read_csv(path).algorithm) for path in Path("site/data").glob("dataset-digits*.csv")]
    assert sorted(tables, key=min) == [{"exact"}, {"sh"}]
    assert Path("site/CNAME").exists()
    Path("theirs").mkdir()
    Path("theirs/index.html").write_text("mine")
    assert "is not from" in hashbench("site", "-o", "theirs", status=2)


def test_no_results_give_a_helpful_page(visit):
    hashbench("site")
    assert "hashbench run --dataset digits" in visit(".", "index.html").inner_text("main")


@pytest.mark.parametrize(("suffix", "sign"), [("svg", b"Recall@K"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_plot_writes_a_figure_for_print(built, suffix, sign):
    choices = ("-d", "digits", "-k", 100, "--quality", "recall")
    hashbench("plot", "--results", built / "results", *choices, "-o", f"plot.{suffix}")
    assert sign in Path(f"plot.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("dataset", "figures"), [("digits", "stages,code-length,radii"), ("digits-stream", "steps,scenario,time,updates")]
)
def test_plot_draws_every_figure(built, dataset, figures):
    hashbench("plot", "--results", built / "results", "-d", dataset, "--figure", figures)
    for name in figures.split(","):
        image = Path(f"plot-{name}.svg").read_text()
        assert dataset in image and "<path" in image.partition("points_marks")[2].partition("</g>")[0]


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_no_two_looks_are_alike_in_grey(theme):
    looks = [theme.look(slot) for slot in range(SLOTS)]
    assert len({(look.marker, look.fill == theme.paper, tuple(look.dashes)) for look in looks}) == SLOTS
