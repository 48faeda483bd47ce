"""Turns the body that a small model wrote into a function that can be stored and reused with other values."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import Any

from synapse.agent.guided.sources import GuidedInput
from synapse.errors import FunctionError
from synapse.functions.quantities import number
from synapse.functions.tokenizer import GRAMMAR_WORDS, tokenize

_FOUND = """
def _found(value):
    if not value and value is not False:
        raise NotSure("nothing was found, which may mean that a name is unknown")
    return value
"""
_TEXT_NAMES = ("name", "value", "other")
_NUMBER_NAMES = ("number", "other_number")


def free_name(name: str, taken: Collection[str]) -> str:
    """Return a valid function name that is no tool's."""
    name = name if re.fullmatch(r"[a-z]+(_[a-z0-9]+)+", name) else "look_up"
    return f"{name}_answer" if name in taken else name


def head(name: str, source: GuidedInput) -> str:
    """Write the start of the function, which the model continues."""
    parameters = ", ".join(f"{parameter}: str" for parameter in source.arguments)
    return f"def {name}({parameters}):" + (f"\n    {source.first_line}" if source.first_line else "")


def completed(written: str, request: str, source: GuidedInput) -> str:
    """Return the function with a docstring, and without what the model wrote after it."""
    # Spreadsheets and Windows editors start a file with a byte order mark.
    written = written.replace("open(path)", "open(path, encoding='utf-8-sig')")
    lines = written.removeprefix("```python").strip().splitlines()
    end = next((n for n, line in enumerate(lines) if n and line[:1].strip()), len(lines))
    try:
        function = ast.parse("\n".join(lines[:end])).body[0]
    except (SyntaxError, IndexError, ValueError) as error:
        raise FunctionError(f"It is not valid Python: {error}") from None
    if not isinstance(function, ast.FunctionDef):
        raise FunctionError("It is not a function")
    paths = {path.removeprefix("./"): name for name, path in source.arguments.items()}
    for parent, constant in _constants(function):
        if isinstance(constant.value, str) and (name := paths.get(constant.value.removeprefix("./"))):
            _replace(parent, constant, name)
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    if unused := [name for name in source.arguments if name not in used]:
        raise FunctionError(f"It does not use {unused[0]}")
    return _module(function, request, source.arguments)


def generalised(
    code: str, request: str, source: GuidedInput, value: Any, taken: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """Make a parameter of each constant that is a word of the request. Return the code and its arguments."""
    function = next(node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef))
    del function.body[0]
    bound = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    arguments: dict[str, Any] = dict(source.arguments)
    worded = dict(source.arguments)
    for token in tokenize(request):
        word = request[token.start : token.end]
        if word in worded.values() or (token.word in GRAMMAR_WORDS and not token.quoted):
            continue
        figure = number(token.word)
        is_count = figure is not None and figure == int(figure)
        name = next((n for n in (_NUMBER_NAMES if is_count else _TEXT_NAMES) if n not in arguments), None)
        while name in bound:
            name = f"{name}_asked"
        if (
            name
            and name not in arguments
            and _lift(function, word, figure if is_count else None, name, source)
        ):
            arguments[name], worded[name] = int(figure) if figure is not None and is_count else word, word
            function.args.args.append(ast.arg(name, ast.Name("int" if is_count else "str")))
    lifted = {part.lower() for name, word in worded.items() for part in re.findall(r"[A-Za-z0-9]+", word)
              if name not in source.arguments}  # fmt: skip
    parts = [
        part for part in function.name.split("_") if part.rstrip("s") not in lifted and part not in lifted
    ]
    if len(parts) < function.name.count("_") + 1:
        function.name = free_name(
            "_".join([*parts, "by", "name"][: max(len(parts), 3 * (len(parts) < 2))]), taken
        )
    # With other values, an empty result is more likely a misreading than a true zero.
    guards = bool(value)
    for node in _own_nodes(function) if guards else ():
        if isinstance(node, ast.Return):
            node.value = ast.Call(ast.Name("_found"), [node.value or ast.Constant(None)], [])
    return _module(function, request, worded) + (f"\n{_FOUND}" if guards else ""), arguments


def _lift(function: ast.FunctionDef, word: str, figure: float | None, name: str, source: GuidedInput) -> bool:
    """Put a parameter in place of each constant that holds the word. Return whether there was one."""
    changed = False
    for parent, constant in _constants(function):
        is_key = isinstance(parent, ast.Subscript) or (_is_call(parent, "get") and parent.args[0] is constant)  # type: ignore[attr-defined]
        if isinstance(constant.value, str) and not (is_key and source.is_tool):
            expression = _text_with(constant.value, word, name if figure is None else f"str({name})", parent)
        else:  # An index that happens to equal the number is not the number.
            is_figure = type(constant.value) in (int, float) and constant.value == figure and not is_key
            expression = name if is_figure and figure not in (0, 1) else None
        if expression:
            changed = True
            _replace(parent, constant, expression)
            if is_key and isinstance(parent, ast.Call) and isinstance(parent.func, ast.Attribute):
                # An unknown key must fail, not give the default.
                parent.func.attr, parent.args = "pop", parent.args[:1]
                parent.func.value = ast.Call(ast.Name("dict"), [parent.func.value], [])
    return changed


def _text_with(text: str, word: str, name: str, parent: ast.AST) -> str | None:
    """Write a text as an expression with `name` in place of the word, if the text is that word and punctuation."""
    found = re.fullmatch(
        rf"((?:\\[a-zA-Z]|\W)*?)({re.escape(word)})((?:\\[a-zA-Z]|\W)*)", text, re.IGNORECASE
    )
    if found is None or len(word) < 2 or isinstance(parent, ast.JoinedStr):
        return None
    before, middle, after = found.groups()
    cases = {word.upper(): f"{name}.upper()", word.lower(): f"{name}.lower()", word: name}
    if middle not in cases:
        return None
    is_pattern = isinstance(parent, ast.Call) and ast.unparse(parent.func).startswith("re.")
    value = f"re.escape({cases[middle]})" if is_pattern else cases[middle]
    return " + ".join([*[repr(before)] * bool(before), value, *[repr(after)] * bool(after)])


def _is_call(node: ast.AST, method: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) == method and bool(node.args)


def _constants(function: ast.FunctionDef) -> list[tuple[ast.AST, ast.Constant]]:
    return [
        (parent, child)
        for parent in ast.walk(function)
        for child in ast.iter_child_nodes(parent)
        if isinstance(child, ast.Constant)
    ]


def _replace(parent: ast.AST, old: ast.Constant, expression: str) -> None:
    new = ast.parse(expression, mode="eval").body
    for field, value in ast.iter_fields(parent):
        if isinstance(value, list):
            value[:] = [new if item is old else item for item in value]
        elif value is old:
            setattr(parent, field, new)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a function without entering the functions inside it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef):
            yield from _own_nodes(child)
            yield child


def _module(function: ast.FunctionDef, request: str, worded: dict[str, str]) -> str:
    """Write the function with the request as its docstring."""
    description = " ".join(request.split())
    for name, word in worded.items():
        description = re.sub(rf"(?<![\w`]){re.escape(word)}(?![\w`])", f"`{name}`", description, count=1)
    if ast.get_docstring(function):
        del function.body[0]
    function.body.insert(0, ast.Expr(ast.Constant(description[:1].upper() + description[1:])))
    return ast.unparse(function) + "\n"
