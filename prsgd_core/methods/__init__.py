"""The registry of methods. Each family of methods is defined in one module."""

from typing import Any

from prsgd_core.methods.accumulator import AccumulatorMethod
from prsgd_core.methods.classic import ClassicMethod
from prsgd_core.methods.diagonal import DiagonalMethod
from prsgd_core.methods.full_matrix import FullMatrixMethod
from prsgd_core.methods.method import Method

_DECAY_DEFAULTS = {"decay_exponent": None, "eps": 1e-8}
METHODS: frozendict[str, Method[Any]] = frozendict(
    {
        "identity": DiagonalMethod("Plain SGD", "I", power=0),
        "sa_rmsprop": DiagonalMethod("SA-RMSProp", r"\mathrm{diag}(A)^{-1/2}", power=0.5),
        "sa_adagrad": FullMatrixMethod("SA-AdaGrad", "A^{-1/2}", power=0.5),
        "sa_ons": FullMatrixMethod("SA-ONS", "A^{-1}", power=1),
        "classic_rmsprop": ClassicMethod("Classic RMSProp", {"decay": 0.99, **_DECAY_DEFAULTS}),
        "classic_adagrad": ClassicMethod("Classic AdaGrad", {"eps": 1e-10, "rescale": True}),
        "adam": ClassicMethod(
            "Adam", {"momentum": 0.9, "decay": 0.999, **_DECAY_DEFAULTS}, has_bias_correction=True
        ),
    }
)
PAPER_METHODS = {name: method for name, method in METHODS.items() if isinstance(method, AccumulatorMethod)}
