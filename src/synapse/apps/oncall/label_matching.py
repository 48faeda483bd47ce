"""Matches an alert to the function that investigates it, and maps its labels to the arguments.

An alert's name and labels say exactly what is asked, so there is no phrasing to match.
"""

from __future__ import annotations

import ast
import json
import random
import re
import time
from typing import Any

import sqlalchemy as sa

from synapse.apps.oncall.alerts import HOST_LABELS
from synapse.apps.oncall.repository import Investigation
from synapse.errors import BadArguments
from synapse.functions import repository, thompson
from synapse.functions.coercion import check_arguments, convert
from synapse.functions.linker import Visibility
from synapse.functions.queries import for_caller
from synapse.functions.types import Version
from synapse.reuse.matching.examples import Match
from synapse.store.tables.functions import rejections
from synapse.store.tables.oncall import alert_functions

#: The labels that say which thing an alert is about.
_SUBJECTS = (*HOST_LABELS, "cluster", "namespace", "pod", "container", "deployment", "service", "name")


def find(
    connection: sa.Connection, alert: Investigation, audience: Visibility, draws: random.Random
) -> Match | None:
    """Return the function last learned for alerts like this one. An untrusted match is returned for repair."""
    labels = alert.arguments
    known = alert_functions.select().where(alert_functions.c.alert == alert.name)
    for row in connection.execute(known.order_by(alert_functions.c.id.desc())).all():
        if not (row.fixed.items() <= labels.items() and set(row.sources.values()) <= set(labels)):
            continue
        versions = list(filter(audience.may_use, repository.versions_of(connection, [row.function_id])))
        if not versions:
            continue
        chosen = thompson.choose(versions, draws)
        version = for_caller(chosen or versions[0], audience.run.caller)
        given = {**row.constants, **{name: labels[label] for name, label in row.sources.items()}}
        try:
            arguments = check_arguments(version.name, version.parameters, given)
        except BadArguments:
            continue
        rejected = sa.exists().where(rejections.c.version_id == version.id, rejections.c.at >= row.learned_at)
        if connection.scalar(sa.select(rejected)):
            return Match(version, arguments, "labels", None, False, "Its report was called wrong.")
        trouble = "" if chosen else version.last_error or ""
        return Match(version, arguments, "labels", None, chosen is not None, trouble)
    return None


def learn(
    connection: sa.Connection, alert: Investigation, version: Version, arguments: dict[str, Any]
) -> str:
    """Record a function for this kind of alert. If it cannot serve another such alert, return the reason."""
    labels = alert.arguments
    sources, constants = {}, {}
    for parameter in version.parameters:
        value = arguments.get(parameter.name, parameter.default)
        equal = [
            name
            for name, text in labels.items()
            if value is not None and convert(parameter.type, text) == value
        ]
        if parameter.name in equal:
            sources[parameter.name] = parameter.name
        elif len(equal) == 1 and parameter.name in arguments:
            sources[parameter.name] = equal[0]
        elif value != parameter.default and _holds(" ".join(alert.annotations.values()), str(value)):
            return f"{parameter.name}={value!r} comes from this alert's text, not from a label"
        elif value is not None:
            constants[parameter.name] = value
    written = f"{_strings(version.code)}\n{json.dumps(list(constants.values()), ensure_ascii=False)}"
    passed = set(sources.values())
    # Code that hard-codes the host web1, or takes no host at all, cannot be reused for web2.
    fixed = {
        name: value
        for name, value in labels.items()
        if (name in _SUBJECTS and passed.isdisjoint(_SUBJECTS))
        or ((name in _SUBJECTS or name not in passed) and _holds(written, value))
    }
    same = (alert_functions.c.alert == alert.name) & (alert_functions.c.function_id == version.function_id)
    for row in connection.execute(alert_functions.select().where(same)).all():
        if row.fixed == fixed:
            connection.execute(alert_functions.delete().where(alert_functions.c.id == row.id))
    binding = {"sources": sources, "constants": constants, "fixed": fixed, "learned_at": time.time()}
    connection.execute(
        alert_functions.insert(), {"alert": alert.name, "function_id": version.function_id, **binding}
    )
    return ""


def _holds(text: str, value: str) -> bool:
    return bool(value and re.search(rf"(?<![\w$]){re.escape(value)}(?!\w)", text))


def _strings(code: str) -> str:
    """Return the code's string literals, except docstrings and defaults."""
    tree = ast.parse(code)
    idle = {
        id(part)
        for node in ast.walk(tree)
        if isinstance(node, ast.arguments)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for part in ast.walk(node)
    }
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in idle)
    return "\n".join(node.value for node in found if isinstance(node.value, str))
