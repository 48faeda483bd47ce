"""Rewrites ordinary Python into what Monty runs. The code that is stored and shown stays as it was written."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from synapse.functions import host_library, unsupported
from synapse.functions.shim_loader import dotted_name, global_name, has_shim, local_names, with_dependencies
from synapse.functions.syntax_rewrites import SyntaxRewriter, expression

_NATIVE_MODULES = {
    *("re", "json", "math", "datetime", "time", "collections", "itertools", "functools", "statistics", "csv"),
    *("tomllib", "fnmatch", "os", "hashlib", "base64", "binascii", "decimal", "typing", "pathlib", "sys"),
    *("bisect", "random", "dataclasses", "stat", "copy", "unicodedata"),
}
#: Names that mean one thing only, so that a forgotten import does no harm.
_IMPLIED_MODULES = {
    *_NATIVE_MODULES,
    *("glob", "shutil", "platform", "socket", "psutil", "subprocess", "requests", "configparser", "gzip"),
    *("heapq", "ipaddress", "operator", "textwrap", "urllib", "zoneinfo"),
}
_IMPLIED_NAMES = {
    "Path": "pathlib.Path",
    "Counter": "collections.Counter",
    "defaultdict": "collections.defaultdict",
    "timedelta": "datetime.timedelta",
}
#: Methods of shims/methods.py that apply whatever is imported. The others start with their module's name.
_COMMON_METHODS = ("decode", "translate", "difference_update", "errno", "strerror")
#: Those of them that are attributes.
_ATTRIBUTES = ("parents", "errno", "strerror")
_SCOPES = (
    ast.FunctionDef,
    ast.Lambda,
    ast.ClassDef,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)
_SORTING = ("sorted", "min", "max", "sort")
#: The attributes by which Monty itself asks the host about files.
_LISTING = {"listdir", "scandir", "walk", "iterdir", "glob", "rglob"}
_STATTING = {
    *("stat", "exists", "lexists", "is_file", "is_dir", "is_symlink", "isfile", "isdir", "islink", "resolve"),
    *("getsize", "getmtime", "getctime", "getatime", "realpath", "samefile", "getcwd", "cwd", "abspath"),
    *("absolute", "relpath"),
}


@dataclass(frozen=True)
class Adapted:
    """A function's code as the sandbox runs it: `prelude`, then `code`."""

    code: str
    prelude: str
    #: The rewritten tree, whose statements have the author's line numbers.
    tree: ast.Module
    #: The global names that the prelude and the host supply.
    supplied: tuple[str, ...]
    #: The tools that it calls through the standard library.
    tools: frozenset[str]
    #: The names that it calls and neither defines nor imports.
    free_calls: frozenset[str]
    #: The dotted names that it expects of Monty's own modules.
    native: tuple[str, ...]
    #: What it uses that is known not to work, each with the alternative.
    faults: tuple[str, ...]

    def line(self, number: int) -> int:
        """Return the author's line for a line of `code`."""
        pairs = zip(_statements(ast.parse(self.code)), _statements(self.tree), strict=True)
        return {new.lineno: old.lineno for new, old in pairs}.get(number, number)


@functools.lru_cache(maxsize=256)
def adapt(code: str) -> Adapted:
    """Rewrite code that is valid Python."""
    tree = ast.parse(code)
    syntax = SyntaxRewriter()
    names = _NameRewriter(syntax.visit(tree))
    names.visit(tree)
    text = ast.unparse(tree) + "\n"
    shims = with_dependencies(names.shims)
    imports = dict.fromkeys(line for shim in shims for line in shim.imports)
    called = {name for shim in shims for name in shim.calls}
    tools = {name for name in called if not name.startswith("_")}
    used = names.attributes if names.modules & {"os", "pathlib"} else set()
    tools |= {"os_read"} if "_read_bytes" in called else set()
    tools |= (
        {"os_scan", "os_stat"} if used & _LISTING or {"glob.glob", "glob.iglob"} & {*names.shims} else set()
    )
    tools |= {"os_stat"} if used & _STATTING else set()
    return Adapted(
        code=text,
        prelude="".join(f"{part}\n" for part in (*imports, *(shim.code for shim in shims))),
        tree=tree,
        supplied=(*map(global_name, names.shims), "_cpython", "_not_sure"),
        tools=frozenset(tools),
        free_calls=frozenset(names.free_calls),
        native=tuple(names.native),
        faults=tuple(dict.fromkeys([*syntax.faults, *names.faults])),
    )


