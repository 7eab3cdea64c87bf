"""A cluster engine whose one worker is this process, for quick tests of what clusters share."""

import pickle

from pipeline.engines import LIBRARIES
from pipeline.engines.cluster import ClusterEngine
from pipeline.engines.exchange import run_part
from pipeline.errors import WashError


class ImitatedCluster(ClusterEngine):
    cores = 2
    is_busy = False  # The driver's threads all wait during a job, so any other is a worker's.

    def __init__(self, plugins=(), jobs=None):
        super().__init__(plugins)
        self.jobs = [] if jobs is None else jobs

    def __str__(self):
        return "an imitated cluster"

    @classmethod
    def is_on_a_worker(cls):
        return cls.is_busy

    def submit(self, job):
        self.jobs.append(job.parts)
        inboxes = {part: [] for part in range(job.parts[0])}
        ImitatedCluster.is_busy = True
        try:
            for level in range(len(job.parts)):
                sent = [
                    piece
                    for part, inbox in reversed(inboxes.items())
                    for piece in run_part(job.content, level, part, inbox)
                ]
                inboxes = {}
                for piece in pickle.loads(pickle.dumps(sent)):
                    inboxes.setdefault(piece.part, []).append(piece)
        except Exception as error:
            raise WashError(f"A job failed: {error}") from error
        finally:
            ImitatedCluster.is_busy = False


def imitate_a_cluster(monkeypatch):
    """Make `--backend hadoop` mean that engine. Returns the parts of each level of each job."""
    jobs = []
    monkeypatch.setattr(
        "pipeline.engines.hadoop.HadoopEngine", lambda _, plugins: ImitatedCluster(plugins, jobs)
    )
    monkeypatch.setitem(LIBRARIES, "hadoop", "pipeline")  # so that it needs no mrjob
    # Small tables then take the same ways as large ones.
    monkeypatch.setattr("pipeline.flow.flow.FEWEST_ROWS_WORTH_A_JOB", 0)
    monkeypatch.setattr("pipeline.flow.dispatch.LEAST_BYTES_WORTH_A_JOB", 1)
    monkeypatch.setattr("pipeline.engines.exchange.share_copies_on_this_node", lambda: None)
    return jobs
