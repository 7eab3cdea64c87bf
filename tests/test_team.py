"""An addition that two processes share must give what one does, whatever becomes of the second."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import polars as pl
import psutil
import pytest
from customers import save_speed_table
from helpers import KILLER, luigi, succeeds, tables

import pipeline
from pipeline.storage.location import Location
from pipeline.tasks.assistant import Assistant, start_ahead_for
from pipeline.tasks.sharing import Chore, SharedChores

OLD = 900
IN_A_TEAM = KILLER.replace(
    "luigi.cmdline.luigi_run",
    "import pipeline.tasks.team as team; team.LEAST_RECORDS = 0; luigi.cmdline.luigi_run",
)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with a result as `out`, `new.csv`, and as `alone` what one process makes of both."""
    folder = tmp_path_factory.mktemp("team")
    rows = pl.read_csv(save_speed_table(folder / "all.csv", OLD + 40, seed=5), infer_schema=False)
    rows = rows.sample(fraction=1, shuffle=True, seed=1)
    rows[OLD:].write_csv(folder / "new.csv")
    pipeline.wash(rows[:OLD], out=folder / "out")
    shutil.copytree(folder / "out", folder / "alone")
    pipeline.wash(add=folder / "new.csv", out=folder / "alone")
    return folder


@pytest.fixture
def handed_over(prepared, monkeypatch):
    """What the assistant has done. The run waits for it to start, since this table is small."""
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    functions, start, ask = [], Assistant.__init__, SharedChores._ask

    def started(assistant):
        start(assistant)
        assistant.call(int)

    def noted(shared, function):
        answer = ask(shared, function)
        functions.append(function.func.__name__)
        return answer

    monkeypatch.setattr("pipeline.tasks.phases.is_for_a_team", lambda plan: True)
    monkeypatch.setattr(Assistant, "__init__", started)
    monkeypatch.setattr(SharedChores, "_ask", noted)
    before = set(psutil.Process().children())
    yield functions
    assert set(psutil.Process().children()) <= before


@pytest.fixture
def assistant():
    yield (started := Assistant())
    started.end()


def test_the_assistant_runs_phases_and_writes_tables(handed_over):
    pipeline.wash(add="new.csv", out="out")
    assert {"run_phase", "_hashed"} <= set(handed_over)
    assert tables() == tables("alone")


