"""Parses a function's code and checks its form."""

from __future__ import annotations

import ast
import builtins
import hashlib
import re
import textwrap
from dataclasses import dataclass

from synapse.errors import FunctionError
from synapse.functions.monty_compat import adapt
from synapse.functions.parameters import read_parameters
from synapse.functions.types import Parameter

MAX_CODE_CHARS = 40_000

_TOP_LEVEL = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.ClassDef)
_FENCE = re.compile(r"\A\s*```\w*\n(.*?)\n?```\s*\Z", re.DOTALL)
_MAIN_GUARD = re.compile(r"""^if __name__ == ['"]__main__['"]:.*\n(?:(?:[ \t].*)?\n)*\Z""", re.MULTILINE)


@dataclass(frozen=True)
class ParsedFunction:
    """A function whose form is valid, before its calls are linked to tools."""

    name: str
    code: str
    description: str
    parameters: tuple[Parameter, ...]
    #: The tools and other functions that it calls, by name or through the standard library.
    calls: tuple[str, ...]
    #: A hash that ignores its name, its variables' names, docstring, comments and layout.
    digest: str
    tree: ast.Module


def parse(code: str) -> ParsedFunction:
    """Parse a function, or raise `FunctionError` with what to change."""
    if len(code) > MAX_CODE_CHARS:
        raise FunctionError(f"The code is longer than the limit of {MAX_CODE_CHARS:,} characters.")
    code = code.replace("\r\n", "\n")
    code = textwrap.dedent(fenced[1] if (fenced := _FENCE.match(code)) else code).strip() + "\n"
    code = _MAIN_GUARD.sub("", code).rstrip() + "\n"
    try:
        tree = ast.parse(code)
        main = _main(tree)
        adapted = adapt(code)
        digest = _digest(code, main.name)
        parameters = read_parameters(main, tree)
    except SyntaxError as error:
        raise FunctionError(f"Syntax error on line {error.lineno}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise FunctionError("The code is nested too deeply, or is not text.") from None
    if adapted.faults:
        raise FunctionError(" ".join(adapted.faults[:3]))
    description = ast.get_docstring(main)
    if not description:
        raise FunctionError(f"{main.name} needs a docstring that says what it answers.")
    calls = tuple(sorted(adapted.free_calls | adapted.tools))
    return ParsedFunction(main.name, code, description, parameters, calls, digest, tree)


def _main(tree: ast.Module) -> ast.FunctionDef:
    public = []
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            public += [] if node.name.startswith("_") else [node]
        elif isinstance(node, ast.AsyncFunctionDef):
            raise FunctionError(f"Line {node.lineno}: use a plain def. Tools are called without await.")
        elif not isinstance(node, _TOP_LEVEL) and not (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        ):
            raise FunctionError(
                f"Line {node.lineno}: the top level holds only imports, constants and defs. "
                "Do not call the function there; pass its arguments instead."
            )
    if len(public) > 1:  # A def that another def uses is a helper.
        public = [
            one
            for one in public
            if not any(_names(other, one.name) for other in tree.body if other is not one)
        ]
    if len(public) != 1:
        raise FunctionError(
            f"The code must have exactly one top-level def, not {len(public)}. Helpers' names start with _."
        )
    main = public[0]
    if hasattr(builtins, main.name) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", main.name):
        raise FunctionError(f"Rename {main.name}: use up to 64 ASCII characters, and no built-in's name.")
    if main.decorator_list:
        raise FunctionError(f"{main.name} cannot have decorators.")
    inside = list(ast.walk(main))
    prints = any(isinstance(node, ast.Name) and node.id == "print" for node in inside)
    if prints and not any(isinstance(node, ast.Return) and node.value for node in inside):
        raise FunctionError(f"What {main.name} prints is not shown. Return the answer.")
    return main


def _names(node: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))


def _digest(code: str, name: str) -> str:
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    # Only names that are never bound in another way, such as by a parameter or an import, can be replaced.
    fixed = {getattr(node, field, None) for node in nodes for field in ("arg", "name", "asname")}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = dict.fromkeys(node.id for node in names if isinstance(node.ctx, ast.Store) and node.id not in fixed)
    numbered = {
        variable: f"·{number}" for number, variable in enumerate(own) if not hasattr(builtins, variable)
    }
    for node in names:
        node.id = numbered.get(node.id, node.id)
    for main in tree.body:
        if isinstance(main, ast.FunctionDef) and main.name == name:
            main.name, main.body, main.returns = "_", main.body[1:] or main.body, None
    # `ast.dump` differs between Python versions; `unparse` does not.
    return hashlib.sha256(ast.unparse(tree).encode(errors="replace")).hexdigest()[:32]
