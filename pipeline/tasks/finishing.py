"""The phases that follow the last round, which their `round` names."""

from pipeline.files.past import Past
from pipeline.flow.work import Outcome, Work
from pipeline.phases import binding, clean, entities, links, metrics, review, survey, verdicts
from pipeline.plan import Choice
from pipeline.storage.place import Place
from pipeline.tasks.base import Phase
from pipeline.tasks.graph import Count, InRound, Judge, Read, Truth


class Verdicts(InRound):
    """It runs before the rounds, so that a slip in the workbook is found early."""

    checks_input = True

    def recipe(self) -> object:
        return [past.verdicts_digest for past in self.plan.pasts_with_verdicts]

    def files(self) -> list[Place]:
        return [self.plan.workbook] if self.plan.workbook else []

    def perform(self, work: Work) -> Outcome:
        return verdicts.verdicts(work, self.plan.pasts_with_verdicts, self.plan.workbook)


class Finishing(InRound):
    def needs(self) -> dict[str, Phase]:
        return {
            "records": self.other(Read),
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


class Entities(Finishing):
    """A run that comes to the clusters of its own past is a repeat, and has that one's basis."""

    def recipe(self) -> str | None:
        if past := self.plan.past:
            return past.basis if self._repeats(past) else past.name
        return None

    def perform(self, work: Work) -> Outcome:
        if (past := self.plan.past) and self._repeats(past):
            return entities.repeat(work, past)
        return entities.entities(work, past, self.plan.input_key)

    def _repeats(self, past: Past) -> bool:
        return past.clusters == self.clusters().checkpoint.folder.name


class Changes(Finishing):
    def follows(self) -> dict[str, type[Phase]]:
        return {"entities": Entities}

    def perform(self, work: Work) -> Outcome:
        return entities.changes(work)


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
        return list(self.plan.rules), [one.model_dump(exclude={"files"}) for one in chosen]

    def files(self) -> list[Place]:
        chosen = [self.plan.plugins["rule"], *self.plan.rules.values()]
        return [file for one in chosen for file in one.files]

    def perform(self, work: Work) -> Outcome:
        rules = {column: one.build() for column, one in self.plan.rules.items()}
        return clean.golden(work, self.plan.plugins["rule"].build(), rules)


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
