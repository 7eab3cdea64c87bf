"""Lets a compiled loop ask for memory before it needs it, which Numba has no function for."""

from typing import Any

from numpy.typing import NDArray


def prefetch(array: NDArray[Any], index: Any) -> None:
    """Start to fetch an element into the CPU's cache, without waiting. Any index is safe."""


def tell_numba_of_prefetch(options: Any) -> None:
    from numba import types
    from numba.extending import intrinsic, overload

    hint: Any = intrinsic(lambda _, array, index: (types.void(array, types.intp), _instruction))

    @overload(prefetch, strict=False, jit_options=options)
    def compiled_prefetch(array: Any, index: Any) -> Any:
        return lambda array, index: hint(array, index)


def _instruction(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    from llvmlite import ir

    array, index = arguments
    first = context.make_array(signature.args[0])(context, builder, array).data
    address = builder.bitcast(builder.gep(first, [index]), ir.IntType(8).as_pointer())
    to_read, into_all_caches, as_data = map(ir.IntType(32), (0, 3, 1))
    values = [address, to_read, into_all_caches, as_data]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), values)
