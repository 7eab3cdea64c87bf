"""The phases that follow the last round, which their `round` names."""

from pipeline.files.past import Past
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.phases import (
    binding,
    changes,
    clean,
    conflicts,
    entities,
    golden,
    links,
    metrics,
    review,
    survey,
    verdicts,
)
from pipeline.phases.edits import EditJudge
from pipeline.phases.recognition import recognize_past
from pipeline.plan import Choice
from pipeline.storage.place import Place
from pipeline.tasks.base import Phase
from pipeline.tasks.graph import Compare, Count, InRound, Judge, Read, Tokenize, Truth, Understand


class Recognizing(InRound):
    """A phase that looks for earlier records, and so has the comparator judge edited ones."""

    def needs(self) -> dict[str, Phase]:
        theirs = {
            f"{name} of {type(step).__name__}": need
            for step in self._steps()
            for name, need in step.requires().items()
        }
        return {**super().needs(), **theirs}

    def edit_judge(self, work: Work) -> EditJudge:
        tokenize, compare = self._steps()
        tokenizing, comparing = (step.work(work.engine, work.folder) for step in self._steps())
        tokenizer, comparator = tokenize.plugin(tokenizing), compare.plugin(comparing)
        return EditJudge(
            tokenizer, tokenizing, comparator, comparing, *self.plan.thresholds_for_edits
        )

    def _steps(self) -> tuple[Phase, Phase]:
        return self.other(Tokenize), self.other(Compare, 1, self.corrections)


class Verdicts(Recognizing):
    """It runs before any pair is scored, so that a slip in the workbook is found early."""

    checks_input = True

    def recipe(self) -> object:
        plan = self.plan
        comparator = plan.plugins["comparator"].model_dump(exclude={"files"})
        pasts = [past.name for past in plan.pasts_with_verdicts]
        return pasts, plan.workbook and plan.workbook.name, comparator, plan.thresholds_for_edits

    def files(self) -> list[Place]:
        workbooks = [self.plan.workbook] if self.plan.workbook else []
        return [*workbooks, *self.plan.plugins["comparator"].files]

    def perform(self, work: Work) -> Outcome:
        pasts = self.plan.pasts_with_verdicts
        return verdicts.verdicts(work, pasts, self.edit_judge(work), self.plan.workbook)


class Finishing(InRound):
    def needs(self) -> dict[str, Phase]:
        return {
            "records": self.other(Read),
            "roles": self.other(Understand),
            "tokens": self.other(Count, 1, self.corrections),
            "scores": self.scores(),
            "clusters": self.clusters(),
            **{name: self.then(kind) for name, kind in self.follows().items()},
        }

    def follows(self) -> dict[str, type[Phase]]:
        return {}

    def clusters(self) -> Phase:
        return self.then(Bind if self.plan.decisions else Judge)


class Bind(Finishing):
    def clusters(self) -> Phase:
        return self.then(Judge)

    def recipe(self) -> object:
        return self.plan.decisions

    def perform(self, work: Work) -> Outcome:
        return binding.bind(work, self.plan.decisions, self.plan.settings.threshold)


class Entities(Recognizing, Finishing):
    """A run that finds the previous result's own clusters again hands on that result's entities.

    It also takes over that result's recipe, which is stored as its `basis`, so that the
    checkpoints from here on have the same names as before and are reused.
    """

    def recipe(self) -> str | None:
        if repeated := self._repeated():
            return repeated.basis
        return " ".join(past.name for past in self.plan.pasts) or None

    def perform(self, work: Work) -> Outcome:
        if repeated := self._repeated():
            return entities.repeat(work, repeated)
        past, input_key = self.plan.past, self.plan.input_key
        if past is None:
            return entities.first_entities(work, input_key)
        recognized = self._recognized(work, past)
        replaced, judge = self.plan.replaced, self.edit_judge(work)
        return entities.entities(work, past, recognized, input_key, replaced, judge)

    def _recognized(self, work: Work, past: Past) -> Stored:
        """Verdicts has just found the same rows. As one of the needs it would rename a repeat."""
        shared = self.other(Verdicts, 1, self.corrections).checkpoint
        rows = shared.outcome().rows if past.has_verdicts and shared.is_whole() else None
        return rows or recognize_past(work, past, self.edit_judge(work))

    def _repeated(self) -> Past | None:
        past, replaced = self.plan.past, self.plan.replaced
        if past and replaced and replaced != past:
            past = replaced if (replaced.basis or "").startswith(past.name) else None
        return past if past and past.clusters == self.clusters().checkpoint.folder.name else None


class Changes(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities}

    def perform(self, work: Work) -> Outcome:
        return changes.changes(work)


class Links(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities}

    def perform(self, work: Work) -> Outcome:
        return links.links(work)


class Measure(Finishing):
    def needs(self) -> dict[str, Phase]:
        return {**super().needs(), "truth": self.other(Truth), "candidates": self.candidates()}

    def perform(self, work: Work) -> Outcome:
        return metrics.measure(work)


class NamePairs(InRound):
    def needs(self) -> dict[str, Phase]:
        return {"records": self.other(Read), "scores": self.scores()}

    def perform(self, work: Work) -> Outcome:
        return links.name_pairs(work, work.scores)


class Gather(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities, "links": Links}

    def perform(self, work: Work) -> Outcome:
        return clean.gather(work)


class Mend(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"members": Gather}

    def choice(self) -> Choice:
        return self.plan.plugins["mender"]

    def perform(self, work: Work) -> Outcome:
        return clean.mend(work, self.plugin(work))


class Clean(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"corrections": Mend}

    def perform(self, work: Work) -> Outcome:
        return clean.clean(work)


class Golden(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"members": Gather, "corrections": Mend}

    def recipe(self) -> object:
        chosen = [self.plan.plugins["rule"], *self.plan.rules.values()]
        described = [one.model_dump(exclude={"files"}) for one in chosen]
        given = self.plan.settings
        return list(self.plan.rules), described, given.day_first, given.decimal_comma

    def files(self) -> list[Place]:
        chosen = [self.plan.plugins["rule"], *self.plan.rules.values()]
        return [file for one in chosen for file in one.files]

    def perform(self, work: Work) -> Outcome:
        rules = {column: one.build() for column, one in self.plan.rules.items()}
        default, given = self.plan.plugins["rule"].build(), self.plan.settings
        return golden.golden(work, default, rules, given.day_first, given.decimal_comma)


class Conflicts(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"members": Gather, "corrections": Mend, "golden": Golden}

    def perform(self, work: Work) -> Outcome:
        return conflicts.conflicts(work)


class Review(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities}

    def recipe(self) -> object:
        return self.plan.settings.review_pairs

    def perform(self, work: Work) -> Outcome:
        comparator, given = self.plan.plugins["comparator"].build(), self.plan.settings
        return review.review(work, comparator, given.threshold, given.review_pairs)


class Survey(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities, "members": Gather, "corrections": Mend}

    def perform(self, work: Work) -> Outcome:
        return survey.survey(work)
