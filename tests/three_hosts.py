"""Run a task on Spark and on YARN across three hosts, and compare its tables with a local run's.

    sudo .venv/bin/python tests/three_hosts.py [--engine yarn] [--task Link] [--records 300]

Needs root, iproute2, and all that hadoop_cluster.py needs. The hosts are namespaces on a bridge
with no route out. Each has its own /tmp and homes, in memory, and can write nowhere else. The first
runs the driver and the masters, the other two run the tasks, and all three hold HDFS blocks. The
driver, HDFS, YARN and Spark each have a user of their own. All of it ends with this script.

Each engine runs twice. The first input is a file that only the driver can see. The second is on
HDFS, and in that run a worker's network is cut while it runs a task. It comes back only when the
others have finished that phase.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import hadoop_cluster as hadoop
import psutil
import pyspark
from hadoop_cluster import DATA_NODE, NAME_NODE, NODE_MANAGER, READY, RESOURCE_MANAGER, Logged

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
SPARK = Path(pyspark.__file__).parent
SETUP = Path("/run/cluster")  # the configuration, which the hosts can only read
ADDRESSES = {"master": "192.0.2.1", "worker1": "192.0.2.2", "worker2": "192.0.2.3"}
USERS = {"analyst": 2000, "hdfs": 2001, "yarn": 2002, "spark": 2003}
PRIVATE = ["/tmp", "/home", "/root", "/var/tmp", "/dev/shm"]
HDFS, SPARK_MASTER = "hdfs://master:8020", "spark://master:7077"
DATA = {"driver": "/home/analyst/customers.csv", "hdfs": f"{HDFS}/user/analyst/customers.csv"}
PLACES = {"driver": "on the driver", "hdfs": "on HDFS"}
TASK_PROGRAMS = {"spark": "pyspark.daemon", "yarn": "--step-num"}

# By default a cluster takes ten minutes or more to give up on a host.
SHORT_WAITS = {
    "core": {
        "ipc.client.connect.timeout": 3000,
        "ipc.client.connect.max.retries.on.timeouts": 1,
        "ipc.client.connect.max.retries": 3,
        "ipc.client.rpc-timeout.ms": 20_000,
    },
    "hdfs": {
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.heartbeat.recheck-interval": 2000,
        "dfs.client.socket-timeout": 10_000,
    },
    "yarn": {
        "yarn.nm.liveness-monitor.expiry-interval-ms": 15_000,
        "yarn.am.liveness-monitor.expiry-interval-ms": 30_000,
        "yarn.client.nodemanager-connect.max-wait-ms": 3000,
        "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
    },
    "mapred": {
        "mapreduce.reduce.shuffle.connect.timeout": 5000,
        "mapreduce.reduce.shuffle.read.timeout": 10_000,
    },
}
ENGINES = {
    "yarn": {"backend": "hadoop"},
    "spark": {
        "backend": "spark",
        "spark": {
            "master": SPARK_MASTER,
            "conf": {
                "spark.ui.enabled": "false",
                "spark.network.timeout": "30s",
                "spark.network.timeoutInterval": "5s",
                "spark.executor.heartbeatInterval": "3s",
                "spark.shuffle.io.maxRetries": "0",
                "spark.executor.extraJavaOptions": hadoop.JAVA,
            },
        },
    },
}
SPARK_DAEMONS = "-Dspark.worker.timeout=15 -Dspark.master.rest.enabled=false"
# Prints what a run left: a digest of each table, and any lease or half-written file.
INSPECTION = """
import hashlib, json, sys
from helpers import tables
from pipeline.storage.location import UNFINISHED, Location

def strays(folder):
    for child in folder.children():
        if child.name.endswith(UNFINISHED) or folder.name.endswith(".lock"):
            yield child.address
        elif child.is_folder():
            yield from strays(child)

