"""A run, fully decided: every setting, every plugin, and the content of every file it reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from pipeline.errors import Mistake
from pipeline.fingerprints import class_fingerprint, core_fingerprint, fingerprint
from pipeline.planning.config import read_config
from pipeline.planning.continuing import (
    check_can_continue,
    inherited_settings,
    result_to_continue,
    saved_sources,
)
from pipeline.planning.digests import digests_of
from pipeline.planning.parms import read_parms
from pipeline.planning.secrets import by_reference, referenced_files
from pipeline.protocols.plugin import Plugin, Settings
from pipeline.reading.ids import is_plain_id
from pipeline.reading.snapshots import Snapshots
from pipeline.reading.sources import Source, existing_file, find_sources, require_database, stem
from pipeline.registry import Entry, installed
from pipeline.settings import (
    DECIDING,
    EDIT_THRESHOLD,
    SINGLE_KINDS,
    Layer,
    RunSettings,
    constraint_choices,
    corrector_choices,
    optional_kinds,
    rule_choices,
    run_settings,
    single_choice,
    tuner_name,
    validated,
    with_method,
)
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES, ResultFolder
from pipeline.workspace.previous_run import PreviousRun, read_previous_run
from pipeline.workspace.saved_model import SavedResult


class Choice(BaseModel, frozen=True):
    """A plugin with its settings, and all that tells one version of it from another."""

    plugin_class: type[Plugin] = Field(exclude=True)
    kind: str
    name: str
    settings: dict[str, Any]
    package: str
    version: str
    code: str
    files: list[Location]  # those that its settings name

    @classmethod
    def of(cls, entry: Entry, settings: Settings) -> Self:
        return cls(
            plugin_class=entry.plugin,
            kind=entry.plugin.kind,
            name=entry.plugin.name,
            settings=settings.model_dump(mode="json"),
            **identity(entry),
            files=[Location.of(path) for path in _paths(settings.model_dump())],
        )

    def model_name(self, round: int) -> str:
        """Name what the plugin's `fit` gives in a round, among a result's saved models."""
        return f"{self.kind} {self.name} {fingerprint(self.settings)} {round}"

    def build(self, model: Any = None) -> Any:
        """Return the plugin, with what its `fit` gave."""
        settings = self.plugin_class.settings_class().model_validate(self.settings)
        return self.plugin_class(settings, model)


class Plan(BaseModel, frozen=True):
    settings: RunSettings
    out: Location
    sources: list[Source]
    truth: Location | None
    plugins: dict[str, Choice]
    correctors: list[Choice]
    rules: dict[str, Choice]
    constraints: list[Choice]
    role_packages: list[Choice]  # one role of each, which stands for its code
    tuner: Choice | None
    writer: Choice
    workbook: Location | None
    previous: PreviousRun | None
    replaced: PreviousRun | None  # what `out` holds besides, whose verdicts still stand
    kept_ids: list[str | None] | None  # the previous run's id columns, which are kept
    files: list[Location] = Field(exclude=True)  # all that are read, but for entities.parquet
    digests: dict[str, str]  # of those files, by address
    encoded_columns: list[str] = []  # for the Encode task
    also_shown: list[Location] = Field(default=[], exclude=True)  # other files that it draws on
    # For a run that starts from a result's own records:
    saved: SavedResult | None = Field(default=None, exclude=True)
    additions: list[Source] = Field(default=[], exclude=True)  # empty if they are in already
    removals: list[Source] = Field(default=[], exclude=True)
    change: str | None = None  # a hash of those files, or of the last ones that changed it

    @property
    def key(self) -> str:
        """Equal for two runs only if they would write the same results."""
        ignored = {"out", "replaced"}
        if self.previous is None or self.previous.location.parent == self.out:
            ignored.add("previous")  # each run replaces it
        if self.saved:
            ignored.add("kept_ids")
        return fingerprint(self.model_dump(mode="json", exclude=ignored), self.input_key)

    @property
    def recipe(self) -> str:
        """Equal for two runs only if they would fit the same model and make the same tables."""
        plugins = [
            choice.model_dump(exclude={"files"}) for choice in self.choices + self.role_packages
        ]
        files = [self.digests[file.address] for choice in self.choices for file in choice.files]
        settings = self.settings.model_dump(mode="json", include=DECIDING)
        return fingerprint(core_fingerprint(), plugins, files, list(self.rules), settings)

    @property
    def input_key(self) -> str:
        if self.saved:
            key = self.saved.model.input_key
            return fingerprint(key, self.change) if self.additions or self.removals else key
        return fingerprint(
            [self.digests[file.address] for one in self.sources for file in one.files]
        )

    @property
    def ids_to_keep(self) -> list[str | None] | None:
        """The previous result's id columns, unless the user's settings choose the ids."""
        given = self.settings.for_reading()
        return None if given.id_column or given.roles else self.kept_ids

    @property
    def previous_runs(self) -> list[PreviousRun]:
        return [previous for previous in (self.previous, self.replaced) if previous]

    @property
    def previous_with_verdicts(self) -> list[PreviousRun]:
        return [previous for previous in self.previous_runs if previous.has_verdicts]

    def check_unchanged(self, files: Iterable[Location]) -> None:
        for file in files:
            if file.digest() != self.digests[file.address]:
                raise Mistake(f"{file} changed during the run. Run again when it is finished.")

    def using(self, *plugins: Plugin) -> Self:
        """Return the plan with these plugins, which need not be installed."""
        plan = self
        for plugin in plugins:
            choice = Choice.of(Entry(type(plugin), package="", version=""), plugin.settings)
            changes: dict[str, Any] = {"plugins": plan.plugins | {plugin.kind: choice}}
            if plugin.kind in ("corrector", "constraint"):
                changes = {f"{plugin.kind}s": [choice]}
            elif plugin.kind == "tuner":
                changes = {"tuner": choice}
            plan = plan.model_copy(update=changes)
        return plan

    def repeated(self, clusters: str) -> PreviousRun | None:
        """Return the earlier result that was made from the checkpoint `clusters`, if any."""
        previous, replaced = self.previous, self.replaced
        if previous and replaced and replaced != previous:
            previous = replaced if (replaced.basis or "").startswith(previous.name) else None
        return previous if previous and previous.clusters == clusters else None

    def basis(self, clusters: str) -> str | None:
        """Name the results that the entity ids come from. A repeat has those of its first run."""
        if repeated := self.repeated(clusters):
            return repeated.basis
        return " ".join(previous.name for previous in self.previous_runs) or None

    @property
    def thresholds_for_edits(self) -> tuple[float, float]:
        """The scores at which an edited record is still the same one, without and with its id.

        They are the method's own, so that trying another threshold costs no id and no verdict.
        """
        method, given = installed().method(self.settings.method), self.settings.threshold
        if method.get("comparator") != self.plugins["comparator"].name:
            return given, given
        own = method.get("threshold", given)
        return own, method.get(EDIT_THRESHOLD, own)

    @property
    def folder(self) -> ResultFolder:
        return ResultFolder(self.out, self.digests, self.also_shown)

    @property
    def choices(self) -> list[Choice]:
        return [*self.plugins.values(), *self.correctors, *self.rules.values(), *self.constraints]


def make_plan(
    *flags: Layer,
    defaults: Layer | None = None,
    config: str | None = None,
    parms: str | None = None,
    suffix: str = "washed",
    snapshots: Snapshots | None = None,
    continues: bool = False,
) -> Plan:
    """Combine and check what the user asked for. Nothing is written.

    A task that `continues` starts from the result in `out` if it is given no input, or rows to add.
    """
    file = existing_file(config, "config file") if config else None
    # A result's settings.yaml may be replaced, so nothing can refer to it. It holds no secrets.
    lasting = file if file and not ResultFolder(file.parent).is_ours() else None
    configured = by_reference(read_config(file), lasting) if file else {}
    parms = parms or configured.get("parms")
    parms_file = existing_file(str(parms), "parameter file") if parms else None
    original = read_parms(parms_file) if parms_file else {}
    configured.pop("parms", None)
    given = [original, configured, *(by_reference(layer, None) for layer in flags)]
    saved = result_to_continue(given) if continues else None
    layers = with_method(
        [defaults or (inherited_settings(saved) if saved else {}), *given], installed()
    )

    settings = run_settings(layers)
    where = settings.table, settings.select, snapshots
    additions, removals = (
        find_sources(one, *where) if one else [] for one in (settings.add, settings.remove)
    )
    if saved:
        check_can_continue(settings, saved)
    elif additions or removals:
        raise Mistake("Only Wash and Link take add and remove.")
    sources = saved_sources(saved) if saved else find_sources(settings.data, *where)
    if any(layer.get("table") or layer.get("select") for layer in flags):
        require_database(sources + additions + removals)
    if settings.clean_sources and len(sources) == 1 and not settings.source_column:
        raise Mistake(
            "--clean-sources needs several sources. Name more files, or a --source-column."
        )
    truth = existing_file(settings.truth, "truth file") if settings.truth else None
    workbook = existing_file(settings.verdicts, "verdicts file") if settings.verdicts else None
    kinds = [*SINGLE_KINDS, *optional_kinds(layers)]
    plugins = {kind: choose(kind, *single_choice(kind, layers, installed())) for kind in kinds}
    correctors = [choose("corrector", *choice) for choice in corrector_choices(layers)]
    rules = {column: choose("rule", *choice) for column, choice in rule_choices(layers).items()}
    constraints = [choose("constraint", *one) for one in sorted(constraint_choices(layers).items())]
    chosen = [*plugins.values(), *correctors, *rules.values(), *constraints]

    files = [file for source in sources + additions + removals for file in source.files]
    files += filter(None, [truth, workbook, parms_file])
    files += [file for one in chosen for file in one.files]
    files += referenced_files(settings.model_dump())
    addresses = {source.name: source.location.address for source in sources}
    absolute = {
        "data": addresses if isinstance(settings.data, dict) else list(addresses.values()),
        "truth": truth and truth.address,
        "verdicts": workbook and workbook.address,
        "out": None,
    }
    out = Location.of(settings.out or f"{stem(sources[0].location)}-{suffix}")
    replaces_another = settings.previous and (out / ENTITIES).exists()
    plan = Plan(
        settings=settings.model_copy(update=absolute),
        out=out,
        sources=sources,
        truth=truth,
        plugins=plugins,
        correctors=correctors,
        rules=rules,
        constraints=constraints,
        role_packages=_role_packages(),
        tuner=choose("tuner", tuner, {}) if (tuner := tuner_name(layers)) else None,
        writer=choose("writer", settings.format, {}),
        workbook=workbook,
        previous=_previous_run(settings, out),
        replaced=read_previous_run(out) if replaces_another else None,
        kept_ids=None,
        files=files,
        digests=digests_of(files, settings.backend, out),
    )
    if saved:
        return _continuing(plan, saved, additions, removals)
    return plan.model_copy(update={"kept_ids": _kept_ids(plan)})


def _continuing(
    plan: Plan, saved: SavedResult, additions: list[Source], removals: list[Source]
) -> Plan:
    """The same command again finds that its change is the result's last, and applies nothing."""
    change = saved.model.last_change
    if additions or removals:
        lists = additions, removals
        change = fingerprint(
            [[(s.name, [plan.digests[f.address] for f in s.files]) for s in one] for one in lists]
        )
    pending = (
        {"additions": additions, "removals": removals} if change != saved.model.last_change else {}
    )
    return plan.model_copy(
        update={"saved": saved, "also_shown": [saved.run.location], "change": change, **pending}
    )


