"""Rewrites the statements and expressions that Monty lacks into ones that it has."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator

_TAKE_A_KEY = ("sorted", "sort", "min", "max", "groupby", "nlargest", "nsmallest")
_TYPES = ("str", "list", "dict", "set", "int", "float")
_CLASS_METHODS = ("fromkeys", "maketrans", "from_bytes", "fromhex")


def expression(text: str, place: ast.AST | None = None) -> ast.expr:
    """Parse an expression, and give all of it the line of `place`."""
    node = ast.parse(text, mode="eval").body
    return ast.increment_lineno(node, getattr(place, "lineno", 1) - 1)


def _statements(text: str, place: ast.stmt | ast.ExceptHandler) -> list[ast.stmt]:
    made = ast.parse(text).body
    for node in made:
        for part in ast.walk(node):
            ast.copy_location(part, place)
    return made


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(scope):
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node
            yield from _own_nodes(node)


class SyntaxRewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        #: What cannot be rewritten, each with the alternative.
        self.faults: list[str] = []

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Drop annotations, which may name anything, and make a generator collect a list."""
        node.returns = None
        own = list(_own_nodes(node))
        generates = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in own)
        self.generic_visit(node)
        if generates:
            for part in own:
                if isinstance(part, ast.Return):
                    part.value = expression("iter(_yielded)", part)
            node.body = [
                *_statements("_yielded = []", node),
                *node.body,
                *_statements("return iter(_yielded)", node),
            ]
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = expression("object", node)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(given := node.value, ast.Yield | ast.YieldFrom):
            add = expression("_yielded.append" if isinstance(given, ast.Yield) else "_yielded.extend", node)
            node.value = ast.copy_location(ast.Call(add, [given.value or ast.Constant(None)], []), node)
        return self.generic_visit(node)

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom | ast.Await) -> ast.AST:
        self.faults.append(f"Line {node.lineno}: await, and the value of a yield, are not available.")
        return node

    visit_YieldFrom = visit_Await = visit_Yield

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST | list[ast.stmt]:
        if node.name == "NotSure":
            return _statements("pass", node)
        if any(hasattr(builtins, name := ast.unparse(base)) and name != "object" for base in node.bases):
            self.faults.append(
                f"Line {node.lineno}: a class cannot extend a built-in one. Raise ValueError, or use a dict."
            )
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Name) and node.exc.id == "NotSure":
            node.exc = expression("NotSure()", node)
        return self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        if node.type is None or ast.unparse(node.type) in ("Exception", "BaseException"):
            node.type, node.name = node.type or expression("BaseException", node), node.name or "_error"
            node.body[:0] = _statements(f"_raise_if_unsupported({node.name})", node)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.GeneratorExp):
            node.value = _iterator(node.value)
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        self.generic_visit(node)
        return _statements("\n".join(map(_deletion, node.targets)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        function = node.func
        called = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        if isinstance(function, ast.Name) and node.args:
            if called in ("map", "filter"):
                node.args[0] = _callable(node.args[0])
            elif called == "next" and isinstance(node.args[0], ast.GeneratorExp | ast.Call):
                node.args[0] = _iterator(node.args[0])
        elif isinstance(function, ast.Attribute) and _is_unbound_method(function):
            node.func = _callable(function)
        for keyword in node.keywords:
            if keyword.arg == "key" and called in _TAKE_A_KEY:
                keyword.value = _callable(keyword.value)
        return node


def _iterator(node: ast.expr) -> ast.expr:
    """Wrap in `iter`: in Monty a generator expression or `map` gives a list, which `next` refuses."""
    return ast.Call(expression("iter", node), [node], [])


def _is_unbound_method(node: ast.Attribute) -> bool:
    return getattr(node.value, "id", "") == "str" and node.attr not in _CLASS_METHODS


def _callable(node: ast.expr) -> ast.expr:
    """Turn `counts.get` or `str.lower` into a lambda: in Monty a method is not a value."""
    if not isinstance(node, ast.Attribute):
        return node
    if getattr(node.value, "id", "") in (*_TYPES, "Path") and node.attr not in _CLASS_METHODS:
        return expression(f"lambda _first, *_rest: _first.{node.attr}(*_rest)", node)
    owner = ast.unparse(node.value)
    if any(isinstance(part, ast.Call) for part in ast.walk(node.value)):
        return expression(f"(lambda _owner: lambda *_all: _owner.{node.attr}(*_all))({owner})", node)
    return expression(f"lambda *_all: ({owner}).{node.attr}(*_all)", node)


def _deletion(target: ast.expr) -> str:
    if not isinstance(target, ast.Subscript):
        return (
            f"{ast.unparse(target)} = None" if isinstance(target, ast.Name) else f"del {ast.unparse(target)}"
        )
    if isinstance(target.slice, ast.Slice):
        return f"{ast.unparse(target)} = []"
    return f"({ast.unparse(target.value)}).pop(({ast.unparse(target.slice)}))"
