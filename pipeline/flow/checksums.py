"""The checksums in the names of a data set's files."""

from typing import Any

import xxhash

from pipeline.storage.location import Location

MOST_REMEMBERED = 2**16
# The checksums and stamps of local files that were right. A file's hard links share its stamp.
verified: set[tuple[str, str]] = set()


def checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(memoryview(content))


def is_intact(file: Location, content: Any) -> bool:
    """Whether a file has the checksum in its name. A local one is checked only if it changed."""
    if file.is_local and is_verified(file):
        return True
    is_right = checksum(content) == _claimed(file)
    if is_right and file.is_local:
        note_as_verified(file)
    return is_right


def is_verified(file: Location) -> bool:
    return (_claimed(file), file.stamp) in verified


def note_as_verified(file: Location) -> None:
    if len(verified) >= MOST_REMEMBERED:
        verified.clear()
    verified.add((_claimed(file), file.stamp))


def _claimed(file: Location) -> str:
    return file.name.removesuffix(".arrow").rpartition("_")[2]
