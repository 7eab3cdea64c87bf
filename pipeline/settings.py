"""The settings of a run, and how flags, a config file, a parameter file and a method combine."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from pipeline.errors import Mistake, suggest
from pipeline.history import parse_limits
from pipeline.protocols.plugin import meaning_of
from pipeline.protocols.roles import Entity
from pipeline.registry import Registry

Layer = Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)
ENGINES = ("spark", "hadoop")
SINGLE_KINDS = ("tokenizer", "blocker", "comparator", "closure", "judge", "mender", "rule")
EDIT_THRESHOLD = "edit_threshold"  # a method may have one, but it is no setting of a run
READING = {
    "layout",
    "delimiter",
    "header",
    "quotes",
    "sheet",
    "table",
    "select",
    "encoding",
    "same_columns",
    "id_column",
    "source_column",
    "ignore_columns",
}
# The settings that, with the plugins, decide the tables of records that have been read.
DECIDING = {
    "clean_sources",
    "day_first",
    "decimal_comma",
    "entity",
    "roles",
    "threshold",
    "review_pairs",
}
CLEANING = {"mender": "slips", "rule": "agreement"}  # for any method that names none


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _comma_separated(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, coerce_numbers_to_str=True
    )


class SparkSettings(_Strict):
    # An @ would follow a password, except in a Spark Connect parameter or in a file's name.
    master: str | None = Field(default=None, pattern=r"^([^@]*$|sc://[^@]*;|\$\{file:)")
    conf: dict[str, str] = {}


class HadoopSettings(_Strict):
    conf: dict[str, str] = {}
    env: dict[str, str] = {}
    python: str | None = None
    streaming_jar: str | None = None
    tasks: int = Field(default=64, ge=1)
    tmp_dir: str | None = Field(default=None, pattern="^[^@]*$")


class RunSettings(_Strict):
    """The settings that belong to no plugin. docs/settings.md explains each."""

    data: Annotated[list[str] | dict[str, str], BeforeValidator(_listed)] = []
    table: str | None = None
    select: str | None = None
    add: Annotated[list[str] | dict[str, str], BeforeValidator(_listed)] = []
    remove: Annotated[list[str] | dict[str, str], BeforeValidator(_listed)] = []
    out: str | None = None
    write_to: str | None = None
    prefix: str = "washed_"
    layout: Literal["table", "lines"] = "table"
    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    id_column: str | None = None
    source_column: str | None = None
    clean_sources: bool = False
    ignore_columns: Annotated[list[str], BeforeValidator(_comma_separated)] = []
    same_columns: dict[str, str | None] = {}
    day_first: bool | None = None
    decimal_comma: bool | None = None
    entity: Entity | None = None
    roles: dict[str, str] = {}
    truth: str | None = None
    verdicts: str | None = None
    previous: str | None = None
    fresh: bool = False
    format: str = "csv"
    workbook: bool | None = None
    review_pairs: int = Field(default=200, ge=0, le=1_000_000)
    pairs: bool = False
    fail_if: str | None = None
    link_index: Literal["ids", "tokens"] | None = None
    method: str = "auto"
    threshold: float = Field(default=0.5, gt=0, le=1)
    backend: Literal["local", "spark", "hadoop"] = "local"
    memory: ByteSize = Field(default=ByteSize(4 * 10**9), ge=10**6)
    parts: int | None = Field(default=None, ge=1, le=100_000)
    rows_per_file: int = Field(default=20_000_000, ge=1)
    spark: SparkSettings = SparkSettings()
    hadoop: HadoopSettings = HadoopSettings()

    @property
    def columns_with_the_role_of_ids(self) -> list[str]:
        return [column for column, role in self.roles.items() if role == "id"]

    def for_reading(self) -> "RunSettings":
        """Return only the settings that decide how the files are read."""
        ids = [] if self.id_column else self.columns_with_the_role_of_ids
        return RunSettings(**self.model_dump(include=READING), roles=dict.fromkeys(ids, "id"))

    def for_reading_alone(self) -> "RunSettings":
        """Like `for_reading`, for a table whose columns are matched with another's afterwards."""
        return self.for_reading().model_copy(update={"ignore_columns": [], "same_columns": {}})

    @field_validator("entity", mode="before")
    @classmethod
    def _either_spelling(cls, value: object) -> object:
        return "organisation" if value == "organization" else value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", r"\t") else value
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError("it should be one character, or the word tab")
        return value

    @field_validator("fail_if")
    @classmethod
    def _known_limits(cls, value: str | None) -> str | None:
        parse_limits(value)
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError("it should be an encoding such as utf-8 or windows-1251") from None
        return value


