"""Sandboxed Jinja, for templates and guards.

A template with no loop, call or assignment takes time in proportion to its inputs, and is rendered at once while
those are small. Any other is rendered by the `evaluator`, under its limits.
"""

from __future__ import annotations

import functools
import inspect
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import SandboxedEnvironment

from synapse.core.threads import in_thread
from synapse.synth import evaluator
from synapse.synth.errors import LimitExceeded, OutputError
from synapse.synth.memory import copied
from synapse.synth.schemas import type_name

MAX_RENDERED_CHARS = 10_000_000
_MAX_POWER_BITS = 100_000
#: The most that is rendered on the event loop, as a template's nodes times its inputs' size.
_MAX_INLINE_COST = 2_000_000
_ITEM_COST = 50
TYPE_WORDS = {"string": "text", "integer": "a number", "number": "a number", "boolean": "true or false"}
TYPE_WORDS |= {"array": "a list", "object": "an object", "null": "not set"}

_LINEAR_NODES = (
    *(
        nodes.Output,
        nodes.If,
        nodes.CondExpr,
        nodes.Name,
        nodes.Literal,
        nodes.Pair,
        nodes.Getattr,
        nodes.Getitem,
    ),
    *(nodes.Slice, nodes.Concat, nodes.Compare, nodes.Operand, nodes.BinExpr, nodes.UnaryExpr),
)
_LINEAR_FILTERS = frozenset(
    (
        *("abs", "capitalize", "count", "d", "default", "first", "float", "int", "last", "length", "lower"),
        *("string", "trim", "upper", "boolean", "defined", "false", "integer", "mapping", "none", "number"),
        *("true", "undefined"),
    )
)


