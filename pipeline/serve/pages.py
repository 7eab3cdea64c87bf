"""The pages, and what their forms do."""

from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response
from starlette.routing import Route

from pipeline.api import Mistake
from pipeline.fingerprints import fingerprint
from pipeline.graph.runner import evaluated
from pipeline.protocols.roles import ENTITIES
from pipeline.records.names import filled_columns
from pipeline.registry import installed
from pipeline.review.workbook import ANSWERS
from pipeline.serve.entity import EntityView
from pipeline.serve.pending import Step
from pipeline.serve.result import Record
from pipeline.serve.session import Desk
from pipeline.serve.visits import Visit, endpoint, redirect

MOST_HITS, MOST_LISTED, RECORDS_SAMPLED, VALUES_SHOWN = 20, 200, 200, 3


class Listed(NamedTuple):
    """A waiting step, with the records of its first pair if those are present."""

    step: Step
    records: list[Record]


def search(visit: Visit) -> Response:
    desk, text = visit.desk, visit.values.get("q", "").strip()
    found = desk.index.search(text, MOST_HITS + 1) if text else []
    records = desk.result.records(found)
    hits = [(records[one], desk.result.size_of(records[one].entity)) for one in found[:MOST_HITS]]
    return visit.show("search.html", text=text, hits=hits, has_more=len(found) > MOST_HITS)


def entity(visit: Visit) -> Response:
    desk, number = visit.desk, visit.number("entity")
    if not (members := set(desk.result.members(number))):
        return redirect("/", q=f"E{number}")  # which finds where its records are now
    view = EntityView(desk.result, number, visit.number("page") if "page" in visit.values else 1)
    steps = desk.ledger.pending.steps
    own = [one for one in steps if any(members & {*pair} for pair in desk.ledger.pairs(one))]
    verdicts = [one for one in desk.result.verdicts.items() if members & {*one[0]}][:MOST_LISTED]
    names = desk.result.names(end for pair, _ in verdicts for end in pair)
    return visit.show(
        "entity.html", entity=view, waiting=_listed(desk, own), verdicts=verdicts, names=names
    )


def why(visit: Visit) -> Response:
    result, pair = visit.desk.result, visit.pair()
    records = [result.records(pair)[end] for end in pair]
    call = result.graph.explanation([record.name for record in records])
    with evaluated(call, result.graph.plan) as found:
        return visit.show("why.html", records=records, found=found)


def review(visit: Visit) -> Response:
    desk, is_measuring = visit.desk, "measure" in visit.values
    pair = visit.pair() if "left" in visit.values else desk.questions.next(is_measuring)
    page = visit.show(
        "review.html",
        pair=pair,
        records=list(desk.result.records(pair or ()).values()),
        score=pair and desk.result.score(pair),
        verdicts=desk.ledger.verdicts(),
        last=_listed(desk, desk.ledger.pending.steps[-1:]),
        is_measuring=is_measuring,
    )
    desk.questions.learn()  # only now, so that the page did not have to share the processor
    return page


def lesson(visit: Visit) -> Response:
    """The part of the review page that is filled in once the last answer has been learned from."""
    visit.desk.questions.learn()
    return visit.show("lesson.html", is_measuring="measure" in visit.values)


def answer(visit: Visit) -> Response:
    visit.check_form()
    if (word := visit.values.get("verdict")) not in ANSWERS:
        raise Mistake(f"An answer is one of {', '.join(ANSWERS)}.")
    visit.desk.ledger.answer(visit.pair(), ANSWERS[word])
    return redirect("/review", measure=visit.values.get("measure"))


def split(visit: Visit) -> Response:
    visit.check_form()
    visit.desk.ledger.split(record := visit.record("record"))
    return redirect(f"/entities/E{visit.desk.result.entity_of[record]}")


def join(visit: Visit) -> Response:
    """Join a record's entity to that of another, which is given by its number or by an id."""
    visit.check_form()
    desk, record = visit.desk, visit.record("record")
    if "other" in visit.values:
        others = [visit.record("other")]
    elif not (others := desk.index.named(name := visit.values.get("name", ""))):
        raise Mistake(f"There is no record or entity {name!r}.")
    elif len({desk.result.entity_of[other] for other in others}) > 1:
        raise Mistake(f"{name!r} could mean several entities. Search for it, and give another id.")
    desk.ledger.join(record, others[0])
    return redirect(f"/entities/E{desk.result.entity_of[record]}")


