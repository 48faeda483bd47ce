"""`synapse functions` and `synapse wrong`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import typer

from synapse.frontends.cli.options import (
    Cartridges,
    Config,
    Json,
    Trust,
    open_synapse,
    print_json,
    print_table,
)
from synapse.frontends.cli.terminal import note, printable
from synapse.functions import Functions
from synapse.kernel.approvals import show_call

T = TypeVar("T")

functions = typer.Typer(help="See and manage stored functions.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="The function's name.")]


def _using(
    work: Callable[[Functions], Awaitable[T]], config: Config, cartridges: Cartridges, trust: Trust
) -> T:
    async def run() -> T:
        async with open_synapse(config, cartridges, trust) as synapse:
            return await work(synapse.functions)

    return asyncio.run(run())


@functions.command("list")
def list_(
    as_json: Json = False, config: Config = None, cartridges: Cartridges = None, trust: Trust = False
) -> None:
    """List the functions, ready-made and learned."""
    found = _using(lambda stored: stored.list(), config, cartridges, trust)
    if as_json:
        print_json(found)
        return
    print_table(
        ("Function", "Effect", "Runs", "Failed", "Owner", "Answers"),
        [(v.name, v.effect, v.successes, v.failures, v.owner, v.description.splitlines()[0]) for v in found],
    )


@functions.command()
def show(
    name: Name,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Show a function's code, examples and record."""
    found = _using(lambda stored: stored.get(name), config, cartridges, trust)
    if as_json:
        print_json(found)
        return
    print(printable(found.versions[0].code))
    print_table(
        ("Version", "Effect", "Owner", "Runs", "Failed", "Last error"),
        [(v.number, v.effect, v.owner, v.successes, v.failures, v.last_error) for v in found.versions],
    )
    print()
    calls = [(example.request, show_call(name, example.arguments)) for example in found.examples]
    print_table(("Example", "Call"), calls, "It has no examples yet.")


@functions.command()
def forget(name: Name, config: Config = None, cartridges: Cartridges = None, trust: Trust = False) -> None:
    """Take a function and its examples out of use."""
    _using(lambda stored: stored.forget(name), config, cartridges, trust)
    note(f"Forgot {name}.")


def wrong(
    run_id: Annotated[str | None, typer.Argument(help="The run; by default, your last one here.")] = None,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> None:
    """Unlearn the last answer, so that its request goes to the model next time."""
    undone = _using(lambda stored: stored.wrong(run_id), config, cartridges, trust)
    if as_json:
        print_json(undone)
    else:
        print(
            printable(
                f"{show_call(undone.function, undone.arguments)} will no longer answer {undone.request!r}."
            )
        )
