"""Replaces our tables in a database, all at once, and leaves everyone else's alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

from pipeline.databases.addresses import Address
from pipeline.databases.isolation import isolated
from pipeline.databases.ownership import comment_on, is_ours
from pipeline.databases.spools import Spool
from pipeline.databases.transactions import transaction
from pipeline.errors import Mistake
from pipeline.protocols.databases import Cursor, DatabaseTable
from pipeline.storage.location import Location


@dataclass(frozen=True)
class Destination:
    address: Address
    names: Collection[str]  # of all the tables that a result may have
    inputs: Collection[DatabaseTable]  # the tables of ours that the run reads, wherever they are
    private_as: Collection[Location]

    def check(self, written: Collection[str]) -> None:
        """Raise `Mistake` now if these tables could not be written later. Nothing is changed."""
        for name in written:
            if len(name.encode()) > self.address.plugin.longest_name:
                raise Mistake(f"{name!r} is too long a name for {self.address}. Shorten --prefix.")
        if not self._is_new:
            isolated(self.address.location, partial(self._check, written))

    def holds(self, sizes: Mapping[str, int], version: str) -> bool:
        """Whether the tables are still those of this version, with these numbers of rows."""
        call = partial(self._holds, sizes, version)
        return not self._is_new and isolated(self.address.location, call)

    def replace(self, tables: Mapping[str, Spool], version: str) -> None:
        """Write these tables and drop our others, in one transaction."""
        file, is_new = self.address.location, self._is_new
        try:
            if is_new:
                file.parent.create()
            call = partial(self._replace, tables, version, is_new)
            isolated(file, call, [spool.descriptor for spool in tables.values()])
        except BaseException:
            if is_new:
                file.remove()
            raise

    @property
    def _is_new(self) -> bool:
        return self.address.is_file and not self.address.location.exists()

    def _check(self, written: Collection[str]) -> None:
        with transaction(self.address) as cursor:
            self._replaced(cursor, written)

    def _holds(self, sizes: Mapping[str, int], version: str) -> bool:
        with transaction(self.address) as cursor:
            comments = {name: one.comment for name, one in self._present(cursor).items()}
            for name, size in sizes.items():
                count = f"SELECT count(*) FROM {self.address.plugin.quoted(name)}"
                if comments.get(name) != comment_on(name, version):
                    return False
                if cursor.execute(count).fetchone()[0] != size:
                    return False
        return True

    def _replace(self, tables: Mapping[str, Spool], version: str, is_new: bool) -> None:
        database = self.address.plugin
        with transaction(self.address, writes=True) as cursor:
            if is_new:
                self.address.location.keep_as_private_as(self.private_as)
            replaced = self._replaced(cursor, tables)
            for name in sorted(replaced - tables.keys()):
                database.drop(cursor, name)
            for name, spool in tables.items():
                comment = comment_on(name, version)
                database.write(cursor, name, spool.rows(), comment, name in replaced)

    def _present(self, cursor: Cursor) -> dict[str, DatabaseTable]:
        tables = self.address.plugin.tables(cursor)
        return {
            one.name: one for one in tables if one.is_in_current_schema and one.name in self.names
        }

    def _replaced(self, cursor: Cursor, written: Collection[str]) -> set[str]:
        """Return the tables of an earlier result. Refuse if any other is in the way."""
        present = self._present(cursor)
        for name, table in present.items():
            if name in written and not is_ours(table):
                raise Mistake(
                    f"{self.address} has a table {name!r}, which no run wrote. "
                    "Rename it, or change --prefix."
                )
            if table in self.inputs:
                raise Mistake(f"The results would replace the input {name!r}. Change --prefix.")
        return {name for name, table in present.items() if is_ours(table)}
