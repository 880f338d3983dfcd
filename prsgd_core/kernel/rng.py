"""NumPy's SFC64 generator and its ziggurat sampler for normals, for eight streams at a time.

Normals are most of a diagonal method's cost, and Numba's `standard_normal` mispredicts a branch on every
other draw unless the processor has AVX-512. So the 98.5% of draws that the ziggurat accepts from one word
are vectorised here. A rejected draw takes its further words from a spare stream, so that the main streams
stay synchronised across lanes. The tail, and a second consecutive rejection, use Numba's sampler.
"""

from typing import Any

import numpy as np

from prsgd_core.kernel.jit import jit_inline, jit_inline_ir
from prsgd_core.kernel.numba_internals import HEIGHTS, LIMITS, WIDTHS, make_ziggurat_sampler
from prsgd_core.kernel.simd import (
    LANE_COUNT,
    Float64x8,
    UInt64Pointer,
    UInt64x8,
    VectorPointer,
    bitcast_to_float64,
    bitcast_to_uint64,
    cast_to_float64_pointer,
    cast_to_uint64_pointer,
    count_trailing_zeros,
    gather_pairs,
    get_vector_pointer,
    pack_mask,
    where,
)
from prsgd_core.typing import FloatArray

# A stream's rows are the main SFC64 state (4), the spare state (4), and the spare stream's next word.
_SEED_WORDS = 8
_SPARE_ROW = 4
_NEXT_WORD_ROW = 8
STREAM_ROWS = 9
# Word offsets from one lane's first word.
_SPARE_A, _SPARE_B, _SPARE_C, _SPARE_COUNTER = (LANE_COUNT * (_SPARE_ROW + row) for row in range(4))

# Each layer's width, and the largest fraction of it that is accepted at once.
_LAYER_TABLE = np.column_stack([WIDTHS * 2.0**52, (LIMITS - 1.0) / 2.0**52])
# Typed, because Numba promotes arithmetic between uint64 and an int literal to another type.
_ONE, _THREE, _NINE, _ELEVEN, _TWENTY_FOUR, _FORTY = map(np.uint64, (1, 3, 9, 11, 24, 40))
_LOOKAHEAD = 16  # Words are generated this many rows before conversion, so that the two pipeline.
_LAYER_MASK = np.uint64(255)
_SIGN_BIT = np.uint64(256)
_BITS_OF_ONE = 0x3FF << 52


def seed_streams(seed: int, first_replication: int, group_count: int) -> FloatArray:
    """Return streams of shape (group_count, STREAM_ROWS, LANE_COUNT), with words bit-cast to floats.

    Each stream depends only on `seed` and the index of its replication, counted from `first_replication`.
    """
    words = (
        np.random.PCG64(seed)
        .advance(_SEED_WORDS * first_replication)
        .random_raw((group_count, LANE_COUNT, _SEED_WORDS))
    )
    streams = np.zeros((group_count, STREAM_ROWS, LANE_COUNT))
    streams.view(np.uint64)[:, :_SEED_WORDS] = words.mT
    return streams


@jit_inline
def _advance_sfc64(
    a: UInt64x8, b: UInt64x8, c: UInt64x8, counter: UInt64x8
) -> tuple[UInt64x8, UInt64x8, UInt64x8, UInt64x8, UInt64x8]:
    """Return the output word, followed by the next a, b, c and counter."""
    word = a + b + counter
    rotated = (c << _TWENTY_FOUR) | (c >> _FORTY)
    return word, b ^ (b >> _ELEVEN), c + (c << _THREE), rotated + word, counter + _ONE


@jit_inline
def _draw_spare_word(state: UInt64Pointer) -> Any:
    """Return the buffered word of the lane that `state` points at, and advance its spare stream."""
    word = state[_NEXT_WORD_ROW * LANE_COUNT]
    (
        state[_NEXT_WORD_ROW * LANE_COUNT],
        state[_SPARE_A],
        state[_SPARE_B],
        state[_SPARE_C],
        state[_SPARE_COUNTER],
    ) = _advance_sfc64(state[_SPARE_A], state[_SPARE_B], state[_SPARE_C], state[_SPARE_COUNTER])
    return word


_draw_ziggurat_normal = make_ziggurat_sampler(_draw_spare_word)


@jit_inline
def _convert_to_fraction(word: UInt64x8) -> Float64x8:
    """Return the low 52 bits over 2⁵², for a word below 2⁵⁵. The exponent of 1.0 masks bits 52 to 54."""
    return bitcast_to_float64(word | _BITS_OF_ONE) - 1.0


@jit_inline
def _unpack_word(word: Any) -> tuple[Any, Any, float]:
    """Return a word's layer, its position in the layer, and its sign as ±1.0."""
    return word & _LAYER_MASK, np.int64(word >> _NINE) & (2**52 - 1), 1.0 - np.int64(word & _SIGN_BIT) / 128


@jit_inline_ir
def _resolve_with_ziggurat(state: UInt64Pointer, word: Any) -> Any:
    """Run Numba's sampler on `word`, followed by the lane's spare stream."""
    state[_NEXT_WORD_ROW * LANE_COUNT] = word
    return _draw_ziggurat_normal(state)


