"""Finds every command and redirection in a bash script, with tree-sitter's bash grammar."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from synapse.errors import BadArguments
from synapse.policy.shell_lexer import ShellWord, check_size, join_parts, unescape_double

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_MAX_BACKTICK_DEPTH = 4


@dataclass(frozen=True)
class SimpleCommand:
    """A program with its arguments. `stdin` is the text of its here-document or here-string, if it has one."""

    words: list[ShellWord]
    stdin: str | None = None


@dataclass(frozen=True)
class Redirection:
    """A file that the shell opens. `operator` is `<`, `>`, `>>` or the like."""

    operator: str
    target: ShellWord


@dataclass
class ParsedScript:
    """The script's steps in the order in which they are written, those in substitutions included."""

    steps: list[SimpleCommand | Redirection] = field(default_factory=list)
    #: The functions that it defines.
    functions: set[str] = field(default_factory=set)


@cache
def _language() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(script: str, depth: int = 0) -> ParsedScript:
    """Parse a script, or raise `BadArguments` with the line that is at fault."""
    from tree_sitter import Parser

    check_size(script)
    source = script.encode(errors="replace") + b"\n"
    nodes = _all_nodes(Parser(_language()).parse(source).root_node)
    if fault := next((node for node in nodes if node.is_error or node.is_missing), None):
        line = fault.start_point[0] + 1
        raise BadArguments(
            f"Line {line} of the command cannot be parsed. Check its quotes, or write it more simply, "
            "with one command a line."
        )
    parsed, constants = ParsedScript(), _constants(nodes)
    for node in nodes:
        if node.type == "command":
            parsed.steps.append(_command(node, source, constants))
        elif node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            operator = next(child.type for child in node.children if not child.is_named)
            if not (operator.endswith("&") and re.fullmatch(r"\d+-?|-", _text(target))):
                parsed.steps.append(Redirection(operator, _word([target], constants)))
        elif node.type == "function_definition":
            parsed.functions.add(_text(node.child_by_field_name("name")))
        elif node.type == "heredoc_redirect" and depth < _MAX_BACKTICK_DEPTH:
            # The grammar does not look for backticks in a here-document, but bash runs them.
            parts = {child.type: _text(child) for child in node.children}
            if not re.search(r"['\"\\]", parts["heredoc_start"]):
                for inner in re.findall(r"(?<!\\)`((?:[^`\\]|\\.)+)`", parts.get("heredoc_body", "")):
                    parsed.steps += parse(inner, depth + 1).steps
    return parsed


def _all_nodes(root: Node) -> list[Node]:
    found, pending = [], [root]
    while pending:
        found.append(node := pending.pop())
        pending += reversed(node.children)
    return found


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _constants(nodes: list[Node]) -> dict[str, str]:
    """Return the variables that the script sets once, to one plain word, and otherwise only expands."""
    uses: dict[str, list[Node]] = {}
    for node in nodes:
        is_name = node.type in ("variable_name", "word") and node.parent is not None
        if (
            is_name
            and node.parent
            and not (node.parent.type == "simple_expansion" or _is_braced(node.parent))
        ):
            uses.setdefault(_text(node), []).append(node.parent)
    found = {}
    for name, (parent, *others) in uses.items():
        value = parent.child_by_field_name("value") if parent.type == "variable_assignment" else None
        if value and not others and _text(parent).startswith(f"{name}="):
            word = _word([value], {})
            if not word.dynamic and re.fullmatch(r"[\w./@:+-]+", word.text):
                found[name] = word.text
    return found


def _is_braced(node: Node) -> bool:
    return node.type == "expansion" and bool(re.fullmatch(r"\$\{\w+\}", _text(node)))


def _command(node: Node, source: bytes, constants: dict[str, str]) -> SimpleCommand:
    pieces = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    redirects = node.children_by_field_name("redirect")
    # The grammar hangs the redirections of a list's or a pipeline's last command on the whole of it.
    outer = node
    while outer.parent and outer.parent.type in ("list", "pipeline", "negated_command"):
        if outer.parent.end_byte != node.end_byte:
            break
        outer = outer.parent
    if outer.parent and outer.parent.type == "redirected_statement":
        redirects += outer.parent.children_by_field_name("redirect")
    stdin = None
    for redirect in redirects:
        # It also takes the arguments that follow a redirection for further targets.
        pieces += redirect.children_by_field_name("destination")[1:]
        pieces += redirect.children_by_field_name("argument")
        if redirect.type == "heredoc_redirect":
            stdin = "".join(_text(child) for child in redirect.children if child.type == "heredoc_body")
        elif redirect.type == "herestring_redirect":
            stdin = _word(redirect.named_children[-1:], constants).text
    groups: list[list[Node]] = []
    for piece in sorted(pieces, key=lambda piece: piece.start_byte):
        if groups and not source[groups[-1][-1].end_byte : piece.start_byte].replace(b"\\\n", b""):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return SimpleCommand([_word(group, constants) for group in groups], stdin)


def _word(nodes: list[Node], constants: dict[str, str]) -> ShellWord:
    parts: list[tuple[str, bool]] = []
    dynamic, pending = False, nodes[::-1]
    while pending:
        text = _text(node := pending.pop())
        if node.type in ("command_name", "concatenation"):
            pending += reversed(node.children)
        elif node.type == "string":
            inner = text[1:-1]
            for child in node.named_children:
                if (value := _value(child, constants)) is not None:
                    inner = inner.replace(_text(child), value, 1)
                elif child.type != "string_content":
                    dynamic = True
            parts.append((unescape_double(inner), True))
        elif node.type == "raw_string" or (node.type == "ansi_c_string" and "\\" not in text):
            parts.append((text.removeprefix("$")[1:-1], True))
        elif node.type in ("word", "number") or not node.is_named:
            parts += [(part[-1], True) if part[0] == "\\" else (part, False) for part in _escapes(text)]
        else:
            value = _value(node, constants)
            dynamic |= value is None
            parts.append((text if value is None else value, True))
    unquoted = "".join(text for text, quoted in parts if not quoted)
    if dynamic or re.search(r"\{.*(,|\.\.).*\}", unquoted):
        return ShellWord("".join(text for text, _ in parts), dynamic=True)
    return join_parts(parts or [("", True)])


def _escapes(text: str) -> list[str]:
    return re.findall(r"\\.|[^\\]+", text.replace("\\\n", ""), re.DOTALL)


def _value(node: Node, constants: dict[str, str]) -> str | None:
    is_variable = node.type == "simple_expansion" or _is_braced(node)
    return constants.get(_text(node).strip("${}")) if is_variable else None
