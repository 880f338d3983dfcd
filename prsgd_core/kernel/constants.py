"""Named tuples of constants, packed into 64-bit words by Python and read by compiled code.

A field may be a float, an int, a bool, an array (annotated `Float64Pointer`, `UInt64Pointer` or
`VectorPointer`), a `Schedule`, a nested named tuple, or a list of named tuples (annotated `UInt64Pointer`
and indexed with `read_struct`).
"""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol, get_args, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic

from prsgd_core.kernel.simd import UInt64Pointer


class Schedule(NamedTuple):
    """min(cap, scale·(t + shift)^(−exponent)). Equal schedules share one table per block."""

    scale: float
    shift: float = 0.0
    exponent: float = 0.0
    cap: float = np.inf

    def evaluate(self, t: Any) -> Any:
        """Return the value at step t with NumPy. Compiled code uses `get_schedule_value`."""
        return np.minimum(self.cap, self.scale * (t + self.shift) ** -float(self.exponent))


@cache
def get_numba_type(annotation: Any) -> Any:
    """Return the Numba type of a field with this annotation, or of a whole named tuple."""
    scalar_types = {float: types.float64, int: types.int64, bool: types.boolean, Schedule: types.int64}
    if annotation in scalar_types:
        return scalar_types[annotation]
    if not hasattr(annotation, "_fields"):
        return get_args(annotation.__value__)[1]
    fields = get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types([get_numba_type(field) for field in fields], annotation)


def _count_words(numba_type: Any) -> int:
    return sum(map(_count_words, numba_type)) if isinstance(numba_type, types.BaseTuple) else 1


@cache
def _get_float_flags(struct_class: Any) -> list[bool]:
    return [field_type == types.float64 for field_type in get_numba_type(struct_class)]


class StructPacker:
    """Packs named tuples, and holds a reference to every array whose address it packs."""

    def __init__(self) -> None:
        self.schedules: dict[Schedule, int] = {}
        self._referenced_arrays: list[np.ndarray] = []

    def _flatten(self, constants: Any) -> list[bytes]:
        words = []
        for value, is_float in zip(constants, _get_float_flags(constants.__class__), strict=True):
            if isinstance(value, Schedule):
                value = self.schedules.setdefault(value, len(self.schedules))
            elif isinstance(value, tuple):
                words += self._flatten(value)
                continue
            elif isinstance(value, list):
                value = self.pack(value)
            if isinstance(value, np.ndarray):
                assert value.flags.c_contiguous
                self._referenced_arrays.append(value)
                value = value.ctypes.data
            words.append(struct.pack("=d", value) if is_float else struct.pack("=q", int(value)))
        return words

    def pack(self, structs: Sequence[Any]) -> np.ndarray:
        """Return the concatenated words of the named tuples in `structs`."""
        content = bytearray().join(word for constants in structs for word in self._flatten(constants))
        self._referenced_arrays.append(np.frombuffer(content, dtype=np.uint64))
        return self.last_packed

    @property
    def last_packed(self) -> np.ndarray:
        """The array returned by the latest call of `pack`."""
        return self._referenced_arrays[-1]


@intrinsic
def _read_struct(typing_context: Any, struct_class: Any, words: Any, index: Any) -> Any:
    struct_type = get_numba_type(struct_class.instance_class)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word_offset = builder.mul(arguments[2], context.get_constant(types.intp, _count_words(struct_type)))
        struct_pointer = builder.gep(arguments[1], [word_offset])
        word_indices = iter(range(_count_words(struct_type)))

        def load_field(field_type: Any) -> Any:
            if isinstance(field_type, types.BaseTuple):
                return context.make_tuple(
                    builder, field_type, [load_field(member_type) for member_type in field_type]
                )
            pointer = builder.gep(struct_pointer, [context.get_constant(types.intp, next(word_indices))])
            if field_type == types.boolean:
                return context.cast(builder, builder.load(pointer), types.uint64, field_type)
            return builder.load(builder.bitcast(pointer, context.get_value_type(field_type).as_pointer()))

        return load_field(struct_type)

    return struct_type(struct_class, words, types.intp), generate_code


class _StructReader(Protocol):
    def __call__[Constants](
        self, struct_class: type[Constants], words: UInt64Pointer, index: int, /
    ) -> Constants: ...


# In compiled code, `read_struct(struct_class, words, index)` loads element `index` of a packed list.
read_struct: _StructReader = _read_struct
