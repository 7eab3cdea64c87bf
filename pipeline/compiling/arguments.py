"""Passes arrays, numbers and named tuples of them to a function that takes only C's types."""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

C_TYPES = {"address": ctypes.c_void_p, "integer": ctypes.c_int64, "float": ctypes.c_double}


# The type of each argument: a number's key of `C_TYPES`, an array's dtype with its number of
# dimensions, or a named tuple's class with its fields' signature. Plain tuples are quick to make.
Signature = tuple[Any, ...]


def flatten(arguments: Iterable[Any], flat: list[Any]) -> Signature:
    """Append each number, and each array's address and shape, to `flat`. Return their types."""
    signature: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError("a precompiled loop takes only contiguous arrays")
            flat.append(pa.py_buffer(argument).address)  # quicker than `ctypes.data`
            flat += argument.shape
            signature.append((argument.dtype, argument.ndim))
        elif isinstance(argument, tuple):
            signature.append((type(argument), flatten(argument, flat)))
        else:
            flat.append(argument)
            signature.append("float" if isinstance(argument, float) else "integer")
    return tuple(signature)


def described(kind: Any) -> object:
    """Return an argument's type as JSON that is the same wherever its classes are installed."""
    match kind:
        case np.dtype() as dtype, dimensions:
            return dtype.descr, dimensions
        case made_by, fields:
            return made_by._fields, [*map(described, fields)]
    return kind


def flat_types(signature: Signature) -> list[str]:
    """Return the type of each value that `flatten` gives."""
    types: list[str] = []
    for kind in signature:
        match kind:
            case np.dtype(), dimensions:
                types += "address", *["integer"] * dimensions
            case _, fields:
                types += flat_types(fields)
            case _:
                types.append(kind)
    return types


def taking_flat_values(loop: Callable[..., int | None], signature: Signature) -> Callable[..., int]:
    """Return a function for Numba that puts the arguments together again, and calls the loop.

    It is made from source, since Numba needs a parameter for each value.
    """
    from numba import carray  # type: ignore[attr-defined]

    parameters = [f"value_{number}" for number in range(len(flat_types(signature)))]
    unused, scope = iter(parameters), {"loop": loop, "carray": carray, "__name__": __name__}

    def constant(value: object) -> str:
        scope[name := f"constant_{len(scope)}"] = value
        return name

    def expression(kind: Any) -> str:
        match kind:
            case np.dtype() as dtype, dimensions:
                address, *shape = (next(unused) for _ in range(1 + dimensions))
                return f"carray({address}, ({', '.join(shape)},), {constant(dtype)})"
            case made_by, fields:
                return f"{constant(made_by)}({', '.join(map(expression, fields))})"
        return next(unused)

    call = f"loop({', '.join(map(expression, signature))})"
    result = call if loop.__annotations__["return"] in (int, "int") else f"({call}, 0)[1]"
    entry: Callable[..., int] = eval(f"lambda {', '.join(parameters)}: {result}", scope)
    return entry
