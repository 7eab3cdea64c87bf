"""On-demand answers are those of resolving everything and then asking DuckDB."""

import csv
import random
from pathlib import Path

import duckdb
import polars as pl
import pytest
from helpers import CLASSIC, clusters, fails, succeeds, summary, tables
from people import people, write_csv

from dwm_comparators.calibrated.plugin import Calibrated
from pipeline import Mistake, link, query, wash
from pipeline.api import Comparator

HEADER = ["id", "brand", "model", "type", "mp", "price"]
CAMERAS = [
    ["r1", "acme", "zoom 400", "dslr", "10.1", "200.00"],
    ["r2", "zoom acme", "rebel", "reflex", "1.01", "100.00"],
    ["r3", "acme", "zoom 400", "dslr", "10.1", "150.00"],
    ["r4", "bolt", "b-200", "", "", "130.00"],
    ["r5", "bolt", "b200", "dslr", "10.2", "90"],
    ["r6", "bolt", "pocket", "compact", "8.0", "300"],
]
FILTER = "HAVING MAX(mp) > 10 AND VOTE(type) LIKE '%slr%'"


@pytest.fixture
def cameras():
    write_csv(
        "truth.csv", zip((row[0] for row in CAMERAS), "111223", strict=True), ["id", "entity"]
    )
    return write_csv("cameras.csv", CAMERAS, HEADER)


def test_on_the_command_line(cameras):
    sql = f"""SELECT TOP 50 VOTE(model), AVG("price") AS mean, COUNT(*) FROM cameras
        GROUP BY ENTITY WITH MATCHER truth {FILTER} ORDER BY mean DESC;"""
    for _ in range(2):
        run = succeeds("Query", "--data", cameras, "--truth", "truth.csv", "--sql", sql)
        assert (
            " ".join(run.stdout.split()) == "VOTE(model) mean COUNT(*) zoom 400 150 3 b-200 110 2"
        )
    assert Path("cameras-washed/answers.csv").read_text().splitlines()[1:] == [
        "zoom 400,150,3",
        "b-200,110,2",
    ]
    message = fails("Query", "--data", cameras, "--sql", "SELECT MAX(prize) FROM cameras")
    assert (
        "column 12, at `prize) FROM cameras`:\nthere is no column 'prize'. Did you mean 'price'?"
        in message
    )


def asked(cells, select, clauses="", **settings):
    """The first column of the answers, where each two cells in turn belong to one entity."""
    rows = [[n, f"alpha{n // 2} omega{n // 2}", cell] for n, cell in enumerate(cells)]
    write_csv("t.csv", rows, ["id", "name", "v"])
    write_csv("truth.csv", [row[:2] for row in rows], ["id", "entity"])
    sql = f"SELECT {select} AS a FROM t GROUP BY ENTITY WITH MATCHER truth {clauses}"
    found = query("t.csv", sql, truth="truth.csv", ignore_columns="v", **settings)
    return [row["a"] for row in found]


def test_amounts_are_read_by_their_column():
    dollars = ["$950.00", "$1,200", "($20)", "N/A", "$999.99", "$99999"]
    assert asked(dollars, "SUM(v)", "ORDER BY a") == [-20, 2150, 100_998.99]
    assert asked(dollars, "MAX(v)", "HAVING MIN(v) > '$100' ORDER BY a") == ["$1,200", "$99999"]
    assert asked(dollars, "COUNT(v)", "ORDER BY MIN(v)") == [1, 2, 2]
    assert asked(["1.200", "99,5", "8", "7"], "AVG(v)", "HAVING MAX(v) > 50") == [649.75]


def test_dates_are_ordered_by_time():
    days = ["05/01/20", "31/12/19", "unknown", "4 March 2021", "1901-01-01", "2018-1-9"]
    assert asked(days, "MIN(v)", "ORDER BY a DESC") == ["4 March 2021", "31/12/19", "2018-1-9"]
    assert asked(days, "MAX(v)", "HAVING a BETWEEN '2019' AND '06/01/2020'") == ["05/01/20"]
    assert asked(days, "MAX(v)", "HAVING a = '2021-03-04'") == ["4 March 2021"]


def test_filler_that_a_query_asks_for_is_found():
    assert asked(["Unknown", "", "open", "n/a"], "VOTE(v)", "HAVING a = 'Unknown'") == ["Unknown"]


