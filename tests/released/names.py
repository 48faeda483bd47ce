"""List every public name as a line.

At a release, `python -m tests.released.names` prints what `names.txt` lacks. Add what the user docs show.
"""

import dataclasses
import importlib
import inspect
import re
import tempfile
from pathlib import Path

from synapse import Event, Settings, Synapse
from synapse.frontends import cli
from synapse.frontends.web.api import create_app
from synapse.server.runtime import Runtime
from synapse.settings.reference import groups

PINNED = Path(__file__).with_name("names.txt")

# Enough for every built-in cartridge to load. Nothing is contacted.
SERVICES = {
    **{f"{name}_BASE_URL": "http://127.0.0.1:1" for name in ("PLEX", "RADARR", "SONARR", "SABNZBD")},
    **dict.fromkeys(("PLEX_TOKEN", "RADARR_API_KEY", "SONARR_API_KEY", "SABNZBD_API_KEY"), "key"),
    **dict.fromkeys(("PROMETHEUS_URL", "ALERTMANAGER_URL", "DOCKER_HOST"), "http://127.0.0.1:1"),
    "KUBECONFIG": "kubeconfig",
    "SYNAPSE_SSH_HOSTS": "web1",
}


def _callable(name, function):
    """Its parameters, with the position of those that have one, and which of them a caller must give."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name[0] != "_"]
    needed = ", ".join(p.name for p in named if p.default is p.empty)
    yield f"python {'async ' * inspect.iscoroutinefunction(function)}{name} needs ({needed})"
    for position, parameter in enumerate(named):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
        yield f"python {name} takes {parameter.name}{place}"


def python_names():
    for package in map(importlib.import_module, ("synapse", "synapse.synth")):
        for word in package.__all__:
            name, item = f"{package.__name__}.{word}", getattr(package, word)
            yield f"python {name}"
            if inspect.isfunction(item):
                yield from _callable(name, item)
            elif inspect.isclass(item):
                yield from _members(name, item)


def _members(name, kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    ours = [base for base in kind.__mro__ if base.__module__.startswith("synapse.")]
    for word in {*fields, *(word for base in ours for word in vars(base))}:
        member = getattr(kind, word, None)
        if word.startswith("_") and word != "__init__":
            continue
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from _callable(f"{name}.{word}", member)
        elif word != "__init__":
            yield f"python {name}.{word}"


def event_names():
    for kind in Event.__subclasses__():
        yield from (f"event {kind.type} has {field.name}" for field in dataclasses.fields(kind))


def command_names(command, name):
    yield f"command {name}"
    arguments = [item for item in command.params if item.param_type_name == "argument"]
    yield from (f"command {name} takes argument {number}" for number in range(1, len(arguments) + 1))
    for option in (item for item in command.params if item not in arguments):
        yield from (f"command {name} takes {flag}" for flag in [*option.opts, *option.secondary_opts])
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_names(inner, f"{name} {word}")


def route_names(synapse):
    schema = create_app(Runtime(synapse)).openapi()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            yield route
            queries = [item["name"] for item in operation.get("parameters", ()) if item["in"] == "query"]
            yield from (f"{route} takes ?{name}" for name in queries)
            for body in operation.get("requestBody", {}).get("content", {}).values():
                named = schema["components"]["schemas"].get(body["schema"].get("$ref", "").split("/")[-1])
                yield from (f"{route} takes {key}" for key in (named or body["schema"]).get("properties", ()))


def tool_names(synapse):
    for name, tool in synapse.registry.tools.items():
        yield f"tool {name} needs ({', '.join(tool.signature.schema.get('required', ()))})"
        yield from (f"tool {name} takes {word} at {n}" for n, word in enumerate(tool.signature.names))
        shape = tool.signature.description.partition("\nReturns ")[2].rpartition("\nReturns ")[2]
        yield from (f"tool {name} gives {key}" for key in re.findall(r"(?:{|, )(\w+): ", shape))


def current():
    with tempfile.TemporaryDirectory() as home:
        synapse = Synapse(settings=Settings({**SERVICES, "SYNAPSE_HOME": home}))
        return {
            *python_names(),
            *command_names(cli.build(), "synapse"),
            *route_names(synapse),
            *event_names(),  # After the routes, which define events when they are imported.
            *tool_names(synapse),
            *(f"setting {name}" for group in groups().values() for item in group for name in item.names),
        }


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    print(*sorted(current() - pinned()), sep="\n")
