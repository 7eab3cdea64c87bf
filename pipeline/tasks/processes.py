"""The process in which a task runs.

Polars hangs in a process that was forked after it had been used, and a spawned worker shares no
lock with its parent. So a task that finds itself in such a worker runs whole in a new interpreter.
"""

import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import luigi.interface
import luigi.scheduler
import luigi.worker

from pipeline.errors import WashError
from pipeline.tasks.base import ALREADY_SHOWN, Task
from pipeline.tasks.defaults import NAMESPACE

_one_at_a_time = threading.Lock()  # Luigi's tasks are shared by the whole process


def workers_share_the_run() -> bool:
    """Whether Luigi forks its workers from a process that has not used Polars: our command's."""
    return not NAMESPACE and multiprocessing.get_start_method() == "fork"


def will_fork() -> bool:
    """Whether Luigi is yet to fork this process, which must then use neither Polars nor a JVM."""
    if not workers_share_the_run():
        return False
    options = luigi.worker.worker()
    return bool(
        luigi.interface.core().workers > 1 or options.force_multiprocessing or options.timeout
    )


def needs_its_own_process() -> bool:
    return multiprocessing.parent_process() is not None and not workers_share_the_run()


def run_here(task: Task) -> None:
    """Run the task and its phases in this process, and raise what it fails with."""
    # Not `luigi.build`, which would set up logging and signals for the caller's process.
    scheduler = luigi.scheduler.Scheduler(prune_on_get_work=True, record_task_history=False)
    options = {"no_install_shutdown_handler": True, "force_multiprocessing": False, "timeout": 0}
    with _one_at_a_time, luigi.worker.Worker(scheduler, **options) as worker:
        Task.last_failure = None
        if not (worker.add(task) and worker.run()):
            raise Task.last_failure or WashError("Luigi could not schedule the run; see its log.")


def run_apart(task: Task) -> None:
    """Like `run_here`, but in a new interpreter, which imports none of the user's pipeline."""
    ours = next(kind for kind in type(task).__mro__ if kind.__module__.startswith(__package__))
    values = {name: getattr(task, name) for name, _ in ours.get_params()}  # type: ignore[attr-defined]
    with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
        failure = Path(folder, "failure")
        status = subprocess.run(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.run_sent_task()"],
            input=pickle.dumps((ours, values, failure)),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        ).returncode
        if failure.exists():
            raise pickle.loads(failure.read_bytes())
    if status:
        raise WashError(f"A worker process died, perhaps for lack of memory. Exit code {status}.")


def run_sent_task() -> None:
    """Run the task that `run_apart` has sent to this interpreter's standard input."""
    kind, values, failure = pickle.load(sys.stdin.buffer)
    try:
        run_here(kind(**values))
    except BaseException as error:
        try:
            sent = pickle.loads(pickle.dumps(error))
        except Exception:  # a plugin's exception may be of any kind
            sent = WashError(f"{type(error).__name__}: {error}")
        setattr(sent, ALREADY_SHOWN, True)
        failure.write_bytes(pickle.dumps(sent))
