"""Changes that people make to functions: editing, importing and promoting."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sqlalchemy as sa

from synapse.core import Caller
from synapse.core.callers import Role, rank
from synapse.core.registry import ToolRegistry
from synapse.errors import BadArguments, Denied, FunctionError, NotFound, RequestError
from synapse.functions import repository
from synapse.functions.coercion import check_arguments
from synapse.functions.file_format import numbered, read_function, read_hints
from synapse.functions.hints import merge_hints
from synapse.functions.linker import Visibility, link, refuse_faults, stubs
from synapse.functions.parser import ParsedFunction, parse
from synapse.functions.queries import author_of, in_file, named, revision_of
from synapse.functions.sandbox import FunctionSandbox
from synapse.functions.template_ambiguity import examine
from synapse.functions.templates import make_template
from synapse.functions.types import Example, Version, may_change
from synapse.store import Database
from synapse.store.tables.functions import versions

MAX_FILES = 2000

_REVISION = re.compile(
    r"\n?^#+[^\S\n]*revision[^\S\n]*:[^\S\n]*([0-9a-f]{12})[^\S\n]*(?:\n|\Z)", re.MULTILINE
)


class EditConflict(RequestError):
    """A function was changed by someone else after the text being saved was read."""


async def edit(
    db: Database, sandbox: FunctionSandbox, audience: Visibility, edited: Version, text: str, base: int | None
) -> Version:
    """Store new text for a version, as its owner's if that is a lower role.

    Raise `EditConflict` if the text's `# revision:` line, or the version number `base`, is no longer current.
    """
    editor = audience.run.caller
    revision = match[1] if (match := _REVISION.search(text)) else None

    def check_current(connection: sa.Connection) -> None:
        now = next(
            (v for v in named(connection, edited.name, audience) if may_change(v.owner, v.role, editor)), None
        )
        stale = now is None or now.id != edited.id or base not in (None, now.number)
        if stale or (now and revision not in (None, revision_of(connection, now, editor))):
            raise EditConflict(
                f"{edited.name} has changed since you opened it, so your text was not saved. Open it again and "
                "repeat your change, or delete the `# revision:` line to replace what is there."
            )

    await db.read(check_current)
    as_author = replace(audience, run=replace(audience.run, caller=author_of(edited, editor)))
    files = {edited.name: text}
    return (await store_files(db, sandbox, as_author, files, edited=edited, precondition=check_current))[0]


async def store_files(
    db: Database,
    sandbox: FunctionSandbox,
    audience: Visibility,
    files: Mapping[str, str],
    *,
    edited: Version | None = None,
    keep: bool = True,
    precondition: Callable[[sa.Connection], None] = lambda _: None,
) -> list[Version]:
    """Check every file, then store all of them or none. Examples in the file of `edited` replace its own."""
    if len(files) > MAX_FILES:
        raise FunctionError(f"There are more files than the limit of {MAX_FILES:,}.")
    caller, registry = audience.run.caller, audience.registry
    files = {file: _REVISION.sub("", text) for file, text in files.items()}
    read = _in_order(files)
    names = {name for _, definition, _ in read for name in (definition.name, *definition.calls)}
    stored = await db.read(lambda connection: _named(connection, audience, names))
    known = dict(stored)
    for file, definition, shown in read:
        try:
            if edited and definition.name != edited.name:
                raise FunctionError(
                    f"Keep the name {edited.name}. To rename it, export, import and forget it."
                )
            for name in definition.calls:
                if name not in known:
                    await registry.find(name)
            version = link(definition, registry, known, caller, audience.workspace)
            version = known[definition.name] = replace(
                version, hints=read_hints(files[file], version.parameters)
            )
            if barred := [name for name in version.tools if not audience.offers(name)]:
                raise FunctionError(f"A {caller.role} cannot call {barred[0]}.")
            code = parse(numbered(files[file])).code
            refuse_faults(await sandbox.check(code, stubs(definition, registry.tools, known)))
            for example in shown:
                _checked(version, example)
        except (FunctionError, BadArguments) as error:
            raise FunctionError(f"{file}: {error}") from None

    def store(connection: sa.Connection) -> list[Version]:
        repository.lock(connection)
        precondition(connection)
        for file, definition, shown in read:
            version = link(definition, registry, stored, caller, audience.workspace)
            version = replace(version, hints=read_hints(files[file], version.parameters))
            old = edited or stored.get(version.name)
            own = old if old and may_change(old.owner, old.role, caller) else None
            if own and own.workspace is None and any(_is_local(registry, name) for name in own.tools):
                version = replace(version, workspace=None)  # It began as ready-made, for every workspace.
            stored[version.name] = _store(
                connection, version, own, shown, caller, whole=bool(edited and shown)
            )
        return [stored[definition.name] for _, definition, _ in read]

    return await db.write(store) if keep else [known[definition.name] for _, definition, _ in read]


def _is_local(registry: ToolRegistry, name: str) -> bool:
    return name in registry.tools and registry.tools[name].place == "workspace"


def _in_order(files: Mapping[str, str]) -> list[tuple[str, ParsedFunction, list[Example]]]:
    """Return the parsed files in dependency order, each after the functions that it calls."""
    read: dict[str, tuple[str, ParsedFunction, list[Example]]] = {}
    for file, text in files.items():
        try:
            definition, shown = read_function(text)
        except FunctionError as error:
            raise FunctionError(f"{file}: {error}") from None
        if definition.name in read:
            raise FunctionError(f"{file} and {read[definition.name][0]} both define {definition.name}.")
        read[definition.name] = (file, definition, shown)
    calls = {name: [call for call in each[1].calls if call in read] for name, each in read.items()}
    try:
        return [read[name] for name in TopologicalSorter(calls).static_order()]
    except CycleError as error:
        raise FunctionError(
            f"These functions call one another in a ring: {', '.join(error.args[1])}."
        ) from None


def _named(connection: sa.Connection, audience: Visibility, names: set[str]) -> dict[str, Version]:
    found = (
        version for name in names for version in reversed(repository.current_versions(connection, name=name))
    )
    return {version.name: version for version in found if audience.may_use(version)}


def _checked(version: Version, example: Example) -> Example:
    try:
        return replace(
            example, arguments=check_arguments(version.name, version.parameters, example.arguments)
        )
    except BadArguments as error:
        raise BadArguments(f"In the example {example.request[:80]!r}: {error}") from None


def _store(
    connection: sa.Connection,
    version: Version,
    old: Version | None,
    shown: Sequence[Example],
    caller: Caller,
    *,
    whole: bool,
) -> Version:
    before = repository.versions_of(connection, [old.function_id]) if old else []
    if old and not whole:
        version = replace(version, hints=merge_hints(old.hints, version.hints, version.parameters))
    if old and (old.code, old.pins) == (version.code, version.pins):
        if whole and _loses_wording(connection, old, version, shown, caller):
            # The version keeps its number and record, so a retired copy keeps what it had for a restore.
            repository.retire(connection, [repository.add_version(connection, old)])
        version = repository.set_hints(connection, old, version.hints)
    else:
        version = repository.add_version(
            connection, replace(version, function_id=old.function_id if old else 0)
        )
        repository.retire(connection, [each for each in before if may_change(each.owner, each.role, caller)])
    # A request is one line in a file.
    wanted = {" ".join(example.request.split()): _checked(version, example) for example in shown}
    changed = old is not None and old.parameters != version.parameters
    for row in repository.examples_of(connection, [version.function_id]):
        listed = wanted.get(line := " ".join(row.request.split()))
        visible, own = in_file(row, caller), may_change(row.owner, row.role, caller)
        if listed and listed.arguments == row.arguments and visible and not changed:
            del wanted[line]
        elif own and ((visible and (whole or listed)) or (changed and not accepts(version, row.arguments))):
            repository.remove_example(connection, row)
        elif own and changed:
            template = make_template(row.request, version.parameters, row.arguments, vouched=True)
            repository.rewrite_example(connection, row, template)
    for example in wanted.values():
        template = make_template(example.request, version.parameters, example.arguments, vouched=True)
        row_id = repository.add_example(
            connection, version.function_id, example, template, caller.id, caller.role
        )
        examine(connection, version, example, template, caller, row_id)
    return version


def _loses_wording(
    connection: sa.Connection, old: Version, new: Version, shown: Sequence[Example], caller: Caller
) -> bool:
    """Return whether an edit changes the hints, or drops or changes an example."""
    listed = {" ".join(example.request.split()): _checked(new, example).arguments for example in shown}
    rows = (row for row in repository.examples_of(connection, [old.function_id]) if in_file(row, caller))
    return (bool(old.hints) and old.hints != new.hints) or any(
        listed.get(" ".join(row.request.split())) != row.arguments for row in rows
    )


def accepts(version: Version, arguments: Mapping[str, object]) -> bool:
    """Return whether a version takes these arguments as they are."""
    try:
        return check_arguments(version.name, version.parameters, arguments) == arguments
    except BadArguments:
        return False


def allow(connection: sa.Connection, own: Sequence[Version], number: int | None, role: Role) -> Version:
    """Let the numbered version, or else the newest, write without asking first."""
    version = next((version for version in own if number in (None, version.number)), None)
    if version is None:
        raise NotFound(f"{own[0].name} has no version {number} in use.")
    return repository.update_version(connection, version, allowed_by=role)


def disallow(connection: sa.Connection, own: Sequence[Version]) -> None:
    for version in own:
        repository.update_version(connection, version, allowed_by=None)


def promote(
    connection: sa.Connection, found: Sequence[Version], number: int | None, audience: Visibility
) -> Version:
    """Raise a version and its examples to the caller's role. Refuse if it calls a function of a lower role."""
    caller = audience.run.caller
    if not caller.has("moderator"):
        raise Denied("Promoting a function takes a moderator or an admin.")
    wanted = [version for version in found if number in (None, version.number)]
    if not wanted:
        raise NotFound(f"{found[0].name} has no version {number} in use.")
    version = next((each for each in wanted if rank(each.role) < rank(caller.role)), wanted[0])
    for name, pin in version.pins.items():
        callee = repository.version_by_id(connection, pin)
        if callee and rank(callee.role) < rank(caller.role):
            way = f"Edit {version.name} to call the newest." if callee.retired else "Promote that first."
            raise FunctionError(f"{version.name} calls a {callee.role}'s version of {name}. {way}")
    role = max(version.role, caller.role, key=rank)
    connection.execute(versions.update().where(versions.c.id == version.id).values(role=role))
    for row in repository.examples_of(connection, [version.function_id]):
        if rank(row.role) < rank(caller.role):
            repository.rewrite_example(connection, row, role=caller.role)
    repository.touch(connection, [version.function_id])
    return replace(version, role=role)
