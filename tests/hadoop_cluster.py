"""Run a command beside a real one-node Hadoop cluster, with HDFS and YARN.

    python tests/hadoop_cluster.py pytest -m hadoop

Needs Linux, Java 17 and Maven. Apache's jars come from Maven Central, once, into ~/.cache.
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
# These JVMs live for seconds, so they should start fast, not warm up.
JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true"
OPENS = "--add-opens=java.base/java.lang=ALL-UNNAMED"
SCHEDULERS = "org.apache.hadoop.yarn.server.resourcemanager.scheduler"
DAEMONS = [
    "hdfs.server.namenode.NameNode",
    "hdfs.server.datanode.DataNode",
    "yarn.server.resourcemanager.ResourceManager",
    "yarn.server.nodemanager.NodeManager",
]
LAUNCHER = """#!/bin/sh
case "$1" in
  version) class=util.VersionInfo ;;
  fs) class=fs.FsShell ;;
  jar) class=util.RunJar ;;
  *) class=$1 ;;
esac
shift
exec java {options} -cp "$HADOOP_CONF_DIR:{jars}/*" "org.apache.hadoop.$class" "$@"
"""
LOGGING = """log4j.rootLogger=INFO,console
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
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


def site_files(home):
    return {
        "core": {"fs.defaultFS": "hdfs://localhost:8020", "hadoop.tmp.dir": home / "data"},
        "hdfs": {"dfs.replication": 1, "dfs.namenode.file.close.num-committed-allowed": 1},
        "yarn": {
            "yarn.resourcemanager.hostname": "localhost",
            "yarn.resourcemanager.scheduler.class": f"{SCHEDULERS}.fifo.FifoScheduler",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.log-dirs": home / "logs",
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.resource.memory-mb": 12288,
            "yarn.application.classpath": f"{CACHE}/*",
        },
        "mapred": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": f"{CACHE}/*",
            "mapreduce.map.maxattempts": 2,
            "mapreduce.reduce.maxattempts": 2,
            "mapreduce.map.memory.mb": 2048,
            "mapreduce.reduce.memory.mb": 2048,
            "mapreduce.map.java.opts": JAVA,
            "mapreduce.reduce.java.opts": JAVA,
            "yarn.app.mapreduce.am.command-opts": f"-Xmx1g {JAVA}",
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        },
    }


def install(home):
    """Lay out a Hadoop home, and return the environment that finds it."""
    for folder in ("bin", "conf", "share"):
        (home / folder).mkdir()
    shutil.copy(next(CACHE.glob("hadoop-streaming-*.jar")), home / "share")
    (home / "bin/hadoop").write_text(LAUNCHER.format(options=f"{JAVA} {OPENS}", jars=CACHE))
    (home / "bin/hadoop").chmod(0o755)
    (home / "conf/log4j.properties").write_text(LOGGING)
    for site, values in site_files(home).items():
        entries = (
            f"<property><name>{k}</name><value>{v}</value></property>" for k, v in values.items()
        )
        (home / f"conf/{site}-site.xml").write_text(
            f"<configuration>{''.join(entries)}</configuration>"
        )
    return {
        **os.environ,
        "JAVA_HOME": os.getenv("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1]),
        "HADOOP_HOME": str(home),
        "HADOOP_CONF_DIR": str(home / "conf"),
        "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
        "DWM_TEST_HDFS": "hdfs://localhost:8020",
    }


def raise_loopback():
    socket.sethostname("localhost")
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def run_beside_cluster(command):
    raise_loopback()
    with tempfile.TemporaryDirectory(prefix="hadoop-") as name:
        home = Path(name)
        env, log = install(home), home / "cluster.log"
        with log.open("a") as stream:
            quiet = {"env": env, "stdout": stream, "stderr": stream, "cwd": home}
            subprocess.run(["hadoop", DAEMONS[0], "-format", "-force"], check=True, **quiet)
            daemons = [subprocess.Popen(["hadoop", daemon], **quiet) for daemon in DAEMONS]
        try:
            deadline = time.monotonic() + 180
            signs = ("Registered with ResourceManager", "Successfully sent block report")
            while not all(sign in log.read_text() for sign in signs):
                if time.monotonic() > deadline or any(
                    daemon.poll() is not None for daemon in daemons
                ):
                    sys.exit(f"{log.read_text()[-4000:]}\nThe cluster did not start.")
                time.sleep(0.5)
            return subprocess.run(command, env=env).returncode
        finally:
            for daemon in daemons:
                daemon.kill()
                daemon.wait()


if __name__ == "__main__":
    if os.getpid() == 1 and sys.argv[1] == "--isolated":
        sys.exit(run_beside_cluster(sys.argv[2:]))
    fetch_jars()
    isolate = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
    isolate += ["--map-root-user"] if os.geteuid() else []
    os.execvp("unshare", [*isolate, sys.executable, __file__, "--isolated", *sys.argv[1:]])
