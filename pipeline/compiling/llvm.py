"""Makes machine code with Numba, and loads it with llvmlite alone, which is quick to import."""

import functools
import platform
import sys
import threading
from collections.abc import Callable
from typing import Any

from pipeline.compiling.arguments import Signature, flat_types, taking_flat_values
from pipeline.compiling.decorators import OPTIONS, inlined, numba_with_helpers

# Code for this level serves Intel's and AMD's processors since about 2015.
USUAL_PROCESSOR = "x86-64-v3"
ITS_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_loading = threading.Lock()


def machine_code(loop: Callable[..., int | None], signature: Signature, name: str) -> bytes:
    """Return an object file with only what the loop's entry point needs, which gets this name."""
    entry = taking_flat_values(inlined(loop), signature)
    numba, binding = numba_with_helpers(), _binding()
    types = {"address": numba.types.voidptr, "integer": numba.int64, "float": numba.float64}
    prototype = numba.int64(*(types[kind] for kind in flat_types(signature)))
    made = numba.cfunc(prototype, error_model=OPTIONS["error_model"])(entry)
    module = binding.parse_assembly(made.inspect_llvm())
    module.get_function(made.native_name).name = name
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    builder = binding.create_pass_builder(_machine(), binding.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    if needed := [one.name for one in module.functions if one.name.startswith(("Py", "numba_"))]:
        raise TypeError(f"{loop.__name__} needs Python, for {needed}. Use `compiled` for it.")
    return bytes(_machine().emit_object(module))


def load(code: bytes, name: str) -> int:
    """Put machine code into memory, and return the address of the entry point with this name."""
    with _loading:
        _engine().add_object_file(_binding().ObjectFileRef.from_data(code))
        _engine().finalize_object()
        return int(_engine().get_function_address(name))


@functools.cache
def _engine() -> Any:
    """It owns the memory of all the loops' code."""
    return _binding().create_mcjit_compiler(_binding().parse_assembly(""), _machine())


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