@pytest.mark.parametrize(
    ("cells", "select", "clauses", "saying"),
    [
        (["3/9/1971", "4/2/1971"], "MAX(v)", "", "'3/9/1971' in 'v' could have its day or its"),
        (["1,250", "2,125"], "SUM(v)", "", "'1,250' in 'v' could have thousands or decimals"),
        (["2020-01-05"], "MAX(v)", "HAVING a > '06/01/2020'", "'06/01/2020', which is no date"),
        (["20180101", "20181340"], "MIN(v)", "HAVING a > '2018-06-01'", "such as 20250403"),
        (["12", "15", "about 20"], "SUM(v)", "", "'about 20' in 'v' is no number"),
        (["9 kg", "15 kg"], "VOTE(v)", "HAVING a > 10", "'15 kg' in 'v' cannot be put in order"),
        (["$5", "€5"], "SUM(v)", "", "amounts in both"),
    ],
)
def test_what_could_be_misread_is_refused(cells, select, clauses, saying):
    with pytest.raises(Mistake, match=saying):
        asked(cells, select, clauses)


def test_a_setting_decides_what_a_column_does_not():
    assert asked(["3/9/1971", "4/2/1971"], "MAX(v)", day_first=True) == ["3/9/1971"]
    assert asked(["3/9/1971", "4/2/1971"], "MAX(v)", day_first=False) == ["4/2/1971"]
    assert asked(["1,250", "2,125"], "SUM(v)", decimal_comma=True) == [3.375]


def test_a_mistyped_date_refuses_no_query():
    write_csv(
        "t.csv", [["a", "1971-03-09"], ["b", "1983-5-02"], ["c", "1960-01-01"]], ["id", "born"]
    )
    found = query("t.csv", "SELECT TOP 1 MIN(born) AS day FROM t ORDER BY day", **CLASSIC)
    assert list(found) == [{"day": "1960-01-01"}]


def test_mistyped_dates_are_nulls_however_many_and_are_counted(capsys):
    days = ["25/12/2019", "31/02/2021", "2O/01/2022", "4/1/202", "13/01/2020", "02/03/2018"]
    days += ["14/07/2017", "N/A", "", "15/07/2016"]
    latest = ["13/01/2020", "25/12/2019", "14/07/2017", "15/07/2016", "4/1/202"]
    assert asked(days, "MAX(v)", "ORDER BY a DESC", out="out") == latest
    note = "The dates in 'v' could not be read in 3 of 10 records, such as '2O/01/2022'."
    assert note in " ".join(capsys.readouterr().err.split())
    assert summary()["answers"]["notes"][0].startswith(note)
    assert asked(days, "MIN(v)", "HAVING a > '2018' ORDER BY a") == ["02/03/2018", "25/12/2019"]


def test_long_numbers_keep_their_digits():
    write_csv("t.csv", [["a", 2**53], ["b", 2**53 + 1]], ["id", "account"])
    found = query("t.csv", f"SELECT MAX(account) AS n FROM t HAVING n = {2**53 + 1} LIMIT {10**20}")
    assert list(found) == [{"n": str(2**53 + 1)}]


def random_query(chance):
    """In our SQL, and with the matching DuckDB aggregates."""

    def aggregate(numeric):
        column = chance.choice(["mp", "price"]) if numeric else "kind"
        functions = ["MIN", "MAX", "VOTE", *["AVG", "MEDIAN", "SUM", "COUNT"] * numeric]
        return f"{chance.choice(functions)}({column})"

    def condition(depth):
        number = chance.randrange(12)
        if depth and chance.random() < 0.6:
            one, other = condition(depth - 1), condition(depth - 1)
            return chance.choice(
                [f"({one} AND {other})", f"({one} OR {other})", f"NOT ({one} AND {other})"]
            )
        negated = chance.choice(["", "NOT"])
        return chance.choice(
            [
                *[f"{aggregate(True)} {chance.choice(['<', '<=', '>', '>=', '=', '<>'])} {number}"]
                * 3,
                f"{number} < {aggregate(True)}",
                f"{aggregate(True)} > {aggregate(True)}",
                f"{aggregate(True)} {negated} IN (1, 2.5, {number})",
                f"{aggregate(True)} {negated} BETWEEN 2 AND {number}",
                f"{aggregate(False)} {negated} LIKE '%sl_%'",
                f"{aggregate(False)} >= 'd'",
                f"{aggregate(chance.random() < 0.5)} IS {negated} NULL",
            ]
        )

    direction = chance.choice(["ASC", "DESC", "DESC NULLS FIRST", "DESC"])
    order = f"ORDER BY {aggregate(chance.random() < 0.8)} {direction}, MIN(id)"
    having = f"HAVING {condition(2)}" * (chance.random() < 0.85)
    select = f"SELECT MIN(id), {aggregate(True)}, {aggregate(False)} FROM t"
    return f"{select} GROUP BY {{}} {having} {order} {chance.choice(['', 'LIMIT 1', 'LIMIT 4'])}"


