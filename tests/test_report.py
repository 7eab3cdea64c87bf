"""report.html in a real browser, and the figures and marks behind it."""

import datetime
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import CLASSIC, ROOT, read_text
from hypothesis import given
from hypothesis import strategies as st
from people import people, write_csv

from pipeline import link, wash
from pipeline.api import Comparator
from pipeline.records.differences import GAP, cut, marked, shortened, usual_words
from pipeline.terminal import overview

HOSTILE = "</td><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
PAPER = 700  # the width of an A4 page within its margins, in pixels


class SharedWords(Comparator):
    """The share of the longer record's words that the other has too."""

    name = "shared-words"

    def score(self, left, right):
        return len({*left} & {*right}) / max(len(left), len(right))


@pytest.fixture
def by_shared_words(register):
    """Settings under which every score can be worked out by hand."""
    register(SharedWords)
    blocker = {"beta": 1000, "by_pairs": False, "min_length": 1}
    return {"method": "classic", "comparator": "shared-words", "judge": "doubt", "blocker": blocker}


@pytest.fixture(scope="module")
def january(tmp_path_factory):
    """The folder and the summary of the tutorial's first run."""
    out = tmp_path_factory.mktemp("january") / "out"
    return out, wash(ROOT / "examples/steward/january.csv", out=out, review_pairs=20).summary


def opened(browser, out="out", width=1200, **options):
    page, seen = browser.new_page(viewport={"width": width, "height": 800}, **options), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))  # such as a refused style
    page.goto(address := Path(out, "report.html").resolve().as_uri())
    assert seen == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def rows(page, selector):
    """The cells' texts in each visible row."""
    return [row.split("\t") for row in page.locator(f"{selector} tr:visible").all_inner_texts()]


def weights(out="out"):
    """Each weighed column's lost and gained links."""
    number = r'<td class="number">(\d+)</td>'
    row = rf'(?s)"row">(\w+)</th><td>[^<]*</td>\s*<td class="number"><b>.*?{number}{number}'
    found = re.findall(row, read_text(out, "report.html"))
    return {name: (int(lost), int(gained)) for name, lost, gained in found}


@pytest.mark.chromium
def test_it_says_what_was_found_without_scripts(browser, january):
    out, summary = january
    page = opened(browser, out, java_script_enabled=False)
    clusters, total = summary["clusters"], summary["open_questions"]
    assert page.inner_text("#found") == (
        f"The 300 records describe {clusters} people, so {300 - clusters} are duplicates."
    )
    assert "has not been measured" in page.inner_text("#trust")
    assert "Answer review.xlsx" in page.inner_text("#next")
    assert f"20 of {total}\npairs to review" in page.inner_text(".figures")
    assert "january.csv" in page.inner_text("#sources")
    written = datetime.datetime.fromisoformat(page.get_attribute("time", "datetime"))
    assert written.date().isoformat() >= summary["history"][-1]["date"]
    assert len(rows(page, "#golden tbody")) == clusters
    assert page.locator("form").is_hidden()
    assert page.locator("#thin").count() == 0
    targets = re.findall(r'href="(#\w+)"', page.content())
    assert {page.locator(target).count() for target in targets} == {1}


@pytest.mark.chromium
def test_the_search_finds_a_customer(browser, january):
    page = opened(browser, january[0])
    everything = page.inner_text("main")
    page.get_by_label("Search this page").fill("c182 KÉNJI")
    (found,) = rows(page, "#golden tbody")
    assert found[1:3] == ["Kenji", "Carver"]
    assert {text.split()[0] for text in page.locator("h3:visible").all_inner_texts()} == {found[0]}
    page.get_by_label("Search this page").fill("no such customer")
    assert page.inner_text("output") == "0 matches on this page."
    page.get_by_label("Search this page").fill("")
    assert page.inner_text("main") == everything


@pytest.mark.chromium
def test_an_accessibility_checker_finds_nothing(browser):
    write_csv("t.csv", people(12)[0])
    write_csv("v.csv", [["p1", "p2", "same"]], ["left", "right", "verdict"])
    wash("t.csv", out="out", verdicts="v.csv", **CLASSIC)
    for width, colours in ((360, "light"), (1200, "dark")):
        found = Axe().run(opened(browser, width=width, color_scheme=colours))
        assert found.violations_count == 0, found.generate_report()


