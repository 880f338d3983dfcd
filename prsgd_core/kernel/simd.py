"""Numba SIMD types that hold one value for each of eight replications.

Kernels read as scalar code, and each operation on a `Float64x8` is one vector instruction, so nothing
depends on the auto-vectorizer. No operation mixes lanes, so replications are independent of one another.

A `VectorPointer` points into a C-ordered float64 array whose last axis has length `LANE_COUNT`. It supports
indexing and offsets like a C pointer, without bounds checks. `Float64Pointer` and `UInt64Pointer` point at
scalars in the same way.
"""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from prsgd_core.typing import FloatArray

LANE_COUNT = 8

_LLVM_FLOAT64X8 = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_LLVM_UINT64X8 = ir.VectorType(ir.IntType(64), LANE_COUNT)
_LLVM_INT32 = ir.IntType(32)
# Allow only fused multiply-adds: the other fast-math flags would hide NaN and infinity.
_FAST_MATH_FLAGS = ("contract",)

# Takes an `ir.IRBuilder` and the LLVM operands, and returns the LLVM result.
type _Emitter = Callable[..., Any]


def allocate_aligned_zeros(*shape: int) -> FloatArray:
    """Return zeros of shape (*shape, LANE_COUNT), with each vector aligned to a cache line."""
    size = int(np.prod(shape)) * LANE_COUNT
    buffer = np.zeros(size + LANE_COUNT)
    offset = -buffer.ctypes.data // buffer.itemsize % LANE_COUNT
    return buffer[offset : offset + size].reshape(*shape, LANE_COUNT)


