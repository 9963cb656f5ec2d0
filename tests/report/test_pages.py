"""Every command's page: what it says, and that a browser shows users' text as text."""

import re
import shutil
from html import unescape

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import blobs, facts
from support import vqtools as command

import vqtools

NASTY = '<img src=x onerror="document.title=1">$x^$ {{7*7}} 温度 é'
NAME = "<b>$a$ 数据"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """For each command, its page and its JSON."""
    folder, rng = tmp_path_factory.mktemp("pages"), np.random.default_rng(0)
    x, truth = blobs(900, 3, 3)
    table = pd.DataFrame(x, columns=[NASTY, "b", "c"])
    table["kind"] = np.array([NASTY, "plain", "other"])[truth]
    table["day"] = pd.date_range("2026-01-01", periods=900, freq="h")
    table["body"] = [f"{NASTY} {rng.bytes(40).hex()}" for _ in range(450)] * 2
    table.loc[5, NASTY] += 500
    table.loc[800:, NASTY] += 30
    table.to_csv(data := folder / f"{NAME}.csv", index=False)
    np.save(vectors := folder / f"{NAME}.npy", rng.normal(size=(600, 8)))
    for number in range(6):
        noise = rng.integers(40 * number + 9, size=(640, 640, 3), dtype=np.uint8)
        Image.fromarray(noise).save(folder / f"{NAME}{number}.bmp")
    runs = {
        "quantize": (folder, "-o", folder / "small"),
        "dedup": (data, "--text", "body"),
        "outliers": (data,),
        "drift": (data, "--time", "day", "--every", "2 days"),
        "cluster": (data,),
        "compress": (vectors, "--bytes", 4),
    }
    return {
        name: (page := folder / f"{name}.html", facts(name, *given, "--report", page))
        for name, given in runs.items()
    }


def test_pages_in_a_browser(pages):
    """One test, since parallel runners would each make the pages."""
    said = {name: unescape(page.read_text("utf-8")) for name, (page, _) in pages.items()}
    found = {name: each for name, (_, each) in pages.items()}
    verdicts = {name: re.search(r"<h1.*?>(.*)</h1>", text)[1] for name, text in said.items()}
    assert verdicts["dedup"].startswith("450 of 900 rows are near-duplicates")
    assert verdicts["outliers"].startswith(f"{found['outliers']['flagged']} of 900 rows")
    assert verdicts["drift"].startswith("The data has drifted")
    assert f"fall into {found['cluster']['k']} groups" in verdicts["cluster"]
    assert f"finds {found['compress']['recall']:.0%}" in verdicts["compress"]
    worst = sorted(found["quantize"]["images"], key=lambda image: image["quality"])
    assert re.findall(r"<h2>(.*bmp)</h2>", said["quantize"]) == [i["input"] for i in worst[:4]]
    assert all(page.stat().st_size < 5e6 for page, _ in pages.values())

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        tab, asked = browser.new_page(viewport={"width": 360, "height": 700}), []
        tab.on("request", lambda request: asked.append(request.url))
        for name, (page, _) in pages.items():
            tab.goto(page.as_uri())
            text = tab.inner_text("body")
            assert NAME in text
            assert NASTY in text or name in ("quantize", "compress")
            assert tab.locator("b, script, [onerror]").count() == 0
            assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert tab.evaluate("document.images.length") > 0
            assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert [url for url in asked if not url.startswith("data:")] == [
        page.as_uri() for page, _ in pages.values()
    ]


@pytest.mark.parametrize(
    "work",
    [
        lambda x: vqtools.find_outliers(np.ones((50, 2))),
        lambda x: vqtools.find_outliers(x[:, 0], min_score=1e9),
        lambda x: vqtools.find_duplicates(np.eye(4)),
        lambda x: vqtools.find_duplicates(x.round(), max_distance=0),
        lambda x: vqtools.check_drift(x, x[:3]),
        lambda x: vqtools.segment(np.ones((9, 2))),
        lambda x: vqtools.segment(x, k=200),
        lambda x: vqtools.segment(x, method="dbscan"),
        lambda x: vqtools.segment(np.tile(x, 20), k=3),
        lambda x: vqtools.segment(pd.DataFrame(x[:, :2], columns=["a", "b"]), geo="a,b"),
    ],
)
def test_odd_results_have_pages(work, tmp_path):
    vqtools.write_report(work(blobs(600, 3, 3)[0]), tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert "<h1" in text
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", text))
    assert len(text) < 1e6


def test_a_report_is_refused_before_the_work(tmp_path):
    (tmp_path / "old.html").write_text("mine")
    for name, code, message in (("old.html", 1, "already exists"), ("a.csv", 2, ".html")):
        done = command("outliers", "missing.csv", "--report", name, cwd=tmp_path)
        assert (done.returncode, message in done.stderr) == (code, True)
    assert (tmp_path / "old.html").read_text() == "mine"
