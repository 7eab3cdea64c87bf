"""Kills runs at seeded random moments, and checks that each rerun ends with the same tables.

    python benchmarks/soak.py [KILLS] [-- FLAGS OF WASH]

The run is a second month's, with verdicts, so that entity ids are at stake too. Every third kill
comes while the results are being written.
"""

import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from customers import customers, record_id, save
from measuring import LUIGI

UNTIMED = ("summary.json", "report.html", "settings.yaml")
WRITING = 0.15  # seconds
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Soak:
    def __init__(self, folder: Path, flags: list[str]) -> None:
        self.folder, self.flags = folder, flags
        rows = list(itertools.islice(customers(), 2_200))
        save(folder / "month.csv", rows[:2_000])
        self.start("january", []).wait()
        save(folder / "month.csv", rows[100:])
        (folder / "verdicts.csv").write_text(
            f"left,right,verdict\n{record_id(1)},{record_id(99)},same\n"
        )
        self.flags += ["--verdicts", "verdicts.csv"]
        shutil.copytree(folder / "january", folder / "calm")
        started = time.monotonic()
        assert self.start("calm", self.flags).wait() == 0
        self.seconds = time.monotonic() - started

    def start(self, out: str, flags: list[str]) -> subprocess.Popen:
        (temporary := self.folder / f"{out}-tmp").mkdir(exist_ok=True)
        command = [*LUIGI, "Wash", "--data", "month.csv", "--out", out, *flags]
        env = {**os.environ, "TMPDIR": str(temporary)}
        return subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True, **QUIET)

    def survives(self, seed: int) -> bool:
        chance, out = random.Random(seed), self.folder / f"out{seed}"
        shutil.copytree(self.folder / "january", out)
        run = self.start(out.name, self.flags)
        while seed % 3 == 2 and run.poll() is None and not (out / ".work/draft").exists():
            time.sleep(0.002)
        time.sleep(chance.uniform(0, WRITING if seed % 3 == 2 else self.seconds))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        killed = run.wait() == -signal.SIGKILL
        ended = self.start(out.name, self.flags).wait() == 0
        left = [*out.rglob("*.unfinished"), *out.glob(".work/draft"), *out.glob(".work/*/job*")]
        left += (self.folder / f"{out.name}-tmp").iterdir()
        same = _tables(out) == _tables(self.folder / "calm")
        print(
            f"{seed}: killed {killed}, ended {ended}, same {same},",
            f"left {[one.name for one in left]}",
        )
        return ended and same and not left


def _tables(out: Path) -> dict[str, bytes]:
    files = (file for file in out.iterdir() if file.is_file() and file.name not in UNTIMED)
    return {file.name: file.read_bytes() for file in files}


if __name__ == "__main__":
    words = [*sys.argv[1:], "--"]
    kills, flags = int(words[0]) if words[0] != "--" else 50, words[words.index("--") + 1 : -1]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        survived = sum(pool.map(Soak(Path(scratch), flags).survives, range(kills)))
    print(f"soak: {survived} of {kills} reruns ended with the same tables and no temporary file")
    sys.exit(survived < kills)