class _PrimitiveType(types.Type):  # type: ignore[misc]
    """A Numba type represented by the single LLVM value that `_LLVM_TYPES` lists."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name)


_FLOAT64X8 = _PrimitiveType("Float64x8")
_UINT64X8 = _PrimitiveType("UInt64x8")
_MASKX8 = _PrimitiveType("Maskx8")
_VECTOR_POINTER = _PrimitiveType("VectorPointer")
_FLOAT64_POINTER = _PrimitiveType("Float64Pointer")
_UINT64_POINTER = _PrimitiveType("UInt64Pointer")
_LLVM_TYPES = {
    _FLOAT64X8: _LLVM_FLOAT64X8,
    _UINT64X8: _LLVM_UINT64X8,
    _MASKX8: ir.VectorType(ir.IntType(1), LANE_COUNT),
    _VECTOR_POINTER: _LLVM_FLOAT64X8.as_pointer(),
    _FLOAT64_POINTER: ir.DoubleType().as_pointer(),
    _UINT64_POINTER: ir.IntType(64).as_pointer(),
}
_ELEMENT_TYPES = {_FLOAT64X8: types.float64, _UINT64X8: types.uint64}
_POINTEE_TYPES = {_VECTOR_POINTER: _FLOAT64X8, _FLOAT64_POINTER: types.float64, _UINT64_POINTER: types.uint64}

type Float64x8 = Any
type Maskx8 = Any
type UInt64x8 = Any
type VectorPointer = Annotated[Any, _VECTOR_POINTER]
type Float64Pointer = Annotated[Any, _FLOAT64_POINTER]
type UInt64Pointer = Annotated[Any, _UINT64_POINTER]


@register_model(_PrimitiveType)
class _PrimitiveTypeModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: _PrimitiveType) -> None:
        super().__init__(manager, numba_type, _LLVM_TYPES[numba_type])


@lower_cast(types.Number, _PrimitiveType)
def _cast_scalar_to_vector(context: Any, builder: Any, source_type: Any, target_type: Any, value: Any) -> Any:
    scalar = context.cast(builder, value, source_type, _ELEMENT_TYPES[target_type])
    vector = builder.insert_element(_LLVM_TYPES[target_type](ir.Undefined), scalar, _LLVM_INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LLVM_INT32, LANE_COUNT)(None))


def _list_accepted_types(operand_type: Any) -> list[Any]:
    """Return the argument types that are cast implicitly to `operand_type`."""
    if operand_type in _ELEMENT_TYPES:
        return [operand_type, types.Number]
    return [operand_type if operand_type in _LLVM_TYPES else types.Number]


def _register_overload(
    function: Any, return_type: Any, operand_types: tuple[Any, ...], emit: _Emitter
) -> None:
    """Register the typing and lowering of `function`. A scalar argument is broadcast to a vector operand."""

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = map(partial(context.cast, builder), arguments, signature.args, operand_types, strict=True)
        result = emit(builder, *operands)
        return context.get_dummy_value() if return_type is types.none else result

    def infer_return_type(*argument_types: Any) -> Any:
        generic_types = tuple(
            types.Number if isinstance(argument_type, types.Number) else argument_type
            for argument_type in argument_types
        )
        return return_type if generic_types in signatures else None

    # Numba already implements Python's operators and builtins for all-scalar arguments.
    is_defined_here = getattr(function, "__module__", "") == __name__
    signatures = {
        signature
        for signature in product(*map(_list_accepted_types, operand_types))
        if is_defined_here or set(signature) != {types.Number}
    }
    for signature in signatures:
        lower_builtin(function, *signature)(lower_call)
    parameters = [
        inspect.Parameter(f"operand_{index}", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        for index in range(len(operand_types))
    ]
    infer_return_type.pysig = infer_return_type.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: infer_return_type)


def _make_intrinsic_emitter(name: str) -> _Emitter:
    def emit(builder: Any, *operands: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_FLOAT64X8, [_LLVM_FLOAT64X8] * len(operands))
        function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANE_COUNT}f64", fnty=function_type)
        return builder.call(function, operands)

    return emit


def _make_arithmetic_emitter(instruction: str) -> _Emitter:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FAST_MATH_FLAGS)


def _make_comparison_emitter(symbol: str) -> _Emitter:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _make_bitcast_emitter(target_type: _PrimitiveType) -> _Emitter:
    return lambda builder, value: builder.bitcast(value, _LLVM_TYPES[target_type])


def _emit_pack_mask(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANE_COUNT)), ir.IntType(64))


def _emit_count_trailing_zeros(builder: Any, value: Any) -> Any:
    is_zero_undefined = ir.IntType(1)(1)
    return builder.cttz(value, is_zero_undefined)


def _emit_gather_pairs(builder: Any, table: Any, indices: Any) -> Any:
    def shuffle_vectors(left: Any, right: Any, order: range) -> Any:
        return builder.shuffle_vector(left, right, ir.VectorType(_LLVM_INT32, len(order))(list(order)))

    pair_pointer = builder.bitcast(table, ir.VectorType(ir.DoubleType(), 2).as_pointer())
    index_pointer = builder.bitcast(indices, ir.IntType(64).as_pointer())
    low_byte_mask = ir.IntType(64)(0xFF)
    row_indices = [
        builder.and_(builder.load(builder.gep(index_pointer, [_LLVM_INT32(lane)])), low_byte_mask)
        for lane in range(LANE_COUNT)
    ]
    vectors = [builder.load(builder.gep(pair_pointer, [row_index]), align=8) for row_index in row_indices]
    # Concatenate the pairs into two vectors, then deinterleave the columns.
    while len(vectors) > 2:
        order = range(2 * vectors[0].type.count)
        vectors = [shuffle_vectors(vectors[k], vectors[k + 1], order) for k in range(0, len(vectors), 2)]
    columns = [shuffle_vectors(vectors[0], vectors[1], range(column, 2 * LANE_COUNT, 2)) for column in (0, 1)]
    result = builder.insert_value(ir.ArrayType(_LLVM_FLOAT64X8, 2)(ir.Undefined), columns[0], 0)
    return builder.insert_value(result, columns[1], 1)


def _emit_offset(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.gep(pointer, [index])


def _emit_load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(builder.gep(pointer, [index]), align=8)


def _emit_store(builder: Any, pointer: Any, index: Any, value: Any) -> Any:
    return builder.store(value, builder.gep(pointer, [index]), align=8)


def broadcast(value: float) -> Float64x8:
    """Return a vector with `value` in every lane."""
    return value


def sqrt(value: Float64x8) -> Float64x8:
    """Return the square root of each lane."""
    return np.sqrt(value)


def where(mask: Maskx8, if_true: Float64x8, if_false: Float64x8) -> Float64x8:
    """Select `if_true` in the lanes where `mask` is set, and `if_false` in the others."""
    return np.where(mask, if_true, if_false)


# The functions without a body exist only in compiled code.


def count_trailing_zeros(value: int) -> Any:
    """Return the index of the lowest set bit of `value`, which must be nonzero."""


def pack_mask(mask: Maskx8) -> Any:
    """Return `mask` as an integer with lane k in bit k, which is nonzero if any lane is set."""


def bitcast_to_uint64(value: Float64x8) -> UInt64x8:
    """Reinterpret the bits of each lane as an unsigned integer."""


def bitcast_to_float64(value: UInt64x8) -> Float64x8:
    """Reinterpret the bits of each lane as a float."""


def gather_pairs(table: VectorPointer, indices: VectorPointer) -> Any:
    """Return both columns of a two-column `table`, at the rows given by the low bytes of `indices[0]`."""


def cast_to_float64_pointer(pointer: VectorPointer) -> Float64Pointer:
    """Reinterpret `pointer` as a pointer to floats: lane k of vector i has index i·LANE_COUNT + k."""


def cast_to_uint64_pointer(pointer: VectorPointer) -> UInt64Pointer:
    """Reinterpret `pointer` as a pointer to unsigned integers."""


def get_vector_pointer(array: FloatArray) -> VectorPointer:
    """Return a pointer to the data of a C-ordered `array`, which the caller must keep alive."""


@type_callable(get_vector_pointer)
def _type_get_vector_pointer(context: Any) -> Callable[..., Any]:
    return lambda array: _VECTOR_POINTER if array.layout == "C" and array.dtype == types.float64 else None


@lower_builtin(get_vector_pointer, types.Array)
def _lower_get_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(array.data, _LLVM_TYPES[_VECTOR_POINTER])


@intrinsic
def load_strided(typing_context: Any, pointer: Any, stride: Any, template: Any) -> Any:
    """Load a tuple of `len(template)` floats, `stride` elements apart, from a `Float64Pointer`."""
    return_type = types.UniTuple(types.float64, len(template))

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_value, stride_value, _ = arguments
        offsets = (builder.mul(stride_value, stride_value.type(index)) for index in range(len(template)))
        items = [builder.load(builder.gep(pointer_value, [offset])) for offset in offsets]
        return context.make_tuple(builder, return_type, items)

    return return_type(pointer, types.intp, template), lower_call


@intrinsic
def cast_to_float_tuple(typing_context: Any, items: Any, template: Any) -> Any:
    """Convert `items` to floats. Typing fails unless it is a tuple of `len(template)` real scalars."""
    return_type = types.UniTuple(types.float64, len(template))

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], items, return_type)

    is_tuple = isinstance(items, types.BaseAnonymousTuple) and len(items) == len(template)
    is_valid = is_tuple and all(
        isinstance(item, (types.Float, types.Integer, types.Boolean)) for item in items
    )
    return (return_type(items, template), lower_call) if is_valid else None


def _register_float_operations() -> None:
    unary, binary = (_FLOAT64X8,), (_FLOAT64X8, _FLOAT64X8)
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _register_overload(function, _FLOAT64X8, binary, _make_arithmetic_emitter(instruction))
    for name, symbol in {"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "=="}.items():
        _register_overload(getattr(operator, name), _MASKX8, binary, _make_comparison_emitter(symbol))
    _register_overload(operator.neg, _FLOAT64X8, unary, ir.IRBuilder.fneg)
    _register_overload(abs, _FLOAT64X8, unary, _make_intrinsic_emitter("fabs"))
    _register_overload(sqrt, _FLOAT64X8, unary, _make_intrinsic_emitter("sqrt"))
    _register_overload(broadcast, _FLOAT64X8, unary, lambda builder, value: value)


def _register_mask_operations() -> None:
    _register_overload(operator.and_, _MASKX8, (_MASKX8, _MASKX8), ir.IRBuilder.and_)
    _register_overload(operator.or_, _MASKX8, (_MASKX8, _MASKX8), ir.IRBuilder.or_)
    _register_overload(where, _FLOAT64X8, (_MASKX8, _FLOAT64X8, _FLOAT64X8), ir.IRBuilder.select)
    _register_overload(pack_mask, types.int64, (_MASKX8,), _emit_pack_mask)


def _register_integer_operations() -> None:
    for function, emit in (
        (operator.add, ir.IRBuilder.add),
        (operator.xor, ir.IRBuilder.xor),
        (operator.or_, ir.IRBuilder.or_),
        (operator.and_, ir.IRBuilder.and_),
        (operator.lshift, ir.IRBuilder.shl),
        (operator.rshift, ir.IRBuilder.lshr),
    ):
        _register_overload(function, _UINT64X8, (_UINT64X8, _UINT64X8), emit)
    _register_overload(bitcast_to_uint64, _UINT64X8, (_FLOAT64X8,), _make_bitcast_emitter(_UINT64X8))
    _register_overload(bitcast_to_float64, _FLOAT64X8, (_UINT64X8,), _make_bitcast_emitter(_FLOAT64X8))
    _register_overload(count_trailing_zeros, types.int64, (types.int64,), _emit_count_trailing_zeros)


def _register_pointer_operations() -> None:
    pair_type = types.UniTuple(_FLOAT64X8, 2)
    _register_overload(gather_pairs, pair_type, (_VECTOR_POINTER, _VECTOR_POINTER), _emit_gather_pairs)
    for function, pointer_type in (
        (cast_to_float64_pointer, _FLOAT64_POINTER),
        (cast_to_uint64_pointer, _UINT64_POINTER),
    ):
        _register_overload(function, pointer_type, (_VECTOR_POINTER,), _make_bitcast_emitter(pointer_type))
    for pointer_type, pointee_type in _POINTEE_TYPES.items():
        _register_overload(operator.add, pointer_type, (pointer_type, types.intp), _emit_offset)
        _register_overload(operator.getitem, pointee_type, (pointer_type, types.intp), _emit_load)
        _register_overload(
            operator.setitem, types.none, (pointer_type, types.intp, pointee_type), _emit_store
        )


_register_float_operations()
_register_mask_operations()
_register_integer_operations()
_register_pointer_operations()
