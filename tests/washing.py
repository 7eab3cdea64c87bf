"""Small tables of customers to clean, and the results of washing them."""

from helpers import CLASSIC
from people import people, write_csv

from pipeline import wash

NAMES = ["id", "first", "last", "street", "town", "phone", "email"]
ADA = ["Augusta", "Lovelace", "12 Hill Street", "Bath", "555-201-1815", "ada@example.org"]


def crowd():
    return [[key, *[*name.split(), "", ""][:2], *rest, ""] for key, name, *rest in people(80)[0]]


def washed(header, *rows, **settings):
    """Ada's records with these further cells, in one cluster."""
    write_csv(
        "t.csv", [[f"a{n}", *ADA[:2], *row] for n, row in enumerate(rows)], NAMES[:3] + header
    )
    same = [["a0", f"a{n}", "same"] for n in range(1, len(rows))]
    write_csv("v.csv", same, ["left", "right", "verdict"])
    return wash("t.csv", verdicts="v.csv", mender={"certainty": 0}, **CLASSIC, **settings)
