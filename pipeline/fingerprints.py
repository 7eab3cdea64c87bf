"""Hashes of values and of code, from which checkpoints get their names."""

import functools
import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from zipimport import zipimporter

import polars as pl
import xxhash

from pipeline.storage.location import Location


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


@functools.cache
def core_fingerprint() -> str:
    """Covers this package, and the version of Polars, whose hashes the checkpoints hold."""
    return fingerprint(package_fingerprint("pipeline"), pl.__version__)


def class_fingerprint(cls: type) -> str:
    """Covers the packages that define the class and its bases."""
    packages = {base.__module__.partition(".")[0] for base in inspect.getmro(cls)}
    return fingerprint([package_fingerprint(name) for name in sorted(packages - {"builtins"})])


@functools.cache
def package_fingerprint(name: str) -> str:
    """Covers every file of an imported top-level package or module, shipped models included."""
    module = sys.modules[name]
    if isinstance(module.__loader__, zipimporter):
        return Location.of(module.__loader__.archive).digest()
    folders = [Path(folder) for folder in getattr(module, "__path__", [])]
    files = {
        file.relative_to(folder).as_posix(): file for folder in folders for file in _files(folder)
    } or {name: Path(getattr(module, "__file__", None) or "")}
    contents = {key: file.read_bytes() for key, file in files.items() if file.is_file()}
    return fingerprint({key: xxhash.xxh3_128_hexdigest(one) for key, one in contents.items()})


def _files(package: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = (name for name in subfolders if name != "__pycache__")
        yield from (Path(folder, name) for name in names)
