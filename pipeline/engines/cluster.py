"""Defaults and diagnosis that hold for both Spark and Hadoop."""

import getpass
import os
import re

# YARN's client would wait a quarter of an hour for a resource manager that is not there.
IMPATIENT_YARN = {"yarn.resourcemanager.connect.max-wait.ms": "30000"}


def worker_environment() -> dict[str, str]:
    return {
        # A cluster runs a task on each core, so each task needs only one thread.
        "POLARS_MAX_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        # Without Kerberos, a task would otherwise reach HDFS as the node manager's user.
        "HADOOP_USER_NAME": os.getenv("HADOOP_USER_NAME") or getpass.getuser(),
    }


def java_cause(log: str) -> str | None:
    """Find the cause in a JVM's log: the last Python error, or else the first Java one."""
    python = re.findall(r"^\s*(?:pipeline\.errors\.)?(\w+Error: .+)", log, re.MULTILINE)
    java = re.findall(r"(?:Exception|Error|Error Launching job ?|^mkdir): (.+)", log, re.MULTILINE)
    causes: list[str] = python[-1:] + java
    return causes[0].strip()[:400] if causes else None
