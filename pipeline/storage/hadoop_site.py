"""The settings in a Hadoop installation's XML files that hdfs-native leaves to its caller."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from pipeline.errors import Mistake, as_mistake

UMASK = "fs.permissions.umask-mode"
CLASSES = {"u": 0o700, "g": 0o070, "o": 0o007}
RIGHTS = {"r": 0o444, "w": 0o222, "x": 0o111}


def site_settings() -> dict[str, str]:
    """Read the same files as hdfs-native does."""
    home = os.getenv("HADOOP_HOME")
    folder = os.getenv("HADOOP_CONF_DIR") or (home and f"{home}/etc/hadoop")
    files = [Path(folder, f"{site}-site.xml") for site in ("core", "hdfs")] if folder else []
    settings = {}
    for file in filter(Path.exists, files):
        with as_mistake(f"{file} is not valid XML. Mend it.", ElementTree.ParseError):
            for entry in ElementTree.parse(file).iter("property"):
                settings[entry.findtext("name", "").strip()] = entry.findtext("value", "").strip()
    return settings


def umask(settings: dict[str, str]) -> int:
    """Return the umask, which is written either as `027` or as `u=rwx,g=rx,o=`."""
    text = settings.get(UMASK) or "022"
    if re.fullmatch("[0-7]{1,4}", text):
        return int(text, 8) & 0o777
    allowed = 0
    for clause in text.split(","):
        if not (parts := re.fullmatch(r"([ugoa]*)([-+=])([rwx]*)", clause.strip())):
            raise Mistake(f"Hadoop's {UMASK} is {text!r}, which is no umask. Write it as 027.")
        whose = 0o777 if "a" in parts[1] or not parts[1] else sum(CLASSES[c] for c in {*parts[1]})
        bits = whose & sum(RIGHTS[right] for right in {*parts[3]})
        changed = {"+": allowed | bits, "-": allowed & ~bits, "=": allowed & ~whose | bits}
        allowed = changed[parts[2]]
    return 0o777 & ~allowed
