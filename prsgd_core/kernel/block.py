"""A block of steps, and the separately compiled kernels that the engine calls on it.

Every sampler, stepper and observer is a kernel with the signature `(block, constants, state)`. Kernels are
called through their addresses, so each is compiled once, and only when a run needs it.
"""

import importlib
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic

from prsgd_core.kernel.constants import get_numba_type
from prsgd_core.kernel.disk_cache import compile_cached_cfunc
from prsgd_core.kernel.jit import JIT_OPTIONS, jit_inline
from prsgd_core.kernel.simd import Float64Pointer, UInt64Pointer, VectorPointer


class LossConstants(NamedTuple):
    """The sample loss: its index in `LOSSES`, its parameter, and the λ of the penalty ½λ‖x‖²."""

    loss_index: int
    parameter: float
    penalty: float


class Block(NamedTuple):
    """Steps start_step + 1 … start_step + step_count, for eight consecutive replications."""

    start_step: int
    step_count: int
    first_replication: int
    d: int
    draws: VectorPointer  # Each step's d covariates, then its response.
    trajectory: VectorPointer  # Each step's iterate, written only if `is_observed`.
    is_observed: bool
    scratch: VectorPointer  # A report kernel writes its output at the start of this buffer.
    schedules: Float64Pointer  # (schedule count, step_count)
    loss: LossConstants
    optimum: Float64Pointer


def get_block_length(d: int) -> int:
    """Return the maximum steps in a block: a power of two at which the draws about fit the L1 cache.

    Blocks end at multiples of this length, and also wherever a run pauses. Pauses depend on the clock, so a
    stepper may switch algorithm only at the multiples.
    """
    return max(16, 2 ** math.floor(math.log2(512 / (d + 1))))


@jit_inline
def get_schedule_value(block: Block, schedule_index: Any, step_index: int) -> float:
    """Return a tabulated schedule's value. A packed `Schedule` field holds its `schedule_index`."""
    return block.schedules[schedule_index * block.step_count + step_index]


_KERNEL_SIGNATURE = types.void(*map(get_numba_type, (Block, UInt64Pointer, VectorPointer)))
_COMPILE_LOCK = threading.Lock()


class CompiledKernel:
    """A decorator for a function of (block, constants, state), which is compiled at its first use.

    Args:
        function: The kernel's Python source.
        recipe: For a function created at run time, the (factory, arguments) with which pickle rebuilds the
            kernel in another process. Such a kernel is not cached on disk.
    """

    def __init__(
        self, function: Callable[[Block, UInt64Pointer, VectorPointer], None], recipe: Any = None
    ) -> None:
        self._function = function
        self._recipe = recipe
        self._compiled: Any = None
        self.__doc__ = function.__doc__

    @property
    def is_compiled(self) -> bool:
        """Whether this process has compiled the kernel or loaded it from the disk cache."""
        return self._compiled is not None

    def __int__(self) -> int:
        """Return the address of the machine code, compiling it if necessary."""
        if self._compiled is None:
            with _COMPILE_LOCK:
                if self._compiled is None:
                    self._compiled = self._compile()
        return int(self._compiled.address)

    def _compile(self) -> Any:
        if self._recipe:
            return cfunc(_KERNEL_SIGNATURE, **JIT_OPTIONS)(self._function)
        return compile_cached_cfunc(self._function, _KERNEL_SIGNATURE, JIT_OPTIONS)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe or (_import_kernel, (self._function.__module__, self._function.__name__))


def _import_kernel(module_name: str, kernel_name: str) -> CompiledKernel:
    return getattr(importlib.import_module(module_name), kernel_name)


@intrinsic
def call_kernel(typing_context: Any, address: Any, block: Any, constants: Any, state: Any) -> Any:
    """Call the kernel at `address` from compiled code."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(
            context.get_value_type(types.void), [argument.type for argument in arguments[1:]]
        )
        builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return types.void(types.int64, *_KERNEL_SIGNATURE.args), generate_code


class NoConstants(NamedTuple):
    """The constants of a kernel that needs none. Numba does not support an empty named tuple."""

    unused: int = 0


class Sampler(NamedTuple):
    """The (kernel, constants) calls that fill `block.draws`. Their state is a random stream."""

    calls: tuple[tuple[CompiledKernel, Any], ...]
    scratch_rows: int = 0  # Per step.


class Observer(NamedTuple):
    """The kernels that accumulate statistics of an arm's trajectory.

    `update` runs after each block past the burn-in. `report` runs at checkpoints, and writes `output_count`
    vectors of d rows. Both count steps from the end of the burn-in. An arm's observers share one state if
    their `update` and `constants` are equal.
    """

    update: CompiledKernel
    report: CompiledKernel
    constants: Any
    output_count: int
    state_rows: int  # Initialised to 0.
    scratch_rows: int
