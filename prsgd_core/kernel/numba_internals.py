"""The ziggurat sampler for normals and its tables, from Numba's private port of NumPy's generator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numba.np.random._constants import fi_double, ki_double, wi_double
from numba.np.random.distributions import random_standard_normal
from numba.np.random.generator_core import next_double, next_uint64

from prsgd_core.kernel.jit import jit_inline
from prsgd_core.kernel.simd import UInt64Pointer

# Indexed by ziggurat layer.
WIDTHS = wi_double  # The layer's width over 2⁵².
LIMITS = ki_double  # A 52-bit position below this is accepted at once.
HEIGHTS = fi_double  # The unnormalised density at the layer's outer edge.


class _BitGenerator(NamedTuple):
    """A stream's state, passed to Numba's sampler as its bit generator."""

    state: UInt64Pointer


def make_ziggurat_sampler(draw_word: Callable[[UInt64Pointer], Any]) -> Callable[[UInt64Pointer], Any]:
    """Return a compiled function of a state that draws one normal from the words of `draw_word(state)`."""

    def is_stream_generator(bitgen: Any) -> bool:
        return getattr(bitgen, "instance_class", None) is _BitGenerator

    @overload(next_uint64, strict=False)
    def overload_next_uint64(bitgen: Any) -> Any:
        if not is_stream_generator(bitgen):
            return None
        return lambda bitgen: draw_word(bitgen.state)

    @overload(next_double, strict=False)
    def overload_next_double(bitgen: Any) -> Any:
        if not is_stream_generator(bitgen):
            return None
        return lambda bitgen: (draw_word(bitgen.state) >> np.uint64(11)) * 2.0**-53

    @jit_inline
    def draw_normal(state: UInt64Pointer) -> Any:
        return random_standard_normal(_BitGenerator(state))

    return draw_normal
