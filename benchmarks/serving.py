"""How long Serve takes over a search, the next question and `POST /match`.

python benchmarks/serving.py [--records N] [--folder FOLDER]
"""

import argparse
import contextlib
import http.client
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import polars as pl
import psutil
from customers import save_speed_table, truth_of
from measuring import LUIGI, measure

SEARCHES, ANSWERS, CLIENTS, SECONDS_OF_MATCHING = 100, 100, 8, 20
SECONDS_TO_THINK = 0.2  # far less than a person takes, so the server is always still learning


class Client:
    def __init__(self, url: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {"Authorization": f"Bearer {url.partition('token=')[2]}"}

    def send(self, path: str, body: str | None = None) -> str:
        self.connection.request("POST" if body else "GET", path, body, self.headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        if response.status >= 400:
            raise RuntimeError(f"{path} gave {response.status}: {text}")
        return text


@contextlib.contextmanager
def served(out: Path) -> Iterator[str]:
    started = time.perf_counter()
    command = [*LUIGI, "Serve", "--out", str(out)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            print(f"start: {time.perf_counter() - started:.1f} s")
            yield url
            print(f"resident memory: {server.memory_info().rss / 2**30:.1f} GB")
        finally:
            server.terminate()


def timed(seconds: list[float], call: Callable[..., str], *arguments: str) -> str:
    started = time.perf_counter()
    text = call(*arguments)
    seconds.append(time.perf_counter() - started)
    return text


def report(label: str, seconds: list[float], more: str = "") -> None:
    median, high = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    times = (
        f"median {1e3 * median:.0f} ms, 95% {1e3 * high:.0f} ms, most {1e3 * max(seconds):.0f} ms"
    )
    print(f"{label}: {times}{more}", flush=True)


def mistyped(row: dict[str, str], chance: random.Random) -> dict[str, str]:
    """Return the record without its id, and with a letter of its last name left out."""
    at, cells = chance.randrange(len(row["last"]) or 1), {k: row[k] for k in row if k != "id"}
    return cells | {"last": row["last"][:at] + row["last"][at + 1 :]}


def search(client: Client, rows: list[dict[str, str]], entity_of: dict[str, str]) -> None:
    chance, pages = random.Random(1), []
    queries = {
        "an id": lambda row: row["id"],
        "a name and town, with a typo": lambda row: "{first} {last} {town}".format(
            **mistyped(row, chance)
        ),
        "a whole record, with a typo": lambda row: " ".join(mistyped(row, chance).values()),
    }
    for label, query in queries.items():
        seconds, found = [], 0
        for row in rows[:SEARCHES]:
            page = timed(seconds, client.send, "/?" + urlencode({"q": query(row)}))
            found += f'"/entities/{entity_of[row["id"]]}"' in page
        report(f"search for {label}", seconds, f"; {found} of {len(seconds)} found")
    for row in rows[:SEARCHES]:
        timed(pages, client.send, f"/entities/{entity_of[row['id']]}")
    report("an entity's page", pages)


def review(client: Client, truth: dict[str, str]) -> None:
    """Time each answer from its sending until the next question has come."""

    def answer(form: str) -> str:
        client.send("/answer", form)
        return client.send("/review")

    seconds, page = [], client.send("/review")
    while len(seconds) < ANSWERS and (pair := re.findall(r'"col"><bdi>(.*?)<', page)):
        form = dict(re.findall(r'name="(numbering|left|right)" value="(.*?)"', page))
        form["verdict"] = "same" if truth[pair[0]] == truth[pair[1]] else "different"
        time.sleep(SECONDS_TO_THINK)
        page = timed(seconds, answer, urlencode(form))
    report("the next question", seconds)
    started = time.perf_counter()
    while "data-refresh" in client.send("/lesson"):
        time.sleep(0.1)
    print(f"the last answer was learned from after {time.perf_counter() - started:.1f} s")


def match(url: str, rows: list[dict[str, str]], entity_of: dict[str, str]) -> None:
    """Each client sends its next record as soon as it has an answer. Any error ends the run."""
    seconds, right, first = [], [], []
    timed(first, Client(url).send, "/match", json.dumps(mistyped(rows[0], random.Random(0))))
    print(f"the first match: {first[0]:.1f} s")
    started = time.perf_counter()

    def keep_asking(number: int) -> None:
        client, chance = Client(url), random.Random(number)
        while time.perf_counter() - started < SECONDS_OF_MATCHING:
            row = chance.choice(rows)
            text = timed(seconds, client.send, "/match", json.dumps(mistyped(row, chance)))
            best = json.loads(text)["matches"][:1]
            right.append([one["entity"] for one in best] == [entity_of[row["id"]]])

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(keep_asking, range(CLIENTS)))
    rate = len(seconds) / (time.perf_counter() - started)
    more = f"; {rate:.0f} a second, no error, {statistics.mean(right):.1%} with their entity first"
    report(f"/match from {CLIENTS} clients", seconds, more)


def main(folder: Path, records: int) -> None:
    data, out = folder / f"customers-{records}.csv", folder / f"customers-{records}-washed"
    if not data.exists():
        save_speed_table(data, records)
    measure([*LUIGI, "Wash", "--data", str(data), "--out", str(out)], folder)
    (out / "pending.json").unlink(missing_ok=True)
    rows = pl.read_csv(data, infer_schema=False).fill_null("")
    rows = rows.sample(min(records, 10_000), seed=1, shuffle=True).to_dicts()
    entity_of, truth = (
        dict(pl.read_csv(file, infer_schema=False)["id", "entity"].iter_rows())
        for file in (out / "links.csv", truth_of(data))
    )
    with served(out) as url:
        search(Client(url), rows, entity_of)
        review(Client(url), truth)
        match(url, rows, entity_of)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keeps the table and its result for next time")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := (given.folder or Path(temporary)).resolve()).mkdir(exist_ok=True)
        main(folder, given.records)
