"""Reads a function's parameters from their annotations and defaults, without running anything."""

from __future__ import annotations

import ast
import contextlib
import copy
import json
from typing import Any

from synapse.errors import FunctionError
from synapse.functions.types import Parameter

_SCALARS = ("str", "int", "float", "bool")
_LISTS = ("list", "sequence", "iterable", "tuple")


def read_parameters(main: ast.FunctionDef, tree: ast.Module) -> tuple[Parameter, ...]:
    """Return the parameters of `main`, resolving the module's constants and type aliases."""
    given = main.args
    if given.vararg or given.kwarg or given.posonlyargs:
        raise FunctionError(f"{main.name} must name each parameter: no *args, **kwargs or /.")
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    constants = _Constants(tree)
    return tuple(
        _parameter(argument.arg, constants.fill(argument.annotation), constants.fill(default))
        for argument, default in zip([*given.args, *given.kwonlyargs], defaults, strict=True)
    )


class _Constants(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._values: dict[str, ast.expr] = {}
        for node in tree.body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._values[ast.unparse(target)] = node.value

    def fill(self, node: ast.expr | None) -> ast.expr | None:
        return node and self.visit(copy.deepcopy(node))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


def _literal(node: ast.expr) -> Any:
    """Evaluate a literal, or a product such as `100 * 1024**2`."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Mult | ast.Pow):
        return ast.literal_eval(node)
    left, right = _literal(node.left), _literal(node.right)
    if not all(isinstance(side, int | float) for side in (left, right)):
        raise ValueError
    if isinstance(node.op, ast.Pow) and max(abs(left), abs(right)) > 1024:
        raise ValueError
    return left**right if isinstance(node.op, ast.Pow) else left * right


def _parameter(name: str, annotation: ast.expr | None, default: ast.expr | None) -> Parameter:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        with contextlib.suppress(SyntaxError):
            annotation = ast.parse(annotation.value, mode="eval").body
    wrong = FunctionError(
        f"Parameter {name} needs one of these annotations: str, int, float, bool, Literal[...], list[...] or "
        "dict, with `| None` if it may be absent."
    )
    if annotation is None:
        raise wrong
    try:
        value = None if default is None else json.loads(json.dumps(_literal(default)))
    except (ValueError, TypeError, ArithmeticError):
        raise FunctionError(f"The default of {name} must be a plain literal.") from None
    options = _alternatives(annotation)
    kinds = [option for option in options if ast.unparse(option) != "None"]
    if {ast.unparse(kind) for kind in kinds} == {"int", "float"}:
        kinds = [ast.Name("float")]
    if len(kinds) != 1:
        raise wrong
    kind, choices, item = _base(kinds[0]).lower(), None, None
    inner = kinds[0].slice if isinstance(kinds[0], ast.Subscript) else None
    if kind == "literal" and inner:
        try:
            literal = ast.literal_eval(inner)
        except (ValueError, TypeError):
            raise wrong from None
        choices = list(literal) if isinstance(literal, tuple) else [literal]
        kind = type(choices[0]).__name__ if choices else ""
    elif kind in _LISTS:
        items = {_base(each) for each in _members(inner)} - {"..."} if inner else set()
        kind, item = "list", items.pop() if len(items) == 1 and items <= set(_SCALARS) else None
    if kind not in (*_SCALARS, "list", "dict"):
        raise wrong
    optional = any(ast.unparse(option) == "None" for option in options) or (
        default is not None and value is None
    )
    return Parameter(name, kind, ast.unparse(annotation), default is None, value, optional, choices, item)


def _base(node: ast.expr) -> str:
    return ast.unparse(node.value if isinstance(node, ast.Subscript) else node).removeprefix("typing.")


def _alternatives(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _alternatives(node.left) + _alternatives(node.right)
    if isinstance(node, ast.Subscript) and _base(node) == "Optional":
        return [*_alternatives(node.slice), ast.Constant(None)]
    if isinstance(node, ast.Subscript) and _base(node) == "Union":
        return [option for member in _members(node.slice) for option in _alternatives(member)]
    if isinstance(node, ast.Subscript) and _base(node) == "Annotated":
        return [option for member in _members(node.slice)[:1] for option in _alternatives(member)]
    return [node]


def _members(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
