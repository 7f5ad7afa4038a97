"""Lanes are sixteen float32 numbers that the processor works on at once (a SIMD vector).

They suit rows so short that numba's vectorised loops spend more on checks than on the work.
They take + - * / with each other and with numbers. Outside compiled code they are arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, VECTOR)


def load(row: np.ndarray, start: Any) -> Any:
    """Load the lanes at `start` from a contiguous row of float32 or int16."""
    return row[start:][:LANES].astype(np.float32)


def store(row: np.ndarray, start: Any, lanes: Any) -> None:
    row[start:][:LANES] = lanes


def filled(number: float) -> Any:
    return np.full(LANES, number, np.float32)


def where_less(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return np.where(a < b, then, otherwise).astype(np.float32)


def sqrt(lanes: Any) -> Any:
    return np.sqrt(lanes)


def _is_row(row: Any, *kinds: Any) -> bool:
    return (
        isinstance(row, types.Array) and (row.ndim, row.layout) == (1, "C") and row.dtype in kinds
    )


@type_callable(load)
def _type_load(context: Any) -> Any:
    return lambda row, start: LanesType() if _is_row(row, types.float32, types.int16) else None


@type_callable(store)
def _type_store(context: Any) -> Any:
    return lambda row, start, lanes: types.none if _is_row(row, types.float32) else None


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    kind = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(builder.gep(row.data, [start]), kind.as_pointer())


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = builder.load(_address(context, builder, signature, values), align=1)
    return lanes if lanes.type == VECTOR else builder.sitofp(lanes, VECTOR)


@lower_builtin(store, types.Array, types.Integer, LanesType)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=1)
    return context.get_dummy_value()


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, LanesType):
        return value
    number, first = context.cast(builder, value, kind, types.float32), ir.IntType(32)(0)
    lanes = builder.insert_element(VECTOR(None), number, first)
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(first.type, LANES)(None))


def _lane_by_lane(
    function: Any, typer: Callable[..., Any], emit: Callable[..., Any], *shapes: Any
) -> None:
    """`emit(builder, *vectors)` writes the instructions. A number fills all lanes."""

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *each) for each in given))

    type_callable(function)(lambda context: typer)
    for shape in shapes:
        lower_builtin(function, *shape)(lowered)


def _type_pair(a: Any, b: Any) -> Any:
    return LanesType() if LanesType() in (a, b) else None


def _emit_where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _emit_sqrt(builder: Any, lanes: Any) -> Any:
    kind, name = ir.FunctionType(VECTOR, [VECTOR]), f"llvm.sqrt.v{LANES}f32"
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, [lanes])


_lane_by_lane(filled, lambda number: LanesType(), lambda builder, lanes: lanes, [types.Number])
_lane_by_lane(sqrt, lambda lanes: LanesType(), _emit_sqrt, [LanesType])
_lane_by_lane(
    where_less, lambda a, b, then, otherwise: LanesType(), _emit_where_less, [types.Any] * 4
)
_PAIRS = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)
for _operator, _instruction in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _lane_by_lane(_operator, _type_pair, _instruction, *_PAIRS)
