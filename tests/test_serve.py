"""Serve, without a browser: its guards, its search, and what becomes of the answers."""

import contextlib
import json
import re
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from helpers import CLASSIC, clusters, links, summary
from people import HEADER, people, write_csv
from served import served

from pipeline import Matcher, Mistake, wash
from pipeline.serve import lessons, pages
from pipeline.serve.rendering import marked
from pipeline.serve.server import serve
from pipeline.serve.session import Session
from pipeline.serve.visits import Visit
from pipeline.storage.location import Location
from pipeline.workspace.claims import claim, release
from pipeline.workspace.folder import ResultFolder

ROWS, ENTITIES = people(300)
ROWS += [
    ["x@example.org", "Zoë Quartermaine", "1 Pier Head", "Ely", "+44 20 7946 0958"],
    ["y", "山田太郎", "2 Pier Head", "Ely", ""],
]
TRUTH = {row[0]: entity for row, entity in zip(ROWS, [*ENTITIES, -1, -2], strict=True)}


@pytest.fixture(scope="module")
def washed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    write_csv(folder / "people.csv", ROWS).chmod(0o640)
    wash(folder / "people.csv", out=folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def server(washed, tmp_path_factory):
    with served(shutil.copytree(washed, tmp_path_factory.mktemp("served") / "out")) as running:
        yield running


@pytest.fixture
def session(washed):
    shutil.copytree(washed, "out")
    with contextlib.closing(Session(Location.of("out"))) as opened:
        yield opened


def record(desk, name):
    (found,) = desk.index.named(name)
    return found


def named(desk, answers):
    return {frozenset(desk.result.names(pair).values()): same for pair, same in answers.items()}


def answer(desk, count, truth=TRUTH, only_sampled=False):
    for _ in range(count):
        pair = desk.questions.next(only_sampled)
        one, other = desk.result.names(pair).values()
        assert pair not in desk.ledger.verdicts()
        desk.ledger.answer(pair, truth[one] == truth[other])
    desk.questions.catch_up()
    return desk.questions.lesson


def review_page(session):
    return pages.review(Visit(session, "/review", {})).body.decode()


def pass_as_verdicts(desk):
    """Quicker than the button, which starts a process."""
    answers = named(desk, desk.ledger.answers()).items()
    rows = [["same" if same else "different", *pair] for pair, same in answers]
    file = write_csv("v.csv", rows, ["verdict", "left", "right"])
    wash(out="out", verdicts=file)


def apply(session):
    session.apply()
    session.applying.wait()
    assert not session.applying.has_failed, session.applying.lines


# The guards


def test_nothing_is_served_without_the_token(server):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", server.url)
    for path in ("/", "/?token=%C3%A9", "/static/style.css", "/openapi.json"):
        assert server.send(path, Authorization=None)[0] == 401
    assert server.send("/match", "{}", Authorization="Bearer wrong")[0] == 401
    status, _, headers = server.send(f"/?token={server.token}", Authorization=None)
    assert (status, headers["Cache-Control"]) == (200, "no-store")
    cookie, *flags = headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(flags)
    assert server.send("/review", Authorization=None, Cookie=cookie)[0] == 200


def test_other_sites_other_names_and_large_requests_are_refused(server):
    assert server.send("/", Host=f"localhost:{server.port}")[0] == 200
    assert server.send("/", Host=f"example.invalid:{server.port}")[0] == 400
    assert server.send("/undo", "", Origin=server.at(""))[0] == 303
    for origin in ("http://example.invalid", "http://127.0.0.1:1", "null"):
        assert server.send("/undo", "", Origin=origin)[0] == 403
    assert server.send("/", Sec_Fetch_Site="same-site")[0] == 403
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Mode": "navigate"}
    assert server.send("/", **link)[0] == 403
    assert server.send(f"/?token={server.token}", **link)[0] == 200
    assert server.send("/match", "", Content_Length=str(2**20 + 1))[0] == 413


def test_bad_requests_get_a_reason_and_no_record_is_logged(server):
    assert "Quartermaine" in server.send("/?q=Quartermaine")[1]
    for path in ("/review?left=1&right=1", "/why?left=1&right=302", "/entities/E-1", "/why"):
        assert server.send(path)[0] == 400
    status, text, _ = server.form("/answer", left=1, right=2, verdict="same", numbering="old")
    assert (status, "A run has replaced the result" in text) == (400, True)
    assert server.log().splitlines() == [
        "Note: Open that address in a browser. Ctrl+C stops the server."
    ]


def test_what_stops_the_start_is_said(washed):
    with pytest.raises(Mistake, match="holds no result"):
        serve(Location.of("nothing"), "127.0.0.1", 0)
    assert not Path("nothing").exists()

    out = Location.of(shutil.copytree(washed, "out"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(Mistake, match=f"Port {port} is in use"):
            serve(out, "127.0.0.1", port)
    with contextlib.closing(Session(out)), pytest.raises(Mistake, match="being served already"):
        serve(out, "127.0.0.1", 0)
    run = claim(ResultFolder(out), "a test").run
    with pytest.raises(Mistake, match="A run is in progress"):
        serve(out, "127.0.0.1", 0)
    release(run)
    Path("out/pending.json").write_text("{")
    with pytest.raises(Mistake, match=r"pending\.json is damaged"):
        serve(out, "127.0.0.1", 0)


# Looking things up


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("X%40example.org", "x@example.org"),
        ("zoe", "x@example.org"),
        ("Qaurtermane+ely", "x@example.org"),
        ("quarterm", "x@example.org"),
        ("442079460958", "x@example.org"),
        ("%E5%B1%B1%E7%94%B0", "y"),
        ("p17", "p17"),
        ("xylophone", None),
        ("%00%28%5B", None),
    ],
)
def test_search(server, text, found):
    status, page, _ = server.send(f"/?q={text}")
    assert (status, next(iter(re.findall("record <bdi>(.*?)<", page)), None)) == (200, found)


def test_an_entity_shows_what_the_tables_say(server, washed):
    golden = pl.read_csv(washed / "golden.csv").sort("size").row(-1, named=True)
    page = server.send(f"/entities/{golden['entity']}")[1]
    members = page.partition('id="members"')[2].partition('id="misses"')[0]
    assert re.findall(r"<h3.*?<bdi>(.*?)<", members) == golden["members"].split(";")
    assert members.count("Its strongest link is to") == golden["size"]
    assert golden["street"] in page.partition('id="members"')[0]
    why = re.search(r'href="(/why.*?)"', page)[1].replace("&amp;", "&")
    assert "are together" in server.send(why)[1]


@pytest.mark.parametrize(
    ("cell", "other", "marks"),
    [
        ("Byron, Ada", "ada byron", []),
        ("1971-03-09", "1971-09-03", ["1971-03-09"]),
        ("-5 kg", "5 kg", ["-5 kg"]),
        ("555-0141", "555 0141", []),
        ("Ada King", "Ada Byron", ["King"]),
        ("Ada", " ", []),
    ],
)
def test_differences_are_marked(cell, other, marks):
    assert [piece for piece, differs in marked(cell, other) if differs] == marks


# POST /match


def test_clients_get_the_matchers_answers_and_only_their_own_errors(server, washed):
    records = [dict(zip(HEADER[1:], row[1:], strict=True)) for row in ROWS[:24]]
    expected = [(200, {"matches": found}) for found in Matcher(washed).match_many(records)]
    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(server.match, [*records[:9], {"colour": "red"}, *records[9:]]))
    status, problem = answers.pop(9)
    assert (status, "shares no column" in problem["error"]) == (422, True)
    assert answers == expected
    assert all(answer["matches"] for _, answer in answers)
    assert server.match({"name": "Zoe Quartermaine", "phone": 442079460958, "town": None})[0] == 200


@pytest.mark.parametrize(
    "body",
    ["", "[]", '{"name": ["a"]}', '{"name": NaN}', "[" * 9999, b"\xff"],
    ids=lambda body: repr(body[:16]),
)
def test_a_body_that_is_no_record_is_refused(server, body):
    assert server.send("/match", body)[0] == 400


def test_openapi_describes_the_answer(server):
    description = json.loads(server.send("/openapi.json")[1])
    operation, schemas = (
        description["paths"]["/match"]["post"],
        description["components"]["schemas"],
    )
    assert {*re.findall(r'"#/components/schemas/(\w+)"', json.dumps(description))} == {*schemas}
    assert {"200", "400", "401", "422"} <= {*operation["responses"]}
    best = server.match({"name": ROWS[0][1], "street": ROWS[0][2]})[1]["matches"][0]
    assert list(best) == schemas["Candidate"]["required"]


# Answers


def test_splits_joins_and_roles_are_applied_by_a_wash(session):
    desk, largest = session.desk(), max(clusters(), key=lambda names: (len(names), min(names)))
    leaver, entity = min(largest), links(columns=["entity"])[record(desk, "y")]["entity"]
    desk.ledger.split(record(desk, leaver))
    desk.ledger.join(record(desk, "x@example.org"), record(desk, "y"))
    desk.ledger.set_roles("person", {"town": "note", "name": "person_name"})
    desk.ledger.set_rules({"always_if_same": ["phone"]})
    assert desk.ledger.count == 4
    assert stat.S_IMODE(Path("out/pending.json").stat().st_mode) == 0o640
    apply(session)

    assert {
        frozenset([leaver]),
        largest - {leaver},
        frozenset(["x@example.org", "y"]),
    } <= clusters()
    assert summary()["overruled"]["roles"] == {"town": "note"}
    assert Path("out/clashes.csv").exists()
    assert not Path("out/pending.json").exists()
    assert stat.S_IMODE(Path("out/golden.csv").stat().st_mode) == 0o640
    desk = session.desk()
    assert record(desk, "y") in desk.index.named(entity)  # though that id has been retired
    wash(config="out/settings.yaml", out="out")  # which names no file that is gone
    assert summary()["verdicts"]["applied"] == len(largest)


def test_one_split_is_not_taken_for_a_pattern():
    copies = [[f"copy{n:02}", *ROWS[-2][1:]] for n in range(80)]
    wash(write_csv("t.csv", [*ROWS[:100], *copies]), out="out")
    with contextlib.closing(Session(Location.of("out"))) as session:
        desk = session.desk()
        desk.ledger.split(record(desk, "copy00"))
        before, names = clusters(), frozenset(row[0] for row in copies)
        pass_as_verdicts(desk)
    assert clusters() ^ before == {names, frozenset(["copy00"]), names - {"copy00"}}


def test_answers_follow_their_records_and_hold_nothing_of_them():
    rows, header = [row[1:] for row in ROWS[-60:]], HEADER[1:]
    wash(write_csv("t.csv", rows, header), out="out", **CLASSIC)
    with contextlib.closing(Session(Location.of("out"))) as session:
        desk = session.desk()
        for one, other in (("1", "2"), ("3", "59")):
            desk.ledger.answer((record(desk, one), record(desk, other)), False)
        assert not re.search("(?i)quartermaine|pier", Path("out/pending.json").read_text())

        wash(write_csv("t.csv", rows[57::-1], header), out="out", fresh=True, **CLASSIC)
        desk = session.desk()
        assert named(desk, desk.ledger.answers()) == {frozenset(["58", "57"]): False}

        wash(write_csv("t.csv", rows, header), out="out", **CLASSIC)
        desk = session.desk()
        assert {*named(desk, desk.ledger.answers())} == {frozenset("12"), frozenset(["3", "59"])}


def test_an_answer_follows_an_edited_record_through_an_addition(session, capsys):
    desk = session.desk()
    desk.ledger.answer((record(desk, "p1"), record(desk, "x@example.org")), True)
    moved = [*ROWS[-2][:2], "1 Pier Hed", *ROWS[-2][3:]]
    wash(out="out", add=write_csv("new.csv", [["a", "New", "", "", ""], moved]))
    assert "made in the browser still wait" in capsys.readouterr().err
    shutil.rmtree("out/.work")
    desk = session.desk()
    assert named(desk, desk.ledger.answers()) == {frozenset(["p1", "x@example.org"]): True}


def test_a_contradiction_is_refused_and_an_answer_can_be_changed(session):
    ledger = session.desk().ledger
    for pair in ((0, 1), (1, 2), (1, 2)):
        ledger.answer(pair, True)
    with pytest.raises(Mistake, match="'p0' and 'p10' are different, but 'p0' = 'p1' = 'p10'"):
        ledger.answer((0, 2), False)
    ledger.answer((1, 2), None)
    ledger.answer((0, 2), False)
    with pytest.raises(Mistake, match="contradict"):
        ledger.undo(ledger.pending.steps[2].id)
    assert (ledger.count, ledger.answers()) == (4, {(0, 1): True, (1, 2): None, (0, 2): False})


def test_an_excerpt_gives_the_precision_that_a_wash_measures(session, monkeypatch):
    monkeypatch.setattr(lessons, "MOST_SCORES_WHOLE", 0)
    desk = session.desk()
    assert desk.questions.lesson.precision is None
    first = desk.result.names(desk.questions.next(only_sampled=True)).values()
    lesson = answer(desk, 14, TRUTH | {min(first): "someone else"}, only_sampled=True)
    pass_as_verdicts(desk)
    assert lesson.precision.estimate < 1
    assert lesson.precision.model_dump() == summary()["measured"]["precision"]
    assert session.desk().ledger.count == 0  # since the file has given the same verdicts


def test_answers_teach_and_suggest_a_rule():
    rows = [[f"{row[0]}{end}", *row[1:], end] for row in ROWS[:120] for end in ("ash", "elm")]
    wash(write_csv("t.csv", rows, [*HEADER, "site"]), out="out")
    truth = {row[0]: (TRUTH[row[0][:-3]], row[-1]) for row in rows}
    with contextlib.closing(Session(Location.of("out"))) as session:
        desk = session.desk()
        assert "fit a rule" not in review_page(session)
        answer(desk, 30, truth)
        page = review_page(session)
        assert int(re.search(r"move\s+(\d+) other pairs", page)[1]) > 30
        assert "Records that differ in <b>site</b> are never one entity." in page
        assert desk.ledger.pending.settings() == {}
        pages.rule(Visit(session, "/rule", dict(re.findall(r'"(adopt)" value="(\w+)"', page))))
        assert desk.ledger.pending.settings() == {"constraints": {"never_if_different": ["site"]}}
        assert "Adopted" in review_page(session)
