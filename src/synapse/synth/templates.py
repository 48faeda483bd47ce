"""Sandboxed Jinja, for templates and guards."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import SandboxedEnvironment

from synapse.synth.errors import OutputError
from synapse.synth.memory import copied

MAX_RENDERED_CHARS = 10_000_000
_MAX_POWER_BITS = 100_000


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            whole = isinstance(left, int) and isinstance(right, int)
            large = whole and left.bit_length() * right > _MAX_POWER_BITS
        else:
            items, times = (right, left) if isinstance(left, int) else (left, right)
            repeats = isinstance(items, str | list | tuple) and isinstance(times, int)
            large = repeats and len(items) * times > MAX_RENDERED_CHARS
        if large:
            raise SecurityError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


_SANDBOX = _Sandbox(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    extensions=("jinja2.ext.do", "jinja2.ext.loopcontrols"),
)


class Template:
    """Compiled text. Get one from `template` or `guard`."""

    def __init__(self, text: str) -> None:
        try:
            tree = _SANDBOX.parse(textwrap.dedent(text))
            # A call could be `items.append(…)`, which must not reach memory.
            self._calls = tree.find(nodes.Call) is not None
            self._compiled = _SANDBOX.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise OutputError(f"The template is not valid, on its line {error.lineno}: {error}") from None
        except (RecursionError, SyntaxError):
            raise OutputError("The template is nested too deeply.") from None
        self._tree = tree
        # Each render copies these, which is several times quicker from a dict than from a ChainMap.
        self._compiled.globals = dict(_SANDBOX.globals)
        #: Whether the same values could give other text.
        self.varies = "random" in text or "lipsum" in text

    @functools.cached_property
    def names(self) -> set[str]:
        """The variables that it needs."""
        return meta.find_undeclared_variables(self._tree)

    def render(self, values: Mapping[str, Any]) -> str:
        """The text, dedented and stripped."""
        pieces, size = [], 0
        try:
            for piece in self._compiled.generate(copied(dict(values)) if self._calls else values):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_RENDERED_CHARS:
                    raise SecurityError(f"it gives more than {MAX_RENDERED_CHARS:,} characters")
        except jinja2.UndefinedError as error:
            hint = " Declare it in the transition's inputs." if self.names - values.keys() else ""
            raise OutputError(f"In the template, {error}.{hint}") from None
        except Exception as error:  # Expressions and filters can raise anything.
            raise OutputError(f"The template failed: {error}") from None
        text = "".join(pieces)
        return (textwrap.dedent(text) if text[:1].isspace() else text).strip()


@functools.lru_cache(maxsize=8192)
def template(text: str) -> Template:
    """The compiled template, or `OutputError`."""
    return Template(text)


def guard(expression: str) -> Template:
    """An expression, with or without `{{ }}`, as a template that is empty unless it holds."""
    bare = expression.strip()
    if bare.startswith("{{") and bare.endswith("}}"):
        bare = bare[2:-2]
    return template(f"{{% if {bare} %}}yes{{% endif %}}")
