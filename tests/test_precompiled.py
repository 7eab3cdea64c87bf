"""Loops that are loaded as machine code, and the code that ships with the built-in ones."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from ship_loops import EXAMPLE, SHIPPED_FOR, wanted_files

from pipeline.api import precompiled, prefetch
from pipeline.compiling.llvm import target

on_the_shipped_platform = pytest.mark.skipif(
    target() != SHIPPED_FOR, reason="no machine code ships for this processor"
)

LOOP = """
from pipeline.api import inlined, precompiled
from constants import STEP

@inlined
def stepped(number):
    return number + STEP

@precompiled
def twice(number) -> int:
    return 2 * stepped(number)
"""
CALL = "import loop, sys; print(loop.twice(20), 'numba' in sys.modules)"


class Scaled(NamedTuple):
    values: np.ndarray
    factor: float


@precompiled
def add_rows(scaled, start, out) -> int:
    for row in range(start, len(scaled.values)):
        for column in range(len(out)):
            out[column] += scaled.factor * scaled.values[row, column]
    return len(scaled.values) - start


def run(code):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_loop_takes_arrays_numbers_and_named_tuples():
    values, out = np.arange(6, dtype=np.int16).reshape(3, 2), np.zeros(2)
    values.flags.writeable = False
    assert add_rows(Scaled(values, 0.5), 1, out) == 2
    assert out.tolist() == [3, 4]


def test_prefetching_beyond_an_array_is_harmless():
    @precompiled
    def total(values) -> int:
        prefetch(values, 2**40)
        prefetch(values, -(2**40))
        return values[0] + values[1]

    assert total(np.array([3, 4])) == 7


def test_a_loop_goes_to_a_worker_by_its_name():
    assert pickle.loads(pickle.dumps(add_rows)) is add_rows


def test_loops_in_a_script_that_differ_only_in_what_they_enclose():
    program = """
from pipeline.api import precompiled

def multiplier(factor):
    @precompiled
    def times(number) -> int:
        return factor * number
    return times

print(multiplier(2)(10), multiplier(3)(10))
"""
    assert run(program) == ["20", "30"]


def test_an_array_with_gaps_is_refused():
    with pytest.raises(TypeError, match="contiguous"):
        add_rows(Scaled(np.zeros((2, 2)), 1.0), 0, np.zeros(4)[::2])


def test_a_loop_that_may_raise_is_refused():
    @precompiled
    def checked(number) -> int:
        if number < 0:
            raise ValueError
        return number

    with pytest.raises(TypeError, match="checked needs Python"):
        checked(1)


def test_machine_code_is_kept_until_a_constant_changes_or_it_is_damaged():
    Path("loop.py").write_text(LOOP)
    Path("constants.py").write_text("STEP = 1")
    assert run(CALL) == ["42", "True"]
    assert run(CALL) == ["42", "False"]
    Path("constants.py").write_text("STEP = 2")
    assert run(CALL) == ["44", "True"]
    for kept in Path("__pycache__").glob("*.o"):
        kept.write_bytes(kept.read_bytes()[:-100])
    assert run(CALL) == ["44", "True"]


@on_the_shipped_platform
def test_the_shipped_code_is_that_of_the_loops_as_they_are():
    wanted = wanted_files()
    shipped = {file for folder in {one.parent for one in wanted} for file in folder.iterdir()}
    assert shipped == wanted.keys(), "Run `python tests/ship_loops.py`."


@on_the_shipped_platform
def test_a_first_wash_does_not_load_numba():
    program = f"""
import pipeline, sys
from pipeline.compiling.precompiled import Loop
Loop._cache_folders = lambda loop: []
pipeline.wash({str(EXAMPLE)!r}, out='out')
print('numba' in sys.modules)
"""
    assert run(program)[-1] == "False"
