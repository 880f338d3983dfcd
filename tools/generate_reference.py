"""Generate the docs' key tables, glossary and API reference: python -m tools.generate_reference docs/*.md."""

import importlib
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from textwrap import indent
from typing import Any

from pydantic.fields import FieldInfo

from prsgd_core import Arm, Experiment, LinearProblem, QuantileProblem, TableProblem
from prsgd_core.settings import Settings, describe_schema
from prsgd_ui.page_model.glossary import TERMS
from prsgd_ui.server.limits import ServerLimits, get_variable_name

_SETTINGS_CLASSES: dict[str, type[Settings]] = {
    settings_class.__name__: settings_class
    for settings_class in (Experiment, Arm, LinearProblem, QuantileProblem, TableProblem, ServerLimits)
}

# Members that other modules use but that are not public API, by the name of the exported class.
_INTERNAL_MEMBERS = {
    "Arm": {
        "definition",
        "method_settings",
        "ineffective_fields",
        "update_fields",
        "perturbation_amplitude",
        "limit",
        "resolved_steps",
    },
    "CompiledRule": {"compile_arm", "freeze_values", "measure_trace"},
    "Experiment": {"observers", "vector_count", "build_plan", "cache_key", "snapshot_value_count"},
    "Result": {"from_records"},
}

_GENERATED_SECTION = re.compile(
    r"(?P<marker><!-- (?P<kind>keys|api|terms):?(?P<arguments>[\w. ]+)-->\n).*?<!-- end -->", re.DOTALL
)
_DOCSTRING_HEADING = re.compile(r"(?P<title>Args|Attributes|Example|References|Returns):\n")


def _escape_asterisks(text: str) -> str:
    return text.replace("*", "\\*")


def _format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return f"`{json.dumps(field.default)}`" if isinstance(field.default, int | float | str | tuple) else ""


def _render_key_table(class_name: str, *field_names: str) -> str:
    """Render a Markdown table of a settings class's fields: `field_names`, or all if there are none."""
    settings_class = _SETTINGS_CLASSES[class_name]
    lines = ["| key | allows | default | meaning |", "|---|---|---|---|"]
    for name, schema in settings_class.get_field_schemas().items():
        if field_names and name not in field_names:
            continue
        cells = (
            f"`{get_variable_name(name) if settings_class is ServerLimits else name}`",
            describe_schema(schema),
            schema.get("follows", _format_default(settings_class.model_fields[name])),
            schema["description"],
        )
        lines.append("| " + " | ".join(_escape_asterisks(cell).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def _render_glossary() -> str:
    lines = ["| | |", "|---|---|"]
    for term in TERMS:
        heading = f"**{_escape_asterisks(term.name)}**"
        if term.symbol:
            heading += f", {term.symbol}"
        lines.append(f"| {heading} | {_escape_asterisks(term.definition)} |")
    return "\n".join(lines)


def _format_signature(member: Any) -> str:
    """Format the parameters of `member` without `self` or annotations, or return "" if it is no function."""
    if not inspect.isfunction(member) and not inspect.ismethod(member):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _render_docstring(member: Any) -> str:
    """Render the docstring of `member` as Markdown, with bold section titles and fenced examples."""
    blocks = []
    for paragraph in (inspect.getdoc(member) or "").split("\n\n"):
        if heading := _DOCSTRING_HEADING.match(paragraph):
            paragraph = inspect.cleandoc("\n" + paragraph[heading.end() :])
            if heading["title"] in ("Args", "Attributes"):
                paragraph = re.sub(r"^(\w+): ", r"- `\1`: ", paragraph, flags=re.MULTILINE)
            blocks.append(f"**{heading['title']}**")
        is_example = paragraph.startswith(">>>")
        blocks.append(f"```python\n{paragraph}\n```" if is_example else _escape_asterisks(paragraph))
    return "\n\n".join(blocks)


def _collect_attributes(exported_class: type) -> dict[str, Any]:
    """Return the attributes of `exported_class` and of its bases in the same package, base classes first.

    The bases of a settings class are implementation details, so only `Experiment` lists any of their methods.
    """
    if exported_class is Experiment:
        return {"from_dict": Settings.from_dict, "replace": Settings.replace, **vars(Experiment)}
    if issubclass(exported_class, Settings):
        return dict(vars(exported_class))
    package = exported_class.__module__.partition(".")[0]
    attributes: dict[str, Any] = {}
    for base in reversed(exported_class.__mro__):
        if base.__module__.partition(".")[0] == package:
            attributes.update(vars(base))
    return attributes


def _iterate_public_members(exported_class: type) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each public method and property that has a docstring."""
    internal_names = _INTERNAL_MEMBERS.get(exported_class.__name__, set())
    for name, attribute in _collect_attributes(exported_class).items():
        if name.startswith("_") or name in internal_names or not attribute.__doc__:
            continue
        if inspect.isroutine(attribute) or isinstance(attribute, property | cached_property):
            yield name, getattr(exported_class, name)


def _render_api(module_name: str) -> str:
    """Render the docstrings of a module and of everything in its `__all__`."""
    module = importlib.import_module(module_name)
    blocks = [_render_docstring(module)]
    for export_name in module.__all__:
        export = getattr(module, export_name)
        blocks += [f"### `{export_name}{_format_signature(export)}`", _render_docstring(export)]
        if inspect.isclass(export):
            for name, member in _iterate_public_members(export):
                description = indent(_render_docstring(member), "  ").lstrip()
                blocks.append(f"- `{name}{_format_signature(member)}`: {description}")
    return "\n\n".join(blocks)


def regenerate_sections(markdown: str) -> str:
    """Regenerate each <!-- keys: Class -->, <!-- api: module --> and <!-- terms --> section of `markdown`."""
    renderers: dict[str, Callable[..., str]] = {
        "keys": _render_key_table,
        "api": _render_api,
        "terms": _render_glossary,
    }

    def render_section(match: re.Match[str]) -> str:
        content = renderers[match["kind"]](*match["arguments"].split())
        return f"{match['marker']}{content}\n<!-- end -->"

    return _GENERATED_SECTION.sub(render_section, markdown)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(regenerate_sections(path.read_text()))
