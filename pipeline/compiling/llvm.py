"""From a Python function to LLVM bitcode with Numba, and on to machine code with llvmlite alone."""

import functools
from collections.abc import Callable
from typing import Any

from pipeline.compiling.arguments import Signature, flat_types, taking_flat_values
from pipeline.compiling.decorators import OPTIONS, inlined, numba_with_helpers

ENTRY = "entry"
_engines: list[Any] = []  # Each owns the memory of one loop's code.


def bitcode_of(loop: Callable[..., int | None], signature: Signature) -> bytes:
    """Compile the loop, and keep only what its C entry point needs."""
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
    return bytes(module.as_bitcode())


def can_read(bitcode: bytes) -> bool:
    """LLVM reads the bitcode of its earlier releases, but not always that of later ones."""
    try:
        _binding().parse_bitcode(bitcode)
    except RuntimeError:
        return False
    return True


def machine_code(bitcode: bytes) -> bytes:
    return bytes(_machine().emit_object(_binding().parse_bitcode(bitcode)))


def load(code: bytes) -> int:
    """Put machine code into memory, and return the address of its entry point."""
    binding = _binding()
    _engines.append(engine := binding.create_mcjit_compiler(binding.parse_assembly(""), _machine()))
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(ENTRY))


@functools.cache
def host() -> tuple[str, str]:
    """Return this processor's name and features."""
    return _binding().get_host_cpu_name(), _binding().get_host_cpu_features().flatten()


def _machine() -> Any:
    target = _binding().Target.from_triple(_binding().get_process_triple())
    return target.create_target_machine(*host(), opt=3, jit=True)


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding
