"""Every phase of a run, with what it needs. This is the only place that says so.

A method that is marked `@phase` returns the call of the phase's function. The first argument
becomes the function's `Work`, and any other phase among the arguments becomes its outcome.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, NamedTuple, Self, TypeVar

from pipeline.api import Corrector, Role
from pipeline.clustering.constraints import Constraints, Differences
from pipeline.clustering.decisions import Decision
from pipeline.engines.local import LocalEngine
from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.phases.cleaning.clean import clean, mend, tally
from pipeline.phases.cleaning.conflicts import conflicts
from pipeline.phases.cleaning.gather import Rated, gather, rate
from pipeline.phases.cleaning.golden import Golden, golden
from pipeline.phases.fit import Fitted, Tuned, build, fit, tune
from pipeline.phases.identity.bind import Bound, bind
from pipeline.phases.identity.changes import Changes, changes
from pipeline.phases.identity.entities import Entities, entities, first_entities, repeat
from pipeline.phases.identity.links import Links, links
from pipeline.phases.identity.verdicts import Verdicts, verdicts
from pipeline.phases.learning.estimate import Estimate, estimate
from pipeline.phases.learning.questions import questions
from pipeline.phases.learning.review import Review, review
from pipeline.phases.learning.sampling import random_numbers
from pipeline.phases.learning.suggest import Suggested, suggest
from pipeline.phases.learning.teach import Example, Taught, examples, featurize, teach
from pipeline.phases.matching.block import block, index
from pipeline.phases.matching.close import Closed, close
from pipeline.phases.matching.compare import compare, differences, prepare
from pipeline.phases.matching.constrain import constrain, constraints
from pipeline.phases.matching.edits import EditMatcher
from pipeline.phases.matching.judge import Judged, judge
from pipeline.phases.matching.read import read
from pipeline.phases.matching.tokens import correct, tokenize
from pipeline.phases.matching.understand import understand
from pipeline.phases.reporting.clusters import Showcase, showcase
from pipeline.phases.reporting.listings import Listings, listings
from pipeline.phases.reporting.survey import Survey, survey
from pipeline.phases.reporting.weigh import Weights, weigh
from pipeline.phases.tools.encode import encode
from pipeline.phases.tools.explain import Findings, explain
from pipeline.phases.tools.metrics import Measured, measure, read_truth
from pipeline.phases.tools.pairs import join, scored_pairs
from pipeline.phases.tools.profile import profile
from pipeline.planning.plan import Choice, Plan
from pipeline.protocols.outcomes import CountedTokens, InputTable, Outcome, Saved, Understanding
from pipeline.registry import installed

T = TypeVar("T", bound=Outcome)
PHASE_NAMES = {"Fit"}  # `phase` adds the others


def phase(declare: Callable[[Any], Call[T]]) -> cached_property[Phase[T]]:
    """Turn a method of a graph into a property that gives the phase of that name."""
    PHASE_NAMES.add(name := declare.__name__.title())

    @wraps(declare)
    def given_or_declared(graph: Any) -> Phase[T]:
        return graph.given.get(declare.__name__) or Phase(name, declare(graph), graph.plan)

    return cached_property(given_or_declared)


class Revision(NamedTuple):
    """A result has the `earlier` one's rows, but for those about some `records` and `entities`."""

    earlier: Graph
    records: Phase[Saved]
    entities: Phase[Entities]


