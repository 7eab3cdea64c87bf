"""Passes arrays, numbers and named tuples of them to a function that takes only C's types."""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

C_TYPES = {"address": ctypes.c_void_p, "integer": ctypes.c_int64, "float": ctypes.c_double}


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    dimensions: int


class TupleType(NamedTuple):
    made_by: Callable[..., object]
    fields: "Signature"


Signature = tuple[ArrayType | TupleType | str, ...]  # a number's type is a key of `C_TYPES`


def flatten(arguments: Iterable[Any], flat: list[Any]) -> Signature:
    """Append each number, and each array's address and shape, to `flat`. Return their types."""
    signature: list[ArrayType | TupleType | str] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError("a precompiled loop takes only contiguous arrays")
            flat += argument.ctypes.data, *argument.shape
            signature.append(ArrayType(argument.dtype, argument.ndim))
        elif isinstance(argument, tuple):
            signature.append(TupleType(type(argument), flatten(argument, flat)))
        else:
            flat.append(argument)
            signature.append("float" if isinstance(argument, float) else "integer")
    return tuple(signature)


def described(signature: Signature) -> list[object]:
    """Return the signature as JSON that is the same wherever its classes are installed."""
    return [
        [one.made_by._fields, described(one.fields)]  # type: ignore[attr-defined]
        if isinstance(one, TupleType)
        else [one.dtype.descr, one.dimensions]
        if isinstance(one, ArrayType)
        else one
        for one in signature
    ]


def flat_types(signature: Signature) -> list[str]:
    """Return the type of each value that `flatten` gives."""
    types: list[str] = []
    for one in signature:
        if isinstance(one, TupleType):
            types += flat_types(one.fields)
        elif isinstance(one, ArrayType):
            types += "address", *["integer"] * one.dimensions
        else:
            types.append(one)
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

    def expression(kind: ArrayType | TupleType | str) -> str:
        if isinstance(kind, TupleType):
            return f"{constant(kind.made_by)}({', '.join(map(expression, kind.fields))})"
        if isinstance(kind, ArrayType):
            address, *shape = (next(unused) for _ in range(1 + kind.dimensions))
            return f"carray({address}, ({', '.join(shape)},), {constant(kind.dtype)})"
        return next(unused)

    call = f"loop({', '.join(map(expression, signature))})"
    result = call if loop.__annotations__["return"] in (int, "int") else f"({call}, 0)[1]"
    entry: Callable[..., int] = eval(f"lambda {', '.join(parameters)}: {result}", scope)
    return entry
