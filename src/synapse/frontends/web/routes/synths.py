"""Routes for synths: their definitions, instances, triggers and history."""

from __future__ import annotations

import json
import mimetypes
import re
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from synapse.app import Synapse
from synapse.core import Caller
from synapse.core.threads import in_thread
from synapse.errors import ConfigError, NotFound
from synapse.frontends.web.dependencies import App, CurrentCaller, KeyedRunId, RuntimeDep
from synapse.frontends.web.streams import MEDIA_TYPE, event_stream, wants_events
from synapse.server.jobs import Conflict
from synapse.synth.errors import InputError, TransitionError
from synapse.synth.history import Checkpoint
from synapse.synth.instances import Instance
from synapse.synth.memory import as_json

router = APIRouter(prefix="/synths", tags=["synths"])

_INSTANCE = "/{name}/instances/{instance_id}"
#: A service's file is shown in place only if it cannot hold a script.
_INLINE = re.compile(r"image/(png|jpeg|gif|webp|avif)|(audio|video)/.+")


class NewInstance(BaseModel):
    model_config = ConfigDict(extra="forbid")

    memory: dict[str, Any] = Field({}, description="Laid over initial_memory. Admins only.")


class Fork(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=0, description="A version in the history. Unset: the latest.")
    memory: dict[str, Any] = Field({}, description="Laid over that version's memory.")


class Trigger(BaseModel):
    model_config = ConfigDict(extra="forbid")

    trigger: str = Field(min_length=1, max_length=200)
    params: dict[str, Any] = Field({}, description="Inputs by key.")


@router.get("")
async def list_synths(synapse: App, caller: CurrentCaller) -> list[dict[str, Any]]:
    """List the definitions that the caller may use. One that cannot be loaded has only `name` and `error`.

    An admin also gets those that `synapse synth run` has run from a file.
    """
    found = []
    from_files = await synapse.synths.instances.sources() if caller.has("admin") else {}
    for name in dict.fromkeys([*synapse.synths.names(caller), *from_files]):
        try:
            found.append((await synapse.synths.get(name, caller)).to_json())
        except ConfigError as error:
            found.append({"name": name, "error": synapse.secrets.mask(str(error))})
    return found


@router.get("/{name}")
async def get_synth(name: str, synapse: App, caller: CurrentCaller) -> dict[str, Any]:
    """Get a definition's states, transitions and inputs, and a Mermaid diagram. Prompts are left out."""
    return (await synapse.synths.get(name, caller)).to_json()


@router.post("/{name}/instances", status_code=201)
async def create_instance(
    name: str, synapse: App, caller: CurrentCaller, body: NewInstance | None = None
) -> dict[str, Any]:
    """Store a new instance, in the initial state."""
    instance = await synapse.synths.create(name, body.memory if body else None, caller)
    return await synapse.synths.describe(instance)


@router.get("/{name}/instances")
async def list_instances(
    name: str,
    synapse: App,
    caller: CurrentCaller,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    before: Annotated[float | None, Query(description="A created_at.", allow_inf_nan=False)] = None,
) -> list[dict[str, Any]]:
    """List the caller's instances, or for an admin everyone's, newest first and without their memory."""
    await synapse.synths.get(name, caller)
    found = await synapse.synths.instances.newest(name, caller, limit, before)
    return [item.summary() for item in found]


@router.get(_INSTANCE)
async def get_instance(name: str, instance_id: str, synapse: App, caller: CurrentCaller) -> dict[str, Any]:
    """Get state and memory as of the last finished transition, and the transitions that leave that state."""
    return await synapse.synths.describe(await _find(synapse, name, instance_id, caller))


@router.delete(_INSTANCE, status_code=204)
async def delete_instance(name: str, instance_id: str, synapse: App, caller: CurrentCaller) -> None:
    """Delete an instance that no trigger holds. Its files stay in the store."""
    await _find(synapse, name, instance_id, caller)
    try:
        await synapse.synths.instances.delete(instance_id, caller)
    except TransitionError as error:
        raise Conflict(str(error)) from None


