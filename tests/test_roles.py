"""What the columns are taken for, how the user overrules that, and what is said of it."""

import polars as pl
import pytest
import yaml
from helpers import CLASSIC, clusters, read_text, redone, succeeds, summary, write_package
from offices import GIVEN, Office, pupils, table
from people import write_csv

from pipeline import Mistake, link, wash


def understood(columns, **settings):
    frame = pl.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()})
    found = link(frame, out="out", **CLASSIC, **settings).summary
    return found["entity"], found["roles"]


def members(count=120):
    office = Office(1)
    draws = {
        "given_name": lambda: office.choice(GIVEN),
        "family_name": office.word,
        "birth_date": lambda: office.day(1940, 60).strftime("%d.%m.%Y"),
        "street": office.street,
        "postcode": lambda: office.number(5),
        "phone": office.phone,
        "email": lambda: f"{office.word().lower()}@mail.example",
        "amount": lambda: f"{office.number(3)}.50",
        "flag": lambda: office.choice(["yes", "no"]),
    }
    return {role: [draw() for _ in range(count)] for role, draw in draws.items()}


@pytest.mark.parametrize(
    "header",
    [
        "FirstName,last_name,DOB,Address 1,ZIP,Tel.,E-Mail,Total Gifts,Email Opt Out",
        "Vorname,Name,Geburtsdatum,Straße,PLZ,Telefonnummer,E-Mail,Umsatz,Newsletter",
        "Prénom,Nom,Date de naissance,Adresse,Code postal,Téléphone,Courriel,Montant,Actif",
        "Имя,Фамилия,Дата рождения,Адрес,Индекс,Телефон,Почта,Сумма,Согласие",
        "名,姓,生年月日,住所,郵便番号,電話番号,メール,金額,同意",
        "c1,c2,c3,c4,c5,c6,c7,c8,c9",
    ],
)
def test_roles_are_found_in_any_language_or_from_values_alone(header):
    columns, names = members(), header.split(",")
    roles = dict(zip(names, columns, strict=True))
    assert understood({name: columns[roles[name]] for name in names}) == ("person", roles)


@pytest.mark.parametrize(
    ("header", "entity"),
    [
        ("name,email,product,total,order date", "person"),
        ("payee,date,reference,total", "event"),
        ("company,street,phone", "organisation"),
        ("name,company,street,phone", "person"),
        ("street,postcode", "place"),
        ("product,total", "product"),
        ("title,author,date", "work"),
        ("colour", "other"),
    ],
)
def test_the_kind_of_entity(header, entity):
    office, known = Office(2), members(60)
    people = [f"{office.choice(GIVEN)} {office.word()}" for _ in range(60)]
    firms = [f"{word} Ltd" for word in office.words(60)]
    days = [office.day(2024, 1) for _ in range(60)]
    cells = known | {
        **dict.fromkeys(("name", "author"), people),
        **dict.fromkeys(("payee", "company"), firms),
        **dict.fromkeys(("product", "title", "colour"), office.words(60)),
        **dict.fromkeys(("date", "order date"), days),
        "total": known["amount"],
        "reference": [f"TX{office.number(6)}" for _ in range(60)],
    }
    assert understood({name: cells[name] for name in header.split(",")})[0] == entity


def tokens(rows, header, **settings):
    link(write_csv("t.csv", rows, header), link_index="tokens", out="out", **settings)
    lines = read_text("out", "t-LinkIndex.txt").splitlines()[1:]
    return {line.split(",")[0]: line.split(",")[2].split() for line in lines}


@pytest.mark.parametrize(
    ("digits", "roles"), [([2, 3, 4], ["house_number", "street"]), ([2], ["other", "other"])]
)
def test_bare_street_names_are_known_by_the_numbers_beside_them(digits, roles):
    office, people = Office(2), members()
    columns = {"first name": people["given_name"], "last name": people["family_name"]}
    columns["x"] = [office.number(office.choice(digits)) for _ in range(120)]
    _, found = understood({**columns, "y": office.words(120)})
    assert [found["x"], found["y"]] == roles


def test_a_date_in_three_columns_is_one_date():
    rows = [
        ["a", "Ada", 10, "Dec", 1915],
        ["b", "Alan", 23, "Jun", 1912],
        ["c", "Eve", "", "", 1950],
    ]
    found = tokens(rows, ["id", "first name", "birth day", "birth month", "birth year"])
    assert found == {"a": ["ada", "19151210"], "b": ["alan", "19120623"], "c": ["eve", "1950"]}


@pytest.mark.parametrize(
    ("telling", "date"), [("25/12/1960", "19710403"), ("12/25/1960", "19710304")]
)
def test_a_column_has_one_order_of_day_and_month(telling, date):
    assert tokens([["a", "03/04/1971"], ["b", telling]], ["id", "born"])["a"] == [date]


