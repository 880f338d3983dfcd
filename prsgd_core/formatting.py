"""Formatting of estimates, with a precision that matches their standard errors."""

import math


def format_signed(value: float, digits: int = 2) -> str:
    """Format a number with an explicit sign, unless it rounds to zero.

    Args:
        value: The number.
        digits: The number of decimal places.

    >>> format_signed(0.254), format_signed(-0.001)
    ('+0.25', '0.00')
    """
    rounded = round(value, digits)
    return f"{rounded:+.{digits}f}".replace("-", "−") if rounded else f"{0:.{digits}f}"


def format_estimate(value: float, error: float, *, sign: bool = False, digits: int = 2) -> str:
    """Format "value ± error", to the error's first significant digit and at most four decimal places.

    Args:
        value: The estimate.
        error: Its standard error, which is omitted if it is zero or not finite.
        sign: Whether a positive value gets a plus sign.
        digits: The minimum number of decimal places.

    >>> format_estimate(0.94912, 0.007)
    '0.949 ± 0.007'
    """
    if not math.isfinite(value):
        return "infinite" if math.isinf(value) else "undefined"
    has_error = 1e-12 * abs(value) < error < math.inf
    if has_error:
        digits = min(4, max(digits, -math.floor(math.log10(error))))
    value_text = format_signed(value, digits) if sign else f"{value:,.{digits}f}".replace("-", "−")
    return f"{value_text} ± {error:,.{digits}f}" if has_error else value_text
