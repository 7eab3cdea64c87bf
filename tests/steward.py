"""A data steward's monthly files and verdicts, and what comes of them."""

import csv
from pathlib import Path

import openpyxl
from helpers import (
    links,
)
from people import people, write_csv

ADA = ["Ada Lovelace", "12 Gay Street", "Bath", "555-1815"]
ALAN = ["Alan Turing", "43 Adlington Road", "Wilmslow", "555-1912"]
GRACE = ["Grace Hopper", "1400 Joyce Street", "Arlington", "555-1906"]


def entities(out="out"):
    return {row["id"]: row["entity"] for row in links(out, ("id", "entity"))}


def changes(out="out"):
    return {
        tuple(row[:3])
        for row in list(csv.reader(Path(out, "changes.csv").read_text().splitlines()))[1:]
    }


def month(name="t.csv", **rows):
    """A file of these records among others that never change."""
    return write_csv(name, [*people(60)[0], *([key, *cells] for key, cells in rows.items())])


def verdicts(*rows):
    return write_csv("v.csv", rows, ["left", "right", "verdict"])


def answer(path, choose):
    book = openpyxl.load_workbook(path)
    for verdict, _, now, left, right, *_ in book["Review"].iter_rows(min_row=2):
        verdict.value = choose(left.value, right.value, now.value)
    book.save(path)
