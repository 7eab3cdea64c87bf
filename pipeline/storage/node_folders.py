"""Folders in which one user's processes on a node keep what they share."""

import os
import sys
from pathlib import Path

LASTING_TMP = Path("/tmp")  # Hadoop points TMPDIR at a folder that ends with the task


def private_folder(purpose: str) -> Path:
    """Return this user's folder, or raise OSError if it is one that another user could fill."""
    if sys.platform == "win32":
        raise PermissionError
    folder = LASTING_TMP / f"dwm-{purpose}-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError
    return folder
