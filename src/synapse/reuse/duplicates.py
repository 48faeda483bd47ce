"""Recognises code that is a stored function with its parameters renamed."""

from __future__ import annotations

import ast
import copy

import sqlalchemy as sa

from synapse.functions import repository
from synapse.functions.linker import Visibility
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.types import Version
from synapse.store.tables.functions import versions

_MOST_COMPARED = 200


def find_renamed(
    connection: sa.Connection, definition: ParsedFunction, version: Version, visibility: Visibility
) -> Version | None:
    """Return the stored version that differs from this one in its parameters' names, and in nothing else."""
    if not version.parameters:
        return None
    # Code that calls nothing is told apart by its name alone: `double(n)` and `fee(price)` may be one formula.
    alike = [] if definition.calls else [versions.c.name == version.name]
    types = [parameter.type for parameter in version.parameters]
    for stored in repository.newest_versions(connection, _MOST_COMPARED, *alike):
        if (
            (stored.tools, stored.pins) == (version.tools, version.pins)
            and [parameter.type for parameter in stored.parameters] == types
            and visibility.may_use(stored)
            and stored.digest != version.digest
            and _digest_as(definition, renaming(version, stored)) == stored.digest
        ):
            return stored
    return None


def renaming(version: Version, stored: Version) -> dict[str, str]:
    """Map each parameter of `version` to the stored version's parameter in the same place."""
    return {new.name: old.name for new, old in zip(version.parameters, stored.parameters, strict=True)}


def _digest_as(definition: ParsedFunction, names: dict[str, str]) -> str | None:
    tree = copy.deepcopy(definition.tree)
    main = next(n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == definition.name)
    for node in ast.walk(main):
        if isinstance(node, ast.Name | ast.arg):
            field = "id" if isinstance(node, ast.Name) else "arg"
            if (name := getattr(node, field)) in names.values() and name not in names:
                return None  # Renaming would merge two variables.
            setattr(node, field, names.get(name, name))
    return parse(ast.unparse(tree)).digest
