"""What a result keeps beside its records, so that rows can be added to it or looked up in it."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from pipeline.errors import Mistake
from pipeline.storage.location import Location
from pipeline.workspace.previous_run import PreviousRun, read_previous_run


class SavedModel(BaseModel, frozen=True):
    """It is JSON in the metadata of entities.parquet, so it is replaced with the records."""

    settings: dict[str, Any]  # as a config file would give them
    sources: dict[str, str]  # the address of each source of the first input, by its name
    input_key: str
    table: dict[str, Any]  # the fields of an `InputTable`
    understanding: dict[str, Any]  # those of an `Understanding`
    models: dict[str, Any]  # what each plugin's `fit` gave in each round
    fitted_size: int  # the number of records that those were fitted to
    changed_since: int  # how many have been added or removed since then
    additions: list[str]  # the digests of the files that have been added
    last_change: str | None  # a hash of the files of the last --add and --remove
    code: str  # a hash of the release that wrote it
    recipe: str  # a hash of that, of the plugins, and of the settings that decide the tables
    checkpoints: list[dict[str, str]]  # by phase: before the verdicts taught anything, and after


@dataclass(frozen=True)
class SavedResult:
    run: PreviousRun
    model: SavedModel

    @property
    def folder(self) -> Location:
        return self.run.location.parent


def read_saved_result(folder: Location) -> SavedResult:
    if (run := read_previous_run(folder)) is None:
        raise Mistake(f"{folder} holds no result. Wash a file into it first, with --data.")
    if (model := run.saved_model()) is None:
        raise Mistake(
            f"{folder} was written by an earlier release, which kept no records.\n"
            "Wash its input into it once more, with --data. Its entity ids and verdicts will stay."
        )
    return SavedResult(run, SavedModel.model_validate_json(model))


def has_saved_result(folder: Location) -> bool:
    run = read_previous_run(folder)
    return run is not None and run.saved_model() is not None