class _NotLinear(Exception):
    """An operator met operands that could make its result very large."""


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=("jinja2.ext.do", "jinja2.ext.loopcontrols"),
            # These two keep Jinja from evaluating constant expressions as it compiles, outside any limit.
            optimized=False,
            finalize=jinja2.pass_context(lambda _context, value: value),
        )

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look up `obj.attribute`. A mapping's key comes first, and a method is found only if it is called."""
        if attribute.startswith(_CALLED):
            return super().getattr(obj, attribute.removeprefix(_CALLED))
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return self._unless_method(super().getattr(obj, attribute), obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self._unless_method(super().getitem(obj, argument), obj, argument)

    def _unless_method(self, value: Any, obj: Any, name: Any) -> Any:
        # A method is always true, so `when: pods.items` would pass whatever the data.
        is_method = isinstance(obj, Mapping | list | tuple | str | int | float) and inspect.isroutine(value)
        return self.undefined(obj=obj, name=name) if is_method else value

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        small = all(isinstance(each, int | float) and abs(each) < 2**63 for each in (left, right))
        if context.get(_INLINE) and (operator == "**" or not small):
            raise _NotLinear
        if operator == "**":
            whole = isinstance(left, int) and isinstance(right, int)
            large = whole and left.bit_length() * right > _MAX_POWER_BITS
        else:
            items, times = (right, left) if isinstance(left, int) else (left, right)
            repeats = operator == "*" and isinstance(items, str | list | tuple) and isinstance(times, int)
            large = repeats and len(items) * times > MAX_RENDERED_CHARS
        if large:
            raise SecurityError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


_SANDBOX = _Sandbox()
#: Marks a render on the event loop. No template can spell this name.
_INLINE = "<inline>"
#: Put before the name of an attribute that is called.
_CALLED = "()"


class Template:
    """A compiled template. Get one from `template` or `guard`."""

    def __init__(self, text: str) -> None:
        try:
            tree = _SANDBOX.parse(textwrap.dedent(text))
            parts = list(tree.find_all(nodes.Node))
            for part in parts:
                if isinstance(part, nodes.Call) and isinstance(part.node, nodes.Getattr):
                    part.node.attr = _CALLED + part.node.attr
            self._compiled = _SANDBOX.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise OutputError(f"The template is not valid, on its line {error.lineno}: {error}") from None
        except (RecursionError, SyntaxError):
            raise OutputError("The template is nested too deeply.") from None
        self._text, self.tree = text, tree
        self._used = {part.name for part in parts if isinstance(part, nodes.Name)}
        #: The size of inputs up to which it is rendered inline; negative if it never is.
        self._inline_size = _MAX_INLINE_COST // (len(parts) + 1) if all(map(_is_linear, parts)) else -1
        # Each render copies these, which is several times quicker from a dict than from a ChainMap.
        self._compiled.globals = dict(_SANDBOX.globals)
        #: Whether the same values could give other text.
        self.varies = "random" in text or "lipsum" in text

    @functools.cached_property
    def names(self) -> set[str]:
        """The variables that it needs."""
        return meta.find_undeclared_variables(self.tree)

    @functools.cached_property
    def printed(self) -> set[str]:
        """The variables that it always prints as they are, with no test, filter or default."""
        shown = (node for part in self.tree.body if isinstance(part, nodes.Output) for node in part.nodes)
        return {node.name for node in shown if isinstance(node, nodes.Name)} & self.names

    async def render(self, values: Mapping[str, Any]) -> str:
        """Return the text, dedented and stripped, or raise `OutputError`."""
        used = {name: values[name] for name in self._used if name in values}
        if _fits(used.values(), self._inline_size):
            try:
                return self._render({**used, _INLINE: True})
            except _NotLinear:
                pass
        try:
            return await evaluator.evaluate("The template", _render, self._text, used)
        except evaluator.NotPortable:
            return await self._render_in_thread(copied(used))

    async def _render_in_thread(self, values: Mapping[str, Any]) -> str:
        """Render objects that only this process has. A trace function enforces the time limit and a cancel."""
        over = threading.Event()

        def trace(*_: object) -> Any:
            if over.is_set() or time.thread_time() > evaluator.MAX_SECONDS:
                raise LimitExceeded(f"The template was stopped at the limit of {evaluator.MAX_SECONDS:g} s.")
            return trace

        def render() -> str:
            sys.settrace(trace)
            try:
                return self._render(values)
            finally:
                sys.settrace(None)

        try:
            return await in_thread(render)
        finally:
            over.set()

    def _render(self, values: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        try:
            for piece in self._compiled.generate(values):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_RENDERED_CHARS:
                    raise SecurityError(f"it gives more than {MAX_RENDERED_CHARS:,} characters")
        except jinja2.UndefinedError as error:
            hint = " Declare it in the transition's inputs." if self.names - values.keys() else ""
            raise OutputError(f"In the template, {error}.{hint or self._describe(values)}") from None
        except (_NotLinear, LimitExceeded, MemoryError):
            raise
        except Exception as error:  # Expressions and filters can raise anything.
            told = self._describe(values) if isinstance(error, TypeError) else ""
            raise OutputError(f"The template failed: {error}.{told}") from None
        text = "".join(pieces)
        return (textwrap.dedent(text) if text[:1].isspace() else text).strip()

    def _describe(self, values: Mapping[str, Any]) -> str:
        """Name each variable and field that the template reads with its type, for an error message."""
        paths = dict.fromkeys(filter(None, map(path_of, self.tree.find_all(nodes.Expr))))
        found = {}
        for path in paths:
            value, reached = values, 0
            while reached < len(path) and isinstance(value, Mapping) and path[reached] in value:
                value, reached = value[path[reached]], reached + 1
            if reached and not any(other[: len(path)] == path != other for other in paths):
                found[".".join(path[:reached])] = TYPE_WORDS.get(type_name(value), type_name(value))
        told = ", ".join(f"{name} is {kind}" for name, kind in list(found.items())[:8])
        return f" Here {told}." if told else ""


def path_of(node: nodes.Node | None) -> tuple[str, ...]:
    """Return the names in an expression such as `claim.amount`, or nothing if it has another form."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr) and not node.attr.startswith(_CALLED):
        name = node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(getattr(node.arg, "value", None), str):
        name = node.arg.value  # type: ignore[attr-defined]
    else:
        return ()
    return (*start, name) if (start := path_of(node.node)) else ()


def _render(text: str, values: Mapping[str, Any]) -> str:
    return template(text)._render(values)


def _is_linear(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Filter | nodes.Test):
        return node.name in _LINEAR_FILTERS
    return isinstance(node, _LINEAR_NODES)


def _fits(values: Iterable[Any], size: int) -> bool:
    """Return whether values take no more than `size`, without walking further than that."""
    pending = list(values)
    while pending and size >= 0:
        value = pending.pop()
        if isinstance(value, str):
            size -= len(value)
        elif isinstance(value, dict | list | tuple) and (size := size - _ITEM_COST * len(value)) >= 0:
            pending += value.values() if isinstance(value, dict) else value
    return size >= 0


@functools.lru_cache(maxsize=8192)
def template(text: str) -> Template:
    """Compile a template, or raise `OutputError`."""
    return Template(text)


def guard(expression: str) -> Template:
    """Compile an expression, with or without `{{ }}`, as a template that is empty unless it holds."""
    bare = expression.strip()
    if bare.startswith("{{") and bare.endswith("}}"):
        bare = bare[2:-2]
    return template(f"{{% if {bare} %}}yes{{% endif %}}")