@jit_inline_ir
def _resolve_rejection(state: UInt64Pointer, word: Any) -> Any:
    """Compute `_resolve_with_ziggurat` for a rejected positive word, without its unpredictable branch."""
    a, b, c, counter = state[_SPARE_A], state[_SPARE_B], state[_SPARE_C], state[_SPARE_COUNTER]
    uniform_word, a, b, c, counter = _advance_sfc64(a, b, c, counter)
    second_word, a, b, c, counter = _advance_sfc64(a, b, c, counter)
    layer, position, _ = _unpack_word(word)
    second_layer, second_position, second_sign = _unpack_word(second_word)
    x = position * WIDTHS[layer]
    y = second_sign * second_position * WIDTHS[second_layer]
    layer_height = HEIGHTS[(layer - _ONE) & _LAYER_MASK] - HEIGHTS[layer]
    # The density's relative height above the layer's base is e^exponent − 1. If the truncation error of its
    # series could change the comparison, Numba's sampler decides.
    edge = WIDTHS[layer] * 2.0**52
    exponent = 0.5 * (edge - x) * (edge + x)
    exponent_squared = exponent * exponent
    series = exponent + exponent_squared * (
        1 / 2 + exponent * (1 / 6) + exponent_squared * (1 / 24 + exponent * (1 / 120))
    )
    height_difference = HEIGHTS[layer] * series - layer_height * (
        np.int64(uniform_word >> _ELEVEN) * 2.0**-53
    )
    is_accepted = height_difference > 0
    is_ambiguous = (
        abs(height_difference)
        < HEIGHTS[layer] * exponent_squared * exponent_squared * exponent_squared * (1 / 500) + 1e-11
    )
    if (
        (layer == 0)
        | is_ambiguous
        | ((not is_accepted) & (second_position >= np.int64(LIMITS[second_layer])))
    ):
        return _resolve_with_ziggurat(state, word)
    # Branch-free selection: if x is rejected, return y, which used one more word of the stream.
    state_before = (a, b, c, counter)
    state_after = _advance_sfc64(a, b, c, counter)[1:]
    advance_mask = np.uint64(is_accepted) - _ONE  # All ones if x is rejected, and otherwise 0.
    for row in range(4):
        state[_SPARE_A + row * LANE_COUNT] = (
            state_before[row] ^ (state_before[row] ^ state_after[row]) & advance_mask
        )
    return is_accepted * x + (1 - is_accepted) * y


@jit_inline
def _convert_row(out: VectorPointer, i: int, rejections: UInt64Pointer, rejection_count: int) -> int:
    """Convert the words of out[i] to normals in place, and return the new `rejection_count`.

    From its low bits, a word holds a layer (8 bits), a sign and a position in the layer. If any lane is
    rejected, the row index and the lane mask are appended to `rejections`.
    """
    width, limit = gather_pairs(get_vector_pointer(_LAYER_TABLE), out + i)
    word = bitcast_to_uint64(out[i])
    fraction = _convert_to_fraction(word >> 9)
    rejected_mask = fraction > limit
    value = bitcast_to_uint64(fraction * width) | ((word >> 8) << 63)
    # A rejected lane keeps its word with the sign flipped; for an unchanged word LLVM emits a slow
    # masked store.
    out[i] = where(rejected_mask, bitcast_to_float64(word ^ _SIGN_BIT), bitcast_to_float64(value))
    # Branch-free append: always store, and count the entry only if its mask is nonzero.
    rejections[rejection_count] = i << LANE_COUNT | pack_mask(rejected_mask)
    return rejection_count + ((pack_mask(rejected_mask) + 2**LANE_COUNT - 1) >> LANE_COUNT)


@jit_inline_ir
def fill_normals(state: VectorPointer, out: VectorPointer, count: int, rejections: UInt64Pointer) -> None:
    """Write `count` rows of standard normals to `out`. `rejections` is scratch space of `count` words."""
    rejection_count = 0
    a, b, c, counter = (
        bitcast_to_uint64(state[0]),
        bitcast_to_uint64(state[1]),
        bitcast_to_uint64(state[2]),
        bitcast_to_uint64(state[3]),
    )
    for i in range(min(_LOOKAHEAD, count)):
        word, a, b, c, counter = _advance_sfc64(a, b, c, counter)
        out[i] = bitcast_to_float64(word)
    for i in range(count - _LOOKAHEAD):
        word, a, b, c, counter = _advance_sfc64(a, b, c, counter)
        out[i + _LOOKAHEAD] = bitcast_to_float64(word)
        rejection_count = _convert_row(out, i, rejections, rejection_count)
    for i in range(max(0, count - _LOOKAHEAD), count):
        rejection_count = _convert_row(out, i, rejections, rejection_count)
    state[0], state[1], state[2], state[3] = (
        bitcast_to_float64(a),
        bitcast_to_float64(b),
        bitcast_to_float64(c),
        bitcast_to_float64(counter),
    )

    for k in range(rejection_count):
        rejection = np.int64(rejections[k])
        row = out + (rejection >> LANE_COUNT)
        lane_bits = rejection & (2**LANE_COUNT - 1)
        while lane_bits:
            lane = count_trailing_zeros(lane_bits)
            # The sign is applied afterwards, because Numba's sampler would branch on it.
            word = cast_to_uint64_pointer(row)[lane]
            _, _, flipped_sign = _unpack_word(word)
            cast_to_float64_pointer(row)[lane] = -flipped_sign * _resolve_rejection(
                cast_to_uint64_pointer(state) + lane, word & ~_SIGN_BIT
            )
            lane_bits &= lane_bits - 1


@jit_inline
def draw_uniforms(state: VectorPointer) -> Float64x8:
    """Return a uniform draw from [0, 1) in each lane."""
    word, a, b, c, counter = _advance_sfc64(
        bitcast_to_uint64(state[0]),
        bitcast_to_uint64(state[1]),
        bitcast_to_uint64(state[2]),
        bitcast_to_uint64(state[3]),
    )
    state[0], state[1], state[2], state[3] = (
        bitcast_to_float64(a),
        bitcast_to_float64(b),
        bitcast_to_float64(c),
        bitcast_to_float64(counter),
    )
    return _convert_to_fraction(word >> 12)
