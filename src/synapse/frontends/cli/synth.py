"""`synapse synth`: check, draw and run a definition, and work with its stored instances."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option

from synapse.core import LOCAL
from synapse.frontends.cli.options import (
    Cartridges,
    Config,
    Json,
    Trust,
    Verbose,
    Yes,
    open_synapse,
    print_json,
    print_table,
)
from synapse.frontends.cli.terminal import note, printable

if TYPE_CHECKING:
    from synapse.app import Synapse
    from synapse.server.stored_synth import StoredSynth
    from synapse.synth.yaml_source import Diagnostic

T = TypeVar("T")

synth = typer.Typer(help="Check, draw and run state-machine workflows.", no_args_is_help=True)

File = Annotated[Path, Argument(help="A definition, in YAML or JSON.", show_default=False)]
InstanceId = Annotated[str, Argument(metavar="ID", help="The instance's id.", show_default=False)]
Triggers = Annotated[
    list[str] | None,
    Option("--trigger", "-t", metavar="NAME[=JSON]", help="Fire this trigger, with its inputs. Repeatable."),
]
Inputs = Annotated[
    str | None,
    Option("--inputs", "--input", "--params", metavar="JSON", help="Inputs by key: JSON, a file, or -."),
]
Tools = Annotated[
    list[str] | None,
    Option("--tool", metavar="NAME=SPEC", help="A service: its OpenAPI file or URL, or JSON. Repeatable."),
]
Udfs = Annotated[
    list[Path] | None, Option("--udf", metavar="FILE", help="A Python file of @udf functions. Repeatable.")
]
Summary = Annotated[bool, Option("--json", help="Print one object: state, memory and outputs.")]
Events = Annotated[bool, Option("--events", help="Print every event as JSON Lines.")]


@synth.command()
def check(
    files: Annotated[
        list[Path], Argument(help="Definitions in YAML or JSON, or configured synths.", show_default=False)
    ],
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    as_json: Json = False,
    tools: Tools = None,
    udfs: Udfs = None,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
) -> int:
    """Report each fault with its file, line and fix. Exits 1 if there is an error."""
    from synapse.frontends.cli.synth_forms import entry_keys

    synapse, keys = open_synapse(config, cartridges, trust), entry_keys(tools, udfs)
    problems = [problem for file in files for problem in asyncio.run(_diagnose(synapse, file, keys))]
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json(problems)
    else:
        for problem in problems:
            print(printable(str(problem)))
        counts = ((errors, "error"), (len(problems) - errors, "warning"))
        note(", ".join(f"{count} {word}{'s' * (count != 1)}" for count, word in counts) + ".")
    return int(bool(errors or (strict and problems)))


async def _diagnose(
    synapse: Synapse, file: Path, keys: dict[str, Any], given: dict[str, Any] | None = None
) -> list[Diagnostic]:
    """Check a file or a configured synth, with the services and UDFs that its entry and the flags give it."""
    from synapse.synth import registry
    from synapse.synth.diagnosis import diagnose

    settings, name = synapse.settings, str(file)
    table = settings.table("synths")
    if name not in table and given is None:
        name = registry.name_of_file(file, settings) or name
    source = registry.source_of(name, keys, settings)
    entry = registry.entry_of(source) if source else table[name]
    services = registry.load_tools(entry, settings, f'Synth "{name}"')
    functions = registry.load_functions(entry) if given is None else {}
    complete = name in table and given is None
    return await diagnose(
        entry.path(registry.as_object(entry)["file"]) if str(file) in table else file,
        settings,
        services,
        [tool.name for tool in services] if services or complete else None,
        functions if functions or complete else None,
        synapse.registry.tools,
        given,
        unchecked=note if given is None else None,
    )


@synth.command()
def graph(file: File, as_json: Json = False) -> None:
    """Print a Mermaid diagram of the states and transitions."""
    from synapse.synth.graph import mermaid
    from synapse.synth.parser import load_definition

    definition = load_definition(file)
    if as_json:
        print_json({**definition.to_json(), "mermaid": mermaid(definition)})
    else:
        print(printable(mermaid(definition)))


@synth.command()
def schema() -> None:
    """Print the JSON Schema of definitions, for editors."""
    from synapse.synth.json_schema import definition_schema

    print(json.dumps(definition_schema(), indent=2))


@synth.command()
def run(
    file: Annotated[
        Path, Argument(help="A definition in YAML or JSON, or a configured synth.", show_default=False)
    ],
    triggers: Triggers = None,
    inputs: Inputs = None,
    tools: Tools = None,
    udfs: Udfs = None,
    rag: Annotated[
        Path | None, Option("--rag", metavar="FILE", help="A Python file with the RAG object to search.")
    ] = None,
    store: Annotated[
        str | None, Option("--store", metavar="URL", help="Where tools' files go: a folder or a bucket.")
    ] = None,
    executor: Annotated[
        str | None, Option("--executor", help="Use this provider for every prompt; lorem needs no model.")
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", help="Use this model for every prompt.")] = None,
    strict: Annotated[bool, Option("--strict", help="Refuse an input that breaks its schema.")] = False,
    as_json: Summary = False,
    as_events: Events = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Run a new instance. A terminal asks for triggers and inputs; else --trigger and --inputs give them."""
    from synapse.frontends.cli import synth_forms
    from synapse.frontends.cli.prompts import terminal_options
    from synapse.frontends.cli.synth_session import SynthSession, launch_of
    from synapse.server.stored_synth import StoredSynth

    chosen = {key: value for key, value in (("executor", executor), ("llm_name", model)) if value}
    keys = synth_forms.entry_keys(tools, udfs, rag=rag, store=store, model_config=chosen, strict=strict)
    given = synth_forms.read_inputs(inputs)
    planned = [synth_forms.read_trigger(text) for text in triggers or ()]
    synapse = open_synapse(config, cartridges, trust, verbose, **terminal_options(yes))

    async def start() -> int:
        async with synapse:
            stored = await StoredSynth.create(synapse, file, given, on_warning=note, **keys)
            stored.launch = launch_of(config, cartridges)
            known = {**given, **{key: value for _, params in planned for key, value in params.items()}}
            typed = {key: stored.memory.get(key) if key in given else None for key in known}
            for problem in await _diagnose(synapse, file, keys, typed):
                note(str(problem))
            return await SynthSession(synapse, stored, as_json=as_json, as_events=as_events).run(planned)

    return asyncio.run(start())