@pytest.mark.chromium
def test_it_shows_the_truth_the_threshold_the_verdicts_and_late_notes(browser, table):
    settings = {"truth": "truth.csv", "ignore_columns": "town", **CLASSIC}
    write_csv("v.csv", [["p1", "p2", "same"]], ["left", "right", "verdict"])
    link(table, out="out", pairs=True, **settings)
    Path("out/review.xlsx").write_text("mine")
    result = wash(table, out="out", verdicts="v.csv", **settings)
    page = opened(browser)
    assert f"{result.summary['metrics']['f1']:.4f}" in page.inner_text("#metrics")
    assert "By the truth file" in page.inner_text("#trust")
    columns = {name: cells for name, *cells in rows(page, "#columns")}
    assert (columns["town"][-1], columns["name"][0]) == ("ignored", "person name")
    assert "1 verdict was applied" in page.inner_text("#verdicts")
    ((verdict, one, _, other, _),) = rows(page, "#verdicts tbody")
    assert (verdict, one, other) == ("same", "p1", "p2")
    assert page.locator("#notes li").all_inner_texts() == result.summary["notes"]
    assert re.search(
        "(?s)review-2.xlsx.*removed the last result's pairs", page.inner_text("#notes")
    )
    assert "Answer review-2.xlsx" in page.inner_text("#next")

    chart, label = (page.locator(one).bounding_box() for one in ("figure svg", "#threshold"))
    middle = label["x"] + label["width"] / 2 - chart["x"]
    assert middle / chart["width"] == pytest.approx(CLASSIC["threshold"], abs=0.01)
    assert page.locator(".pairs").all_text_contents()[:3] == ["1", "10", "100"]

    record, column, old, new, _ = rows(page, "#corrections tbody")[0]
    assert (record.split()[0], column, old, new) in result.table("corrections")[:, :4].rows()
    was, now = page.locator("#corrections mark").all_inner_texts()[:2]
    assert (was in old, was in new, now in new) == (True, False, True)


@pytest.mark.chromium
def test_a_single_record_stands_beside_its_competitor(browser, by_shared_words):
    texts = {"a1": "aa bb cc dd", "a2": "aa bb cc dd", "near": "aa bb xx yy", "far": "mm nn oo pp"}
    texts |= {"one": "ee ff gg hh", "two": "ee jj kk ll"}
    write_csv("t.csv", texts.items(), ["id", "text"])
    wash("t.csv", out="out", threshold=0.7, **by_shared_words)
    page = opened(browser)
    assert [row[0] for row in rows(page, "#near_misses tbody")] == ["near", "a1", "one", "two"]
    assert "1 record, certainty 0.50" in page.inner_text("#near_misses h3")
    assert page.locator("#near_misses mark").all_inner_texts()[:2] == ["xx yy", "cc dd"]
    assert "near is the competing record. It scored 0.50 with a1" in page.inner_text(
        "#least_certain"
    )


@pytest.mark.chromium
def test_the_majority_is_that_of_the_whole_cluster(browser, by_shared_words):
    spellings = ["Smyth Jon"] * 12 + ["Smith John"] * 13
    cells = [[f"r{n:02}", name, "aa bb cc dd ee ff"] for n, name in enumerate(spellings)]
    write_csv("t.csv", cells, ["id", "name", "text"])
    wash("t.csv", out="out", threshold=0.7, **by_shared_words)
    assert opened(browser).locator("#largest mark").all_inner_texts() == ["Smyth Jon"] * 10


@pytest.mark.chromium
def test_a_wide_table_of_long_cells_shows_each_difference_on_paper(browser, by_shared_words):
    same, filler = [f"word{n}" for n in range(39)], "lorem ipsum " * 40
    cells = [[model, *same, f"{filler}{model} {filler}"] for model in ("MP500", "MP510")]
    write_csv("t.csv", cells, ["id", *(f"column{n}" for n in range(40))])
    wash("t.csv", out="out", threshold=0.01, **by_shared_words)
    page = opened(browser, width=PAPER, color_scheme="dark")
    page.emulate_media(media="print")
    assert page.locator("#largest mark").all_inner_texts() == ["MP500", "MP510"]
    last = rows(page, "#largest tbody")[39]
    assert [GAP in cell for cell in last] == [False, True, True, True]
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("td").evaluate_all(edges)) <= PAPER
    style = "mark => [getComputedStyle(mark).printColorAdjust, getComputedStyle(mark).colorScheme]"
    assert page.locator("mark").first.evaluate(style) == ["exact", "light"]