digests = {name: hashlib.sha256(table).hexdigest() for name, table in tables(sys.argv[1]).items()}
print(json.dumps([digests, list(strays(Location.of(sys.argv[1])))]))
"""


def call(*words):
    run = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{run.stdout}{run.stderr}This failed: {' '.join(map(str, words))}")
    return run.stdout


class Host:
    def __init__(self, name, env):
        self.name = name
        self.env = env | {"SPARK_LOCAL_HOSTNAME": name}
        # This process only keeps the namespaces in being.
        hold = ["unshare", "--net", "--mount", "--uts", "sh", "-c", "echo; exec sleep infinity"]
        self.holder = subprocess.Popen(hold, stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--mount", "--uts"]
        self._wire()
        self._furnish()

    def _wire(self):
        peer = ["peer", "name", "eth0", "netns", self.holder.pid]
        call("ip", "link", "add", "name", self.name, "type", "veth", *peer)
        self.plug(True)
        call("ip", "link", "set", "dev", self.name, "up")
        call(*self.enter, "ip", "address", "add", f"{ADDRESSES[self.name]}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            call(*self.enter, "ip", "link", "set", "dev", device, "up")
        call(*self.enter, "hostname", self.name)

    def _furnish(self):
        def mount(*words):
            call(*self.enter, "mount", *words)

        code = sorted({ROOT, hadoop.CACHE, Path(sys.prefix), Path(sys.base_prefix)})
        # The code may lie in a folder that is about to be covered, so it is first set aside.
        for number, folder in enumerate(code):
            mount("--mkdir", "--bind", folder, f"/run/code/{number}")
        for folder in PRIVATE:
            mount("-t", "tmpfs", "tmpfs", folder)
        for user, number in USERS.items():
            call(*self.enter, "install", "-d", "-m", "700", "-o", number, f"/home/{user}")
        call(*self.enter, "chmod", "755", "/home", "/root")
        for number, folder in enumerate(code):
            mount("--mkdir", "--bind", "-o", "ro", f"/run/code/{number}", folder)
        for name in ("hosts", "passwd", "group"):
            mount("--bind", SETUP / name, f"/etc/{name}")
        for folder in ("/", "/run", *(f"/run/code/{number}" for number in range(len(code)))):
            mount("-o", "remount,bind,ro", folder)

    def plug(self, is_in):
        """Without its bridge a host sees no fault, and its packets simply vanish."""
        call(
            "ip",
            "link",
            "set",
            "dev",
            self.name,
            *(["master", "switch"] if is_in else ["nomaster"]),
        )

    def command(self, user, *words):
        env = self.env | {"HOME": f"/home/{user}", "USER": user}
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        clean = ["env", "-i", f"--chdir=/home/{user}", *(f"{k}={v}" for k, v in env.items())]
        return [*self.enter, *become, *clean, *map(str, words)]

    def run(self, user, *words):
        return call(*self.command(user, *words))

    def start(self, user, *words, name):
        return Logged(self.command(user, *words), Path(f"/run/logs/{self.name}-{name}.log"))

    def processes(self, user):
        network = Path(f"/proc/{self.holder.pid}/ns/net").readlink()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                is_here = Path(f"/proc/{process.pid}/ns/net").readlink() == network
                if is_here and process.uids().real == USERS[user]:
                    yield process

    def is_working(self, engine):
        """Whether the Python of one of this engine's tasks is computing."""
        for process in self.processes(engine):
            with contextlib.suppress(psutil.Error):
                is_task = any(TASK_PROGRAMS[engine] in word for word in process.cmdline())
                if is_task and "python" in process.name() and process.status() == "running":
                    return True
        return False

    def stop(self, user):
        for process in self.processes(user):
            with contextlib.suppress(psutil.Error):
                process.kill()