@synth.command()
def resume(
    instance_id: InstanceId,
    triggers: Triggers = None,
    as_json: Summary = False,
    as_events: Events = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Go on with a stored instance: finish a run that waited or was killed, or fire more triggers."""
    from synapse.frontends.cli.synth_forms import read_trigger
    from synapse.frontends.cli.synth_session import resume_instance

    planned = [read_trigger(text) for text in triggers or ()]
    flags = {"config": config, "cartridges": cartridges, "trust": trust, "verbose": verbose, "yes": yes}
    return resume_instance(instance_id, planned, as_json=as_json, as_events=as_events, **flags)  # type: ignore[arg-type]


@synth.command()
def instances(
    name: Annotated[str | None, Argument(help="Only those of this synth.", show_default=False)] = None,
    limit: Annotated[int, Option(min=1, max=1_000_000, help="How many instances.")] = 20,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """List the stored instances, newest first."""
    from synapse.frontends.cli.runs import when

    found = _with_synapse(config, trust, lambda synapse: synapse.synths.instances.newest(name, LOCAL, limit))
    if as_json:
        print_json([each.summary() for each in found])
        return
    print_table(
        ("Instance", "Synth", "State", "Version", "Moved", "Unfinished run"),
        [(i.id, i.synth, i.state, i.version, when(i.updated_at), i.run_id) for i in found],
        "There are no instances.",
    )


@synth.command()
def history(
    instance_id: InstanceId,
    limit: Annotated[int, Option(min=1, max=1_000_000, help="How many of the last transitions.")] = 100,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with all of memory at each.")] = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """List an instance's transitions, with what each wrote to memory."""
    from synapse.frontends.cli.runs import when

    def written(memory: dict[str, Any], keys: list[str]) -> str:
        lines = (
            f"{k} = {json.dumps(memory[k], ensure_ascii=False)}" if k in memory else f"{k} removed"
            for k in keys
        )
        return "\n".join(line if len(line) <= 120 else f"{line[:119]}…" for line in lines)

    found = _with_instance(instance_id, config, trust, lambda stored: stored.history(limit))
    if as_json:
        print_json(found)
        return
    print_table(
        ("Version", "When", "Trigger", "State", "Memory"),
        [(c.version, when(c.at), c.trigger, c.state, written(c.memory, c.changed)) for c in found],
    )


@synth.command()
def fork(
    instance_id: InstanceId,
    version: Annotated[
        int | None, Argument(min=0, help="A version from its history. Unset: the latest.", show_default=False)
    ] = None,
    inputs: Annotated[
        str | None,
        Option("--inputs", metavar="JSON", help="Memory to change in the copy: JSON, a file, or -."),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Copy an instance as it was at a version, and print the copy's id."""
    from synapse.frontends.cli.synth_forms import read_inputs

    edits = read_inputs(inputs)
    copy = _with_instance(instance_id, config, trust, lambda stored: stored.fork(version, edits))
    if as_json:
        print_json(copy.instance.summary())
        return
    print(copy.id)
    note(f"It is in {copy.state}. Go on with `synapse synth resume {copy.id}`.")


@synth.command()
def delete(instance_id: InstanceId, config: Config = None, trust: Trust = False) -> None:
    """Delete an instance and its history."""
    _with_synapse(config, trust, lambda synapse: synapse.synths.instances.delete(instance_id, LOCAL))
    note(f"Deleted {instance_id}.")


def _with_synapse(config: Path | None, trust: bool, work: Callable[[Synapse], Awaitable[T]]) -> T:
    async def opened() -> T:
        async with open_synapse(config, trust=trust) as synapse:
            return await work(synapse)

    return asyncio.run(opened())


def _with_instance(
    instance_id: str, config: Path | None, trust: bool, work: Callable[[StoredSynth], Awaitable[T]]
) -> T:
    from synapse.server.stored_synth import StoredSynth

    async def opened(synapse: Synapse) -> T:
        return await work(await StoredSynth.open(synapse, instance_id))

    return _with_synapse(config, trust, opened)
