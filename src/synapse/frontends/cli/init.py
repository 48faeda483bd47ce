"""`synapse init` and `synapse trust`."""

from __future__ import annotations

import asyncio
import getpass
import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from synapse.errors import ConfigError
from synapse.frontends.cli.options import Json, print_json
from synapse.frontends.cli.terminal import ask_line, can_ask, confirm, note
from synapse.models.providers import PROVIDERS, Provider, provider_named
from synapse.settings import Settings
from synapse.settings.files import read_text
from synapse.settings.reference import env_template, with_values
from synapse.settings.trust import distrust_folder, trust_folder


def init(
    provider: Annotated[str | None, Option("--provider", help="The provider, so as not to be asked.")] = None,
    model: Annotated[str | None, Option("--model", help="The model, so as not to be asked.")] = None,
    base_url: Annotated[str | None, Option("--base-url", help="The provider's URL.")] = None,
    everywhere: Annotated[
        bool, Option("--global", help="Write your own config, which holds in every directory.")
    ] = False,
) -> None:
    """Choose a provider, write the settings to .env, and trust this folder's config files."""
    settings = Settings()
    file = (settings.config_home if everywhere else settings.cwd) / ".env"
    before = read_text(file) if file.exists() else env_template()
    name = provider or _choose_provider()
    values = _answers(provider_named(name), settings, model, base_url) if name else {}
    if not provider and _wants_shell(settings):
        values["SYNAPSE_SHELL"] = "true"
    _write_private(file, with_values(before, values))
    note(f"Wrote {file}. Keep it out of version control.")
    if not everywhere:
        _say_trusted(trust_folder(settings.config_home, settings.cwd))
    if name:
        _warn_of_leftovers(values)
    note("Check it with `synapse doctor`." if name else "No provider was chosen; set one in that file.")


def trust(
    revoke: Annotated[bool, Option("--revoke", help="Stop trusting them.")] = False, as_json: Json = False
) -> None:
    """Trust this folder's .env, .synapserc and mcp_config.json as they are now."""
    settings = Settings()
    if revoke:
        distrust_folder(settings.config_home, settings.cwd)
    files = [] if revoke else trust_folder(settings.config_home, settings.cwd)
    if as_json:
        print_json({"trusted": files})
    else:
        _say_trusted(files)


def _wants_shell(settings: Settings) -> bool:
    """Offer the real shell at a terminal, where the sandbox works."""
    from synapse.cartridges.coding.sandbox import Sandbox
    from synapse.policy.scope import Scope

    if not can_ask() or settings.get("SYNAPSE_SHELL") or asyncio.run(Sandbox(Scope(settings)).obstacle()):
        return False
    return confirm("Let the model use a real shell (pipes, chains, variables) inside the sandbox?")


def _warn_of_leftovers(chosen: dict[str, str]) -> None:
    """Warn if another provider's model, URL or key is still set somewhere else."""
    settings = Settings()
    for name in ("LLM_PROVIDER", "LLM_MODEL", "LLM_API_BASE_URL", "LLM_API_KEY"):
        if settings.get(name) not in (None, chosen.get(name)):
            note(f"{name} is still set in {settings.source(name)}. Remove it if it is for another provider.")


def _say_trusted(files: list[Path]) -> None:
    names = ", ".join(file.name for file in files)
    note(f"Trusted, until they change: {names}." if files else "No config file in this folder is trusted.")


def _choose_provider() -> str:
    names = list(PROVIDERS)
    for number, provider in enumerate(PROVIDERS.values(), 1):
        kind = "needs a key" if provider.key_variable else "your server" if provider.needs_url else "no key"
        print(f"{number:3}. {provider.name} ({kind})", file=sys.stderr)
    answer = ask_line("Provider:")
    return names[int(answer) - 1] if answer.isdecimal() and 1 <= int(answer) <= len(names) else answer


def _answers(provider: Provider, settings: Settings, model: str | None, url: str | None) -> dict[str, str]:
    values = {"LLM_PROVIDER": provider.name}
    if (variable := provider.key_variable) and not settings.get(*provider.key_variables):
        question = f"{provider.title} API key:"
        values[variable] = (
            getpass.getpass(f"{question} ") if sys.stdin.isatty() else ask_line(question)
        ).strip()
        if not values[variable]:
            note(f"No key was given; set {variable} before you ask.")
    if provider.needs_url and not url:
        url = ask_line(f"{provider.title}'s URL [{provider.default_url}]:")
    if url and not url.lower().startswith(("http://", "https://")):
        raise ConfigError(f"{url!r} is not a URL. Start it with http:// or https://.")
    model = model or ask_line(f"Model [{provider.default_model or 'whichever it serves'}]:")
    # Write empty values too, to clear the previous provider's model and URL.
    return {**values, "LLM_MODEL": model, "LLM_API_BASE_URL": url or ""}


def _write_private(file: Path, text: str) -> None:
    file = file.resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", dir=file.parent, prefix=".env.", delete=False
    ) as draft:
        draft.write(text)
    os.replace(draft.name, file)
