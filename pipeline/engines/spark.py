"""The Spark engine: a DataFrame whose rows are Arrow batches, with a few parts in each task."""

import functools
import gc
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark.sql import SparkSession

from pipeline.engines.cluster import ClusterEngine
from pipeline.engines.exchange import Job, Piece, run_part
from pipeline.engines.spark_session import cause_of, cores, described, for_workers, session_for
from pipeline.errors import WashError
from pipeline.planning.plan import Choice
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import SparkSettings

SCHEMA = "part int, stage int, side int, origin int, sequence int, rows binary, slot int"
PIECES = pa.schema(
    {name: pa.binary() if name == "rows" else pa.int32() for name in (*Piece._fields, "slot")}
)
# Each task costs Spark a tenth of a second, but holds the shuffled rows of all its parts.
MOST_PARTS_IN_A_TASK = 6

_slots: dict[int, list[int]] = {}

# Our Arrow batches never pass through pandas, so its version does not matter.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


class SparkEngine(ClusterEngine):
    def __init__(self, settings: SparkSettings, plugins: Sequence[Choice]) -> None:
        super().__init__(plugins)
        self.settings, self.session = settings, session_for(settings)

    def __str__(self) -> str:
        return described(self.session)

    @functools.cached_property
    def cores(self) -> int:
        return cores(self.session)

    def submit(self, job: Job) -> None:
        try:
            self._submit(job)
        except Exception as error:
            conf = self.settings.conf
            cause = scrubbed(cause_of(error), conf, resolved("spark", "conf", conf))
            raise WashError(f"A Spark job failed: {cause}") from None

    def _submit(self, job: Job) -> None:
        parts, tasks = job.parts[0], self._tasks(job.parts[0])
        pieces = self.session.range(parts, numPartitions=tasks).selectExpr("int(id) AS part")
        for level in range(len(job.parts)):
            later = job.parts[level + 1 :]
            slots = _slots_of(self.session, self._tasks(max(later))) if later else []
            work = functools.partial(_work, job.content, level, slots)
            pieces = pieces.mapInArrow(for_workers(work), SCHEMA)
            if later:
                pieces = pieces.repartition(len(slots), "slot")
        pieces.collect()  # The last tasks write to the sinks, and so return nothing.

    def _tasks(self, parts: int) -> int:
        return min(parts, self.cores * math.ceil(parts / self.cores / MOST_PARTS_IN_A_TASK))


def _slots_of(session: SparkSession, tasks: int) -> list[int]:
    """Return a number that Spark hashes to each partition. Hashing the parts would be uneven."""
    if tasks not in _slots:
        tried = session.range(20 * tasks, numPartitions=1)
        hashed = tried.selectExpr(f"pmod(hash(int(id)), {tasks}) AS task", "id").collect()
        found = {row["task"]: row["id"] for row in hashed}
        _slots[tasks] = [found.get(task, task) for task in range(tasks)]
    return _slots[tasks]


def _work(
    content: bytes, level: int, slots: list[int], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    inboxes = defaultdict[int, list[Piece]](list)
    for batch in batches:
        for row in batch.to_pylist():
            inbox = inboxes[row["part"]]
            if level:  # The first gets only the numbers of its parts.
                inbox.append(Piece(*(row[name] for name in Piece._fields)))
    for part in sorted(inboxes):
        for piece in run_part(content, level, part, inboxes.pop(part)):
            row = {**piece._asdict(), "slot": slots[piece.part % len(slots)]}
            yield pa.RecordBatch.from_pylist([row], PIECES)
    _spare_the_modules_from_collection()


@functools.cache
def _spare_the_modules_from_collection() -> None:
    """Spark collects garbage after each task, and would spend longer on that than on the task."""
    gc.collect()
    gc.freeze()
