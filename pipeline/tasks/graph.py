"""The matching phases as a graph: what each needs, and so what a change makes it redo."""

import luigi
from luigi.parameter import ParameterVisibility

from pipeline.flow.work import Outcome, Work
from pipeline.phases import block, clusters, compare, metrics, read, tokens, understand
from pipeline.phases.constraints import Differences
from pipeline.plan import Choice
from pipeline.protocols.kinds import Comparator, Corrector
from pipeline.registry import installed
from pipeline.storage.place import Place
from pipeline.tasks.base import Phase

READING = {
    "layout",
    "delimiter",
    "header",
    "quotes",
    "sheet",
    "encoding",
    "same_columns",
    "id_column",
    "source_column",
    "ignore_columns",
}


class Read(Phase):
    checks_input = True

    def recipe(self) -> object:
        sources = [(source.name, len(source.files)) for source in self.plan.sources]
        given = self.plan.settings
        ids = None if given.id_column else given.columns_with_the_role_of_ids or self.plan.kept_ids
        return sources, given.model_dump(include=READING), ids

    def files(self) -> list[Place]:
        return [file for source in self.plan.sources for file in source.files]

    def perform(self, work: Work) -> Outcome:
        return read.read(work, self.plan.sources, self.plan.settings, self.plan.kept_ids)


class Truth(Phase):
    checks_input = True

    def needs(self) -> dict[str, Phase]:
        return {"records": self.other(Read)}

    def files(self) -> list[Place]:
        return [self.plan.truth] if self.plan.truth else []

    def perform(self, work: Work) -> Outcome:
        return metrics.read_truth(work, self.files()[0], self.plan.settings.layout == "lines")


class Understand(Phase):
    checks_input = True

    def needs(self) -> dict[str, Phase]:
        return {"records": self.other(Read)}

    def recipe(self) -> object:
        code = [choice.code for choice in self.plan.role_packages]
        return code, self.plan.settings.model_dump(include={"roles", "entity", "day_first"})

    def perform(self, work: Work) -> Outcome:
        given = self.plan.settings
        return understand.understand(
            work, installed().roles(), given.roles, given.entity, given.day_first
        )


class Tokenize(Phase):
    def needs(self) -> dict[str, Phase]:
        return {"records": self.other(Read), "roles": self.other(Understand)}

    def choice(self) -> Choice:
        return self.plan.plugins["tokenizer"]

    def perform(self, work: Work) -> Outcome:
        return tokens.tokenize(work, self.plugin(work))


class Count(Phase):
    def needs(self) -> dict[str, Phase]:
        uncounted = self.other(Correct if self.corrections else Tokenize, 1, self.corrections)
        return {"records": self.other(Read), "tokens": uncounted}

    def perform(self, work: Work) -> Outcome:
        return tokens.count(work)


class Correct(Phase):
    def needs(self) -> dict[str, Phase]:
        blocked = self.other(Block, 1, self.corrections - 1)
        corrector = self.choice().plugin_class
        if issubclass(corrector, Corrector) and corrector.uses_candidates:
            return {**blocked.needs(), "candidates": blocked}
        return blocked.needs()

    def choice(self) -> Choice:
        return self.plan.correctors[self.corrections - 1]

    def perform(self, work: Work) -> Outcome:
        return tokens.correct(work, self.plugin(work))


class InRound(Phase):
    """A phase of the loop. A blocker or comparator that does not adapt runs in round 1 only."""

    def needs(self) -> dict[str, Phase]:
        needs: dict[str, Phase] = {
            "records": self.other(Read),
            "roles": self.other(Understand),
            "tokens": self.other(Count, 1, self.corrections),
        }
        if self.round > 1:
            last = self.other(Judge, self.round - 1, self.corrections)
            needs |= {"scores": last.scores(), "clusters": last}
        return needs

    def candidates(self) -> Phase:
        return self.other(Block, self._round_of("blocker"), self.corrections)

    def scores(self) -> Phase:
        return self.other(Compare, self._round_of("blocker", "comparator"), self.corrections)

    def for_differences(self) -> dict[str, Phase]:
        """What the comparator needs to find differences: its first model and prepared records."""
        if not self.plan.plugins["comparator"].plugin_class.defines("differences"):
            return {}
        first = self.other(Compare, 1, self.corrections).requires()
        names = {"model": "comparator's model", "prepared": "prepared"}
        return {names[name]: first[name] for name in names if name in first}

    def differences(self, work: Work) -> Differences | None:
        choice, fitted = self.plan.plugins["comparator"], work.inputs.get("comparator's model")
        if not choice.plugin_class.defines("differences"):
            return None
        comparator: Comparator = choice.build(fitted and fitted.facts["model"])
        return comparator.differences(work)

    def _round_of(self, *kinds: str) -> int:
        adapts = any(self.plan.plugins[kind].plugin_class.adapts for kind in kinds)
        return self.round if adapts else 1


class Block(InRound):
    def choice(self) -> Choice:
        return self.plan.plugins["blocker"]

    def recipe(self) -> object:
        return self.plan.settings.clean_sources

    def perform(self, work: Work) -> Outcome:
        return block.block(work, self.plugin(work))


class Prepare(InRound):
    fits = False

    def choice(self) -> Choice:
        return self.plan.plugins["comparator"]

    def perform(self, work: Work) -> Outcome:
        return compare.prepare(work, self.plugin(work))


class Compare(InRound):
    def needs(self) -> dict[str, Phase]:
        needs = {**super().needs(), "candidates": self.candidates()}
        if self.choice().plugin_class.defines("prepare"):
            needs["prepared"] = self.other(Prepare, 1, self.corrections)
        return needs

    def choice(self) -> Choice:
        return self.plan.plugins["comparator"]

    def perform(self, work: Work) -> Outcome:
        return compare.compare(work, self.plugin(work))


class BetweenScores(InRound):
    def keeps(self) -> Phase | None:
        return self.scores().keeps() if self.round == 1 else None


class Close(BetweenScores):
    def needs(self) -> dict[str, Phase]:
        return {**super().needs(), "scores": self.scores(), **self.for_differences()}

    def choice(self) -> Choice:
        return self.plan.plugins["closure"]

    def recipe(self) -> object:
        return self.plan.settings.threshold

    def perform(self, work: Work) -> Outcome:
        threshold = self.plan.settings.threshold
        if self.round > 1:
            threshold = work.inputs["clusters"].facts["next_threshold"]
        return clusters.close(work, self.plugin(work), threshold, self.differences(work))


class Judge(BetweenScores):
    def needs(self) -> dict[str, Phase]:
        closed = self.then(Close)
        return {**closed.needs(), "closed": closed}

    def choice(self) -> Choice:
        return self.plan.plugins["judge"]

    def perform(self, work: Work) -> Outcome:
        return clusters.judge(work, self.plugin(work))


class Tune(Phase):
    """`round` is the teacher's last."""

    teacher_json: luigi.Parameter[str] = luigi.Parameter(visibility=ParameterVisibility.HIDDEN)

    def needs(self) -> dict[str, Phase]:
        teacher = Read(out=self.out, run_name=self.run_name, plan_json=self.teacher_json)
        last = teacher.other(Judge, self.round, len(teacher.plan.correctors))
        return {**self.other(Block).needs(), "candidates": last.candidates(), "clusters": last}

    def choice(self) -> Choice | None:
        return self.plan.tuner

    def recipe(self) -> object:
        return [choice.code for choice in self.plan.choices]  # it tries the method's plugins

    def perform(self, work: Work) -> Outcome:
        return Outcome(None, {"settings": self.plugin(work).tune(work)})