def validated(model: type[Model], values: Layer, owner: str, also: Sequence[str] = ()) -> Model:
    """The values as a model, or a message about the first that does not fit."""
    try:
        return model.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
    name = str(error["loc"][0]) if error["loc"] else None
    reason = error["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
    if name is None:
        raise Mistake(f"The settings of {owner} do not agree: {reason}.")
    if name not in model.model_fields:
        known = [*model.model_fields, *also]
        raise Mistake(f"{name!r} is not a setting of {owner}. {suggest(name, known)}")
    if model is RunSettings and name in ENGINES:  # the value may be secret, so it is not shown
        raise Mistake(f"The setting {'.'.join(map(str, error['loc']))} is not valid: {reason}.")
    if error["type"] == "missing":
        raise Mistake(f"The setting {name} of {owner} is required.")
    meaning = meaning_of(model, name)
    name = ".".join(str(key) for key in error["loc"] if "[" not in str(key))
    message = f"The setting {name} of {owner} cannot be {str(error['input'])!r}: {reason}"
    message += "" if message.endswith((".", "?")) else "."
    raise Mistake(f"{message}\n{name}: {meaning}" if meaning else message)


def with_method(layers: Sequence[Layer], registry: Registry) -> list[Layer]:
    """The layers, weakest first, on top of their method.

    A layer that is written for another method, such as an old settings.yaml, loses its plugins.
    """
    method = next((str(layer["method"]) for layer in reversed(layers) if "method" in layer), "auto")
    chosen = {key: value for key, value in registry.method(method).items() if key != EDIT_THRESHOLD}
    return [
        chosen,
        {kind: name for kind, name in CLEANING.items() if kind not in chosen},
        *(
            {
                key: layer[key]
                for key in layer
                if layer.get("method", method) == method or key not in chosen
            }
            for layer in layers
        ),
    ]


def tuner_name(layers: Sequence[Layer]) -> str | None:
    """The method's tuner, unless another layer has already made one of the method's choices."""
    method, *others = layers
    decided = any(key in method for layer in others for key in layer)
    return None if decided else method.get("tuner")


def run_settings(layers: Sequence[Layer]) -> RunSettings:
    plugin_keys = [
        *SINGLE_KINDS,
        "correctors",
        "rules",
        "constraints",
        "learner",
        "tuner",
        "encoder",
    ]
    merged = {key: value for layer in layers for key, value in layer.items()}
    for name in (*ENGINES, "roles"):
        sections = [layer[name] for layer in layers if name in layer]
        if all(isinstance(section, Mapping) for section in sections):
            merged[name] = {key: value for section in sections for key, value in section.items()}
    for layer in layers:  # A table overrules an earlier query, and a query an earlier table.
        if layer.get("table") or layer.get("select"):
            merged |= {"table": layer.get("table"), "select": layer.get("select")}
    if merged.get("table") and merged.get("select"):
        raise Mistake("--table and --select both say what to read. Leave out one of them.")
    own = {key: value for key, value in merged.items() if key not in plugin_keys}
    return validated(RunSettings, own, "the run", also=plugin_keys)


def optional_kinds(layers: Sequence[Layer]) -> list[str]:
    """Return those kinds that a run can do without, and that the last word on them asks for."""
    merged = {key: value for layer in layers for key, value in layer.items()}
    return [kind for kind in ("learner", "encoder") if merged.get(kind) not in (None, "none")]


def single_choice(kind: str, layers: Sequence[Layer], registry: Registry) -> tuple[str, Layer]:
    """The name and settings of the one plugin of a kind.

    A plugin that replaces another keeps the settings that both have, so that trying a different
    comparator does not lose the stop words of a parameter file.
    """
    name, mentions = "", []
    for layer in layers:
        if kind in layer and (kind in SINGLE_KINDS or layer[kind] not in (None, "none")):
            name, settings = _mention(kind, layer[kind], default=name)
            mentions.append((name, settings))

    def fields(plugin: str) -> Collection[str]:
        return registry.entry(kind, plugin).plugin.settings_class().model_fields

    # One that neither has is kept too, so that it is refused.
    return name, {
        key: value
        for owner, settings in mentions
        for key, value in settings.items()
        if key in fields(name) or owner == name or key not in fields(owner)
    }


def corrector_choices(layers: Sequence[Layer]) -> list[tuple[str, Layer]]:
    """The last list decides which correctors run. Each keeps what earlier lists set for it."""
    chosen: list[tuple[str, Layer]] = []
    for layer in layers:
        if "correctors" in layer:
            listed = _comma_separated(layer["correctors"] or [])
            listed = listed if isinstance(listed, list) else [listed]
            mentions = [_mention("corrector", item, default="") for item in listed]
            chosen = [(name, {**dict(chosen).get(name, {}), **new}) for name, new in mentions]
    return chosen


def rule_choices(layers: Sequence[Layer]) -> dict[str, tuple[str, Layer]]:
    """The rule of each column that has its own."""
    chosen: dict[str, tuple[str, Layer]] = {}
    for rules in (layer["rules"] or {} for layer in layers if "rules" in layer):
        if not isinstance(rules, Mapping):
            raise Mistake(
                "The setting rules maps columns to rules, as in `rules: {name: longest}`."
            )
        chosen |= {str(column): _mention("rule", rule, "") for column, rule in rules.items()}
    return chosen


def constraint_choices(layers: Sequence[Layer]) -> dict[str, Layer]:
    """Return the settings of each constraint by its name. A list stands for its `columns`."""
    chosen: dict[str, Layer] = {}
    for constraints in (layer["constraints"] or {} for layer in layers if "constraints" in layer):
        if not isinstance(constraints, Mapping):
            raise Mistake(
                "The setting constraints is a mapping, as in "
                "`constraints: {never_if_different: [Birthdate]}`."
            )
        for name, given in constraints.items():
            is_whole = isinstance(given, Mapping) or given is None
            chosen[str(name)] = given or {} if is_whole else {"columns": _listed(given)}
    return chosen


def _mention(kind: str, value: object, default: str) -> tuple[str, Layer]:
    if isinstance(value, str):
        return value, {}
    if not isinstance(value, Mapping):
        raise Mistake(f"A {kind} is a name, or a mapping of `name` and settings, not {value!r}.")
    return str(value.get("name", default)), {key: value[key] for key in value if key != "name"}
