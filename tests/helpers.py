"""Running the product as a user does, and reading what it wrote."""

import contextlib
import csv
import functools
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from pipeline.storage.location import Location

ROOT = Path(__file__).parent.parent
LUIGI = [str(Path(sys.executable).with_name("luigi"))]
# The real command line, but it sends itself SIGKILL on the way to a chosen file.
KILLER = """
import os, re, signal, sys
import luigi.cmdline
from pipeline.storage.location import Location

pattern, spared, move, write = sys.argv.pop(1), int(sys.argv.pop(1)), Location.move, Location.write

def die_at(place):
    global spared
    if spared <= 0 and re.search(pattern, place.address):
        os.kill(os.getpid(), signal.SIGKILL)
    spared -= place.name == "manifest.json"

Location.move = lambda self, target: die_at(target) or move(self, target)
if any(word.startswith("s3://") for word in sys.argv):  # where a write is not a move
    Location.write = lambda self, content: die_at(self) or write(self, content)
luigi.cmdline.luigi_run(sys.argv[1:])
"""
# The classic method with its defaults: quick, and with few jobs on a cluster.
CLASSIC = {"method": "classic", "threshold": 0.77}
CLASSIC_FLAGS = ["--method", "classic", "--threshold", 0.77]
CLEANING = {
    "Rate",
    "Gather",
    "Mend",
    "Clean",
    "Golden",
    "Conflicts",
    "Estimate",
    "Questions",
    "Review",
    "Survey",
    "Showcase",
    "Listings",
}
AFTER_CLOSE = {"Judge", "Entities", "Changes", "Links", *CLEANING}
EXAMPLE_PLUGINS = {
    "tokenizer": "unaccented",
    "correctors": ["abbreviations"],
    "blocker": {"name": "prefix", "length": 5},
    "comparator": "rare-overlap",
    "closure": "stars",
    "judge": "small-enough",
    "threshold": 0.55,
}


def luigi(*words, env=None, program=LUIGI):
    command = [*program, "--module", "pipeline", *map(str, words)]
    env = {**os.environ, **(env or {})}
    if (inherited := os.getenv("PYTHONPATH")) and env["PYTHONPATH"] != inherited:
        env["PYTHONPATH"] += os.pathsep + inherited  # which may choose another pyspark
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=1200)


def succeeds(*words, **options):
    run = luigi(*words, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run


def killed_at(pattern, *words, after_phases=0):
    run = luigi(*words, program=[sys.executable, "-c", KILLER, pattern, str(after_phases)])
    assert run.returncode == -signal.SIGKILL, run.stderr


def fails(*words, **options):
    """The message of a run that fails in a line or two."""
    run = luigi(*words, **options)
    assert run.returncode != 0
    assert "Traceback" not in run.stdout + run.stderr, run.stderr
    message = run.stderr[run.stderr.index("Error: ") :]
    assert len(message.splitlines()) <= 2, message
    return message


def examples(page):
    """For each `sh` or `python` block of a page, a function that runs it and gives its output."""

    def run(language, code):
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(command, capture_output=True, text=True, env=env)
        assert done.returncode == 0, code + done.stderr
        return done.stdout + done.stderr

    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    return [functools.partial(run, *block) for block in blocks]


def read_text(out, name):
    return (Location.of(out) / name).read().decode()


def links(out="out", columns=("id", "cluster", "confidence", "source")):
    """By default without the entities, which depend on what the folder held before."""
    rows = csv.DictReader(io.StringIO(read_text(out, "links.csv"), newline=""))
    return [{name: row[name] for name in row if name in columns} for row in rows]


def clusters(out="out"):
    """The clusters as a set of sets of ids."""
    members = defaultdict(set)
    for row in links(out):
        members[row["cluster"]].add(row["id"])
    return set(map(frozenset, members.values()))


def tables(out="out"):
    """The bytes of each table of a result, but for the history's dates: midnight may pass."""
    files = (file for file in Location.of(out).children() if file.name.endswith((".csv", ".xlsx")))
    found = {file.name: file.read() for file in files}
    if "history.csv" in found:
        found["history.csv"] = re.sub(rb"\d{4}-\d\d-\d\d", b"date", found["history.csv"])
    return found


def summary(out="out"):
    return json.loads(read_text(out, "summary.json"))


def redone(out="out"):
    return {phase["phase"] for phase in summary(out)["phases"] if not phase["reused"]}


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def write_package(folder, name, source, version="1.0"):
    """A one-module distribution with a `dwm` entry point. Returns the environment that finds it."""
    metadata = Path(folder, f"{name}.dist-info")
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (metadata / "entry_points.txt").write_text(f"[dwm]\n{name} = {name}\n")
    Path(folder, f"{name}.py").write_text(source)
    return {"PYTHONPATH": str(Path(folder).resolve()), "PYTHONDONTWRITEBYTECODE": "1"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port):
    """Run a server on loopback for the length of the block."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield
        finally:
            server.kill()