@pytest.mark.chromium
def test_markup_stays_text_and_thin_evidence_is_said(browser):
    write_csv("<i>.csv", [[f"<b>{n}", HOSTILE] for n in range(2)], ["id", "<u>name"])
    wash("<i>.csv", out="out", **CLASSIC)
    page = opened(browser)
    assert page.title() == "<i>: washed"
    assert page.locator("main script, img, i, u").count() == 0
    assert HOSTILE in page.inner_text("#golden")
    assert HOSTILE in page.inner_text("#largest")
    assert "2 records are too few" in page.inner_text("#thin")
    assert "so 1 is a duplicate" in page.inner_text("#found")
    # The policy would stop a script even if one got into the page.
    page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", HOSTILE)
    page.wait_for_function("() => document.querySelector('img').complete")
    assert page.title() == "<i>: washed"


def test_blank_records_that_a_verdict_joined_are_reported():
    write_csv("t.csv", [["x", "", ""], ["y", "", ""]], ["id", "name", "town"])
    write_csv("v.csv", [["x", "y", "same"]], ["left", "right", "verdict"])
    wash("t.csv", out="out", verdicts="v.csv", **CLASSIC)
    assert "2 records, certainty" in read_text("out", "report.html")


def test_a_weight_counts_the_pairs_that_cross_the_threshold(by_shared_words):
    cells = [
        ["a1", "aa ab ac", "ad", ""],  # 3 of 4 words, and none without the name
        ["a2", "aa ab ac", "ae", ""],
        ["b1", "ba", "bb", "bc bd be"],  # 2 of 5 words, and all without the note
        ["b2", "ba", "bb", "bf bg bh"],
        ["c1", "ca", "", ""],  # nothing is left without the name
        ["c2", "ca", "", ""],
    ]
    write_csv("t.csv", cells, ["id", "name", "town", "note"])
    wash("t.csv", out="out", threshold=0.6, **by_shared_words)
    assert weights() == {"name": (2, 0), "town": (0, 0), "note": (0, 1)}


def test_a_weight_is_not_a_count_of_words(january):
    found = {name: sum(changes) for name, changes in weights(january[0]).items()}
    assert max(found, key=found.get) == "first_name"
    assert found["first_name"] > 10 * found["street"]


def test_the_report_does_not_depend_on_parts_or_row_order():
    cells, pages = people(2_600)[0], []
    for parts, step in ((1, 1), (3, -1)):
        write_csv("t.csv", cells[::step])
        wash("t.csv", out=f"out{parts}", parts=parts, **CLASSIC)
        page = read_text(f"out{parts}", "report.html")
        pages.append(page[page.index("<main>") : page.index('<section id="time">')])
    assert pages[0] == pages[1]
    assert "These are the first 1,000 of" in pages[0]


def test_a_capped_review_says_how_many_questions_there_are(table):
    whole = wash(table, out="out", review_pairs=10_000, **CLASSIC).summary
    capped = wash(table, out="out", review_pairs=5, **CLASSIC).summary
    assert overview(whole)[-1].endswith(f", {whole['questions']} pairs to review")
    assert overview(capped)[-1].endswith(f", 5 of {whole['questions']} pairs to review")


def test_questions_beyond_the_shortlist_are_counted(by_shared_words, monkeypatch):
    monkeypatch.setattr("pipeline.phases.learning.review.LEAST_SHORTLISTED", 10)
    monkeypatch.setattr("pipeline.phases.learning.review.SAMPLE_SIZES", {True: 0, False: 0})
    write_csv("t.csv", [[n, f"pair{n // 2} own{n}"] for n in range(100)], ["id", "text"])
    result = wash("t.csv", out="out", threshold=0.7, review_pairs=2, parts=3, **by_shared_words)
    assert (result.summary["questions"], result.summary["open_questions"]) == (2, 50)


@given(*[st.text("ab -", max_size=120)] * 2, st.integers(12, 60))
def test_a_shortened_cell_shows_each_cut_and_that_it_differs(text, other, longest):
    cell = marked(text, usual_words([text, other]))
    short = shortened(cell, longest)
    shown = "".join(piece.text for piece in short)
    assert "".join(piece.text for piece in cell) == text
    assert len(shown) <= longest + 1
    assert re.fullmatch(re.escape(shown).replace(GAP, ".+"), text)
    assert any(one.differs for one in short) == any(one.differs for one in cell)


def test_a_cut_falls_between_words():
    assert cut("Canon PIXMA MP500", 15) == f"Canon PIXMA {GAP}"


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
