"""Loads shims: the parts of the standard library that Monty lacks, written in its subset of Python.

`shims/os.py` supplies names of `os`, and its `path__expanduser` is `os.path.expanduser`. A function is sent
only the definitions that it uses, each under a global name such as `_os__path__expanduser`.
"""

from __future__ import annotations

import ast
import builtins
import copy
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).with_name("shims")


@dataclass(frozen=True)
class Shim:
    """One top-level definition, ready for the sandbox."""

    code: str
    #: The dotted names of the shims that it uses.
    needs: tuple[str, ...]
    #: The import statements that it needs.
    imports: tuple[str, ...]
    #: The tools and host functions that it calls.
    calls: frozenset[str]


def global_name(dotted: str) -> str:
    """Return the name under which the sandbox knows a shim."""
    return "_" + dotted.replace(".", "__")


def has_shim(dotted: str) -> bool:
    module, _, name = dotted.partition(".")
    return name.replace(".", "__") in _definitions(module)


def with_dependencies(names: Iterable[str]) -> list[Shim]:
    """Return the named shims and those that they use, each after what it needs."""
    ordered: list[Shim] = []
    seen: set[str] = set()

    def add(dotted: str) -> None:
        if global_name(dotted) not in seen:
            seen.add(global_name(dotted))
            module, _, name = dotted.partition(".")
            shim = _load(module, name.replace(".", "__"))
            for needed in shim.needs:
                add(needed)
            ordered.append(shim)

    for name in names:
        add(name)
    return ordered


@functools.cache
def _modules() -> frozenset[str]:
    return frozenset(file.stem for file in _FOLDER.glob("*.py"))


@functools.cache
def _source(module: str) -> list[ast.stmt]:
    return ast.parse((_FOLDER / f"{module}.py").read_text(encoding="utf-8")).body


@functools.cache
def _definitions(module: str) -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in _source(module) if module in _modules() else ():
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found |= {target.id: node for target in node.targets if isinstance(target, ast.Name)}
    return found


@functools.cache
def _load(module: str, name: str) -> Shim:
    node = _definitions(module)[name]
    if isinstance(node, ast.Assign):
        node = copy.deepcopy(node)  # Several names may share it.
        node.targets = [ast.Name(global_name(f"{module}.{name}"), ast.Load())]
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        node.name = global_name(f"{module}.{name}")
    renamer = _Renamer(module, node)
    code = ast.unparse(renamer.visit(node))
    return Shim(code, tuple(renamer.needs), tuple(renamer.imports), frozenset(renamer.calls))


class _Renamer(ast.NodeTransformer):
    """Gives a shim's references their global names. In `shims/re.py`, `re.compile` is Monty's own."""

    def __init__(self, module: str, node: ast.stmt) -> None:
        self._module = module
        self._own = _definitions(module)
        self._imported = {n.names[0].name for n in _source(module) if isinstance(n, ast.Import)}
        self._locals = local_names(node)
        self.needs: list[str] = []
        self.imports: list[str] = []
        self.calls: set[str] = set()

    def _shim(self, dotted: str) -> ast.Name:
        self.needs.append(dotted)
        return ast.Name(global_name(dotted), ast.Load())

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = dotted_name(node) or ""
        module = dotted.partition(".")[0]
        if module in self._imported and module != self._module and has_shim(dotted):
            return self._shim(dotted)
        return ast.Name(node.attr, ast.Load()) if module == "builtins" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name):
            name = node.func.id
            if name not in self._locals and name not in self._own and not hasattr(builtins, name):
                self.calls.add(name)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._locals:
            return node
        if node.id in self._own:
            return self._shim(f"{self._module}.{node.id}")
        if node.id in self._imported:
            self.imports.append(f"import {node.id} as _monty_{node.id}")
            return ast.Name(f"_monty_{node.id}", ast.Load())
        return node


def dotted_name(node: ast.AST) -> str | None:
    """Return `a.b.c` for a chain of attributes on a name."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def local_names(scope: ast.AST) -> set[str]:
    """Return the parameters and the names that are assigned anywhere inside a node."""
    names = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.ExceptHandler) and node.name:
            names.add(node.name)
    return names
