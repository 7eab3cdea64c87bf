"""report.html, in a real browser."""

from pathlib import Path

import pytest
from helpers import CLASSIC
from people import write_csv

from pipeline import wash

HOSTILE = "</td><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


def opened(browser, width=1200):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("out/report.html").resolve().as_uri())
    assert requests == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.mark.chromium
@pytest.mark.parametrize("width", [400, 1200])
def test_it_shows_what_happened(browser, table, width):
    result = wash(table, out="out", truth="truth.csv", ignore_columns="town")
    page = opened(browser, width)
    assert f"{result.summary['clusters']}\nentities" in page.inner_text(".figures")
    assert f"{result.summary['metrics']['f1']:.4f}" in page.inner_text("#metrics")
    assert "town\t\tignored" in page.inner_text("#columns")
    assert "name\tperson name\tevidence" in page.inner_text("#columns")
    assert page.locator("mark").count() > 10
    assert page.locator("#thin").count() == 0


@pytest.mark.chromium
def test_markup_stays_text_and_thin_evidence_is_said(browser):
    write_csv("<i>.csv", [[f"<b>{n}", HOSTILE] for n in range(2)], ["id", "<u>name"])
    wash("<i>.csv", out="out", **CLASSIC)
    page = opened(browser)
    assert page.title() == "<i>: washed"
    assert page.locator("body script, img, i, u").count() == 0
    assert HOSTILE in page.inner_text(".records")
    assert "2 records are too few" in page.inner_text("#thin")


def test_it_is_small_for_wide_tables_of_long_and_differing_cells():
    rows = [
        [
            f"{n}{'&' * 500}",
            *[f"key{n // 12} " + " ".join(chr(0x4E00 + 60 * n + k) + '"' for k in range(60))] * 30,
        ]
        for n in range(240)
    ]
    write_csv("t.csv", rows, ["id", *(f"{n}{'<' * 500}" for n in range(30))])
    settings = {
        "comparator": {"name": "cosine", "drop_repeats": True},
        "tokenizer": {"drop_repeats": True},
    }
    settings |= {"blocker": {"by_pairs": False}, "judge": "doubt"}
    result = wash("t.csv", out="out", method="classic", threshold=0.01, **settings)
    assert result.summary["cluster_sizes"] == {"12": 20}
    assert Path("out/report.html").stat().st_size < 5_000_000
