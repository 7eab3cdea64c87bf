"""Makes machine code with Numba, and loads it with llvmlite alone, which is quick to import."""

import functools
import platform
import sys
from collections.abc import Callable
from typing import Any

from pipeline.compiling.arguments import Signature, flat_types, taking_flat_values
from pipeline.compiling.decorators import OPTIONS, inlined, numba_with_helpers

ENTRY = "entry"
# Code for this level serves Intel's and AMD's processors since about 2015.
USUAL_PROCESSOR = "x86-64-v3"
ITS_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_engines: list[Any] = []  # Each owns the memory of one loop's code.


def machine_code(loop: Callable[..., int | None], signature: Signature) -> bytes:
    """Return an object file with only what the loop's entry point needs."""
    entry = taking_flat_values(inlined(loop), signature)
    numba, binding = numba_with_helpers(), _binding()
    types = {"address": numba.types.voidptr, "integer": numba.int64, "float": numba.float64}
    prototype = numba.int64(*(types[kind] for kind in flat_types(signature)))
    made = numba.cfunc(prototype, error_model=OPTIONS["error_model"])(entry)
    module = binding.parse_assembly(made.inspect_llvm())
    module.get_function(made.native_name).name = ENTRY
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = "internal"
    builder = binding.create_pass_builder(_machine(), binding.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    if needed := [one.name for one in module.functions if one.name.startswith(("Py", "numba_"))]:
        raise TypeError(f"{loop.__name__} needs Python, for {needed}. Use `compiled` for it.")
    return bytes(_machine().emit_object(module))


def load(code: bytes) -> int:
    """Put machine code into memory, and return the address of its entry point."""
    binding = _binding()
    _engines.append(engine := binding.create_mcjit_compiler(binding.parse_assembly(""), _machine()))
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(ENTRY))


@functools.cache
def target() -> tuple[str, str, str]:
    """Return the system, the processor and the further features that code is made for here."""
    system, features = f"{sys.platform} {platform.machine()}", _binding().get_host_cpu_features()
    if all(map(features.get, ITS_FEATURES)):
        return system, USUAL_PROCESSOR, ""
    return system, _binding().get_host_cpu_name(), features.flatten()


def _machine() -> Any:
    architecture = _binding().Target.from_triple(_binding().get_process_triple())
    return architecture.create_target_machine(*target()[1:], opt=3, jit=True)


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding
