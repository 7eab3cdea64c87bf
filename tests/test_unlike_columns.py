"""Washing files whose columns differ."""

from people import HEADER, people, write_csv

from pipeline import wash


def two_files(billing_header, billing_row):
    rows, entities = people(400)
    first = dict(reversed(list(zip(entities, rows, strict=True))))
    write_csv("crm.csv", [[n, *row[1:]] for n, row in enumerate(first.values())])
    others = [(e, row) for e, row in zip(entities, rows, strict=True) if row is not first[e]]
    write_csv(
        "web.csv",
        [[n, *billing_row(*row[1:])] for n, (_, row) in enumerate(others)],
        billing_header,
    )
    truth = [[f"crm:{n}", e] for n, e in enumerate(first)]
    write_csv(
        "truth.csv", truth + [[f"web:{n}", e] for n, (e, _) in enumerate(others)], ["id", "entity"]
    )


def test_files_whose_columns_differ_in_name_and_order():
    two_files(
        ["no", "tel", "Town", "who", "road"],
        lambda name, street, town, phone: [phone, town, name, street],
    )
    result = wash("crm.csv,web.csv", id_column="id,no", truth="truth.csv")
    assert result.summary["metrics"]["f1"] > 0.97
    assert result.table("cleaned").columns == [*HEADER, "source"]
    assert "'tel' as 'phone'" in result.summary["notes"][0]
    apart = wash("crm.csv,web.csv", id_column="id,no", same_columns={"tel": None, "road": "street"})
    assert apart.summary["evidence_columns"] == [*HEADER[1:], "tel"]


def test_a_column_of_few_values_is_matched_and_one_kept_apart_is_no_slip():
    rows = [
        [key, name, street, ["Bath", "Hull", "York", "Ely", "Rye"][entity % 5], phone]
        for (key, name, street, _, phone), entity in zip(*people(200), strict=True)
    ]
    write_csv("crm.csv", rows)
    write_csv("web.csv", rows[:60], ["id", "name", "street", "city", "phone"])
    assert wash("crm.csv,web.csv").summary["evidence_columns"] == HEADER[1:]
    apart = wash("crm.csv,web.csv", same_columns={"city": None})
    assert "wrong column" not in apart.table("corrections")["reason"]


def test_one_files_column_may_be_several_in_another():
    two_files(
        ["id", "given", "family", "street", "town", "phone"],
        lambda name, *rest: [*[*name.split(), "", ""][:2], *rest],
    )
    result = wash("crm.csv,web.csv", truth="truth.csv")
    assert result.summary["metrics"]["f1"] > 0.97
    assert "'given' as a part of 'name'" in result.summary["notes"][0]
    assert result.table("cleaned").columns == [*HEADER, "given", "family", "source"]