@pytest.mark.parametrize("seed", range(2))
def test_random_queries_on_random_tables(seed):
    chance = random.Random(seed)
    rows = [
        [
            f"r{n:02}",
            " ".join(f"w{chance.randrange(50)}" for _ in range(2)),
            chance.choice(["dslr", "slr", "compact", "d", ""]),
            *(chance.choice(["", "2.5", "2.50", *map(str, range(12))]) for _ in range(2)),
        ]
        for n in range(60)
    ]
    write_csv("t.csv", rows, ["id", "name", "kind", "mp", "price"])
    plugins = {
        "method": "classic",
        "blocker": {"by_pairs": False, "min_length": 2, "beta": 4},
        "comparator": "cosine",
    }
    settings = {
        **plugins,
        "ignore_columns": "kind,mp,price",
        "threshold": 0.5,
        "parts": 1 + seed % 2,
        "out": "out",
    }
    links = wash("t.csv", judge={"name": "doubt", "rounds": 1}, **settings).links
    assert 5 < links["cluster"].n_unique() < 50
    everything = pl.read_csv("t.csv", schema_overrides={"mp": float, "price": float}).join(
        links["id", "cluster"], "id"
    )
    database = duckdb.connect()
    database.register("t", everything.with_columns(pl.col("kind").replace("", None)))
    # Of the values that most members have, the least.
    database.sql(
        """CREATE MACRO vote(x) AS list_sort(list_transform(
        list(x) FILTER (x IS NOT NULL),
        lambda v: {n: -len(list_filter(list(x), lambda w: w = v)), v: v}))[1].v"""
    )
    for _ in range(40):
        sql = random_query(chance)
        found = [
            (name, None if number is None else pytest.approx(float(number)), kind)
            for name, number, kind in (
                row.values() for row in query("t.csv", sql.format("ENTITY"), **settings)
            )
        ]
        assert found == database.sql(sql.format("cluster")).fetchall(), sql


@pytest.mark.parametrize(
    ("few_pairs", "closure"), [(0, "average"), (Calibrated.few_pairs, "average")]
)
def test_the_default_matcher_gives_the_first_rounds_clusters(few_pairs, closure, monkeypatch):
    monkeypatch.setattr(Calibrated, "few_pairs", few_pairs)
    write_csv("t.csv", people(600)[0])
    link("t.csv", out="out", judge={"rounds": 1}, closure=closure)
    expected = sorted((min(members), len(members)) for members in clusters() if len(members) > 1)
    found = query(
        "t.csv",
        "SELECT MIN(id), COUNT(*) FROM t HAVING COUNT(*) > 1 ORDER BY 1",
        out="out",
        closure=closure,
    )
    assert [tuple(row.values()) for row in found] == expected


@pytest.mark.parametrize(("closure", "sizes"), [("average", [4, 2]), ("transitive", [6])])
def test_one_stray_match_does_not_join_two_entities(closure, sizes):
    texts = ["aa bb cc", "aa bb cc", "aa bb cc xx yy", "xx yy zz cc aa", "xx yy zz", "xx yy zz"]
    write_csv("t.csv", list(enumerate(texts)), ["id", "name"])
    sql = "SELECT COUNT(*) AS n FROM t GROUP BY ENTITY WITH MATCHER cosine"
    blocker = {"by_pairs": False, "min_length": 2, "beta": 6}
    found = query("t.csv", sql, method="classic", blocker=blocker, closure=closure, threshold=0.7)
    assert [row["n"] for row in found] == sizes


class Wary(Comparator):
    """It matches every pair but that of the first and the third record, who are two people."""

    name = "wary"

    def scores(self, pairs):
        return (pairs.table["right"] - pairs.table["left"] != 2).cast(pl.Float64).to_numpy()

    def differences(self, work):
        is_apart = pl.col("right") - pl.col("left") == 2
        reason = pl.when(is_apart).then(pl.lit("differ in generation"))
        return lambda pairs: pairs.select(reason=reason, decisive=is_apart)


def test_no_chain_crosses_a_decisive_difference(register):
    register(Wary)
    write_csv("t.csv", [[n, "Henry Lovelace"] for n in "abc"], ["id", "name"])
    sql = "SELECT COUNT(*) AS n FROM t GROUP BY ENTITY WITH MATCHER wary ORDER BY n"
    found = query("t.csv", sql, method="classic", blocker={"beta": 4})
    assert [row["n"] for row in found] == [1, 2]


