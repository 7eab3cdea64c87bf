"""Runs in other people's workers, without a cache for Numba, and with any version of filelock."""

import os
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
from helpers import links

from pipeline.storage.location import Location
from pipeline.storage.locks import lock_at

THEIR_PIPELINE = """
import multiprocessing, sys
import luigi, pipeline, polars

class Theirs(pipeline.Wash):
    region = luigi.Parameter(default="north")

class Count(luigi.Task):
    def requires(self):
        return Theirs(data="people.csv", out="out")

    def run(self):
        with self.input().open() as links, open("count.txt", "w") as count:
            count.write(str(len(links.readlines())))

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    polars.read_csv("people.csv").group_by(polars.first()).len()
    tasks = [Count(), pipeline.Link(data="people.csv", out="bad", id_column="absent")]
    assert not luigi.build(tasks, workers=2, local_scheduler=True, log_level="ERROR")
"""

LOOP = """
from pipeline.api import compiled_bare

@compiled_bare
def double(number):
    return 2 * number
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_two_workers_in_a_pipeline_that_has_used_polars(table, method):
    Path("theirs.py").write_text(THEIR_PIPELINE)
    command = [sys.executable, "theirs.py", method]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert Path("count.txt").read_text() == "301"
    assert len(links()) == 300
    assert run.stderr.count("has no column 'absent'") == 1
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("is_open_to_others", [False, True])
def test_a_user_with_no_home_keeps_loops_only_in_a_private_folder(is_open_to_others):
    Path("loop.py").write_text(LOOP)
    Path("__pycache__").touch()  # a file in a folder's place stops even root
    blocked = str(Path("__pycache__/cache").resolve())
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    folder = Path(f"dwm-numba-{os.getuid()}")
    if is_open_to_others:
        folder.mkdir()
        folder.chmod(0o777)
    here = "import pipeline.storage.node_folders as c; c.LASTING_TMP = c.Path.cwd()"
    command = [sys.executable, "-c", f"{here}; import loop; print(loop.double(21))"]
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.stdout == "42\n"
    assert ("NUMBA_CACHE_DIR" in run.stderr) == is_open_to_others
    assert any(folder.rglob("*.nbc")) != is_open_to_others


def test_the_lock_file_outlives_a_filelock_that_deletes_it(monkeypatch):
    monkeypatch.setattr("pipeline.storage.locks.FileLock", filelock.SoftFileLock)
    lock = lock_at(Location.of(".work/dwm.lock"))
    assert lock.acquire()
    lock.release()
    assert Path(".work/dwm.lock").exists()
