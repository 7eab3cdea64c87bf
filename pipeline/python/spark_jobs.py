"""Runs a function on the partitions of a Spark DataFrame, for what little it finds out."""

import functools
import pickle
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame

from pipeline.engines.spark_session import cause_of, for_workers
from pipeline.errors import WashError

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]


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
