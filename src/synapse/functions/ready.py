"""Stores the functions that cartridges ship, in the same form as learned ones."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from synapse.errors import ConfigError, SynapseError
from synapse.functions import library
from synapse.functions.files import read_function
from synapse.functions.linking import link
from synapse.functions.records import SHIPPED, Version
from synapse.functions.templates import make_template
from synapse.functions.values import check_arguments
from synapse.kernel import Caller
from synapse.kernel.toolbox import Toolbox
from synapse.settings.files import read_text
from synapse.store import Database
from synapse.store.tables.functions import examples, functions
from synapse.store.tables.runs import facts


def install(db: Database, toolbox: Toolbox) -> None:
    """Brings the store in step with the cartridges' files. It blocks; with nothing changed it is one query."""
    shipped = {
        cartridge.name: {file: read_text(file) for file in sorted(Path(cartridge.functions).glob("[!_]*.py"))}
        for cartridge in toolbox.cartridges
        if cartridge.functions
    }
    if not shipped:
        return
    with db.reading() as connection:
        if not _stale(connection, shipped):
            return
    with db.writing() as connection:
        library.lock(connection)
        for cartridge, digest in _stale(connection, shipped).items():
            _replace(connection, toolbox, cartridge, shipped[cartridge])
            upsert = db.insert(facts).on_conflict_do_update(index_elements=["name"], set_={"value": digest})
            connection.execute(upsert, {"name": f"ready:{cartridge}", "value": digest})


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


def _replace(connection: sa.Connection, toolbox: Toolbox, cartridge: str, files: dict[Path, str]) -> None:
    author = Caller(f"{SHIPPED}{cartridge}", "admin")
    ids = {
        row.name: row.id
        for row in connection.execute(sa.select(functions).where(functions.c.cartridge == cartridge))
    }
    before = {version.name: version for version in library.current_versions(connection, owner=author.id)}
    connection.execute(examples.delete().where(examples.c.owner == author.id))
    library.touch(connection, ids.values())
    kept: dict[str, Version] = {}
    for file, text in files.items():
        try:
            definition, shown = read_function(text)
            # What ships was written for any workspace.
            version = replace(link(definition, toolbox, kept, author, ""), workspace=None)
            old = before.get(version.name)
            if old and (old.code, old.pins, old.effect) == (version.code, version.pins, version.effect):
                version = old
            else:
                version = library.add_version(
                    connection, replace(version, function_id=ids.get(version.name, 0)), cartridge
                )
            for example in shown:
                example = replace(
                    example, arguments=check_arguments(version.name, version.parameters, example.arguments)
                )
                template = make_template(example.request, version.parameters, example.arguments, vouched=True)
                library.add_example(
                    connection, version.function_id, example, template, author.id, author.role
                )
        except SynapseError as error:
            raise ConfigError(f"{file}: {error}") from None
        kept[version.name] = version
    library.retire(
        connection, [version for version in before.values() if kept.get(version.name) is not version]
    )
