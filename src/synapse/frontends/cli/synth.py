"""`synapse synth`: check, draw and run a definition."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from synapse.errors import RequestError
from synapse.frontends.cli.options import (
    Cartridges,
    Config,
    Json,
    Trust,
    Verbose,
    Yes,
    open_synapse,
    print_json,
)
from synapse.frontends.cli.terminal import note, printable

synth = typer.Typer(help="Check, draw and run state-machine workflows.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="A definition, in YAML or JSON.", show_default=False)]


@synth.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="Definitions, in YAML or JSON.", show_default=False)],
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    as_json: Json = False,
) -> int:
    """Report each fault with its file, line and cause. Exits 1 if there is an error."""
    from synapse.synth import lint

    problems = [problem for file in files for problem in lint.check(file)]
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json(problems)
    else:
        for problem in problems:
            print(printable(str(problem)))
        counts = ((errors, "error"), (len(problems) - errors, "warning"))
        note(", ".join(f"{count} {word}{'s' * (count != 1)}" for count, word in counts) + ".")
    return int(bool(errors or (strict and problems)))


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
    file: File,
    triggers: Annotated[
        list[str] | None,
        Option(
            "--trigger", "-t", metavar="NAME[=JSON]", help="Fire this trigger, with its inputs. Repeatable."
        ),
    ] = None,
    inputs: Annotated[
        str | None,
        Option("--inputs", "--input", "--params", metavar="JSON", help="Inputs by key: JSON, a file, or -."),
    ] = None,
    tools: Annotated[
        list[str] | None,
        Option("--tool", metavar="NAME=SPEC", help="A service: its OpenAPI file or URL. Repeatable."),
    ] = None,
    udfs: Annotated[
        list[Path] | None,
        Option("--udf", metavar="FILE", help="A Python file of @udf functions. Repeatable."),
    ] = None,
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
    as_json: Annotated[bool, Option("--json", help="Print one object: state, memory and outputs.")] = False,
    as_events: Annotated[bool, Option("--events", help="Print every event as JSON Lines.")] = False,
    yes: Yes = False,
    config: Config = None,
    cartridges: Cartridges = None,
    trust: Trust = False,
    verbose: Verbose = False,
) -> int:
    """Run a definition. A terminal asks for triggers and inputs; else --trigger and --inputs give them."""
    from synapse.frontends.cli import synth_forms
    from synapse.frontends.cli.prompts import terminal_options
    from synapse.frontends.cli.synth_session import SynthSession
    from synapse.synth import Synth, lint
    from synapse.synth.rag import load_rag
    from synapse.synth.tools import tool_from
    from synapse.synth.udfs import load_udfs

    named = [text.partition("=") for text in tools or ()]
    if not all(name and spec for name, _, spec in named):
        raise RequestError("--tool takes NAME=SPEC, such as scrape=http://localhost:5001/openapi.json.")
    given = synth_forms.read_inputs(inputs)
    planned = [synth_forms.read_trigger(text) for text in triggers or ()]
    synapse = open_synapse(config, cartridges, trust, verbose, **terminal_options(yes))
    chosen = {"executor": executor, "llm_name": model}
    machine = Synth(
        file,
        tools=[tool_from(name, spec, Path.cwd()) for name, _, spec in named],
        rag_runner=load_rag(rag) if rag else None,
        store=store or synapse.settings.home / "synths" / file.stem,
        user_defined_functions={name: udf for path in udfs or () for name, udf in load_udfs(path).items()},
        model_config={key: value for key, value in chosen.items() if value},
        strict=strict,
        host=synapse,
    )
    lacks = lint.lacking(machine.definition, machine.tools.values(), machine.user_defined_functions)
    for fault in (*lint.check(file), *lacks):
        note(str(fault))
    return asyncio.run(
        SynthSession(synapse, machine, given, as_json=as_json, as_events=as_events).run(planned)
    )
