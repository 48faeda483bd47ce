"""Rewrites the everyday Python that Monty lacks. What is stored and shown stays as its author wrote it."""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass

from synapse.errors import FunctionError

_GETTER = "lambda *keys: lambda row: row[keys[0]] if len(keys) == 1 else tuple([row[key] for key in keys])"
_SHELL_QUOTE = (
    "lambda text: text if _re.fullmatch('[A-Za-z0-9_@%+=:,./-]+', text) "
    """else "'" + text.replace("'", "'\\"'\\"'") + "'" """
)
_URL_QUOTE = (
    "lambda text, safe='/': ''.join([chr(byte) if byte < 128 and (chr(byte).isalnum() or chr(byte) in '_.-~' + safe) "
    "else f'%{byte:02X}' for byte in text.encode()])"
)
#: An expression in the place of each name that the sandbox's library does not have.
_SUPPLIED = {
    "collections.OrderedDict": "dict",
    "collections.abc.Iterable": "list",
    "collections.abc.Sequence": "list",
    "datetime.UTC": "_datetime.timezone.utc",
    "datetime.datetime.utcnow": "lambda: _datetime.datetime.now(_datetime.timezone.utc).replace(tzinfo=None)",
    "heapq.nlargest": "lambda n, items, key=None: sorted(items, key=key, reverse=True)[:max(n, 0)]",
    "heapq.nsmallest": "lambda n, items, key=None: sorted(items, key=key)[:max(n, 0)]",
    "operator.itemgetter": _GETTER,
    "pathlib.PurePath": "_pathlib.Path",
    "pathlib.PurePosixPath": "_pathlib.Path",
    "shlex.quote": _SHELL_QUOTE,
    "urllib.parse.quote": _URL_QUOTE,
    "urllib.parse.quote_plus": f"lambda text, safe='': ({_URL_QUOTE})(text, safe + ' ').replace(' ', '+')",
}
#: The modules of which the sandbox has nothing else.
_ABSENT = ("collections.abc", "heapq", "operator", "shlex", "urllib.parse")
_PRELUDE = "import datetime as _datetime, pathlib as _pathlib, re as _re"
_TAKE_A_KEY = ("sorted", "sort", "min", "max", "groupby", "nlargest", "nsmallest")
_TYPES = ("str", "list", "dict", "set", "int", "float")


@dataclass(frozen=True)
class Adapted:
    """Code for the sandbox. `lines` gives the author's line for each of its own, where they differ."""

    code: str
    lines: dict[int, int]
    #: Its import statements at every depth, so that one in a branch not yet taken can be tried too.
    imports: tuple[str, ...]

    def line(self, number: int) -> int:
        return self.lines.get(number, number)


@functools.lru_cache(maxsize=256)
def adapt(code: str) -> Adapted:
    """Code that `definition.parse` has accepted, as the sandbox can run it."""
    tree = ast.parse(code)
    rewriter = _Rewriter(tree)
    rewriter.visit(tree)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    named = tuple(ast.unparse(node) for node in imports if getattr(node, "module", "") != "__future__")
    if not rewriter.changed:
        return Adapted(code, {}, named)
    futures = [at for at, node in enumerate(tree.body, 1) if getattr(node, "module", "") == "__future__"]
    tree.body.insert(max(futures, default=0), ast.parse(_PRELUDE).body[0])
    text = ast.unparse(ast.fix_missing_locations(tree)) + "\n"
    pairs = zip(_statements(ast.parse(text)), _statements(tree), strict=True)
    return Adapted(text, {new.lineno: old.lineno for new, old in pairs}, named)


def _statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self.changed = False
        #: The full name of each thing that is imported.
        self._imported: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                self._imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
            elif isinstance(node, ast.Import):
                self._imported |= {a.asname: a.name for a in node.names if a.asname}
                self._imported |= {(top := a.name.split(".")[0]): top for a in node.names if not a.asname}

    def _expression(self, text: str) -> ast.expr:
        self.changed = True
        return ast.parse(text.strip(), mode="eval").body

    def _in_place_of(self, old: ast.stmt, lines: list[str]) -> list[ast.stmt]:
        self.changed = True
        return [ast.copy_location(new, old) for new in ast.parse("\n".join(lines) or "pass").body]

    def visit_Import(self, node: ast.Import) -> ast.stmt | list[ast.stmt]:
        kept = [f"import {ast.unparse(alias)}" for alias in node.names if alias.name not in _ABSENT]
        return node if len(kept) == len(node.names) else self._in_place_of(node, kept)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | list[ast.stmt]:
        supplied = {alias: _SUPPLIED.get(f"{node.module}.{alias.name}") for alias in node.names}
        if not any(supplied.values()):
            return node
        lines = [
            f"{alias.asname or alias.name} = {text}"
            if text
            else f"from {node.module} import {ast.unparse(alias)}"
            for alias, text in supplied.items()
        ]
        return self._in_place_of(node, lines)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        first, _, rest = ast.unparse(node).partition(".")
        name = f"{self._imported.get(first)}.{rest}"
        if name in _SUPPLIED and isinstance(node.ctx, ast.Load):
            return self._expression(_SUPPLIED[name])
        if name.rpartition(".")[0] in _ABSENT:
            raise FunctionError(f"Line {node.lineno}: the sandbox has no {name}. Write this another way.")
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.GeneratorExp):
            node.value = self._iterator(node.value)
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        self.generic_visit(node)
        return self._in_place_of(node, [_deletion(target) for target in node.targets])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = ast.unparse(node.func).rpartition(".")[2]
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in ("map", "filter") and node.args:
            node.args[0] = self._callable(node.args[0])
        if (
            ast.unparse(node.func) == "next"
            and node.args
            and isinstance(node.args[0], ast.GeneratorExp | ast.Call)
        ):
            node.args[0] = self._iterator(node.args[0])
        for keyword in node.keywords:
            if keyword.arg == "key" and called in _TAKE_A_KEY:
                keyword.value = self._callable(keyword.value)
        return node

    def _iterator(self, node: ast.expr) -> ast.expr:
        """In the sandbox a generator expression, `map` and the like give lists, which `next` refuses."""
        return self._expression(f"iter({ast.unparse(node)})")

    def _callable(self, node: ast.expr) -> ast.expr:
        """A method is no value in the sandbox, so `counts.get` and `str.lower` become lambdas."""
        if not isinstance(node, ast.Attribute):
            return node
        if isinstance(node.value, ast.Name) and node.value.id in _TYPES:
            return self._expression(f"lambda _first, *_rest: _first.{node.attr}(*_rest)")
        owner = ast.unparse(node.value)
        return self._expression(f"(lambda _owner: lambda *_all: _owner.{node.attr}(*_all))({owner})")


def _deletion(target: ast.expr) -> str:
    if not isinstance(target, ast.Subscript):
        return (
            f"{ast.unparse(target)} = None" if isinstance(target, ast.Name) else f"del {ast.unparse(target)}"
        )
    if isinstance(target.slice, ast.Slice):
        return f"{ast.unparse(target)} = []"
    return f"({ast.unparse(target.value)}).pop(({ast.unparse(target.slice)}))"
