"""A digest of the source files whose code or constants Numba can compile into a function."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import resources
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType

_PACKAGE_NAME = __name__.partition(".")[0]
_PACKAGE_DIRECTORY = Path(str(resources.files(_PACKAGE_NAME)))


def _get_module_name(path: Path) -> str:
    return ".".join(path.relative_to(_PACKAGE_DIRECTORY.parent).with_suffix("").parts)


# Read at import, so that a file edited while the process runs does not key the old code by its new digest.
_SOURCES = {
    _get_module_name(path): path.read_bytes() for path in _PACKAGE_DIRECTORY.rglob("*.py") if path.is_file()
}
# Overloads and lowerings are registered globally, so they affect functions that do not import them.
_EXTENSION_MODULES = {name for name, source in _SOURCES.items() if b"numba.extending" in source} - {__name__}


def _iter_imported_names(module_name: str) -> Iterator[str]:
    """Yield the dotted name of everything that the module's import statements bind, at any depth."""
    nodes: list[ast.AST] = [ast.parse(_SOURCES[module_name])]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):  # `import a.b` binds `a`, which exposes every submodule.
            yield from (
                name
                for name in _SOURCES
                for alias in node.names
                if alias.name.partition(".")[0] == _PACKAGE_NAME
            )
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), module_name.rpartition(".")[0])
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.expr):
            nodes.extend(ast.iter_child_nodes(node))


@cache
def _find_direct_imports(module_name: str) -> set[str]:
    names = _iter_imported_names(module_name)
    return _SOURCES.keys() & {candidate for name in names for candidate in (name, f"{name}.__init__")}


def find_dependencies(function: FunctionType) -> set[str]:
    """Return the function's module, the modules that extend Numba, and all that those import transitively.

    A closure, or a function from outside the package, can reference anything, so it depends on every module.
    """
    if function.__closure__ or function.__module__ not in _SOURCES:
        return set(_SOURCES)
    dependencies: set[str] = set()
    pending = {function.__module__, *_EXTENSION_MODULES}
    while pending:
        dependencies |= pending
        pending = set().union(*map(_find_direct_imports, pending)) - dependencies
    return dependencies


def compute_source_digest(function: FunctionType) -> str:
    """Return a hash of the names and contents of the function's dependencies."""
    sources = [(name, _SOURCES[name]) for name in sorted(find_dependencies(function))]
    content = b"\0".join(name.encode() + b"\0" + source for name, source in sources)
    return hashlib.sha256(content).hexdigest()[:12]
