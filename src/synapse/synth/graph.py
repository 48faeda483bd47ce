"""Draw a definition as a Mermaid state diagram."""

from __future__ import annotations

import re

from synapse.synth.definition import Definition, Transition

_KEYWORDS = (
    "state",
    "note",
    "end",
    "class",
    "classdef",
    "style",
    "direction",
    "default",
    "as",
    "scale",
    "click",
)


def mermaid(definition: Definition) -> str:
    """Return the diagram's text. A state whose name is no valid id gets one, and keeps its name as a label."""
    lines, ids = ["stateDiagram-v2"], {}
    for index, name in enumerate(definition.states):
        plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name.lower() not in _KEYWORDS
        ids[name] = name if plain else f"_{index}"
        if not plain:
            lines.append(f'state "{_text(name)}" as {ids[name]}')
    lines.append(f"[*] --> {ids[definition.initial_state]}")
    drawn = [transition for transition in definition.transitions if transition.source in ids]
    lines += (f"{ids[t.source]} --> {ids[t.dest]}: {_label(t, definition)}" for t in drawn)
    lines += (f"{ids[name]} --> [*]" for name, state in definition.states.items() if not state.leaving)
    return "\n    ".join(lines)


def _label(transition: Transition, definition: Definition) -> str:
    siblings = definition.states[transition.source].leaving
    causes = [
        cause
        for cause in ("error", "refusal")
        if any(getattr(t, f"on_{cause}") == transition.trigger for t in siblings)
    ]
    recovery = f" (on {' or '.join(causes)})" if causes else ""
    guard = f" [{transition.when.strip()}]" if transition.when else ""
    approval = f" ({transition.approval.role} approves)" if transition.approval else ""
    return _text(f"{transition.trigger}{guard}{approval}{recovery}")


def _text(text: str) -> str:
    return re.sub(r'[#":;<>{}%&`]', lambda match: f"#{ord(match[0])};", " ".join(text.split()))
