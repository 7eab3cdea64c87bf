"""Starts a PostgreSQL server of its own on 127.0.0.1, for the tests and the benchmark.

    python tests/postgresql_server.py COMMAND...

runs a command with the server's URL in `DATABASE_URL` and its password in `PGPASSWORD`.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from helpers import free_port

OWNER = "washer"


def programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextlib.contextmanager
def postgresql():
    """Yield the URL of an empty database, and the password of its owner."""
    password, port = secrets.token_hex(8), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root
    with tempfile.TemporaryDirectory(prefix="dwm-postgresql-") as folder:

        def run(program, *words):
            command = [programs() / program, "--pgdata=data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        login = [f"--username={OWNER}", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://{OWNER}@127.0.0.1:{port}/postgres", password
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


if __name__ == "__main__":
    with postgresql() as (url, password):
        env = {**os.environ, "DATABASE_URL": url, "PGPASSWORD": password}
        sys.exit(subprocess.run(sys.argv[1:], env=env).returncode)
