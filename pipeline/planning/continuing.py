"""Runs that start from the records of a saved result, and not from files."""

from collections.abc import Sequence

from pipeline.errors import Mistake
from pipeline.reading.sources import Source
from pipeline.settings import Layer, RunSettings
from pipeline.storage.location import Location
from pipeline.workspace.saved_model import SavedResult, has_saved_result, read_saved_result

OF_ONE_FILE = ("delimiter", "header", "quotes", "sheet", "encoding")


def result_to_continue(layers: Sequence[Layer]) -> SavedResult | None:
    """Return the result in `out`, if the settings change its rows or name no other input."""
    given = {key: value for layer in layers for key, value in layer.items() if value}
    is_change = "add" in given or "remove" in given
    if "out" not in given:
        if is_change:
            raise Mistake("--add and --remove change a result. Name its folder with --out.")
        return None
    out = Location.of(str(given["out"]))
    if is_change or ("data" not in given and has_saved_result(out)):
        return read_saved_result(out)
    return None


def inherited_settings(saved: SavedResult) -> Layer:
    """Return the result's settings. How another file is written is found out afresh."""
    settings = saved.model.settings
    if settings["layout"] == "lines":  # Nothing is found out about such a file.
        return settings
    return {key: value for key, value in settings.items() if key not in OF_ONE_FILE}


def saved_sources(saved: SavedResult) -> list[Source]:
    """Return the sources of the first input. Their files are not read again."""
    return [Source(name, Location(address), ()) for name, address in saved.model.sources.items()]


def check_can_continue(settings: RunSettings, saved: SavedResult) -> None:
    """Refuse the settings that only a run on files could follow."""
    table, cure = saved.model.table, "Leave it out, or wash the whole input with --data."
    ignores_evidence = not {*settings.ignore_columns}.isdisjoint(table["columns"])
    has_other_ids = settings.id_column not in (
        saved.model.settings["id_column"],
        *table["id_columns"].values(),
    )
    refused = {
        "--previous": settings.previous,
        "--fresh": settings.fresh,
        "--ignore-columns": ignores_evidence,
        "--source-column": settings.source_column != table["source_column"],
        "--id-column": has_other_ids and not (settings.add or settings.remove),
    }
    if flag := next((flag for flag, is_given in refused.items() if is_given), None):
        raise Mistake(f"{flag} cannot apply to the records that {saved.folder} keeps. {cure}")
