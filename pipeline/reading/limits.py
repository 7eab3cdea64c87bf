"""Limits far above real use, so that a damaged or hostile file is refused quickly."""

from pipeline.errors import Mistake
from pipeline.storage.location import Location

LONGEST_LINE = 2**26
MOST_COLUMNS = 5_000
ALWAYS_UNPACKED, MOST_GROWTH = 2**29, 200


def check_unpacked(location: Location, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MOST_GROWTH * packed):
        raise Mistake(
            f"{location} unpacks to over {MOST_GROWTH} times its size. "
            "If that is as it should be, save it as plain CSV."
        )


def check_columns(location: Location, count: int) -> None:
    if count > MOST_COLUMNS:
        raise Mistake(f"{location} has over {MOST_COLUMNS:,} columns. Keep those that matter.")
