"""Regenerate this directory's workbook and its LibreOffice exports: python tests/exports/make.py."""

import datetime
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import openpyxl

OUTPUT_DIRECTORY = Path(__file__).parent
WORKBOOK_PATH = OUTPUT_DIRECTORY / "sales.xlsx"
NUMBER_FORMATS = {
    "Kunde": "General",
    "Datum": "dd/mm/yyyy",
    "Größe": "0.00",
    "Miete": "#,##0",
    "Rabatt": "0.0%",
    "Euro": "#,##0.00 [$€-407];-#,##0.00 [$€-407]",
    "Kronor": "#,##0.00 [$kr-41D];-#,##0.00 [$kr-41D]",
    "Franken": "[$CHF-807] #,##0.00;[$CHF-807]-#,##0.00",
    "Gebühr": "[$Fr.-807] #,##0.--",
    "Mitglied": "General",
    "Région": "General",
    "Kauf": "General",
}
# LibreOffice's encoding identifiers.
CP1252, UTF_8, UTF_16 = 1, 76, 65535
# The separator and encoding of each locale.
CSV_OPTIONS = {"de-DE": (";", CP1252), "fr-FR": (",", UTF_8), "sv-SE": ("\t", UTF_16), "de-CH": (";", UTF_8)}
LOCALE_CONFIG_TEMPLATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item>
</oor:items>"""


def convert_workbook(locale, output_filter):
    """Return the workbook as converted by LibreOffice under `locale`, with a temporary user profile."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "user").mkdir()
        (directory / "user/registrymodifications.xcu").write_text(LOCALE_CONFIG_TEMPLATE.format(locale))
        profile_option = f"-env:UserInstallation={directory.as_uri()}"
        command = ["soffice", profile_option, "--headless", "--convert-to", output_filter]
        subprocess.run([*command, "--outdir", directory, WORKBOOK_PATH], check=True)
        extension, _, _ = output_filter.partition(":")
        return (directory / f"{WORKBOOK_PATH.stem}.{extension}").read_bytes()


def generate_row(rng, row_index):
    """Return a value for each column of `NUMBER_FORMATS`."""
    return [
        f"K-{row_index:03}",
        datetime.date(2024, 1, 1) + datetime.timedelta(5 * row_index),
        "#N/A" if row_index == 7 else round(rng.normal(1.7, 0.1), 2),
        rng.integers(600, 2000),
        round(rng.uniform(-0.1, 0.3), 3),
        *rng.normal(1000, 2000, 3).round(2),
        rng.integers(5, 3000),
        row_index % 3 == 0,
        rng.choice(["Süd", "Île"]),
        rng.choice(["ja", "nein"]),
    ]


def write_workbook():
    rng = np.random.default_rng(0)
    workbook = openpyxl.Workbook()
    worksheet = workbook.active
    worksheet.append(list(NUMBER_FORMATS))
    for row_index in range(60):
        worksheet.append(generate_row(rng, row_index))
        for cell, number_format in zip(worksheet[worksheet.max_row], NUMBER_FORMATS.values(), strict=True):
            cell.number_format = number_format
    workbook.save(WORKBOOK_PATH)


def main():
    write_workbook()
    WORKBOOK_PATH.with_suffix(".xls").write_bytes(convert_workbook("de-DE", "xls"))
    for locale, (separator, encoding) in CSV_OPTIONS.items():
        output_filter = f"csv:Text - txt - csv (StarCalc):{ord(separator)},34,{encoding},1,,0,false,true,true"
        (OUTPUT_DIRECTORY / f"{locale}.csv").write_bytes(convert_workbook(locale, output_filter))


if __name__ == "__main__":
    main()
