"""Loops that are kept as machine code, so that a run neither imports Numba nor waits for it.

A package may ship that code. If it has none for a loop as it now is, or for this processor, Numba
makes it once.
"""

import contextlib
import ctypes
import functools
import inspect
import linecache
import marshal
import os
import pkgutil
import threading
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
import xxhash

from pipeline.compiling import llvm
from pipeline.compiling.arguments import C_TYPES, Signature, described, flat_types, flatten
from pipeline.fingerprints import fingerprint
from pipeline.storage.location import Location
from pipeline.storage.node_folders import private_folder

F = TypeVar("F", bound=Callable[..., int | None])
SHIPPED = "machine_code"  # the folder beside the loop's module


def precompiled(function: F) -> F:
    """Like `compiled_bare`, for a loop that only Python calls, and that raises no exception.

    It takes contiguous arrays, numbers and named tuples of them, and returns an int or None.
    """
    return cast(F, Loop(cast(FunctionType, function)))


class Loop:
    def __init__(self, function: FunctionType) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.loaded: dict[Signature, Callable[..., int]] = {}
        self._loading = threading.Lock()

    def __call__(self, *arguments: Any) -> int:
        flat: list[Any] = []
        signature = flatten(arguments, flat)
        with self._loading:
            if (loaded := self.loaded.get(signature)) is None:
                loaded = self.loaded[signature] = self._load(signature)
        return loaded(*flat)

    def __reduce__(self) -> str:
        """A worker imports the loop by its name, as it would a function."""
        return self.function.__qualname__

    def file_name(self, signature: Signature) -> str:
        """Name the machine code after all that it depends on."""
        key = fingerprint(_sources(self.function), [*map(described, signature)], llvm.target())
        return f"{self.function.__name__}-{key[:16]}.o"

    def machine_code(self, signature: Signature) -> bytes:
        name = self.file_name(signature)
        with contextlib.suppress(OSError, ValueError):  # A script is in no package.
            if shipped := pkgutil.get_data(self.function.__module__, f"{SHIPPED}/{name}"):
                return shipped
        for folder in self._cache_folders():
            with contextlib.suppress(OSError):
                checksum, _, code = (folder / name).read().partition(b"\n")
                if checksum == _checksum(code):
                    return code
        code = llvm.machine_code(self.function, signature, name)
        for folder in self._cache_folders():
            with contextlib.suppress(OSError):
                folder.create()
                (folder / name).write(_checksum(code) + b"\n" + code)
                break
        return code

    def _load(self, signature: Signature) -> Callable[..., int]:
        """A call through ctypes frees the interpreter's lock."""
        parameters = (C_TYPES[kind] for kind in flat_types(signature))
        address = llvm.load(self.machine_code(signature), self.file_name(signature))
        return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(address)

    def _cache_folders(self) -> Iterator[Location]:
        if chosen := os.getenv("NUMBA_CACHE_DIR"):
            yield Location.of(chosen)
        yield Location.of(Path(inspect.getfile(self.function)).with_name("__pycache__"))
        with contextlib.suppress(OSError):  # for a package that the user cannot write to
            yield Location.of(private_folder("numba"))


def _checksum(content: bytes) -> bytes:
    return xxhash.xxh3_64_hexdigest(content).encode()


@functools.cache
def _sources(function: FunctionType) -> str:
    """Hash a function's source with that of the helpers and constants that it names."""
    names = sorted(function.__code__.co_names)
    scopes = [function.__globals__]
    scopes += [vars(one) for name in names if isinstance(one := scopes[0].get(name), ModuleType)]
    found: list[object] = [_lines(function)]
    named = [scope[name] for scope in scopes for name in names if name in scope]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for value in (*named, *enclosed, *(function.__defaults__ or ())):
        if isinstance(value, FunctionType) and not value.__module__.startswith("numpy"):
            found.append(_sources(value))
        elif isinstance(value, int | float | tuple | np.ndarray | np.generic):
            numbers = np.asarray(value)
            if numbers.dtype == float:  # whose last bits may differ from one processor to another
                numbers = numbers.astype(np.float32)
            found.append(numbers.tolist())
    return fingerprint(found)


def _lines(function: FunctionType) -> list[str]:
    """Like `inspect.getsource`, which would take a twentieth of a second for all loops."""
    code = function.__code__
    last = max(filter(None, map(itemgetter(1), code.co_positions())), default=0)
    first = min(code.co_firstlineno, last - 1)  # A function may have no code after its first line.
    lines = linecache.getlines(code.co_filename, function.__globals__)[first:last]
    return lines or [marshal.dumps(code).hex()]  # for what was typed at a prompt
