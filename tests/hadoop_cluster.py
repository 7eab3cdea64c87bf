"""Run a command beside a real one-node Hadoop cluster, with HDFS and YARN.

    python tests/hadoop_cluster.py pytest -m hadoop

Needs Linux, Java 17 and Maven. Apache's jars come from Maven Central, once, into ~/.cache.
Its limits on memory are Hadoop's own defaults.
Some of Hadoop's servers cannot be told where to listen, so the cluster and the command run in a
network namespace that has only the loopback interface. All of it ends with the command.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JARS = {"hadoop-minicluster": "3.5.0", "hadoop-streaming": "3.4.2"}
CACHE = Path.home() / ".cache/data-washing-machine" / f"hadoop-{'-'.join(JARS.values())}"
# The tests' JVMs live for seconds, so they should start fast, not warm up or verify their jars.
SHORT_LIVED = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
JAVA = f"{SHORT_LIVED} -Djava.net.preferIPv4Stack=true"
OPENS = "--add-opens=java.base/java.lang=ALL-UNNAMED"
SCHEDULERS = "org.apache.hadoop.yarn.server.resourcemanager.scheduler"
NAME_NODE = "hdfs.server.namenode.NameNode"
DATA_NODE = "hdfs.server.datanode.DataNode"
RESOURCE_MANAGER = "yarn.server.resourcemanager.ResourceManager"
NODE_MANAGER = "yarn.server.nodemanager.NodeManager"
# What each daemon logs when it is ready.
READY = {
    NAME_NODE: "NameNode RPC up",
    DATA_NODE: "Successfully sent block report",
    RESOURCE_MANAGER: "Transitioned to active state",
    NODE_MANAGER: "Registered with ResourceManager",
}
# Apache's own script is only in its release archives. This one sets the same limit on arenas.
LAUNCHER = """#!/bin/sh
case "$1" in
  version) class=util.VersionInfo ;;
  fs) class=fs.FsShell ;;
  jar) class=util.RunJar ;;
  *) class=$1 ;;
esac
shift
export MALLOC_ARENA_MAX=4
export CLASSPATH="$HADOOP_CONF_DIR:{jars}/*"
exec java {options} $HADOOP_CLIENT_OPTS "org.apache.hadoop.$class" "$@"
"""
LOGGING = """log4j.rootLogger=INFO,console
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.logger.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=WARN
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
"""


def fetch_jars():
    if CACHE.exists():
        return
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    dependencies = "".join(
        f"<dependency><groupId>org.apache.hadoop</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for name, version in JARS.items()
    )
    with tempfile.TemporaryDirectory(dir=CACHE.parent) as folder:
        Path(folder, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>dwm</groupId><artifactId>cluster"
            f"</artifactId><version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        copy = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(copy, cwd=folder, check=True)
        Path(folder, "jars").rename(CACHE)


def site_files(data, master="localhost"):
    """The least that makes a cluster work, and makes it answer quickly."""
    return {
        "core": {
            "fs.defaultFS": f"hdfs://{master}:8020",
            "hadoop.tmp.dir": f"{data}/hadoop-${{user.name}}",
        },
        "hdfs": {"dfs.replication": 1, "dfs.namenode.edits.noeditlogchannelflush": "true"},
        "yarn": {
            "yarn.resourcemanager.hostname": master,
            "yarn.resourcemanager.scheduler.class": f"{SCHEDULERS}.fifo.FifoScheduler",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.log-dirs": f"{data}/logs",
            # Otherwise it leaves its limits on memory to cgroups, even where it uses none.
            "yarn.nodemanager.resource.memory.enforced": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.application.classpath": f"{CACHE}/*",
        },
        "mapred": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": f"{CACHE}/*",
            "mapreduce.admin.map.child.java.opts": JAVA,
            "mapreduce.admin.reduce.child.java.opts": JAVA,
            "yarn.app.mapreduce.am.admin-command-opts": f"{JAVA} {OPENS}",
            "mapreduce.map.maxattempts": 2,
            "mapreduce.reduce.maxattempts": 2,
        },
    }


def install(home, sites):
    """Lay out a Hadoop home, and return the variables that find it."""
    for folder in ("bin", "conf", "share"):
        (home / folder).mkdir(parents=True)
    shutil.copy(next(CACHE.glob("hadoop-streaming-*.jar")), home / "share")
    (home / "bin/hadoop").write_text(LAUNCHER.format(options=f"{JAVA} {OPENS}", jars=CACHE))
    (home / "bin/hadoop").chmod(0o755)
    (home / "conf/log4j.properties").write_text(LOGGING)
    for site, values in sites.items():
        entries = (
            f"<property><name>{k}</name><value>{v}</value></property>" for k, v in values.items()
        )
        (home / f"conf/{site}-site.xml").write_text(
            f"<configuration>{''.join(entries)}</configuration>"
        )
    return {
        "JAVA_HOME": os.getenv("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1]),
        "HADOOP_HOME": str(home),
        "HADOOP_CONF_DIR": str(home / "conf"),
        "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
        "DWM_TEST_HDFS": sites["core"]["fs.defaultFS"],
    }


class Logged(subprocess.Popen):
    """A process whose output goes to a file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as stream:
            super().__init__(command, stdout=stream, stderr=stream, **options)

    def says(self, sign):
        return sign in self.log.read_text(errors="replace")

    def wait_for(self, sign):
        deadline = time.monotonic() + 180
        while not self.says(sign):
            if time.monotonic() > deadline or self.poll() is not None:
                sys.exit(f"{self.log.read_text()[-4000:]}\n{self.log.stem} did not start.")
            time.sleep(0.2)


def raise_loopback():
    socket.sethostname("localhost")
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def run_beside_cluster(command):
    raise_loopback()
    with tempfile.TemporaryDirectory(prefix="hadoop-") as name:
        home = Path(name)
        env = os.environ | install(home, site_files(home))
        options = {"env": env, "cwd": home}
        formatting = ["hadoop", NAME_NODE, "-format", "-force"]
        subprocess.run(formatting, check=True, capture_output=True, **options)
        daemons = [Logged(["hadoop", name], home / f"{name}.log", **options) for name in READY]
        try:
            for daemon, sign in zip(daemons, READY.values(), strict=True):
                daemon.wait_for(sign)
            return subprocess.run(command, env=env).returncode
        finally:
            for daemon in daemons:
                daemon.kill()
                daemon.wait()


def isolate():
    """Start this script again in namespaces of its own, where all that it starts ends with it."""
    if os.getpid() == 1 and sys.argv[1:2] == ["--isolated"]:
        del sys.argv[1]
        return
    fetch_jars()
    unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    os.execvp("unshare", [*unshare, sys.executable, sys.argv[0], "--isolated", *sys.argv[1:]])


if __name__ == "__main__":
    isolate()
    sys.exit(run_beside_cluster(sys.argv[1:]))
