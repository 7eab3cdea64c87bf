"""What is needed to run a function of Arrow batches on the workers of a Spark DataFrame."""

import functools
import inspect
import pickle
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from pipeline.engines.spark_session import cause_of, for_workers
from pipeline.errors import WashError

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]


def in_arrow(columns: StructType) -> pa.Schema:
    """Return the Arrow schema, with timestamps in UTC, which newer versions have to be told."""
    asks = "timezone" in inspect.signature(to_arrow_schema).parameters
    zone: dict[str, Any] = {"timezone": "UTC"} if asks else {}
    return to_arrow_schema(columns, **zone)


def findings(frame: DataFrame, function: Callable[[Batches], Iterator[T]]) -> list[T]:
    """Return all that the function yields on the workers."""
    try:
        job = frame.mapInArrow(for_workers(functools.partial(_pickled, function)), "found binary")
        return [pickle.loads(found) for (found,) in job.collect()]
    except Exception as error:  # It may be from the caller's own code, so its traceback is kept.
        cause = cause_of(error).removeprefix("WashError: ")
        raise WashError(f"A Spark job failed: {cause}") from error


def _pickled(function: Callable[[Batches], Iterator[object]], batches: Batches) -> Batches:
    for found in function(batches):
        yield pa.record_batch({"found": [pickle.dumps(found)]})
