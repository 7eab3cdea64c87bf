"""Seeded random sequences of runs in one folder, in which no entity id or verdict may be lost."""

import random
from collections import defaultdict

import pytest
from people import people, write_csv

from pipeline import link

STEPS = ["partial file", "wrong file", "edit", "renumber", "threshold", "verdict", "old verdicts"]


class Steward:
    """Knows each record by a number that the product never sees."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        distinct = dict.fromkeys(tuple(row[1:]) for row in people(50, seed)[0] if all(row))
        self.cells = dict(enumerate(map(list, distinct)))
        self.ids = {record: f"p{record}" for record in self.cells}
        self.present = list(self.cells)
        self.pairs = [(record, record + 1) for record in self.present[:6:2]]  # never in conflict
        self.verdicts, self.files = {}, []
        self.holders = defaultdict(set)  # the records that each entity has ever had
        self.entity_in_full = {}  # of each cluster that a full file has had

    def take(self, step):
        chance, present, settings = self.chance, list(self.cells), {}
        if step == "partial file":
            present = chance.sample(present, chance.randrange(len(present)))
        elif step == "wrong file":
            link(write_csv("t.csv", people(30, seed=999)[0]), out="out")
            self.present = []
            return
        elif step == "edit":  # of records that the last run had: others must return unchanged
            for record in self.present[:6] + chance.sample(self.present, len(self.present) // 10):
                self.cells[record][1] += chance.choice("abc")
        elif step == "renumber":
            ids = chance.sample(list(self.ids.values()), len(self.ids))
            self.ids = dict(zip(self.ids, ids, strict=True))
        elif step == "threshold":
            settings["threshold"] = chance.choice([0.01, 0.1, 0.99, 1])
        elif step == "verdict":
            settings["verdicts"] = self.decide()
        elif step == "old verdicts" and self.files:
            settings["verdicts"] = chance.choice(self.files)
        self.run(present, settings)

    def decide(self):
        rows = []
        for pair in self.chance.sample(self.pairs, 2):
            self.verdicts[pair] = self.chance.choice(["same", "same", "different", "unsure"])
            rows.append([*map(self.ids.get, pair), self.verdicts[pair]])
        self.files.append(f"verdicts-{len(self.files)}.csv")
        return write_csv(self.files[-1], rows, ["left", "right", "verdict"])

    def run(self, present, settings):
        self.present = present
        rows = [[self.ids[record], *self.cells[record]] for record in present]
        result = link(write_csv("t.csv", rows), out="out", **settings)
        by_id = dict(result.links["id", "entity"].rows())
        entity = {record: by_id[self.ids[record]] for record in present}
        self.check_verdicts(entity, result.summary["verdicts"])
        self.check_entities(entity, result.summary["clusters"])

    def check_verdicts(self, entity, reported):
        standing = {pair: said for pair, said in self.verdicts.items() if said != "unsure"}
        applied = [pair for pair in standing if {*pair} <= entity.keys()]
        assert reported["applied"] == len(applied)
        assert len(reported["not_applied"]) == len(standing) - len(applied)
        for left, right in applied:
            assert (entity[left] == entity[right]) == (standing[left, right] == "same")

    def check_entities(self, entity, clusters):
        members = defaultdict(set)
        for record, name in entity.items():
            members[name].add(record)
        assert len(members) == clusters
        for name, records in members.items():
            assert not self.holders[name] or self.holders[name] & records, "it went to strangers"
            self.holders[name] |= records
            if len(entity) == len(self.cells):
                assert name == self.entity_in_full.setdefault(frozenset(records), name)


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 5))]
)
def test_no_id_and_no_verdict_is_lost(seed):
    steward = Steward(seed)
    steps = steward.chance.sample(2 * STEPS, 2 * len(STEPS))
    for step in ["full file", "verdict", *steps, "full file"]:
        steward.take(step)