@pytest.mark.parametrize(
    ("column", "spellings"),
    [
        ("full name", ["Ada Byron Jr", "Byron, Ada, Jr.", "Dr Ada BYRON junior"]),
        ("full name", ["Черемцев, Игорь", "Igor Cheremtsev"]),
        ("phone", ["030 1234567", "+49 30 1234567", "0049 (0)30 123 45 67"]),
        ("VAT number", ["DE 811 907 980", "811907980", "de811907980"]),
        ("street", ["Ahornstraße 5", "Ahorn Str. 5", "Ahorn-Strasse 5"]),
        ("street", ["12 North Mill Road #4", "12 N Mill Rd, Flat 4"]),
        ("company", ["Acme Fund III L.P.", "ACME FUND 3 LP"]),
        ("product", ["Juice 1.5 l", "Juice 1500ml", "JUICE 150 CL"]),
        ("date of birth", ["1971-03-09T05:00:00Z", "9 März 1971", "09.03.1971"]),
    ],
)
def test_a_role_knows_the_spellings_of_one_value(column, spellings):
    first, *others = tokens(list(enumerate(spellings)), ["id", column]).values()
    assert first
    assert others == [first] * len(others)


@pytest.mark.parametrize("name", ["Contact ID", "Record ID", "cust_no", "Kundennummer"])
def test_a_unique_and_filled_id_is_taken(name):
    link(
        write_csv("t.csv", [["x7", "Ada Byron"], ["x9", "Alan Turing"]], [name, "name"]), out="out"
    )
    assert (summary()["id_columns"], summary()["roles"][name]) == ({"t": name}, "id")


@pytest.mark.parametrize(
    ("name", "other"),
    [("Contact ID", "x7"), ("Contact ID", ""), ("Tax ID", "x9"), ("Order No", "x9")],
)
def test_any_other_id_is_evidence(name, other):
    link(
        write_csv("t.csv", [["x7", "Ada Byron"], [other, "Alan Turing"]], [name, "name"]), out="out"
    )
    assert (summary()["id_columns"], summary()["evidence_columns"]) == ({"t": None}, [name, "name"])


def test_a_result_keeps_its_choice_of_ids():
    header, rows = ["Contact ID", "name"], [["x7", "Ada Byron"], ["x9", "Alan Turing"]]
    link(write_csv("t.csv", [*rows, ["x9", "Grace Hopper"]], header), out="out")
    for _ in range(2):
        link(write_csv("t.csv", rows, header), out="out", threshold=0.6)
        assert summary()["id_columns"] == {"t": None}
    link("t.csv", out="new")
    link("t.csv", out="new", threshold=0.6)
    assert summary("new")["id_columns"] == {"t": "Contact ID"}
    assert "Read" not in redone("new")


def test_the_user_overrules_and_the_written_settings_repeat_the_run():
    header, rows, _ = table(pupils, 60)
    given = {"entity": "household", "roles": {"Class": "note"}}
    wash(write_csv("t.csv", rows, header), out="out", **given)
    written = yaml.safe_load(read_text("out", "settings.yaml"))
    assert (written["entity"], list(written["roles"])) == ("household", header)
    assert written["roles"] == summary()["roles"]
    assert {"Class", "Pupil First Name"} <= set(summary()["ignored"])
    assert "<b>household</b>" in read_text("out", "report.html")
    link(config="out/settings.yaml", out="again")
    assert clusters("again") == clusters()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"roles": {"name": "person_nam"}}, "Did you mean 'person_name'"),
        ({"roles": {"nme": "note"}}, "no column 'nme'"),
        ({"entity": "people"}, "'household'"),
        ({"entity": "organisation"}, "No column says what organisation"),
    ],
)
def test_a_wrong_role_or_entity_is_named(settings, message):
    with pytest.raises(Mistake, match=message):
        link(
            write_csv("t.csv", [["1", "Ada Byron"], ["2", "Alan Turing"]], ["id", "name"]),
            **settings,
        )


BERTH = '''
from pipeline.api import Identifies
from pipeline.api import Role
from pipeline.api import hookimpl


class Berth(Role):
    """Where a boat lies."""

    name = "berth"
    headers = "berth, mooring"
    compared_as = "code"
    identifies = {"person": Identifies(shared=0.5)}


@hookimpl
def dwm_plugins():
    return [Berth]
'''


def test_a_package_adds_a_role_and_explain_names_its_difference():
    ada = ["Ada Byron", "12 Gay Street", "ada@mail.example"]
    rows = [["a", *ada, "A7"], ["b", *ada, "K52"], ["c", *ada, "A7"]]
    write_csv("t.csv", rows, ["id", "name", "street", "email", "Mooring"])
    env = write_package("site", "berths", BERTH)
    run = succeeds("Link", "--data", "t.csv", "--out", "out", env=env)
    assert "Entity    person\nRoles     name=person_name, street=street" in run.stdout
    assert "Doubt: 3 records are too few" in run.stderr
    assert clusters() == {frozenset("ac"), frozenset("b")}
    run = succeeds("Explain", "--out", "out", "--ids", "a,b", env=env)
    assert "They differ in berth ('Mooring')." in run.stdout
    assert "Compare" not in run.stderr, "it reuses the run's phases"


@pytest.mark.parametrize("other", [["black", "white", "green", "brown"], ["7", "8"]])
def test_months_are_not_taken_for_given_names(other):
    months = ["April", "May", "June", "August", "March", "October"]
    rows = [[month, value] for month in months for value in other][::2]
    write_csv("t.csv", rows, ["a", "b"])
    link("t.csv", out="out")
    assert not {"given_name", "family_name"} & set(summary()["roles"].values())
