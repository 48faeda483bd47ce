"""Stores the functions that cartridges ship, in the same form as learned ones."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from synapse.core import Caller
from synapse.core.registry import ToolRegistry
from synapse.errors import ConfigError, NotFound, SynapseError
from synapse.functions import repository
from synapse.functions.coercion import check_arguments
from synapse.functions.file_format import read_function, read_hints
from synapse.functions.linker import link
from synapse.functions.templates import make_template
from synapse.functions.types import SHIPPED, Version
from synapse.settings.files import read_text
from synapse.store import Database
from synapse.store.tables.functions import examples, functions, versions
from synapse.store.tables.runs import facts

log = logging.getLogger(__name__)


def install(db: Database, registry: ToolRegistry) -> bool:
    """Store the cartridges' functions, and return whether any had changed. It blocks."""
    shipped = {
        cartridge.name: {file: read_text(file) for file in sorted(Path(cartridge.functions).glob("[!_]*.py"))}
        for cartridge in registry.cartridges
        if cartridge.functions
    }
    if not shipped:
        return False
    with db.reading() as connection:
        if not _stale(connection, shipped):
            return False
    with db.writing() as connection:
        repository.lock(connection)
        for cartridge, digest in _stale(connection, shipped).items():
            _replace(connection, registry, cartridge, shipped[cartridge])
            upsert = db.insert(facts).on_conflict_do_update(index_elements=["name"], set_={"value": digest})
            connection.execute(upsert, {"name": f"ready:{cartridge}", "value": digest})
    return True


def _stale(connection: sa.Connection, shipped: dict[str, dict[Path, str]]) -> dict[str, str]:
    stored = {
        row.name: row.value
        for row in connection.execute(sa.select(facts).where(facts.c.name.like("ready:%")))
    }
    digests = {
        name: hashlib.sha256("\0".join(files.values()).encode()).hexdigest()
        for name, files in shipped.items()
    }
    return {name: digest for name, digest in digests.items() if stored.get(f"ready:{name}") != digest}


def _replace(
    connection: sa.Connection, registry: ToolRegistry, cartridge: str, files: dict[Path, str]
) -> None:
    author = Caller(f"{SHIPPED}{cartridge}", "admin")
    if files and (unread := next(iter(files)).with_name("wording.toml")).exists():
        log.warning("%s is not read. Put its words in the functions' hints: see docs/reuse.md.", unread)
    ids = {
        row.name: row.id
        for row in connection.execute(sa.select(functions).where(functions.c.cartridge == cartridge))
    }
    before = {version.name: version for version in repository.current_versions(connection, owner=author.id)}
    # A function that ships and has no shipped version in use was edited or forgotten, and is left so.
    left = {name: _last_shipped(connection, ids[name]) for name in ids.keys() - before.keys()}
    updated = examples.c.function_id.in_([ids[name] for name in ids.keys() - left.keys()])
    connection.execute(examples.delete().where(examples.c.owner == author.id, updated))
    rows = {}
    kept: dict[str, Version] = {}
    for file, text in files.items():
        try:
            definition, shown = read_function(text)
            if earlier := left.get(definition.name):
                kept[definition.name] = earlier
                continue
            # What ships was written for any workspace.
            version = replace(link(definition, registry, kept, author, ""), workspace=None)
            version = replace(version, hints=read_hints(text, version.parameters))
            for note in version.hints.notes:
                log.warning("%s: %s", file, note)
            old = before.get(version.name)
            if old and (old.code, old.pins, old.effect) == (version.code, version.pins, version.effect):
                version = before[version.name] = repository.set_hints(connection, old, version.hints)
            else:
                version = repository.add_version(
                    connection, replace(version, function_id=ids.get(version.name, 0)), cartridge
                )
            for example in shown:
                example = replace(
                    example, arguments=check_arguments(version.name, version.parameters, example.arguments)
                )
                template = make_template(
                    example.request, version.parameters, example.arguments, vouched=True, shipped=True
                )
                row = repository.example_row(version.function_id, example, template, author.id, author.role)
                rows[version.function_id, row["phrase"]] = row
        except SynapseError as error:
            raise ConfigError(f"{file}: {error}") from None
        kept[version.name] = version
    if rows:
        connection.execute(examples.insert(), list(rows.values()))
    repository.touch(connection, {*ids.values(), *(version.function_id for version in kept.values())})
    repository.retire(
        connection, [version for version in before.values() if kept.get(version.name) is not version]
    )
    dropped = [ids[name] for name in ids.keys() - kept.keys()]
    connection.execute(functions.update().where(functions.c.id.in_(dropped)).values(cartridge=None))


def _last_shipped(connection: sa.Connection, function_id: int) -> Version | None:
    shipped = sa.select(sa.func.max(versions.c.id)).where(
        versions.c.function_id == function_id, versions.c.owner.startswith(SHIPPED)
    )
    return repository.version_by_id(connection, connection.scalar(shipped) or 0)


def restore(db: Database, registry: ToolRegistry, name: str) -> None:
    """Puts a ready-made function back as its cartridge ships it, with a clean record. It blocks."""
    loaded = [cartridge.name for cartridge in registry.cartridges]
    query = sa.select(functions).where(functions.c.name == name, functions.c.cartridge.in_(loaded))
    with db.writing() as connection:
        if (row := connection.execute(query).first()) is None:
            raise NotFound(f"No cartridge that is loaded ships a function named {name}.")
        repository.retire(connection, repository.versions_of(connection, [row.id]))
        connection.execute(functions.update().where(functions.c.id == row.id).values(cartridge=None))
        connection.execute(facts.delete().where(facts.c.name == f"ready:{row.cartridge}"))
    install(db, registry)
