"""Serve, in a real browser."""

import contextlib
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import CLASSIC, clusters, summary
from people import HEADER, people, write_csv
from served import served

from pipeline import wash

pytestmark = pytest.mark.chromium
HOSTILE = "</td><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


@contextlib.contextmanager
def opened(browser, server, **options):
    """A page that has no error in its console, and asks for nothing from anywhere else."""
    with browser.new_context(**options) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        yield page
    assert all(url.startswith(server.at("/")) for url in requests)
    assert errors == []


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def asked(page):
    return frozenset(page.locator("#pair thead bdi").all_inner_texts())


def check(page):
    """The page fits its window, and axe-core finds nothing serious."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    violations = Axe().run(page).response["violations"]
    assert [one["id"] for one in violations if one["impact"] in ("serious", "critical")] == []


def test_from_a_search_through_a_kill_to_applied_verdicts(browser):
    rows, entities = people(300)
    truth = {row[0]: entity for row, entity in zip(rows, entities, strict=True)}
    wash(write_csv("people.csv", rows), out="out")
    given = {}
    with served("out") as server, opened(browser, server) as page:
        assert "token" not in page.url
        name, street = next(row[1:3] for row in rows if all(row))
        page.keyboard.type(f"{name[:2]}{name[3:]} {street}")
        press(page, "Enter")
        page.click(".hit a")
        assert name in page.inner_text("#members")
        check(page)

        page.click("nav >> text=Review")
        first = asked(page)
        press(page, "d")
        assert asked(page) != first
        press(page, "z")
        assert asked(page) == first
        for number in range(20):
            pair = asked(page)
            assert pair not in given
            given[pair] = len({truth[one] for one in pair}) == 1 and number != 3
            press(page, "s" if given[pair] else "d")
        server.process.kill()

    with served("out", "--port", server.port) as server, opened(browser, server) as page:
        page.click("nav >> text=Review")
        assert asked(page) not in given
        check(page)
        page.click("nav >> text=Apply")
        page.click("text=Apply 20 changes")
        page.wait_for_selector("progress")
        check(page)
        page.wait_for_selector("text=The changes were applied", timeout=300_000)
        assert "Nothing waits" in page.inner_text("main")
        assert page.locator(".count").count() == 0
    assert summary()["verdicts"]["applied"] == 20
    assert {pair: any(pair <= one for one in clusters()) for pair in given} == given


def test_markup_stays_text_in_forty_columns_on_a_dark_phone(browser):
    names = [*HEADER, *(f"<u>{'column_' * 5}{n}" for n in range(34)), "last"]
    rows = [
        [f"<b>{row[0]}{end}", *row[1:], *[row[1]] * 34, f"{HOSTILE} MP50{end}"]
        for row in people(12)[0]
        for end in "01"
    ]
    wash(write_csv("<i>.csv", rows, names), out="<i>", **CLASSIC)
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}

    with served("<i>") as server, opened(browser, server, **phone) as page:

        def shows(text):
            assert text in page.inner_text("main")
            assert page.locator("body script, img, i, u, b b").count() == 0
            assert re.search("· <i>$", page.title())

        page.fill("#q", f"<b>p00 {HOSTILE}")
        press(page, "Enter")
        shows(HOSTILE)
        page.click(".hit a")
        page.click("text=Split off")
        shows("Split <b>p")
        assert {"MP500", "MP501"} & {*page.locator("#members mark").all_inner_texts()}
        page.click("#waiting >> text=Undo")
        page.fill("#name", "<b>nobody")
        press(page, "Enter")
        shows("There is no record or entity '<b>nobody'")
        check(page)
        page.go_back()
        page.click("text=Why?")
        shows("are together")
        page.click("text=Decide this pair")
        shows(f"{HOSTILE} MP50")
        check(page)

        page.click("nav >> text=Columns")
        shows(names[5])
        page.get_by_label("town").select_option("note")
        check(page)
        page.click("button >> text=Save")
        shows("Apply 1 change")
        shows("to note.")
