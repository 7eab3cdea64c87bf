"""Running the product as a user does, and reading what it wrote."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
LUIGI = [str(Path(sys.executable).with_name("luigi"))]


def luigi(*words, env=None, program=LUIGI):
    command = [*program, "--module", "pipeline", *map(str, words)]
    env = {**os.environ, **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=1200)


def succeeds(*words, **options):
    run = luigi(*words, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run


def links(out="out"):
    with Path(out, "links.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def clusters(out="out"):
    """The clusters as a set of sets of ids."""
    members = defaultdict(set)
    for row in links(out):
        members[row["cluster"]].add(row["id"])
    return set(map(frozenset, members.values()))


def summary(out="out"):
    return json.loads(Path(out, "summary.json").read_text(encoding="utf-8"))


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
