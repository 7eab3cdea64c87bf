"""The checksums in the names of a data set's files."""

from typing import Any

import xxhash

from pipeline.flow.cache import verified_stamps
from pipeline.storage.location import Location


def checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(memoryview(content))


def is_intact(file: Location, content: Any) -> bool:
    """Whether a file has the checksum in its name. A local one is checked only if it changed."""
    verified = verified_stamps(file.parent)
    if file.is_local and verified.get(file.name) == file.stamp:
        return True
    is_right = file.name.endswith(f"_{checksum(content)}.arrow")
    if is_right and file.is_local:
        verified[file.name] = file.stamp
    return is_right