def test_verdicts_bind_a_query():
    names = ["Ada Lovelace", "Ada Lovelace", "Charles Babbage", "Mary Somerville"]
    write_csv("t.csv", zip("abcd", names, strict=True), ["id", "name"])
    write_csv("v.csv", [["a", "b", "different"], ["c", "d", "same"]], ["left", "right", "verdict"])
    sql = "SELECT MIN(id), COUNT(*) FROM t HAVING MIN(id) < 'd' AND MAX(id) <> 'c' ORDER BY 1"
    assert [tuple(row.values()) for row in query("t.csv", sql, out="out")] == [("a", 2)]
    link("t.csv", out="out", verdicts="v.csv")
    found = [tuple(row.values()) for row in query("t.csv", sql, out="out")]
    assert found == [("a", 1), ("b", 1), ("c", 2)]


def test_answers_come_early_and_decisions_are_kept(table):
    def counts(top):
        rows = list(
            query(table, f"SELECT TOP {top} MAX(phone) FROM people ORDER BY 1 DESC", out="out")
        )
        assert len(rows) == summary()["answers"]["rows"] <= top
        return summary()["answers"]["comparisons"], summary()["answers"]["reused"]

    interrupted = query(table, "SELECT MAX(phone) FROM people ORDER BY 1 DESC", out="out")
    next(interrupted)
    assert not Path("out/answers.csv").exists()
    (few, reused), (rest, _) = counts(3), counts(1000)
    assert reused > 0
    assert few < rest / 10
    assert counts(999)[0] == 0
    candidates = pl.concat(map(pl.read_ipc, Path("out/.work").glob("block-*/*/*.arrow")))
    assert few + reused + rest <= candidates.height


def test_washed_and_the_tables_beside_it(table):
    sql = "SELECT COUNT(*) AS n FROM people GROUP BY ENTITY WITH MATCHER washed"
    with pytest.raises(Mistake, match="Run Wash first"):
        query(table, sql, out="out")
    write_csv("v.csv", [["p1", "p2", "same"]], ["left", "right", "verdict"])
    wash(table, out="out", verdicts="v.csv")
    before = tables()
    assert sorted(row["n"] for row in query(table, sql, out="out")) == sorted(map(len, clusters()))
    assert before.items() < tables().items()

    with Path(table).open("a", newline="") as file:
        csv.writer(file).writerow(["new", "Ada", "", "", ""])
    with pytest.raises(Mistake, match="holds the result of another input"):
        query(table, sql, out="out")
    wash(table, out="out")
    assert "answers.csv" not in tables()


@pytest.mark.parametrize(
    ("sql", "saying"),
    [
        ("SELECT MAX(mp)\nFROM cameras HAVING > 3", "line 2, column 23, at `3`"),
        (
            "SELECT VOTE(type) FROM cameras HAVING VOTE(type) = 'a",
            "a quote or a comment is not closed",
        ),
        ("SELECT model FROM cameras", r"Write VOTE\(model\)"),
        ("SELECT VOT(model) FROM cameras", "Did you mean 'VOTE'"),
        ("SELECT MAX(mp) FROM cameras WHERE mp > 1", "Filter the entities with HAVING"),
        ("SELECT MAX(mp) FROM cameras GROUP BY brand", "only GROUP BY ENTITY"),
        ("SELECT TOP 1 MAX(mp) FROM cameras LIMIT 2", "either TOP or LIMIT"),
        ("SELECT MAX(mp) FROM cameras LIMIT 2 OFFSET 1", "OFFSET cannot be used"),
        ("SELECT COUNT(DISTINCT mp) FROM cameras", "COUNT takes one column"),
        ("SELECT MAX(mp) FROM cameras GROUP BY ENTITY WITH MATCHER cosin", "Did you mean 'cosine'"),
        ("SELECT MAX(mp) FROM cameras GROUP BY ENTITY WITH MATCHER truth", "--truth"),
        ("SELECT MAX(entity) FROM read_csv('truth.csv')", "only the table that it was given"),
        ("SELECT MAX(entity) FROM 'truth.csv'", "only the table that it was given"),
        ("SELECT MAX(mp) FROM cameras, truth", "reads one table"),
        ("SELECT MAX(mp) FROM cameras HAVING MAX(mp) IN (SELECT 1 FROM truth)", "is needed here"),
        ("SELECT MAX(mp) FROM cameras; DROP TABLE cameras", "one SELECT statement"),
    ],
)
def test_bad_sql(cameras, sql, saying):
    with pytest.raises(Mistake, match=saying):
        query(cameras, sql)
