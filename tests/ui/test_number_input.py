"""Parsing and formatting of the numbers in a text input."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prsgd_core import SettingsError
from prsgd_ui.page_model.number_input import format_number, parse_number

INTEGERS = {
    "5e2": 500,
    "1E6": 10**6,
    "2.5e4": 25_000,
    "20,000": 20_000,
    "1,000,000": 10**6,
    " 20 000 ": 20_000,
    "20\u202f000": 20_000,
    "1_000": 1000,
    "8.0": 8,
    "9007199254740993": 2**53 + 1,
}
REALS = {
    "0,05": 0.05,
    "0,050": 0.05,
    ",5": 0.5,
    "1,5": 1.5,
    "1,5000": 1.5,
    "1.500": 1.5,
    "1,500.5": 1500.5,
    "1 500,5": 1500.5,
    "1,000,000": 1e6,
    "5e-2": 0.05,
    "−1": -1.0,
}


@pytest.mark.parametrize(("text", "expected"), [*INTEGERS.items(), *REALS.items()])
def test_each_notation_parses_to_the_expected_value_and_type(text, expected):
    number = parse_number("x", text, is_integer=isinstance(expected, int))
    assert number == expected
    assert type(number) is type(expected)


@pytest.mark.parametrize(
    ("text", "is_integer", "expected_suggestion"),
    [
        ("1,500", False, "write 1500 or 1.5."),
        ("20,000", False, "write 20000 or 20."),
        ("2.000", True, "write 2000 or 2."),
        ("2.500", True, "write 2500."),
    ],
)
def test_an_ambiguous_separator_raises_with_the_valid_readings(text, is_integer, expected_suggestion):
    with pytest.raises(SettingsError, match=f"^x = '{text}' ") as error:
        parse_number("x", text, is_integer)
    assert str(error.value).endswith(expected_suggestion)


@pytest.mark.parametrize("text", ["0,05", "5e-1"])
def test_a_fraction_raises_only_in_an_integer_field(text):
    assert 0 < parse_number("x", text) < 1
    with pytest.raises(SettingsError, match=f"^x = '{text}' "):
        parse_number("x", text, is_integer=True)


@pytest.mark.parametrize("is_integer", [False, True])
@pytest.mark.parametrize(
    "text", ["", ".", "e5", "1e", "nan", "inf", "1 2", "1,000,5", "1,00,000", "10⁶", "5%", "1e9999", "9" * 99]
)
def test_malformed_text_raises_with_the_field_name(text, is_integer):
    with pytest.raises(SettingsError, match=r"^x = .* is not a number"):
        parse_number("x", text, is_integer)


@given(st.integers(0, 2**53) | st.floats(allow_nan=False, allow_infinity=False))
def test_format_and_parse_round_trip(number):
    assert parse_number("x", format_number(number), isinstance(number, int)) == number