def build_hosts():
    call("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    Path("/run/logs").mkdir(mode=0o700)
    call("ip", "link", "add", "name", "switch", "up", "type", "bridge")
    sites = hadoop.site_files("/tmp", "master")
    sites["hdfs"]["dfs.replication"] = 2
    # A job does not fit on one such node, so its shuffle crosses the network.
    sites["yarn"]["yarn.nodemanager.resource.memory-mb"] = 4096
    sites["mapred"] |= {"mapreduce.map.maxattempts": 4, "mapreduce.reduce.maxattempts": 4}
    env = hadoop.install(SETUP, {site: sites[site] | SHORT_WAITS[site] for site in sites})
    env |= {
        "LANG": "C.UTF-8",
        "SPARK_HOME": SPARK,
        "SPARK_SUBMIT_OPTS": hadoop.JAVA,
        "SPARK_DAEMON_JAVA_OPTS": f"{hadoop.JAVA} {SPARK_DAEMONS}",
    }
    everyone = {"root": 0, **USERS}.items()
    files = {
        "hosts": [f"{ip} {name}" for name, ip in {"localhost": "127.0.0.1", **ADDRESSES}.items()],
        "passwd": [f"{user}:x:{n}:{n}::/home/{user}:/bin/sh" for user, n in everyone],
        "group": [f"{user}:x:{n}:" for user, n in everyone],
    }
    for name, lines in files.items():
        (SETUP / name).write_text("\n".join(lines) + "\n")
    return [Host(name, env) for name in ADDRESSES]


def start_hadoop(user, *placed):
    started = [(host.start(user, "hadoop", kind, name=kind), kind) for host, kind in placed]
    for daemon, kind in started:
        daemon.wait_for(READY[kind])


def start_hdfs(master, *workers):
    master.run("hdfs", "hadoop", NAME_NODE, "-format", "-force")
    start_hadoop("hdfs", (master, NAME_NODE), *((host, DATA_NODE) for host in (master, *workers)))
    master.run("hdfs", "hadoop", "fs", "-mkdir", "-p", "/tmp", "/user/analyst")
    master.run("hdfs", "hadoop", "fs", "-chown", "analyst", "/tmp", "/user/analyst")


def start_yarn(master, *workers):
    start_hadoop("yarn", (master, RESOURCE_MANAGER), *((host, NODE_MANAGER) for host in workers))


def start_spark(master, *workers):
    def start(host, kind, *words):
        program = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        return host.start("spark", *program, "--host", host.name, *words, name=kind)

    start(master, "master.Master").wait_for("I have been elected leader")
    one_core = ["--cores", 1, "--work-dir", "/tmp/spark", SPARK_MASTER]
    for daemon in [start(host, "worker.Worker", *one_core) for host in workers]:
        daemon.wait_for("Successfully registered with master")


class Cut:
    """Unplugs a worker that is running a task, and plugs it in again when the phase is over."""

    def __init__(self, workers, engine, after):
        self.workers, self.engine, self.after = workers, engine, after
        self.lost, self.phase, self.phases_before = None, None, 0

    def __call__(self, driver):
        phases = re.findall(r"(?m)^(\w+).* \d+\.\d s", driver.log.read_text())
        if not self.lost and self.after in phases:
            if lost := next((one for one in self.workers if one.is_working(self.engine)), None):
                lost.plug(False)
                self.lost, self.phases_before = lost, len(phases)
        elif self.lost and not self.phase and len(phases) > self.phases_before:
            self.phase = phases[self.phases_before]
            self.lost.plug(True)


def attempt(master, options, name, settings, watch=None):
    """Run the task. Return the digests of its tables, and what went wrong, if anything."""
    task = [BIN / "luigi", "--module", "pipeline", options.task, "--settings", json.dumps(settings)]
    driver = master.start("analyst", *task, name=name)
    deadline = time.monotonic() + 60 * options.minutes
    while driver.returncode is None:
        if time.monotonic() > deadline:
            master.stop("analyst")
            return {}, f"it took over {options.minutes} minutes\n{driver.log.read_text()}"
        with contextlib.suppress(subprocess.TimeoutExpired):
            driver.wait(0.1)
        if watch:
            watch(driver)
    if driver.returncode:
        return {}, f"it ended with status {driver.returncode}\n{driver.log.read_text()}"
    inspect = ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-c", INSPECTION]
    digests, strays = json.loads(master.run("analyst", *inspect, settings["out"]))
    return digests, f"it left {', '.join(strays)}" if strays else ""


def check(hosts, options, engine, place, expected):
    """Print the result of one run on the cluster, and return whether it passed."""
    master, *workers = hosts
    cut = Cut(workers, engine, options.cut_after) if place == options.cut else None
    name, started = f"{engine}-{place}", time.monotonic()
    settings = ENGINES[engine] | {"data": DATA[place], "out": f"{HDFS}/user/analyst/{name}"}
    # Left to choose, Hadoop makes one part of a small input, which takes far fewer tasks.
    if parts := options.parts or (cut and len(workers)):
        settings["parts"] = parts
    digests, fault = attempt(master, options, name, settings, cut)
    if unequal := sorted({table for table, _ in digests.items() ^ expected.items()}):
        fault = fault or f"these differ from the local run's: {', '.join(unequal)}"
    story = f"{options.task} on {engine}, input {PLACES[place]}"
    if cut and cut.lost:
        story += f", {cut.lost.name} cut in {cut.phase or 'the last phase'}"
        cut.lost.plug(True)
    elif cut:
        fault = fault or f"no worker was cut, since none ran a task after {options.cut_after}"
    outcome = f"FAILED: {fault}" if fault else f"tables as in the local run: {len(digests)}"
    print(f"{story}, {time.monotonic() - started:.0f} s, {outcome}", flush=True)
    return not fault


def main(options):
    hosts = master, *_ = build_hosts()
    start_hdfs(*hosts)
    customers = ROOT / "benchmarks/customers.py"
    master.run("analyst", sys.executable, customers, options.records, DATA["driver"])
    master.run("analyst", "hadoop", "fs", "-put", DATA["driver"], DATA["hdfs"])
    expected, fault = attempt(master, options, "local", {"data": DATA["driver"], "out": "local"})
    if fault or not expected:
        sys.exit(f"The local run failed: {fault or 'it wrote no table'}")
    results = []
    for engine in options.engine:
        {"spark": start_spark, "yarn": start_yarn}[engine](*hosts)
        results += [check(hosts, options, engine, place, expected) for place in options.input]
        for host in hosts:
            host.stop(engine)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return all(results)


def parse():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--engine", nargs="+", choices=ENGINES, default=["spark", "yarn"])
    add("--input", nargs="+", choices=DATA, default=list(DATA), help="where the input lies")
    add("--task", default="Wash")
    add("--records", type=int, default=500)
    add("--parts", type=int, help="by default 2 in the run that is cut, else the engine's choice")
    add("--cut", choices=[*DATA, "none"], default="hdfs", help="the input whose run is cut")
    add("--cut-after", default="Tokenize", help="the phase that the cut waits for")
    add("--minutes", type=float, default=30, help="when to take a run as hung")
    add("--logs", type=Path, help="a folder to keep the logs in")
    return parser.parse_args()


if __name__ == "__main__":
    if os.geteuid():
        sys.exit("This needs root, to run the daemons as other users.")
    hadoop.isolate()
    options = parse()
    try:
        sys.exit(not main(options))
    finally:
        if options.logs:
            shutil.copytree("/run/logs", options.logs, dirs_exist_ok=True)