@router.get(f"{_INSTANCE}/history")
async def get_history(
    name: str,
    instance_id: str,
    synapse: App,
    caller: CurrentCaller,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="A version.")] = None,
) -> list[Checkpoint]:
    """List the last transitions, oldest first, each with the state and memory that it left."""
    return await synapse.synths.history(await _find(synapse, name, instance_id, caller), limit, before)


@router.post(f"{_INSTANCE}/fork", status_code=201)
async def fork_instance(
    name: str, instance_id: str, synapse: App, caller: CurrentCaller, body: Fork | None = None
) -> dict[str, Any]:
    """Store a new instance as this one was at a version of its history. Admins only."""
    instance = await _find(synapse, name, instance_id, caller)
    version, memory = (body.version, body.memory) if body else (None, None)
    return await synapse.synths.describe(await synapse.synths.fork(instance, version, memory, caller))


@router.post(f"{_INSTANCE}/trigger", responses={200: {"content": {MEDIA_TYPE: {}}}})
async def fire_trigger(
    name: str,
    instance_id: str,
    body: Trigger,
    runtime: RuntimeDep,
    caller: CurrentCaller,
    request: Request,
    keyed: KeyedRunId,
) -> Any:
    """Fire a trigger as a durable run, after any that is under way on the instance.

    It gives the run's result with `outputs` and `instance`, or its events with `Accept: text/event-stream`.
    400 means that an input is unknown or missing.
    409 means that the trigger cannot leave the state, or that the instance waits for an approval.
    A trigger that is sent again with the same `Idempotency-Key` gets the first one's run.
    """
    synapse = runtime.synapse
    instance = await _find(synapse, name, instance_id, caller)
    if not (run_id := keyed) or not await synapse.sessions.list_runs(id=run_id):
        if instance.run_id and (await runtime.result(instance.run_id)).status == "waiting":
            raise Conflict(f"This instance is waiting for an approval in run {instance.run_id}.")
        try:
            run = await synapse.synths.trigger_run(instance, body.trigger, body.params, caller)
        except InputError:
            raise
        except TransitionError as error:
            raise Conflict(str(error)) from None
        run_id = keyed or run.id
        await runtime.submit(replace(run, id=run_id))
    if wants_events(request):
        return event_stream(runtime.follow(run_id))
    result = await runtime.wait(run_id)
    outputs = json.loads(result.answer)["outputs"] if result.status == "done" else None
    return {
        **result.to_json(),
        "outputs": outputs,
        "instance": await get_instance(name, instance_id, synapse, caller),
    }


@router.get(
    f"{_INSTANCE}/files/{{file_name}}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def get_file(
    name: str, instance_id: str, file_name: str, synapse: App, caller: CurrentCaller
) -> Response:
    """Get a file that a tool returned, and that the instance's memory names."""
    instance = await _find(synapse, name, instance_id, caller)
    # The store may hold other things. Only names that a tool's reply could have are read from it.
    if not re.fullmatch(r"[0-9a-f]{32}\.[\w.+-]*", file_name) or file_name not in as_json(instance.memory):
        raise NotFound(f"This instance has no file named {file_name[:100]}.")
    content = await in_thread((await synapse.synths.config_of(instance, caller)).store.get, file_name)
    kind = mimetypes.guess_type(file_name)[0] or ""
    headers = {"X-Content-Type-Options": "nosniff"}
    if not _INLINE.fullmatch(kind):
        kind, headers = "application/octet-stream", {**headers, "Content-Disposition": "attachment"}
    return Response(content, media_type=kind, headers=headers)


async def _find(synapse: Synapse, name: str, instance_id: str, caller: Caller) -> Instance:
    await synapse.synths.get(name, caller)
    instance = await synapse.synths.instances.get(instance_id, caller)
    if instance.synth != name:
        raise NotFound(f"Instance {instance_id} is not one of {name}.")
    return instance
