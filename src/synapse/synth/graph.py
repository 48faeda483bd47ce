"""A definition as a Mermaid state diagram."""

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
    """States that Mermaid could not take as ids get one, and keep their name as a label."""
    lines, ids = ["stateDiagram-v2"], {}
    for index, name in enumerate(definition.states):
        plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name.lower() not in _KEYWORDS
        ids[name] = name if plain else f"_{index}"
        if not plain:
            lines.append(f'state "{_text(name)}" as {ids[name]}')
    lines.append(f"[*] --> {ids[definition.initial_state]}")
    drawn = [transition for transition in definition.transitions if transition.source in ids]
    lines += (f"{ids[t.source]} --> {ids[t.dest]}: {_label(t)}" for t in drawn)
    lines += (f"{ids[name]} --> [*]" for name, state in definition.states.items() if not state.leaving)
    return "\n    ".join(lines)


def _label(transition: Transition) -> str:
    guard = f" [{transition.when.strip()}]" if transition.when else ""
    approval = f" ({transition.approval.role} approves)" if transition.approval else ""
    return _text(f"{transition.trigger}{guard}{approval}")


def _text(text: str) -> str:
    return re.sub(r'[#":;<>{}%&`]', lambda match: f"#{ord(match[0])};", " ".join(text.split()))
