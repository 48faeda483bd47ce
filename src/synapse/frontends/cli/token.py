"""`synapse token`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from synapse.core.run import new_id
from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import note

token = typer.Typer(help="Create, list and revoke the server's tokens.", rich_markup_mode=None)


@token.callback(invoke_without_command=True)
def default(
    context: typer.Context, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    if context.invoked_subcommand is None:
        list_tokens(as_json, config, trust)


@token.command()
def create(
    name: Annotated[str | None, Argument(help="Whose it is. Unset: a made-up name.")] = None,
    role: Annotated[Literal["requester", "moderator", "admin"], Option(help="What it may do.")] = "requester",
    days: Annotated[
        float | None, Option(min=0, max=36_500, help="Days until it expires. Unset: never.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Print a new token. Only its hash is kept."""
    named = name or f"{role}-{new_id()[:6]}"
    secret = with_runtime(config, trust, lambda runtime: runtime.tokens.create(named, role, days))
    if as_json:
        print_json({"name": named, "role": role, "token": secret})
        return
    print(secret)
    note(f"This is the token of {named}, with the {role} role. It is shown once.")


@token.command("list")
def list_tokens(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """Each token's name and role."""
    found = with_runtime(config, trust, lambda runtime: runtime.tokens.list())
    if as_json:
        print_json(found)
        return
    rows = [(each.name, each.role, when(each.created_at), when(each.expires_at) or "never") for each in found]
    print_table(("Name", "Role", "Created", "Expires"), rows, "There are no tokens.")


@token.command()
def revoke(
    name: Annotated[str, Argument(help="The token's name.")], config: Config = None, trust: Trust = False
) -> None:
    """Revoke a token. Its holder's schedules and waiting runs stop too."""
    with_runtime(config, trust, lambda runtime: runtime.tokens.revoke(name))
    print(f"Revoked {name}.")
