"""Writes the machine code of the precompiled loops beside their modules. Run it after a change."""

import inspect
import sys
import tempfile
from pathlib import Path

import polars as pl

import pipeline
from dwm_plugins.blockers.neighbours import plugin as blocker
from pipeline.compiling.llvm import USUAL_PROCESSOR, target
from pipeline.compiling.precompiled import SHIPPED, Loop

EXAMPLE = Path(__file__).parents[1] / "examples/customers.csv"
NEW_ROW = pl.read_csv(EXAMPLE, infer_schema=False).head(1).with_columns(pl.nth(0) + "a")
SHIPPED_FOR = "linux x86_64", USUAL_PROCESSOR, ""


def wanted_files():
    """Map each file that should be shipped to its loop, and the types that a run calls it with."""
    usual = blocker.LEAST_PEOPLE
    try:
        for blocker.LEAST_PEOPLE in (usual, 0):
            with tempfile.TemporaryDirectory() as out:
                left, right, *_ = pipeline.link(EXAMPLE, out=out).links["id"]
                answer = pl.DataFrame({"left": left, "right": right, "verdict": "same"})
                pipeline.wash(EXAMPLE, out=out, verdicts=answer)
                pipeline.wash(EXAMPLE, out=f"{out}/added")
                pipeline.wash(add=NEW_ROW, out=f"{out}/added")
                pipeline.Matcher(out).match({"name": "Ann Lee"})
    finally:
        blocker.LEAST_PEOPLE = usual
    ours = [
        module
        for name, module in list(sys.modules.items())
        if name.startswith(("dwm_", "pipeline."))
    ]
    loops = {one for module in ours for one in vars(module).values() if isinstance(one, Loop)}
    assert all(loop.loaded for loop in loops), "a loop was not called"
    folders = {loop: Path(inspect.getfile(loop.function)).with_name(SHIPPED) for loop in loops}
    return {
        folders[loop] / loop.file_name(types): (loop, types)
        for loop in loops
        for types in loop.loaded
    }


if __name__ == "__main__":
    assert target() == SHIPPED_FOR, f"Run it on {SHIPPED_FOR}."
    wanted = wanted_files()
    for file, (loop, types) in wanted.items():
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(loop.machine_code(types))
    for file in wanted:
        for other in set(file.parent.iterdir()) - wanted.keys():
            other.unlink()
