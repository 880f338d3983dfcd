"""Links ES modules into one JavaScript expression, without Node.js.

No host can load the modules by URL: file:// forbids module imports, and in the app each level of imports
would add a round trip before the first chart. Each module keeps its own scope. Only this syntax is linked,
and any other import or export raises `ValueError`:

    import { first, second } from "./relative/path.js";
    export function | async function | class | const name
"""

import re
from graphlib import TopologicalSorter
from pathlib import Path

_IMPORT = re.compile(r'^import (?P<names>\{[\w\s,]+\}) from "(?P<specifier>\.\.?/[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)
_UNSUPPORTED_SYNTAX = re.compile(r"^(?:import|export)\b.*|\bimport[(.].*|^const \{[^}]* as .*", re.MULTILINE)
# Streamlit resends a component's script with every update, so comment lines and indentation are removed.
# A template literal must therefore not span lines.
_COMMENT_LINES = re.compile(r"^ *(?://.*|/\*\*(?:[^*]|\*(?!/))*\*/)$", re.MULTILINE)
_LEADING_WHITESPACE = re.compile(r"^\s+", re.MULTILINE)


def _convert_module(root: Path, module_name: str) -> tuple[str, list[str]]:
    """Return a statement that evaluates the module into `$modules`, and the names of its dependencies."""
    path = root / module_name
    dependencies = []

    def replace_import(match: re.Match[str]) -> str:
        dependency = (path.parent / match["specifier"]).resolve().relative_to(root).as_posix()
        dependencies.append(dependency)
        return f'const {match["names"]} = $modules["{dependency}"];'

    source = _COMMENT_LINES.sub("", path.read_text(encoding="utf-8"))
    exports = ", ".join(_EXPORT.findall(source))
    body = _EXPORT.sub("", _IMPORT.sub(replace_import, source))
    if unsupported := _UNSUPPORTED_SYNTAX.search(body):
        raise ValueError(f"{module_name} has an unsupported import or export: {unsupported[0]}")
    if any(line.count("`") % 2 for line in body.splitlines()):
        raise ValueError(f"{module_name} has a template literal that spans lines, which is unsupported.")
    body = _LEADING_WHITESPACE.sub("", body)
    return f'$modules["{module_name}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();\n', dependencies


def bundle_modules(root: Path, entry_name: str) -> str:
    """Return an expression whose value holds the exports of the module `entry_name`, relative to `root`.

    Raises:
        ValueError: A module uses unsupported syntax, or the imports form a cycle.
    """
    statements: dict[str, str] = {}
    dependencies: dict[str, list[str]] = {}
    pending_names = [entry_name]
    while pending_names:
        name = pending_names.pop()
        if name not in statements:
            statements[name], dependencies[name] = _convert_module(root.resolve(), name)
            pending_names += dependencies[name]
    body = "".join(statements[name] for name in TopologicalSorter(dependencies).static_order())
    return f'(() => {{\n"use strict";\nconst $modules = {{}};\n{body}return $modules["{entry_name}"];\n}})()'
