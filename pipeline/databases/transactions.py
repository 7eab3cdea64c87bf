"""Opens a transaction, and explains in a line what goes wrong in it."""

import contextlib
import re
from collections.abc import Iterator

import pyarrow as pa

from pipeline.databases.addresses import Address
from pipeline.databases.passwords import scrubbed
from pipeline.errors import Mistake, WashError
from pipeline.protocols.databases import Cursor

# What drivers put before and after the cause.
DECORATION = re.compile(
    r"^.*\b(ERROR|FATAL): +|^([A-Z_]+: )?(\[\w+\] )?(Failed to [\w ]+: )?|\. SQLSTATE: .*|[.!\s]+$"
)


@contextlib.contextmanager
def transaction(address: Address, writes: bool = False) -> Iterator[Cursor]:
    """Yield a cursor. What it writes is committed if the block ends well, and else undone."""
    with _explained(address, "could not be opened", Mistake):
        connection = address.plugin.connect(address.for_the_driver, writes)
    failure = "could not be written to" if writes else "could not be read"
    with _explained(address, failure, WashError), connection, connection.cursor() as cursor:
        address.plugin.begin(cursor, writes)
        yield cursor
        if writes:
            connection.commit()


@contextlib.contextmanager
def _explained(address: Address, failure: str, kind: type[WashError]) -> Iterator[None]:
    from adbc_driver_manager import Error, ProgrammingError

    try:
        yield
    except (Error, OSError, pa.ArrowException) as error:  # A stream of rows raises the last two.
        kind = Mistake if isinstance(error, ProgrammingError) else kind
        message = scrubbed(str(error), address.for_the_driver)
        cause = DECORATION.sub("", message.strip().partition("\n")[0])
        raise kind(f"{address} {failure}: {cause}.") from None
