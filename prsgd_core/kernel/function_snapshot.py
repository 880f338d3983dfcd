"""Serialization of a user-defined function with the current value of every variable that it reads.

Numba compiles globals, closure variables and module attributes in as constants, and does not detect changes
to them. A snapshot stores them by value, so it is both a cache key and a payload for another process.
"""

import dis
import operator
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numba import njit
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from prsgd_core.kernel.jit import JIT_OPTIONS

type Function = Callable[..., Any]
_POWER_OPERATORS = operator.pow, operator.ipow


def _select_scalar(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Implement `np.where` for scalars. Numba's version allocates an array, which a kernel cannot do."""
    return if_true if condition else if_false


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplacePowerOperator(FunctionPass):  # type: ignore[misc]
    """Compiles `**` as `np.float_power`. With Numba's operator, `10 ** -k` is 0 and `0.0 ** -1` raises."""

    _name = "prsgd_replace_power_operator"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for expression in block.find_exprs():
                if expression.op in ("binop", "inplace_binop") and expression.fn in _POWER_OPERATORS:
                    expression.op, expression.fn = "binop", np.float_power
        return True


class _FloatPowerCompiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_ReplacePowerOperator, InlineClosureLikes)
        pipeline.finalize()
        return [pipeline]


def _find_names(code: CodeType, opname: str) -> Iterator[str]:
    """Yield the names that `opname` instructions load in `code` and in its nested functions."""
    yield from (
        instruction.argval for instruction in dis.get_instructions(code) if instruction.opname == opname
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_names(constant, opname)


class _FunctionCopier:
    """Copies a function and the functions that it calls, detached from their modules and compiled code."""

    def __init__(self, decorate: Callable[[Function], Function] = lambda function: function) -> None:
        self._decorate = decorate
        self._copies: dict[object, Any] = {}

    def copy_function(self, function: Function) -> Function:
        """Return the decorated copy of `function`."""
        if function not in self._copies:
            code = function.__code__
            source_cells = function.__closure__ or ()
            namespace: dict[str, Any] = {"__name__": __name__}
            closure = tuple(CellType() for _ in source_cells)
            function_copy = FunctionType(code, namespace, None, function.__defaults__, closure)
            function_copy.__kwdefaults__ = function.__kwdefaults__
            # Register the copy before its dependencies, since functions may be recursive.
            self._copies[function] = self._decorate(function_copy)
            for name in _find_names(code, "LOAD_GLOBAL"):
                if name in function.__globals__:
                    namespace[name] = self._copy_value(function.__globals__[name], code)
            for source_cell, target_cell in zip(source_cells, closure, strict=True):
                target_cell.cell_contents = self._copy_value(source_cell.cell_contents, code)
        return self._copies[function]

    def _copy_module(self, module: ModuleType, calling_code: CodeType) -> ModuleType:
        """Return a copy of `module` with only the attributes that `calling_code` loads."""
        cache_key = module, calling_code
        if cache_key not in self._copies:
            # A name that cannot be imported makes cloudpickle serialize it by value.
            self._copies[cache_key] = ModuleType(f"<{module.__name__.strip('<>')}>")
            for name in _find_names(calling_code, "LOAD_ATTR"):
                if name in vars(module):
                    setattr(self._copies[cache_key], name, self._copy_value(vars(module)[name], calling_code))
        return self._copies[cache_key]

    def _copy_value(self, value: Any, calling_code: CodeType) -> Any:
        if value is np.where:
            value = _select_scalar
        elif is_jitted(value) or isinstance(value, DUFunc):
            value = value.__wrapped__  # Its machine code, in memory or on disk, may have stale constants.
        if isinstance(value, FunctionType):
            # Numba has its own implementations of these packages' functions.
            is_library = str(value.__module__).partition(".")[0] in ("numba", "numpy")
            return value if is_library else self.copy_function(value)
        if isinstance(value, ModuleType):
            return self._copy_module(value, calling_code)
        if type(value) is tuple:
            return tuple(self._copy_value(item, calling_code) for item in value)
        return value


@dataclass(frozen=True)
class FunctionSnapshot:
    """A function and the values that it reads. Equal snapshots compile to the same code."""

    payload: bytes = field(repr=False)

    @classmethod
    def capture(cls, function: Function) -> FunctionSnapshot:
        """Serialize `function` with the values that it and the functions that it calls would read now."""
        return cls(cloudpickle.dumps(_FunctionCopier().copy_function(function)))

    def load_dispatcher(self) -> Function:
        """Return the function in a form that kernels can call on scalars. It is never cached on disk."""
        decorate = njit(
            forceinline=True,
            boundscheck=True,
            no_cfunc_wrapper=True,
            pipeline_class=_FloatPowerCompiler,
            **JIT_OPTIONS,
        )
        return _FunctionCopier(decorate).copy_function(pickle.loads(self.payload))