def undo(visit: Visit) -> Response:
    """Take a step back. On the review page, its question is then asked again."""
    _refuse_while_applying(visit)
    ledger = visit.desk.ledger
    step = ledger.undo(visit.values.get("step", ""))
    if "entity" in visit.values:
        return redirect(f"/entities/E{visit.number('entity')}")
    if "review" not in visit.values:
        return redirect("/apply")
    left, right = next(iter(ledger.pairs(step) if step else []), (None, None))
    return redirect("/review", left=left, right=right, measure=visit.values.get("measure"))


def rule(visit: Visit) -> Response:
    """Adopt the rule that is on offer, or withdraw those that were adopted."""
    ledger, offered = visit.desk.ledger, visit.desk.questions.lesson.rules
    if "adopt" in visit.values:
        if visit.values["adopt"] != fingerprint(offered):
            raise Mistake("Later answers have changed the rule on offer. Reload the page.")
        ledger.set_rules(ledger.pending.constraints | offered)
        return redirect("/review")
    _refuse_while_applying(visit)
    ledger.set_rules({})
    return redirect("/apply")


def columns(visit: Visit) -> Response:
    result = visit.desk.result
    sample = result.work.records.find(result.work.sample(RECORDS_SAMPLED))
    values = {
        name: cells.drop_nulls().unique(maintain_order=True).head(VALUES_SHOWN).to_list()
        for name, cells in filled_columns(sample, result.work.header).items()
    }
    return visit.show("columns.html", values=values, roles=_roles(), entities=ENTITIES)


def correct_columns(visit: Visit) -> Response:
    visit.check_form()
    work, given = visit.desk.result.work, visit.values
    # A field is named by its column's position, since a browser may rewrite a line break in a name.
    fields = {name: f"role-{at}" for at, name in enumerate(work.columns)}
    roles = {name: given[field] for name, field in fields.items() if field in given}
    kind = given.get("entity", work.entity)
    if kind not in ENTITIES or not {*roles.values()} <= {*_roles(), *work.roles.values()}:
        raise Mistake("Choose the entity and the roles from their lists.")
    visit.desk.ledger.set_roles(kind, roles)
    return redirect("/apply" if visit.desk.ledger.pending.settings() else "/columns")


def changes(visit: Visit) -> Response:
    if visit.session.is_applying:
        return visit.show("applying.html")
    steps = visit.desk.ledger.pending.steps
    return visit.show("apply.html", waiting=_listed(visit.desk, steps[::-1][:MOST_LISTED]))


def apply(visit: Visit) -> Response:
    visit.session.apply()
    return redirect("/apply")


def _listed(desk: Desk, steps: Sequence[Step]) -> list[Listed]:
    firsts = [next(iter(desk.ledger.pairs(step)), ()) for step in steps]
    records = desk.result.records(end for pair in firsts for end in pair)
    return [Listed(a, [records[end] for end in b]) for a, b in zip(steps, firsts, strict=True)]


def _roles() -> dict[str, str]:
    """Return what each role means. The ids are chosen when the files are read, and not here."""
    roles = sorted(installed().of_kind("role"), key=lambda role: role.name)
    described = {role.name: (role.__doc__ or "").strip().partition("\n")[0] for role in roles}
    return {name: meaning for name, meaning in described.items() if name != "id"}


def _refuse_while_applying(visit: Visit) -> None:
    if visit.session.is_applying:
        raise Mistake("The changes are being applied. Answer again afterwards to change one.")


PAGES = {
    "/": search,
    "/entities/E{entity}": entity,
    "/why": why,
    "/review": review,
    "/lesson": lesson,
    "/columns": columns,
    "/apply": changes,
}
FORMS = {
    "/answer": answer,
    "/split": split,
    "/join": join,
    "/undo": undo,
    "/rule": rule,
    "/columns": correct_columns,
    "/apply": apply,
}
ROUTES = [
    *(Route(path, endpoint(page)) for path, page in PAGES.items()),
    *(Route(path, endpoint(form), methods=["POST"]) for path, form in FORMS.items()),
]
