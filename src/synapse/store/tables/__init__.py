"""One module of tables for each part of Synapse. A change to any needs a new migration."""

import importlib
import pkgutil

import sqlalchemy as sa

from synapse.store.columns import metadata


def all_tables() -> sa.MetaData:
    """Return the metadata with every module's tables in it."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
