"""Plain function calls as a job, and the choice of where a user's file is read."""

import pickle
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cloudpickle
import polars as pl

from pipeline.errors import Mistake, WashError
from pipeline.flow.rows import Table
from pipeline.storage.location import Location

LEAST_BYTES_WORTH_A_JOB = 2**20
_out_of_reach: set[Location] = set()


class OutOfReach(NamedTuple):
    """A worker's answer when it does not have the file that the driver has."""

    file: Location


def answered(function: Callable[[], object]) -> Table:
    """Call a function on a worker. A `Mistake` is its answer too, since a retry cannot help."""
    try:
        answer = function()
    except Mistake as error:
        answer = error
    return Table({"answer": [cloudpickle.dumps(answer)]}, {"answer": pl.Binary})


def answer_in(table: Table) -> object:
    answer = pickle.loads(table.item())
    if isinstance(answer, Mistake):
        raise answer
    if isinstance(answer, OutOfReach):
        _out_of_reach.add(answer.file)
    return answer


def may_be_in_reach(file: Location) -> bool:
    """Whether to offer the file to workers. A subclass of `Location` is the driver's own copy."""
    return type(file) is Location and file not in _out_of_reach


def are_worth_a_job(files: Iterable[Location]) -> bool:
    return sum(file.size or 0 for file in files) >= LEAST_BYTES_WORTH_A_JOB


def if_in_reach(file: Location, stamp: object, function: Callable[[], object]) -> object:
    """Call the function only if this worker can read the very file that has this stamp."""
    try:
        is_same = file.stamp == stamp and file.head(1) is not None
    except (OSError, WashError):
        is_same = False
    return function() if is_same else OutOfReach(file)
