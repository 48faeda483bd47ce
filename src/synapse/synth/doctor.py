"""What `synapse doctor` says of each configured synth. It calls none of their services."""

from __future__ import annotations

from synapse.core.health import Check
from synapse.core.threads import in_thread
from synapse.errors import ConfigError
from synapse.settings import Entry, Settings


async def check(settings: Settings) -> list[Check]:
    entries = settings.table("synths").items()
    return [
        await in_thread(_synth, name, entry, settings) for name, entry in entries if entry.value is not False
    ]


def _synth(name: str, entry: Entry, settings: Settings) -> Check:
    from synapse.synth import lint
    from synapse.synth.registry import load_entry

    title = f"synth {name}"
    try:
        configured = load_entry(name, entry, settings)
    except ConfigError as error:
        return Check(title, "fail", str(error))
    definition, problems = configured.definition, lint.check(configured.file)
    faults = [str(problem) for problem in problems if problem.severity == "error"]
    if faults := faults + lint.lacking(definition, configured.tools, configured.udfs):
        return Check(title, "fail", " ".join(faults[:5]))
    if problems:
        return Check(title, "warn", f"{problems[0]} `synapse synth check` lists every warning.")
    return Check(title, "ok", f"{len(definition.states)} states, {len(definition.transitions)} transitions.")
