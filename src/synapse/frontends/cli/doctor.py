"""`synapse doctor`: checks the settings, the store, the sandbox and each configured service."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Any

import typer

from synapse.core.health import Check
from synapse.errors import SynapseError
from synapse.frontends.cli.options import (
    Cartridges,
    Config,
    Json,
    Trust,
    Verbose,
    missed_switches,
    print_json,
    print_table,
)
from synapse.policy.secrets import Secrets
from synapse.settings import Settings
from synapse.settings.reference import misspelt, modules_named

_SECONDS = 90


def doctor(
    model: Annotated[
        bool, typer.Option("--model", help="Also make a few small real model calls, and report their cost.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Check that everything that is configured works. Exits 1 if something does not."""
    try:
        settings = Settings({"SYNAPSE_VERBOSE": verbose or None}, config=config, trust=trust)
        checks = asyncio.run(_examine(settings, cartridges or [], model))
    except SynapseError as error:
        checks = [Check("settings", "fail", str(error))]
    if as_json:
        print_json(checks)
    else:
        print_table(
            ("Check", "Status", "Detail"), [(check.name, check.status, check.detail) for check in checks]
        )
    return int(any(check.status == "fail" for check in checks))


async def _examine(settings: Settings, cartridges: list[str], try_model: bool) -> list[Check]:
    sources = ", ".join(map(str, settings.files)) or "no config file"
    checks = [Check("settings", "warn", warning) for warning in settings.warnings]
    checks += [
        Check(
            "settings", "warn", f"{name} (from {settings.source(name)}) is no setting. Did you mean {meant}?"
        )
        for name, meant in misspelt(name for name, _ in settings.variables()).items()
    ]
    checks = checks or [Check("settings", "ok", f"The environment, and {sources}.")]
    packages = [module for module in modules_named("doctor") if module.__name__ != __name__]
    for found in await asyncio.gather(
        _guarded("synapse", _core(settings, cartridges)),
        *(_guarded(module.__name__.split(".")[-2], module.check(settings)) for module in packages),
    ):
        checks += found
    if try_model:
        from synapse.frontends.cli.model_check import check_model

        # LLM_TIMEOUT limits each call, and a model on a CPU can need minutes.
        checks += await _guarded("model", check_model(settings), seconds=None)
    secrets = Secrets(settings.variables())
    return [Check(check.name, check.status, secrets.mask(check.detail)) for check in checks]


async def _guarded(
    name: str, checking: Awaitable[list[Check]], seconds: float | None = _SECONDS
) -> list[Check]:
    try:
        async with asyncio.timeout(seconds):
            return await checking
    except TimeoutError:
        return [Check(name, "fail", f"The check did not finish in {_SECONDS} s.")]
    except SynapseError as error:
        return [Check(name, "fail", str(error))]


async def _core(settings: Settings, cartridges: list[str]) -> list[Check]:
    from synapse.app import Synapse

    async def no_calls(*_: Any) -> Any:
        return {"return_value": None}

    async with Synapse(cartridges, settings=settings) as synapse:
        checks = [Check("store", "ok", synapse.db.name)]
        if damage := await synapse.db.find_damage():
            checks = [Check("store", "fail", f"{synapse.db.name} is damaged ({damage}). Restore a backup.")]
        await synapse.functions.runner.sandbox.run("def probe():\n    return 1\n", "probe", {}, no_calls, 0.0)
        stored = await synapse.functions.list()
        checks.append(Check("functions", "ok", f"The sandbox runs; {len(stored)} functions are stored."))
        checks += [
            Check("cartridges", "fail", fault) for fault in await synapse.registry.discover(patient=True)
        ]
        checks += [Check("cartridges", "warn", warning) for warning in missed_switches(synapse)]
        names = ", ".join(cartridge.name for cartridge in synapse.registry.in_use[1:]) or "none"
        return [*checks, Check("cartridges", "ok", f"{len(synapse.registry.tools)} tools, from: {names}.")]
