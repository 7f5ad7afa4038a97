"""Hand compiled code a large `NamedTuple` as one address.

numba passes a tuple field by field. With dozens of arrays, that takes longer to compile than the
code which uses them, and each call from Python must convert them all.
"""

import hashlib
import struct
from ctypes import addressof, c_char
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numba.np.arrayobj import populate_array

T = TypeVar("T")
WORD = ir.IntType(64)


class Reference(int):
    """The address of a table of 64-bit words: one for a number, an array's address and shape.

    Kernels read its fields as they would the tuple's. They may be numbers, C-contiguous
    arrays, and more such tuples.
    """

    kind: "ReferenceType"
    _kept_alive: tuple[Any, np.ndarray]

    def __new__(cls, value: Any) -> "Reference":
        words: list[int] = []
        kind, table = _type_of(_flattened(value, words)), np.array(words, np.int64)
        reference = super().__new__(cls, table.ctypes.data)
        reference.kind, reference._kept_alive = kind, (value, table)
        return reference


def referenced(value: T) -> T:
    """To pass to compiled code in the tuple's place."""
    return value if config.DISABLE_JIT else cast(T, Reference(value))  # type: ignore[attr-defined]


def _flattened(value: Any, words: list[int]) -> Any:
    """Append its words, and return what `_type_of` needs to know of it."""
    if isinstance(value, np.ndarray) and (flags := value.flags).c_contiguous and flags.aligned:
        is_plain = flags.writeable and value.size  # then its address can be had in half the time
        words.append(addressof(c_char.from_buffer(value.data)) if is_plain else value.ctypes.data)
        words += value.shape
        return value.dtype, (value.ndim, "C", not flags.writeable)
    if isinstance(value, tuple) and type(value) is not tuple:
        return type(value), tuple([_flattened(field, words) for field in value])
    if isinstance(value, float | np.floating):
        words += struct.unpack("q", struct.pack("d", value))
        return types.float64
    if isinstance(value, int | np.integer | np.bool_):
        words.append(int(value))
        return types.boolean if isinstance(value, bool | np.bool_) else types.int64
    raise TypeError(f"compiled code cannot read this through a reference: {value!r}")


@cache
def _type_of(description: Any) -> Any:
    if not isinstance(description, tuple):
        return description
    kind, detail = description
    if isinstance(kind, np.dtype):
        return types.Array(from_dtype(kind), *detail)
    return ReferenceType(kind.__name__, dict(zip(kind._fields, map(_type_of, detail), strict=True)))


class ReferenceType(types.Type):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields, self.places, self.words = fields, {}, 0
        for field, kind in fields.items():
            self.places[field] = self.words
            self.words += getattr(kind, "words", 1 + getattr(kind, "ndim", 0))
        # numba tells types apart by their names, and writes those into every symbol.
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}")


@register_model(ReferenceType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: ReferenceType) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@typeof_impl.register(Reference)
def _typeof(reference: Reference, context: Any) -> ReferenceType:
    return reference.kind


@unbox(ReferenceType)
def _unbox(kind: ReferenceType, value: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(value), WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, kind: ReferenceType, name: str) -> Any:  # type: ignore[override]
        return kind.fields.get(name)


@lower_getattr_generic(ReferenceType)
def _read_field(context: Any, builder: Any, kind: ReferenceType, table: Any, name: str) -> Any:
    field, start = kind.fields[name], builder.gep(table, [WORD(kind.places[name])], inbounds=True)

    def word(place: int, read_as: Any = WORD) -> Any:
        address = builder.gep(start, [WORD(place)], inbounds=True)
        value = builder.load(builder.bitcast(address, read_as.as_pointer()))
        # No write to an array changes the table, which lets loops be vectorised.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field, ReferenceType):
        return start
    if field == types.boolean:
        return builder.trunc(word(0), ir.IntType(1))
    if not isinstance(field, types.Array):
        return word(0, context.get_value_type(field))
    array, shape = (
        context.make_array(field)(context, builder),
        list(map(word, range(1, field.ndim + 1))),
    )
    strides = [WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length, flags=["nsw"]))
    populate_array(array, word(0, array.data.type), shape, strides, strides[-1], meminfo=None)
    return array._getvalue()