@pytest.fixture
def command(prepared, monkeypatch):
    """Its result counts as large enough for an assistant to be started ahead."""
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    monkeypatch.setattr("pipeline.tasks.assistant.LEAST_BYTES_TO_START_AHEAD", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    return ["luigi", "--module", "pipeline", "Wash", "--add", "new.csv", "--out", "out"]


@pytest.mark.parametrize("is_wanted", [True, False])
def test_an_assistant_that_is_started_ahead_is_used_or_ended(command, monkeypatch, is_wanted):
    before = set(psutil.Process().children())
    start_ahead_for(command)
    (started,) = set(psutil.Process().children()) - before
    monkeypatch.setattr("pipeline.tasks.phases.is_for_a_team", lambda plan: is_wanted)
    monkeypatch.setattr(Assistant, "__init__", lambda assistant: pytest.fail("a second one"))
    pipeline.wash(add="new.csv", out="out")
    assert not started.is_running()
    assert tables() == tables("alone")


def test_no_assistant_is_started_ahead_of_another_command(command, monkeypatch):
    monkeypatch.setattr(Assistant, "__init__", lambda assistant: pytest.fail("started"))
    for words in (command[:-2], [*command[:-1], "missing"], [*command[:4], *command[-2:]]):
        start_ahead_for(words)
    monkeypatch.setattr("pipeline.tasks.assistant.LEAST_BYTES_TO_START_AHEAD", 2**24)
    start_ahead_for(command)


@pytest.mark.parametrize("fatal", ["run_phase", "_hashed"])
def test_the_run_goes_on_if_the_assistant_is_killed(handed_over, monkeypatch, fatal):
    ask, kills = SharedChores._ask, []

    def die_after(function):
        function()
        os.kill(os.getpid(), signal.SIGKILL)

    def dying(shared, function):
        if function.func.__name__ != fatal:
            return ask(shared, function)
        kills.append(function)
        return ask(shared, partial(die_after, function))

    monkeypatch.setattr(SharedChores, "_ask", dying)
    pipeline.wash(add="new.csv", out="out")
    assert len(kills) == 1
    assert tables() == tables("alone")


def test_a_run_that_fails_or_matches_everything_ends_its_assistant(handed_over):
    with pytest.raises(pipeline.WashError, match="Nothing was published"):
        pipeline.wash(add="new.csv", out="out", fail_if=f"records>{OLD}")
    handed_over.clear()
    pipeline.wash(add="new.csv", out="out", threshold=0.6)
    assert "_hashed" not in handed_over


@pytest.mark.parametrize("place", ["/reach-", "/golden-", "/draft/.*csv"])
def test_a_kill_changes_no_byte_of_the_rerun(prepared, place):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    words = "Wash", "--add", "new.csv", "--out", "out"
    # The assistant may be the one to write a checkpoint, but the summary is never its work.
    killer = [sys.executable, "-c", IN_A_TEAM, f"{place}|/draft/summary", "0"]
    assert (
        luigi(*words, program=killer, env={"POLARS_MAX_THREADS": "2"}).returncode == -signal.SIGKILL
    )
    succeeds(*words)
    assert tables() == tables("alone")


def test_an_assistant_stops_in_mid_function_when_its_process_is_killed():
    script = """
import os, pathlib, time
from pipeline.tasks.assistant import Assistant
assistant = Assistant()
print(assistant.call(os.getpid), flush=True)
assistant.call(lambda: pathlib.Path("begun").touch() or time.sleep(600))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        while not Path("begun").exists():
            time.sleep(0.01)
        parent.kill()
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        assert time.time() - child.create_time() < 60
        time.sleep(0.01)


def test_what_the_assistant_has_hashed_is_known_until_the_file_is_touched(assistant):
    (file := Location.of("table.csv")).write(b"id")
    shared = SharedChores(assistant, int, [spare := Chore(file.digest)])

    def until_it_is_done():
        while not spare.is_done:
            time.sleep(0.01)

    shared.finish(Chore(int), until_it_is_done)
    shared.close()
    assert file.known_digest == spare.answer
    file.write(b"ID")
    assert file.digest() != spare.answer


def test_an_edited_table_and_a_damaged_checkpoint_are_still_noticed(handed_over):
    Path("out/golden.csv").write_bytes(edited := Path("out/golden.csv").read_bytes().lower())
    part = max(Path("out/.work").glob("clean-*/*/*.arrow"), key=lambda one: one.stat().st_size)
    part.write_bytes(part.read_bytes().replace(b"a", b"e"))
    with pytest.raises(pipeline.WashError, match="was damaged"):
        pipeline.wash(add="new.csv", out="out")
    pipeline.wash(add="new.csv", out="out")
    assert Path("out/golden-edited.csv").read_bytes() == edited
    assert Path("out/cleaned.csv").read_bytes() == Path("alone/cleaned.csv").read_bytes()


def test_what_a_function_prints_is_not_taken_for_its_answer(assistant):
    assert assistant.call(lambda: print("noise", flush=True) or "answer") == "answer"


def test_a_chore_that_fails_does_so_in_its_own_turn(assistant):
    shared, faulty = SharedChores(assistant, int), Chore(lambda: 1 / 0)
    shared.offer([faulty, sound := Chore(int)])

    def until_the_assistant_has_failed():
        while assistant._process.poll() is None:
            time.sleep(0.01)
        return "done"

    shared.finish(sound, until_the_assistant_has_failed)
    assert sound.answer == "done"
    with pytest.raises(ZeroDivisionError):
        shared.finish(faulty, faulty.function)
    shared.close()


def test_an_assistant_with_other_code_gets_nothing_to_do(assistant):
    assistant.call(int)
    shared = SharedChores(assistant, os.getpid)
    chores = [lambda: time.sleep(0.02) or os.getpid()] * 10
    assert set(shared.each(chores)) == {os.getpid()}
    shared.close()
