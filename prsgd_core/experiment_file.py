"""Parsing of an experiment file, with limits on its size and complexity."""

import re
import tomllib
from typing import Any

from prsgd_core.settings import SettingsError, truncate_repr

MAX_FILE_BYTES = 5_000_000
# Enough for the maximum number of arms and checkpoints, with every field set.
_MAX_TABLE_COUNT = 25_000
_MAX_VALUE_COUNT = 600_000
_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]*+
    | \"{3}(?:[^"\\]++|\\.|"(?!""))*+"{0,5} | '{3}(?:[^']++|'(?!''))*+'{0,5}
    | "(?:[^"\\\n]++|\\.)*+"? | '[^'\n]*+'?""",
    re.DOTALL | re.VERBOSE,
)
_UNSUPPORTED_SYNTAX = {
    r"\.[\w \t-]*+\.": "a key or number with more than one dot",
    r"(?<!\w)\w{100}": "a key or number of 100 characters or more",
    r"[\[{](?:[^\[\]{}]*+[\[{]){5}": "tables or lists nested more than five deep",
}


def _validate_complexity(text: str) -> None:
    """Reject syntax that no experiment needs, and on which tomllib's cost far exceeds the file's size."""
    structure = _COMMENT_OR_STRING.sub("_", text)
    for pattern, description in _UNSUPPORTED_SYNTAX.items():
        if match := re.search(pattern, structure):
            line_start = structure.rfind("\n", 0, match.start()) + 1
            line = structure[line_start : line_start + 100].partition("\n")[0].strip()
            raise SettingsError(
                f"The file has {description}, in {truncate_repr(line)}; this is not supported."
            )
    _, dotted_key_count = re.subn(r"\.[\w \t-]*+=", "", structure)
    table_count = structure.count("[") + structure.count("{") + dotted_key_count
    value_count = structure.count("=") + structure.count(",")
    if table_count > _MAX_TABLE_COUNT or value_count > _MAX_VALUE_COUNT:
        raise SettingsError(
            f"A file may hold at most {_MAX_TABLE_COUNT:,} tables and lists, and {_MAX_VALUE_COUNT:,} values."
        )


def read_toml(content: bytes) -> dict[str, Any]:
    """Parse `content` as UTF-8 TOML. Raise SettingsError if it is invalid or exceeds a limit."""
    if len(content) > MAX_FILE_BYTES:
        raise SettingsError(f"An experiment file may hold at most {MAX_FILE_BYTES:,} bytes.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError("The file is not UTF-8 text, as TOML must be; save it as UTF-8.") from None
    _validate_complexity(text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"The file is not valid TOML: {error}."
        # tomllib reports only a line number, and it is the line's text that names the key.
        lines = text.rstrip().split("\n")
        line_number = error.lineno if isinstance(error, tomllib.TOMLDecodeError) else len(lines)
        line = lines[min(line_number, len(lines)) - 1]
        raise SettingsError(f"{message} The line reads {truncate_repr(line.strip())}.") from None
