"""Runs a command and measures it, with every process that it starts."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

LUIGI = [str(Path(sys.executable).with_name("luigi")), "--module", "pipeline"]
# Otherwise every run from a checkout would compile all the modules, which no installation does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Usage:
    wall: float = 0.0
    cpu: float = 0.0
    megabytes: dict[str, float] = field(default_factory=dict)  # each role's peak resident size


def measure(command: list[str], folder: Path) -> Usage:
    """For a command that waits for its children, so that the system adds their time up."""
    started = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{log.read()}{' '.join(command)} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(time.monotonic() - started, cpu, {"all": usage.ru_maxrss / 2**10})


def watch(command: list[str], folder: Path) -> Usage:
    """For Spark, whose JVMs outlive the driver: samples the process tree twice a second."""
    usage, cpu, started = Usage(), {}, time.monotonic()
    driver = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error):
            roles = {"driver": [driver], "driver JVM": driver.children()}
            for role, processes in roles.items():
                size = sum(process.memory_info().rss for process in processes) / 2**20
                usage.megabytes[role] = max(usage.megabytes.get(role, 0), size)
            for process in [driver, *driver.children(recursive=True)]:
                cpu[process.pid] = sum(process.cpu_times()[:2])
        time.sleep(0.5)
    if driver.returncode:
        sys.exit(f"{' '.join(command)} failed")
    usage.wall, usage.cpu = time.monotonic() - started, sum(cpu.values())
    return usage


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    unheard = io.StringIO()
    with contextlib.redirect_stdout(unheard), contextlib.redirect_stderr(unheard):
        yield


def quiet_link(data: object = None, **settings: object) -> dict:
    """The summary of a run in a folder of its own, with nothing printed."""
    import pipeline

    with tempfile.TemporaryDirectory() as out, quietly():
        return pipeline.link(data, out=out, **settings).summary
