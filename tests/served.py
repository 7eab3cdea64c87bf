"""Running Serve as a user does, and talking to it as a program does."""

import contextlib
import http.client
import json
import subprocess
import tempfile
from dataclasses import dataclass
from typing import IO
from urllib.parse import urlencode, urlsplit

from helpers import LUIGI


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    errors: IO

    @property
    def port(self):
        return urlsplit(self.url).port

    @property
    def token(self):
        return self.url.partition("token=")[2]

    def at(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def send(self, path, body=None, **headers):
        """The status, text and headers of a response. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET" if body is None else "POST", path, body, sent)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def form(self, path, **values):
        return self.send(path, urlencode(values))

    def match(self, record):
        status, text, _ = self.send("/match", json.dumps(record))
        return status, json.loads(text)

    def log(self):
        self.errors.seek(0)
        return self.errors.read()


@contextlib.contextmanager
def served(out, *flags):
    command = [*LUIGI, "--module", "pipeline", "Serve", "--out", str(out), *map(str, flags)]
    with (
        tempfile.TemporaryFile("a+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            server = Server(process, process.stdout.readline().strip(), errors)
            assert server.url, server.log()
            yield server
        finally:
            process.terminate()
