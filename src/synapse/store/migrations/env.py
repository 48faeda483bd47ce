"""Alembic's entry point; `upgrade` hands it an open connection."""

from alembic import context

if __name__ == "env_py":
    context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
    context.run_migrations()
