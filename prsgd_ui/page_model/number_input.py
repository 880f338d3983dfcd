"""Parse and format the numbers in a text input."""

import re
from decimal import Decimal

from prsgd_core import SettingsError
from prsgd_core.facade.definitions import truncate_repr

_MAX_LENGTH = 40
_NUMBER = re.compile(
    r"""(?P<sign>[-+]?) (?=[.,]?\d)
    (?P<units> [1-9]\d{0,2} (?P<separator>[,_' ]) \d{3} (?:(?P=separator)\d{3})* | \d* )
    (?: (?!(?P=separator)) [.,] (?P<fraction>\d*) )?
    (?P<exponent>e[-+]?\d{1,3})?""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)


def _find_ambiguous_readings(text: str, is_integer: bool) -> list[str]:
    """Return the valid readings of an integer such as 1.500 or a real such as 1,500, which vary by locale."""
    separator = r"\." if is_integer else ","
    match = re.fullmatch(rf"([-+]?[1-9]\d{{0,2}}){separator}(\d{{3}})", text)
    if not match:
        return []
    as_thousands = match[1] + match[2]
    as_decimal = f"{match[1]}.{match[2]}".rstrip("0").rstrip(".")
    return [as_thousands] if is_integer and "." in as_decimal else [as_thousands, as_decimal]


def parse_number(field_name: str, text: str, is_integer: bool = False) -> int | float:
    """Parse 20000, 2e4, 20,000, 20 000, 20_000, 0.05 or 0,05.

    Raises:
        SettingsError: If `text` is not a number, is ambiguous, or has a fraction though `is_integer`.
    """
    normalised = " ".join(text.replace("−", "-").split())
    assignment = f"{field_name} = {truncate_repr(text)}"
    match = _NUMBER.fullmatch(normalised) if len(normalised) <= _MAX_LENGTH else None
    if not match:
        examples = "20000, 20,000 or 2e4" if is_integer else "0.05 or 5e-2"
        raise SettingsError(f"{assignment} is not a number; write one like {examples}.")
    if readings := _find_ambiguous_readings(normalised, is_integer):
        raise SettingsError(f"{assignment} can be read in two ways; write {' or '.join(readings)}.")
    units = re.sub(r"\D", "", match["units"])
    number = Decimal(f"{match['sign']}0{units}.{match['fraction'] or 0}{match['exponent'] or ''}")
    if is_integer and number != int(number):
        raise SettingsError(f"{assignment} is not a whole number.")
    return int(number) if is_integer else float(number)


def format_number(number: float | None) -> str:
    """Format `number` with all its digits, so that `parse_number` returns it again. None gives ""."""
    if number is None:
        return ""
    return f"{number:,}" if isinstance(number, int) else str(number).removesuffix(".0")
