"""Each fault, through the real command line: the last result survives, and a rerun works."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import (
    CLASSIC,
    CLASSIC_FLAGS,
    LUIGI,
    ROOT,
    fails,
    free_port,
    links,
    luigi,
    succeeds,
    tables,
    write_package,
)
from people import people, write_csv

from pipeline import link

COMMAND = ["Link", "--data", "people.csv", "--out", "out", *CLASSIC_FLAGS, "--comparator", "moody"]
MOODY = """
import os, pathlib, signal, time
from pipeline.api import hookimpl
from dwm_comparators.classic import Cosine

class Moody(Cosine):
    name = "moody"

    def scores(self, pairs):
        exec(os.getenv("MOOD", ""))
        return super().scores(pairs)

@hookimpl
def dwm_plugins():
    return [Moody]
"""
WAITING = "pathlib.Path('busy').touch()\nwhile not pathlib.Path('go').exists(): time.sleep(0.02)"


@pytest.fixture
def env(table):
    """With a good result in `out`, which no fault may harm until a run has succeeded."""
    link(table, out="out", **CLASSIC)
    return write_package("site", "moody", MOODY)


@contextlib.contextmanager
def harmless(env):
    before = tables()
    yield
    assert tables() == before
    succeeds(*COMMAND, env=env)
    link("people.csv", out="calm", comparator="cosine", **CLASSIC)
    assert [row["cluster"] for row in links()] == [row["cluster"] for row in links("calm")]
    assert not list(Path("out").rglob("*.unfinished"))


@contextlib.contextmanager
def busy(env):
    """A run that is in the middle of comparing."""
    command, env = (
        [*LUIGI, "--module", "pipeline", *map(str, COMMAND)],
        {**os.environ, **env, "MOOD": WAITING},
    )
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as run:
        try:
            while run.poll() is None and not Path("busy").exists():
                time.sleep(0.02)
            yield run
        finally:
            Path("go").touch()


@pytest.mark.parametrize("room", [2_000, 10_000])
def test_a_full_disk(env, room):
    # Past this size a write fails, as it does on a full disk.
    limited = f"import resource as r, luigi.cmdline; r.setrlimit(r.RLIMIT_FSIZE, [{room}] * 2)"
    with harmless(env):
        message = fails(
            *COMMAND,
            env=env,
            program=[sys.executable, "-c", f"{limited}; luigi.cmdline.luigi_run()"],
        )
        assert "could not be read or written" in message


def test_a_read_only_folder(env):
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    folders = [Path("out"), Path("out/.work")]
    with harmless(env):
        for folder in folders:
            folder.chmod(0o500)
        assert "Permission denied" in fails(*COMMAND, env=env, program=[*unprivileged, *LUIGI])
        for folder in folders:
            folder.chmod(0o700)


@pytest.mark.parametrize(
    "damage", [lambda part: part.write_bytes(part.read_bytes()[:99]), Path.unlink]
)
def test_a_truncated_or_deleted_checkpoint(env, damage):
    with harmless(env):
        damage(next(Path("out/.work").glob("block-*/*/*.arrow")))
        next(Path("out/.work").glob("tokenize-*/manifest.json")).write_text('{"rows"')


@pytest.mark.parametrize(
    ("mood", "workers", "saying"),
    [
        ("1 / 0", 1, "Error: ZeroDivisionError"),
        ("raise SystemExit(0)", 1, "Error: "),
        ("os.kill(os.getpid(), signal.SIGKILL)", 2, "Error: A worker process died"),
    ],
)
def test_a_plugin_that_raises_or_kills_its_worker(env, mood, workers, saying):
    with harmless(env):
        run = luigi(*COMMAND, "--workers", workers, env={**env, "MOOD": mood})
        assert run.returncode == 1
        assert saying in run.stderr


def test_ctrl_c(env):
    with harmless(env), busy(env) as run:
        run.send_signal(signal.SIGINT)
        time.sleep(0.2)
        Path("go").touch()
        said = run.communicate()[1]
        assert run.returncode != 0
        assert "The same command goes on" in said
        assert "Traceback" not in said


def test_two_runs_on_one_folder_and_the_lock_of_a_dead_one(env):
    with harmless(env), busy(env) as run:
        assert "in use by another run" in fails(*COMMAND, env=env)
        run.kill()


def test_an_input_that_changes_during_the_run(env):
    with harmless(env), busy(env) as run:
        write_csv("people.csv", people(250)[0])
        Path("go").touch()
        assert "people.csv changed during the run" in run.communicate()[1]
    assert len(links()) == 250


def test_out_is_the_inputs_folder_or_data_matches_a_result(table):
    assert "which no run wrote" in fails("Wash", "--data", table, "--out", ".")
    Path("in").mkdir()
    shutil.move(table, "in")
    for data in ("in", "in/*"):
        succeeds("Link", "--data", data, "--out", "in/out", *CLASSIC_FLAGS)
        assert len(links("in/out")) == 300
    assert "would replace the input" in fails(
        "Wash", "--data", "in/out/links.csv", "--out", "in/out"
    )
    assert "is among the results" in fails("Wash", "--data", "in/out/*.csv", "--out", "elsewhere")


def test_records_stay_private_and_no_connection_is_opened():
    data = shutil.copy(ROOT / "examples/customers.csv", "Kunden 'ä' \"王\" [1].csv")
    Path(data).chmod(0o600)
    watch = "import sys; sys.addaudithook(lambda event, _: event[:7] == 'socket.' and print(event))"
    program = [sys.executable, "-c", f"{watch}; import luigi.cmdline; luigi.cmdline.luigi_run()"]
    run = succeeds(
        "Wash", "--data", data, "--out", "wäshed 'out'", "--log-level", "DEBUG", program=program
    )
    assert not {"socket.connect", "socket.getaddrinfo", "socket.sendto"} & {*run.stdout.split()}
    assert "Okonkwo".lower() not in (run.stdout + run.stderr).lower()
    assert {path.stat().st_mode & 0o077 for path in Path("wäshed 'out'").iterdir()} == {0}


def test_a_luigid_that_is_down(table):
    Path("luigi.cfg").write_text("[core]\nrpc-retry-wait=0\n")
    flags = ["--scheduler-host", "127.0.0.1", "--scheduler-port", free_port()]
    assert "luigid does not answer" in fails("Wash", "--data", table, *flags)