@dataclass(frozen=True, eq=False)
class Graph:
    """The phases of one plan, as seen from one round of the matching."""

    plan: Plan
    run: str = ""  # the name of the run that holds the result folder
    roles: Sequence[Role] = field(default_factory=lambda: installed().of_kind("role"))
    previous_round: Graph | None = None
    teacher: Graph | None = None  # the last round of the method that the tuner learns from
    untuned: Graph | None = None  # the graph whose tuner gave this one its settings
    untaught: Graph | None = None  # the last round before the verdicts changed the scores
    # For a saved result: the phases that stand in for those declared here, and its plugins' models.
    given: Mapping[str, Phase[Any]] = field(default_factory=dict)
    models: Mapping[str, Fitted] = field(default_factory=dict)
    scope: Phase[Saved] | None = None  # the only records that are worked on
    revision: Revision | None = None

    # From files to tokens

    @phase
    def read(self) -> Call[InputTable]:
        plan, given = self.plan, self.plan.settings.for_reading()
        return Call(read, Inputs({}), plan.sources, given, plan.ids_to_keep, checks_input=True)

    @phase
    def understand(self) -> Call[Understanding]:
        given = self.plan.settings
        known = given.roles, given.entity, given.day_first
        return Call(understand, self.records, self.roles, *known, checks_input=True)

    @phase
    def constrain(self) -> Call[Saved]:
        work = self.understood
        plugins = [self.fitted(one, work, checks_input=True) for one in self.plan.constraints]
        return Call(constrain, work, plugins, checks_input=True)

    @phase
    def tokenize(self) -> Call[CountedTokens]:
        return Call(tokenize, self.understood, self.tokenizer)

    @phase
    def correct(self) -> Call[CountedTokens]:
        """The last corrector, which works on the tokens of a graph that has only the others."""
        *others, last = self.plan.correctors
        before = self._with_correctors(others)
        work = before.tokenized
        if issubclass(last.plugin_class, Corrector) and last.plugin_class.uses_candidates:
            work = work.plus(candidates=before.block)
        return Call(correct, work, self.fitted(last, work))

    # A round of matching

    @phase
    def index(self) -> Call[Saved]:
        return Call(index, self.tokenized, self.first_round.blocker)

    @phase
    def block(self) -> Call[Saved]:
        indexes = self._chosen("blocker").plugin_class.defines("index")
        work = self._round_of("blocker")._in_round.plus(indexed=self.index if indexes else None)
        return Call(block, work, self.blocker)

    @phase
    def prepare(self) -> Call[Saved]:
        """It comes before the comparator's `fit`, which may use the prepared records."""
        return Call(prepare, self.tokenized, Call(build, self._chosen("comparator")))

    @phase
    def compare(self) -> Call[Saved]:
        return Call(compare, self.to_compare, self.comparator)

    @phase
    def close(self) -> Call[Closed]:
        work = self._scored
        closure = self.fitted("closure", work)
        cannot_link = Call(constraints, [], self.rules, self.differences)
        return Call(close, work, closure, self._threshold, cannot_link)

    @phase
    def judge(self) -> Call[Judged]:
        work = replace(self._scored, rescores=self.rescores).plus(closed=self.close)
        return Call(judge, work, self.fitted("judge", work), self.close)

    @phase
    def tune(self) -> Call[Tuned]:
        assert self.plan.tuner is not None
        assert self.teacher is not None
        work = replace(self._with_correctors([]).tokenized, round=self.teacher.round)
        work = work.plus(candidates=self.teacher.block, clusters=self.teacher.judge)
        tuner, tried = self.fitted(self.plan.tuner, work), [one.code for one in self.plan.choices]
        return Call(tune, work, tuner, named_after=(work, tuner, tried))

    # Verdicts and lasting ids, for the clusters of the last round

    @phase
    def verdicts(self) -> Call[Verdicts]:
        given = self.plan.previous_with_verdicts, self.edit_judge, self.plan.workbook
        return Call(verdicts, self.tokenized, *given, checks_input=True)

    @phase
    def bind(self) -> Call[Bound]:
        return Call(bind, self._judged, self.constraints, self.plan.settings.threshold)

    @phase
    def entities(self) -> Call[Entities]:
        """A run that finds the previous result's clusters again hands on that result's ids.

        It also takes that result's `basis`, so that all later checkpoints keep their names.
        """
        plan, work = self.plan, self.finished
        named_after = work, plan.thresholds_for_edits, self.basis
        if repeated := plan.repeated(self.final_clusters.checkpoint.folder.name):
            return Call(repeat, work, repeated, named_after=named_after)
        if plan.previous is None:
            return Call(first_entities, work, plan.input_key, named_after=named_after)
        found = self.verdicts if plan.previous.has_verdicts else None
        given = plan.previous, plan.replaced, found, self.edit_judge, plan.input_key
        return Call(entities, work, *given, named_after=named_after)

    @phase
    def changes(self) -> Call[Changes]:
        return Call(changes, self.finished, self.entities, self.plan.saved is None)

    @phase
    def links(self) -> Call[Links]:
        return Call(links, self.finished, self.entities, self.decisions)

    # Questions, and learning from their answers

    @phase
    def featurize(self) -> Call[Saved]:
        return Call(featurize, self._judged, Call(build, self._chosen("learner")))

    @phase
    def examples(self) -> Call[Saved]:
        learner = Call(build, self._chosen("learner"))
        answers = self.decisions, self._remembered, self.plan.settings.threshold
        return Call(examples, self._judged, learner, self.featurize, *answers)

    @phase
    def teach(self) -> Call[Taught]:
        work = self._judged.plus(examples=self.examples)
        given = self.decisions, self.plan.settings.threshold
        return Call(teach, work, self.fitted("learner", work), self.featurize, *given)

    @phase
    def suggest(self) -> Call[Suggested]:
        plugins = installed().of_kind("constraint")
        ruled = {one.name: one.settings.get("columns", []) for one in self.plan.constraints}
        return Call(suggest, (self.untaught or self)._judged, plugins, self.decisions, ruled)

    @phase
    def draw(self) -> Call[Saved]:
        return Call(random_numbers, self.records)

    @phase
    def estimate(self) -> Call[Estimate]:
        unbound = self.judge, (self.untaught or self).compare
        given = self.decisions, self.plan.settings.threshold
        return Call(estimate, self.finished, self.draw, *unbound, *given)

    @phase
    def questions(self) -> Call[Saved]:
        given = self.decisions, self._unsure, self.plan.settings.threshold
        return Call(questions, self.finished, self.comparator, *given)

    @phase
    def review(self) -> Call[Review]:
        given = self.constraints, self._unsure, self.estimate, self.plan.settings.review_pairs
        return Call(review, self.finished, self.questions, *given)

    # Cleaning

    @phase
    def rate(self) -> Call[Rated]:
        return Call(rate, self.finished, self.entities, self.links, self.decisions)

    @phase
    def gather(self) -> Call[Saved]:
        return Call(gather, self.records, self.links, self.rate)

    @phase
    def tally(self) -> Call[Saved]:
        return Call(tally, self.tokenized, Call(build, self._chosen("mender")))

    @phase
    def mend(self) -> Call[Saved]:
        prepares = self._chosen("mender").plugin_class.defines("prepare")
        work = self.gathered.plus(prepared=self.tally if prepares else None)
        return Call(mend, work, self.fitted("mender", work))

    @phase
    def clean(self) -> Call[Saved]:
        return Call(clean, self.finished, self.mend)

    @phase
    def golden(self) -> Call[Golden]:
        work, given = self.gathered, self.plan.settings
        default = self.fitted("rule", work)
        rules = {column: self.fitted(rule, work) for column, rule in self.plan.rules.items()}
        conventions = given.day_first, given.decimal_comma
        return Call(golden, work, default, rules, self.mend, *conventions)

    @phase
    def conflicts(self) -> Call[Saved]:
        return Call(conflicts, self.gathered, self.mend, self.golden)

    # What the report shows

    @phase
    def survey(self) -> Call[Survey]:
        return Call(survey, self.finished, self.entities, self.rate, self.decisions)

    @phase
    def showcase(self) -> Call[Showcase]:
        given = self.entities, self.links, self.rate, self.golden, self.decisions
        return Call(showcase, self.finished, *given)

    @phase
    def listings(self) -> Call[Listings]:
        return Call(listings, self.finished, self.golden, self.mend, self.decisions)

    @phase
    def weigh(self) -> Call[Weights]:
        first, threshold = self.first_round, self.plan.settings.threshold
        return Call(weigh, first._scored, first.comparator, threshold, Call(LocalEngine, 0))

    # Metrics and the smaller tasks

    @phase
    def truth(self) -> Call[Saved]:
        trim_ids = self.plan.settings.layout == "lines"
        return Call(read_truth, self.records, self.plan.truth, trim_ids, checks_input=True)

    @phase
    def measure(self) -> Call[Measured]:
        return Call(measure, self.finished.plus(candidates=self.block), self.truth)

    @phase
    def pairs(self) -> Call[Saved]:
        return Call(scored_pairs, self.records.plus(scores=self.compare))

    @phase
    def describe(self) -> Call[Saved]:
        return Call(profile, self.records)

    @phase
    def search(self) -> Call[Saved]:
        """The pairs of the Join task."""
        work = replace(self.records, clean_sources=self.plan.settings.clean_sources)
        return Call(join, work, self.fitted("blocker", work), checks_input=True)

    @phase
    def filter(self) -> Call[Saved]:
        """The filters of Encode. No checkpoint may be named after a secret, so none is reused."""
        options: dict[str, Any] = {"named_after": [self.run], "checks_input": True}
        encoder = self.fitted("encoder", self.records, **options)
        return Call(encode, self.records, encoder, self.plan.encoded_columns, **options)

    def explanation(self, ids: str | list[str]) -> Call[Findings]:
        work = self.finished.plus(candidates=self.block)
        asked = self.constraints, ids, self.plan.settings.threshold
        return Call(explain, work, self.comparator, self.differences, *asked)

    def result_phases(self, cleans: bool) -> list[Phase[Outcome]]:
        """Return the last phases of a Link or, if it `cleans`, of a Wash."""
        phases: list[Phase[Outcome]] = []
        if self.untuned:
            phases.append(self.untuned.tune)
        if self.has_verdicts:
            phases.append(self.verdicts)
        phases += [self.judge, self.entities, self.changes, self.links]
        if self.decisions:
            phases += [self.suggest, self.estimate]
        if cleans:
            phases += [self.clean, self.golden, self.conflicts]
            phases += [self.review, self.survey, self.showcase, self.listings, self.weigh]
        if self.plan.truth:
            phases.append(self.measure)
        if self.plan.settings.pairs:
            phases.append(self.pairs)
        return phases

    def having(self, **phases: Phase[Any] | None) -> Self:
        """Return a graph in which these phases stand in for those of the same names."""
        given = {name: phase for name, phase in phases.items() if phase}
        return replace(self, given={**self.given, **given})

    # The life cycle of a plugin

    def fitted(self, plugin: str | Choice, work: Inputs, **options: Any) -> Call[Any]:
        """An argument that becomes the plugin, with the model from a Fit phase if it has a `fit`.

        `plugin` may be a kind, for the plan's choice of that kind. `options` are those of `Call`.
        """
        choice = self._chosen(plugin) if isinstance(plugin, str) else plugin
        if not choice.plugin_class.defines("fit"):
            return Call(build, choice)
        saved = self.models.get(choice.model_name(work.round))
        fitted = saved or Phase("Fit", Call(fit, work, choice, **options), self.plan)
        return Call(build, choice, fitted)

    @cached_property
    def blocker(self) -> Call[Any]:
        return self.fitted("blocker", self._round_of("blocker")._in_round)

    @cached_property
    def comparator(self) -> Call[Any]:
        return self.fitted("comparator", self.to_compare)

    @cached_property
    def tokenizer(self) -> Call[Any]:
        return self.fitted("tokenizer", self.understood)

    @property
    def differences(self) -> Call[Differences | None]:
        return Call(differences, self.first_round.to_compare, self.first_round.comparator)

    @property
    def edit_judge(self) -> Call[EditMatcher]:
        plugins = self.tokenizer, self.first_round.comparator
        return Call(EditMatcher, *plugins, *self.plan.thresholds_for_edits)

    def _chosen(self, kind: str) -> Choice:
        return self.plan.plugins[kind]

    # What a `Work` holds at each point of the run

    @property
    def records(self) -> Inputs:
        return Inputs({"records": self.read})

    @property
    def understood(self) -> Inputs:
        return self.records.plus(roles=self.understand)

    @property
    def tokens(self) -> Phase[CountedTokens]:
        return self.correct if self.plan.correctors else self.tokenize

    @property
    def tokenized(self) -> Inputs:
        work = self.understood.plus(tokens=self.tokens, scope=self.scope)
        return replace(work, clean_sources=self.plan.settings.clean_sources)

    @property
    def _in_round(self) -> Inputs:
        if (last := self.previous_round) is None:
            return self.tokenized
        work = self.tokenized.plus(scores=last.compare, clusters=last.judge)
        return replace(work, round=self.round)

    @property
    def to_look_up(self) -> Inputs:
        return self.tokenized.plus(indexed=self.index, prepared=self._prepared)

    @property
    def to_compare(self) -> Inputs:
        graph = self._round_of("blocker", "comparator")
        return graph._in_round.plus(candidates=self.block, prepared=self._prepared)

    @property
    def _scored(self) -> Inputs:
        return self._in_round.plus(scores=self.compare, prepared=self._prepared)

    @property
    def _judged(self) -> Inputs:
        return self._in_round.plus(scores=self.compare, clusters=self.judge)

    @property
    def finished(self) -> Inputs:
        return self._judged.plus(clusters=self.final_clusters)

    @property
    def gathered(self) -> Inputs:
        return self.finished.plus(members=self.gather)

    @property
    def _prepared(self) -> Phase[Saved] | None:
        prepares = self._chosen("comparator").plugin_class.defines("prepare")
        return self.prepare if prepares else None

    # Rounds

    @cached_property
    def round(self) -> int:
        return self.previous_round.round + 1 if self.previous_round else 1

    @cached_property
    def first_round(self) -> Graph:
        return self.previous_round.first_round if self.previous_round else self

    @cached_property
    def next_round(self) -> Self:
        return replace(self, previous_round=self)

    @property
    def _threshold(self) -> float | None:
        if self.previous_round:
            return self.previous_round.judge.outcome().next_threshold
        return self.plan.settings.threshold

    @property
    def rescores(self) -> bool:
        """The scores that the learner has adjusted are final."""
        return self.untaught is None and self._adapts("blocker", "comparator")

    def _round_of(self, *kinds: str) -> Graph:
        """A blocker or comparator that does not adapt runs in the first round only."""
        return self if self._adapts(*kinds) else self.first_round

    def _adapts(self, *kinds: str) -> bool:
        return any(self._chosen(kind).plugin_class.adapts for kind in kinds)

    def _with_correctors(self, correctors: list[Choice]) -> Graph:
        plan = self.plan.model_copy(update={"correctors": correctors})
        return Graph(plan, self.run, self.roles, given=self.given, models=self.models)

    # What the user and earlier results add

    @property
    def asked(self) -> Plan:
        """The plan as the user gave it, before any tuning."""
        return (self.untuned or self).plan

    @property
    def has_verdicts(self) -> bool:
        return bool(self.plan.workbook or self.plan.previous_with_verdicts)

    @cached_property
    def decisions(self) -> list[Decision]:
        """The verdicts as pairs of records. Checkpoints are named after these, not their files."""
        return self.verdicts.outcome().decisions if self.has_verdicts else []

    @property
    def _remembered(self) -> list[tuple[bool, Example]]:
        return self.verdicts.outcome().remembered() if self.has_verdicts else []

    @property
    def _unsure(self) -> list[tuple[int, int]]:
        return self.verdicts.outcome().unsure() if self.has_verdicts else []

    @property
    def can_learn(self) -> bool:
        return "learner" in self.plan.plugins and bool(self.decisions or self._remembered)

    @property
    def rules(self) -> Phase[Saved] | None:
        return self.constrain if self.plan.constraints else None

    @property
    def constraints(self) -> Call[Constraints]:
        """All that the user has said must, or must not, be linked."""
        return Call(constraints, self.decisions, self.rules)

    @property
    def final_clusters(self) -> Phase[Saved]:
        return self.bind if self.decisions or self.rules else self.judge

    @property
    def basis(self) -> str | None:
        return self.plan.basis(self.final_clusters.checkpoint.folder.name)
