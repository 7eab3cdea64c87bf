"""Opens the single table in a `.zip` file."""

import posixpath
import zipfile
from dataclasses import dataclass
from typing import BinaryIO, cast

from pipeline.errors import Mistake, as_mistake
from pipeline.reading.limits import check_unpacked
from pipeline.storage.location import Location
from pipeline.workspace.folder import LITTER


@dataclass(frozen=True)
class _Member(Location):
    """A file to be read from the archive at this address."""

    path: str

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.path})"

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def open(self) -> BinaryIO:
        return self.open_seekable()

    def open_seekable(self) -> BinaryIO:
        return cast(BinaryIO, zipfile.ZipFile(super().open_seekable()).open(self.path))


def unzipped(location: Location) -> Location:
    """Return the file inside a `.zip`. Any other location is returned as it is."""
    if not location.name.lower().endswith(".zip"):
        return location
    damaged = f"{location} is damaged or has a password. Unpack it yourself."
    # A password or an unknown method of compression raises RuntimeError.
    with as_mistake(damaged, zipfile.BadZipFile, RuntimeError), location.open_seekable() as file:
        archive = zipfile.ZipFile(file)
        entries = [entry for entry in archive.infolist() if _is_content(entry)]
        if (count := len(entries)) != 1:
            raise Mistake(
                f"{location} holds {count} files. Unpack it, and name the tables to read."
            )
        check_unpacked(location, location.size or 0, entries[0].file_size)
        archive.open(entries[0]).close()
    return _Member(location.address, entries[0].filename)


def _is_content(entry: zipfile.ZipInfo) -> bool:
    name = posixpath.basename(entry.filename)
    return not (entry.is_dir() or name.startswith(".") or name in LITTER)
