"""The check of each configured synth, for `synapse doctor`. It calls none of their services."""

from __future__ import annotations

from synapse.core.health import Check
from synapse.core.threads import in_thread
from synapse.errors import ConfigError
from synapse.settings import Entry, Settings


async def check(settings: Settings) -> list[Check]:
    entries = settings.table("synths").items()
    return [await _synth(name, entry, settings) for name, entry in entries if entry.value is not False]


async def _synth(name: str, entry: Entry, settings: Settings) -> Check:
    from synapse.synth.diagnosis import diagnose
    from synapse.synth.registry import load_entry
    from synapse.synth.tools import is_url

    title = f"synth {name}"
    try:
        configured = await in_thread(load_entry, name, entry, settings)
        offline = [tool for tool in configured.tools if not is_url(tool.api_spec)]
        problems = await diagnose(
            configured.file,
            settings,
            offline,
            [tool.name for tool in configured.tools],
            configured.udfs,
            given={},
        )
    except ConfigError as error:
        return Check(title, "fail", str(error))
    if faults := [problem.brief for problem in problems if problem.severity == "error"]:
        return Check(title, "fail", " ".join(faults[:5]))
    if problems:
        return Check(title, "warn", f"{problems[0]} `synapse synth check` lists every warning.")
    definition = configured.definition
    return Check(title, "ok", f"{len(definition.states)} states, {len(definition.transitions)} transitions.")