def _statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _imports(nodes: Sequence[ast.AST]) -> dict[str, str]:
    """Return the dotted name behind each name that is imported."""
    found: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            found |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                found[alias.asname or top] = alias.name if alias.asname else top
    found.pop("NotSure", None)
    return found


def _scope_names(scope: ast.AST) -> set[str]:
    """Return the names that a scope binds, other than by import, and not those of the scopes inside it."""
    names = set()
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.Name | ast.arg):
            names |= local_names(node)
        if not isinstance(node, _SCOPES):
            names |= _scope_names(node)
    return names


class _NameRewriter(ast.NodeTransformer):
    """Points each use of the standard library at Monty's own, a shim or the host."""

    def __init__(self, tree: ast.Module) -> None:
        self.shims: dict[str, None] = {}
        self.native: dict[str, None] = {}
        self.free_calls: set[str] = set()
        self.faults: list[str] = []
        nodes = list(ast.walk(tree))
        self._imported = _imports(nodes) | _imports(tree.body)
        self._defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        self._bound = local_names(tree) | self._defined
        #: The variables in scope, which hide an import or a built-in of the same name.
        self._variables = _scope_names(tree)
        self._imported |= self._implied_imports(nodes)
        self.modules = {dotted.partition(".")[0] for dotted in self._imported.values()}
        self.attributes = {n.attr for n in nodes if isinstance(n, ast.Attribute)}
        self.attributes |= {dotted.rpartition(".")[2] for dotted in self._imported.values() if "." in dotted}

    def _implied_imports(self, nodes: list[ast.AST]) -> dict[str, str]:
        implied = {
            n.id: _IMPLIED_NAMES[n.id] for n in nodes if isinstance(n, ast.Name) and n.id in _IMPLIED_NAMES
        }
        for node in nodes:
            if (
                isinstance(node, ast.Attribute)
                and (name := getattr(node.value, "id", "")) in _IMPLIED_MODULES
            ):
                of_class = name == "datetime" and node.attr not in (
                    "datetime",
                    "date",
                    "timedelta",
                    "timezone",
                )
                implied[name] = "datetime.datetime" if of_class else name
        return {
            name: dotted for name, dotted in implied.items() if name not in {*self._bound, *self._imported}
        }

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self.generic_visit(node)
        tops = dict.fromkeys(dotted.partition(".")[0] for dotted in self.native)
        node.body[:0] = [ast.parse(f"import {top} as _monty_{top}").body[0] for top in tops]
        return node

    def _visit_scope(self, node: ast.AST) -> ast.AST:
        variables, imported = self._variables, self._imported
        own = _imports(node.body if isinstance(node, ast.FunctionDef) else [])
        self._variables, self._imported = (variables - set(own)) | _scope_names(node), imported | own
        self.generic_visit(node)
        self._variables, self._imported = variables, imported
        return node

    visit_FunctionDef = visit_Lambda = visit_ClassDef = _visit_scope
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_scope

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        """Drop an import, because each use is rewritten. A name that is also assigned keeps its import."""
        if any(alias.name == "*" for alias in node.names):
            self.faults.append(f"Line {node.lineno}: import each name, not *.")
        node.names = [a for a in node.names if (a.asname or a.name.partition(".")[0]) in self._variables]
        if any(
            self._imported.get(a.asname or a.name, "os").split(".")[0] not in _NATIVE_MODULES
            for a in node.names
        ):
            self.faults.append(f"Line {node.lineno}: give the variable another name than the import's.")
        return node if node.names else ast.copy_location(ast.Pass(), node)

    visit_ImportFrom = visit_Import

    def _resolve(self, node: ast.AST) -> str | None:
        first, dot, rest = (dotted_name(node) or "").partition(".")
        if not first or first in self._variables or not isinstance(getattr(node, "ctx", None), ast.Load):
            return None
        if first in self._imported:
            return f"{self._imported[first]}{dot}{rest}"
        is_builtin = hasattr(builtins, first) or first in ("NotSure", "_raise_if_unsupported")
        return f"builtins.{first}{dot}{rest}" if is_builtin else None

    def _shim(self, dotted: str) -> ast.expr:
        self.shims[dotted] = None
        return ast.Name(global_name(dotted), ast.Load())

    def _supplied(self, dotted: str) -> ast.expr | None:
        if dotted in host_library.CONSTANTS:
            return expression(host_library.constant(dotted))
        if dotted in host_library.FUNCTIONS:
            return expression(f"lambda *_given, **_named: _cpython({dotted!r}, *_given, **_named)")
        # These stay Monty's own unless they are called: as a type, and where sorting needs no help.
        special = dotted == "datetime.timedelta" or dotted.removeprefix("builtins.") in _SORTING
        return self._shim(dotted) if not special and has_shim(dotted) else None

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        dotted = self._resolve(node)
        if dotted is None:
            if (
                isinstance(node, ast.Attribute)
                and node.attr in _ATTRIBUTES
                and (shim := self._method_shim(node))
            ):
                return ast.Call(self._shim(shim), [self.visit(node.value)], [])
            return self.generic_visit(node)
        if supplied := self._supplied(dotted):
            return supplied
        owners = [dotted.rsplit(".", cut)[0] for cut in range(1, dotted.count("."))]
        if any(owner in host_library.CONSTANTS or has_shim(owner) for owner in owners):
            return self.generic_visit(node)
        top = dotted.partition(".")[0]
        if unsupported.alternative(dotted) or top not in {*_NATIVE_MODULES, "builtins"}:
            self.faults.append(f"Line {node.lineno}: {unsupported.refusal(dotted)}")
        if top not in _NATIVE_MODULES:
            return node
        self.native[dotted] = None
        return expression(f"_monty_{dotted}")

    visit_Attribute = visit_Name

    def _method_shim(self, node: ast.Attribute) -> str | None:
        if node.attr in self._defined or self._resolve(node) or not isinstance(node.ctx, ast.Load):
            return None
        if node.attr in _COMMON_METHODS:
            return f"methods.{node.attr}"
        named = (
            f"methods.{module}.{node.attr}" for module in sorted(self.modules & {"re", "datetime", "pathlib"})
        )
        return next(filter(has_shim, named), None)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        called = [self._resolve(side.func) for side in (node.left, node.right) if isinstance(side, ast.Call)]
        self.generic_visit(node)
        if isinstance(node.op, ast.Mult) and "datetime.timedelta" in called:
            return ast.Call(self._shim("datetime._times"), [node.left, node.right], [])
        if isinstance(node.op, ast.Add | ast.Sub) and "ipaddress" in self.modules:
            operation = "ipaddress._add" if isinstance(node.op, ast.Add) else "ipaddress._subtract"
            return ast.Call(self._shim(operation), [node.left, node.right], [])
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """Order addresses by their numbers: Monty has no `__lt__`."""
        self.generic_visit(node)
        orders = all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
        if orders and "ipaddress" in self.modules:
            sides: list[ast.expr] = [node.left, *node.comparators]
            sides = [ast.Call(self._shim("builtins._comparable"), [side], []) for side in sides]
            node.left, node.comparators = sides[0], sides[1:]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, dotted = node.func, self._resolve(node.func)
        if isinstance(function, ast.Name) and not dotted and function.id not in self._bound:
            self.free_calls.add(function.id)
        # Monty cannot call a tool from a sort key, nor compare paths or addresses.
        sorts = bool(self.modules & {"pathlib", "ipaddress"}) or (
            any(keyword.arg == "key" for keyword in node.keywords)
        )
        method = self._method_shim(function) if isinstance(function, ast.Attribute) else None
        if isinstance(function, ast.Attribute) and function.attr == "sort" and "sort" not in self._defined:
            method = "methods.sort" if sorts else None
        if method and isinstance(function, ast.Attribute):
            node.func, node.args = self._shim(method), [function.value, *node.args]
        elif dotted == "builtins.dict" and "configparser" in self.modules and node.args and not node.keywords:
            node.func = self._shim("configparser._dict")
        elif dotted == "builtins.NotSure":
            node.func = ast.Name("_not_sure", ast.Load())
        elif dotted and (
            dotted == "datetime.timedelta" or (sorts and dotted.removeprefix("builtins.") in _SORTING)
        ):
            node.func = self._shim(dotted)
        return self.generic_visit(node)
