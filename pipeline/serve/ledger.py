"""The changes that wait to be applied to one result: answers, splits, joins, roles and rules."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipeline.api import Mistake, union_find
from pipeline.clustering.decisions import Decision, as_table
from pipeline.clustering.paths import strongest_path
from pipeline.serve.pending import Kind, Mark, Step, locate, marks, read_pending, write_pending
from pipeline.serve.result import Answers, OpenResult, Pair, pair_of

MOST_PAIRS_OF_A_SPLIT = 500


class Ledger:
    """Each method that makes a change has saved it by the time it returns.

    Any thread may read, but only one at a time may make changes.
    """

    def __init__(self, result: OpenResult) -> None:
        self.result = result
        self.pending = read_pending(result.folder)
        ends = {end for step in self.pending.steps for pair in step.pairs for end in pair}
        self._records = locate(result, ends)
        self._drop_applied()

    def pairs(self, step: Step) -> list[Pair]:
        """Return those of the step's pairs whose records are both present, as they were given."""
        return [pair for marked in step.pairs if (pair := self._present(marked))]

    def answers(self, steps: Sequence[Step] | None = None) -> Answers:
        """Return the last answer on each pair, by default from all the waiting steps."""
        steps = self.pending.steps if steps is None else steps
        return {pair_of(*pair): step.same for step in steps for pair in self.pairs(step)}

    def verdicts(self) -> Answers:
        """Return the verdicts as they will be once the answers are applied."""
        return self.result.verdicts | self.answers()

    @property
    def count(self) -> int:
        """How many changes wait."""
        pending = self.pending
        settings = len(pending.roles) + len(pending.constraints) + bool(pending.entity)
        return settings + sum(bool(self.pairs(step)) for step in pending.steps)

    def answer(self, pair: Pair, same: bool | None) -> None:
        self._add("answer", same, [pair])

    def split(self, record: int) -> None:
        """Part a record from each other member, or from the nearest of a giant cluster."""
        members = set(self.result.members(int(self.result.entity_of[record]))) - {record}
        if not members:
            raise Mistake("That record is alone already.")
        bound = (sum(pair) - record for pair in self.verdicts() if record in pair)
        nearest = [*bound, *self.result.partners([record])["partner"], *sorted(members)]
        others = [one for one in dict.fromkeys(nearest) if one in members]
        self._add("split", False, [(record, one) for one in others[:MOST_PAIRS_OF_A_SPLIT]])

    def join(self, one: int, other: int) -> None:
        """Join two records' entities, and overrule any verdict that keeps those apart."""
        entity_of = self.result.entity_of
        both = {entity_of[one], entity_of[other]}
        if len(both) == 1:
            raise Mistake("Those records are in one entity already.")
        apart = [
            pair
            for pair, same in self.verdicts().items()
            if same is False and {entity_of[end] for end in pair} == both
        ]
        self._add("join", True, list(dict.fromkeys([pair_of(one, other), *apart])))

    def undo(self, step_id: str) -> Step | None:
        """Take a step back and return it, unless that has been done already."""
        steps = self.pending.steps
        self._keep([step for step in steps if step.id != step_id])
        return next((step for step in steps if step.id == step_id), None)

    def set_roles(self, entity: str | None, roles: Mapping[str, str]) -> None:
        """Keep those of the choices that differ from the result's."""
        work = self.result.work
        changed = {name: role for name, role in roles.items() if work.roles.get(name, role) != role}
        self._save(entity=None if entity == work.entity else entity, roles=changed)

    def set_rules(self, constraints: Mapping[str, Any]) -> None:
        ruled = self.result.ruled_columns
        self._save(constraints={k: v for k, v in constraints.items() if ruled.get(k) != v})

    def _present(self, marked: tuple[Mark, Mark]) -> Pair | None:
        one, other = map(self._records.get, marked)
        return None if one is None or other is None or one == other else (one, other)

    def _add(self, kind: Kind, same: bool | None, pairs: Sequence[Pair]) -> None:
        verdicts = self.verdicts().items()
        if all((pair_of(*pair), same) in verdicts for pair in pairs):
            return  # as after a double click
        shown = marks(self.result, (end for pair in pairs for end in pair))
        marked = tuple((shown[one], shown[other]) for one, other in pairs)
        step = Step(id=secrets.token_hex(6), kind=kind, same=same, pairs=marked)
        self._records |= {mark: record for record, mark in shown.items()}
        self._keep([*self.pending.steps, step])

    def _keep(self, steps: Sequence[Step]) -> None:
        """Save these steps, unless they add a contradiction, which would stop the Wash."""
        verdicts = self.result.verdicts | self.answers(steps)
        if (found := _contradicted(verdicts)) and (new := found - _contradicted(self.verdicts())):
            left, right = min(new)
            links = [(*pair, 1.0) for pair, same in verdicts.items() if same]
            names = self.result.names(path := strongest_path(links, left, right))
            raise Mistake(
                f"That would contradict other answers: {names[left]!r} and {names[right]!r} are "
                f"different, but {' = '.join(repr(names[one]) for one in path)}. "
                "Change one of those first."
            )
        self._save(steps=tuple(steps))

    def _save(self, **changes: Any) -> None:
        if (pending := self.pending.model_copy(update=changes)) != self.pending:
            write_pending(self.result.folder, pending)
            self.pending = pending

    def _drop_applied(self) -> None:
        """Forget what the result has taken in. So a kill after a Wash applies nothing twice."""
        applied = {pair for pair, _ in self.answers().items() & self.result.verdicts.items()}

        def waits(marked: tuple[Mark, Mark]) -> bool:
            return (pair := self._present(marked)) is None or pair_of(*pair) not in applied

        rest = ((step, tuple(filter(waits, step.pairs))) for step in self.pending.steps)
        self._save(
            steps=tuple(one.model_copy(update={"pairs": left}) for one, left in rest if left)
        )
        self.set_roles(self.pending.entity, self.pending.roles)
        self.set_rules(self.pending.constraints)


def as_decisions(verdicts: Answers) -> list[Decision]:
    return sorted((*pair, same) for pair, same in verdicts.items() if same is not None)


def chains(verdicts: Answers) -> Callable[[Pair], Pair]:
    """Return a function that replaces each record by the least one that is known to be the same."""
    links = as_table(as_decisions(verdicts)).filter("same")
    least = dict(union_find(links["left"], links["right"]).rows())
    return lambda pair: pair_of(*(least.get(end, end) for end in pair))


def _contradicted(verdicts: Answers) -> set[Pair]:
    chained = chains(verdicts)
    return {one for one, same in verdicts.items() if same is False and len({*chained(one)}) == 1}
