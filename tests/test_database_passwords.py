"""A database's password reaches no result, message or log."""

import stat
import traceback
from pathlib import Path

import pytest
from databases import CUSTOMERS, cells, on_postgresql
from helpers import (
    CLASSIC_FLAGS,
    snapshot,
    succeeds,
)
from helpers import luigi as command

import pipeline
from pipeline import Mistake
from pipeline.databases.passwords import masked


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@127.0.0.1:1/crm",
        "postgresql://ann@corp:p@ss/hunter2 ,@127.0.0.1:1/crm",
        "postgresql://ann:123/hunter2@127.0.0.1:1/crm",
        "postgresql://ann:${A}hunter2@127.0.0.1:1/crm",
        "postgresql://127.0.0.1:1/crm?user=ann&password=hunter2",
        "postgresql+psycopg://ann:hunter2@127.0.0.1:1/crm",
        "host=127.0.0.1 port=1 password=hunter2",
        "a.csv,postgres://ann:hunter2@127.0.0.1:1/crm",
    ],
)
def test_a_password_that_is_spelled_out_is_refused(address):
    for given in ({"data": address}, {"data": str(CUSTOMERS), "write_to": address}):
        with pytest.raises(Mistake, match="PGPASSWORD") as raised:
            pipeline.wash(**given)
        task = pipeline.Wash(**given)
        assert "hunter2" not in f"{raised.value} {task!r} {task.task_id} {task.to_str_params()}"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:${PASSWORD}@host:5432/crm,postgresql://bo@other:5432",
        "postgresql://host:${PORT}/crm?user=ann@corp&password=${PASSWORD}",
        "postgresql://[::1]:5432/crm?user=ann@corp",
        "{spark: {master: 'spark://host:7077'}, data: ann@corp.csv}",
        "SELECT * FROM users WHERE password='x'",
    ],
)
def test_what_only_looks_like_a_password_is_left(address):
    assert masked(address) == address


def test_a_refused_password_is_in_none_of_luigis_log():
    address = "postgresql://ann:hunter2@127.0.0.1:1/crm"
    run = command("Wash", "--data", address, "--log-level", "DEBUG")
    assert run.returncode
    assert "PGPASSWORD" in run.stderr
    assert "hunter2" not in run.stdout + run.stderr


def test_a_driver_that_quotes_the_password(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://ann:hunter2%zz@127.0.0.1:1/crm")
    with pytest.raises(Mistake, match=r"\$\{URL\} could not be opened.*\*\*\*") as raised:
        cells("${URL}")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value, limit=0))
    with pytest.raises(Mistake, match="needs the variable UNSET"):
        cells("postgresql://ann:${UNSET}@127.0.0.1:1/crm")


@on_postgresql
def test_a_password_by_reference_reaches_no_result_or_log(database, monkeypatch):
    password = "p@ss/w:rd hunter2"
    database.run(
        "DROP ROLE IF EXISTS ann", f"CREATE ROLE ann SUPERUSER LOGIN PASSWORD '{password}'"
    )
    url = database.address.replace("washer", "ann:${SECRET}")
    whole = url.replace("${SECRET}", "p%40ss%2Fw%3Ard%20hunter2")
    flags = ["--data", url, "--table", "customers", "--out", "out", "--write-to", "${WHOLE}"]
    flags += [*CLASSIC_FLAGS, "--log-level", "DEBUG", "--workers", 2]
    run = succeeds("Link", *flags, env={"SECRET": password, "WHOLE": whole})
    assert "Database  washed_links in ${WHOLE}" in run.stdout
    assert "hunter2" not in run.stdout + run.stderr
    assert not [path for path, content in snapshot().items() if b"hunter2" in (content or b"")]
    assert stat.S_IMODE(Path("out/links.csv").stat().st_mode) == 0o600