def _kept_ids(plan: Plan) -> list[str | None] | None:
    """Return the previous run's id columns. A repeat keeps that run's choice, to reuse its work."""
    summary = plan.previous and ResultFolder(plan.previous.location.parent).summary()
    if not summary or plan.settings.id_column or "id_columns" not in summary:
        return None
    if summary["input"] == plan.input_key and "kept_id_columns" in summary:
        return summary["kept_id_columns"]  # type: ignore[no-any-return]
    columns = list(dict.fromkeys(summary["id_columns"].values()))
    return None if all(map(is_plain_id, columns)) else columns


def _previous_run(settings: RunSettings, out: Location) -> PreviousRun | None:
    if settings.previous is None:
        return None if settings.fresh else read_previous_run(out)
    if settings.fresh:
        raise Mistake("--fresh starts without a previous result. Leave out --previous or --fresh.")
    if (previous := read_previous_run(Location.of(settings.previous))) is None:
        raise Mistake(f"{settings.previous} holds no result. Give --previous the --out of a Wash.")
    return previous


def _role_packages() -> list[Choice]:
    roles = (entry for entry in installed().entries if entry.plugin.kind == "role")
    one_of_each = {entry.plugin.__module__.partition(".")[0]: entry.plugin for entry in roles}
    return [choose("role", plugin.name, {}) for plugin in one_of_each.values()]


def choose(kind: str, name: str, values: Layer) -> Choice:
    entry = installed().entry(kind, name)
    settings = validated(entry.plugin.settings_class(), values, f"the {kind} {name!r}")
    return Choice.of(entry, settings)


def identity(entry: Entry) -> dict[str, str]:
    version = f"{entry.version} {entry.plugin.version}".strip()
    return {"package": entry.package, "version": version, "code": class_fingerprint(entry.plugin)}


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path) and value.is_file():
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)
