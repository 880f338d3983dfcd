"""Model choices are preserved when an upload is read with another sheet, encoding or decimal mark."""

from dataclasses import replace

import pytest

from prsgd_core.tables.reading import TableLimits, read_sheet
from prsgd_ui.pages.your_data.model_choices import (
    DroppedChoice,
    ModelChoices,
    TableSchema,
    transfer_choices,
)
from support.table_files import make_xlsx

ROWS = [["age", "dose", "site", "ill"], [31, 1.5, 4, "case"], [45, 2.5, 7, "control"], [52, 0.5, 9, "case"]]
CHOICES = ModelChoices("ill", "logistic", "case", features=("age", "dose"), exclude=("site",))


def read_schema(content, decimal=None, **options):
    return TableSchema.from_sheet(read_sheet(content, TableLimits(), **options), decimal)


def transfer_to_sheet(rows):
    content = make_xlsx(ROWS, rows)
    return transfer_choices(
        CHOICES, read_schema(content, sheet="Sheet1"), read_schema(content, sheet="Sheet2")
    )


def test_choices_follow_column_names_to_another_sheet():
    rows = [ROWS[0], ROWS[2], ROWS[1], ROWS[3]]
    assert transfer_to_sheet([row[::-1] for row in rows]) == (CHOICES, [])


def test_missing_columns_are_reported():
    assert transfer_to_sheet([[row[0], row[3]] for row in ROWS]) == (
        replace(CHOICES, features=("age",), exclude=()),
        [DroppedChoice("features", ("dose",)), DroppedChoice("exclude", ("site",))],
    )


def test_a_missing_class_is_reported():
    rows = [[*row[:3], label] for row, label in zip(ROWS, ["ill", "no", "yes", "no"], strict=True)]
    assert transfer_to_sheet(rows) == (
        replace(CHOICES, positive="yes"),
        [DroppedChoice("positive", ("case",), "yes")],
    )


def test_a_missing_response_is_reported():
    choices, dropped = transfer_to_sheet([row[:3] for row in ROWS])
    assert (choices.response, choices.model, choices.positive) == ("site", "linear", None)
    assert dropped == [DroppedChoice("response", ("ill",), "site"), DroppedChoice("positive", ("case",))]


@pytest.mark.parametrize(("misdecoded_initial", "expected_class"), [("£", "łódź"), ("œ", "śląsk")])
def test_choices_are_preserved_when_the_encoding_changes_names_and_classes(
    misdecoded_initial, expected_class
):
    content = "x,płaca,położenie\n1,5,Łódź\n2,7,Śląsk\n3,4,Łódź\n".encode("cp1250")
    misdecoded_schema, correct_schema = (
        read_schema(content, encoding=encoding) for encoding in ("cp1252", "cp1250")
    )
    _, wage, location = misdecoded_schema.column_names
    positive = next(
        label for label in misdecoded_schema.responses[location] if label[0] == misdecoded_initial
    )
    choices = ModelChoices(location, "logistic", positive, exclude=(wage,))
    expected = ModelChoices("położenie", "logistic", expected_class, exclude=("płaca",))
    assert transfer_choices(choices, misdecoded_schema, correct_schema) == (expected, [])


def test_the_positive_class_follows_the_decimal_mark():
    content = b"x;y\n1;1.215\n2;645\n3;645\n"
    choices = ModelChoices("y", "logistic", "1.215")
    result = transfer_choices(choices, read_schema(content, "."), read_schema(content, ","))
    assert result == (replace(choices, positive="1215"), [])
