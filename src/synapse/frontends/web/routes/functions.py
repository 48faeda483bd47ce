"""Stored functions. A caller sees those that run for them, and changes those of their own role or below.

No function's name begins with an underscore, so the routes that are about all of them do.
"""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query

from synapse.core import Caller
from synapse.core.callers import rank
from synapse.core.run import MAX_REQUEST_CHARS
from synapse.frontends.web.dependencies import Admin, App, CurrentCaller, Moderator
from synapse.functions.callers import CallingFunction
from synapse.functions.feedback import Unlearned
from synapse.functions.types import Example, Parameter, Ranked, Training, Use, Version, may_change
from synapse.reuse.service import MAX_RESULTS
from synapse.reuse.stats import MAX_DAYS, Savings, Stats, sum_savings

router = APIRouter(tags=["functions"])

ReadVersion = Annotated[int | None, Body(embed=True, description="The version that you have read.")]


@dataclass(frozen=True)
class FunctionSummary:
    """A version and its record. `may_change` and `may_promote` are the caller's rights."""

    name: str
    version: int
    signature: str
    description: str
    parameters: tuple[Parameter, ...]
    effect: str
    tools: list[str]
    calls: list[str]
    owner: str
    role: str
    ready_made: bool
    workspace: str | None
    created_at: float
    successes: int
    failures: int
    mean_ms: float | None
    last_run_at: float | None
    last_error: str | None
    allowed_by: str | None
    may_change: bool
    may_promote: bool


@dataclass(frozen=True)
class FunctionVersion(FunctionSummary):
    """A version with its code."""

    code: str
    #: Whether it is out of use, and so can be restored.
    retired: bool


@dataclass(frozen=True)
class HistoryEntry(FunctionVersion):
    """A version, with the diff from the code that is in use to its own."""

    diff: str


@dataclass(frozen=True)
class CallersUpdate:
    """The callers that were updated, and the reason for each that was not."""

    updated: list[str]
    failed: dict[str, str]


@dataclass(frozen=True)
class FunctionDetail(FunctionVersion):
    """`source` is the file to edit: the examples in comments, the code, and a `# revision:` line."""

    source: str
    versions: list[FunctionVersion]
    examples: list[Example]
    executions: list[Use]
    used_by: list[CallingFunction]


def _summary(version: Version, caller: Caller) -> dict[str, Any]:
    own = {
        "version": version.number,
        "calls": sorted(version.pins),
        "mean_ms": round(version.total_ms / version.successes, 2) if version.successes else None,
        "may_change": may_change(version.owner, version.role, caller),
        "may_promote": rank(version.role) < rank(caller.role),
    }
    return {name: getattr(version, name) for name in FunctionSummary.__annotations__ if name not in own} | own


def _with_code(versions: list[Version], caller: Caller) -> list[FunctionVersion]:
    return [FunctionVersion(**_summary(v, caller), code=v.code, retired=v.retired) for v in versions]


@router.get("/functions")
async def list_functions(synapse: App, caller: CurrentCaller) -> list[FunctionSummary]:
    """The functions, by name."""
    return [FunctionSummary(**_summary(each, caller)) for each in await synapse.functions.list(caller)]


@router.get("/functions/_search")
async def search_functions(
    synapse: App,
    caller: CurrentCaller,
    query: Annotated[str, Query(max_length=MAX_REQUEST_CHARS)],
    limit: Annotated[int, Query(ge=1, le=MAX_RESULTS)] = 5,
    ranker: Literal["auto", "hybrid", "linear", "lambdamart"] | None = None,
) -> list[Ranked]:
    """The functions that best fit a request, each with the contributions that add up to its score."""
    return await synapse.functions.search(query, limit, caller, ranker)


@router.get("/functions/_suggest")
async def suggest_functions(
    synapse: App, caller: CurrentCaller, text: Annotated[str, Query(max_length=500)]
) -> list[FunctionSummary]:
    """List the few functions that fit a request which is still being typed."""
    return [
        FunctionSummary(**_summary(each, caller)) for each in await synapse.functions.suggest(text, caller)
    ]


@router.get("/functions/_stats")
async def function_stats(
    synapse: App, caller: CurrentCaller, days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 30
) -> Stats:
    """Reuse and savings, in all and by day. Only an admin's count other callers' runs."""
    return await synapse.functions.stats(days, caller)


@router.get("/functions/_savings")
async def function_savings(
    synapse: App, caller: CurrentCaller, days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 30
) -> Savings:
    """The savings alone, which take half the work of `_stats`."""
    return await synapse.db.read(lambda connection: sum_savings(connection, days, caller))


@router.get("/functions/_forgotten")
async def list_forgotten_functions(synapse: App, caller: CurrentCaller) -> list[FunctionVersion]:
    """The last version of each forgotten function that the caller may restore."""
    return _with_code(await synapse.functions.history(None, caller), caller)


@router.post("/functions/_train")
async def train_functions(
    synapse: App, caller: Admin, rollback: Annotated[bool, Body(embed=True)] = False
) -> Training:
    """Trains now, or with `rollback` takes LambdaMART out of use. For admins."""
    return await synapse.functions.train(caller, rollback=rollback)


@router.get("/functions/{name}")
async def get_function(name: str, synapse: App, caller: CurrentCaller) -> FunctionDetail:
    """A function with its versions, examples and latest executions."""
    found = await synapse.functions.get(name, caller)
    versions = _with_code(found.versions, caller)
    source = await synapse.functions.source(name, caller)
    return FunctionDetail(
        **vars(versions[0]),
        source=source,
        versions=versions,
        examples=found.examples,
        executions=found.executions,
        used_by=await synapse.functions.callers(name, caller),
    )


@router.put("/functions/{name}")
async def edit_function(
    name: str,
    code: Annotated[str, Body(embed=True)],
    synapse: App,
    caller: CurrentCaller,
    version: ReadVersion = None,
) -> FunctionDetail:
    """Check the code and store it as a new version. Example comments in it replace the function's examples.

    409 means that the function has changed since `source` was read, or is no longer at `version`.
    """
    await synapse.functions.edit(name, code, caller, version=version)
    return await get_function(name, synapse, caller)


@router.get("/functions/{name}/history")
async def function_history(name: str, synapse: App, caller: CurrentCaller) -> list[HistoryEntry]:
    """Every version that the caller may change, newest first, also of a forgotten function."""
    versions = _with_code(await synapse.functions.history(name, caller), caller)
    in_use = next((each for each in versions if not each.retired), None)
    return [HistoryEntry(**vars(each), diff=_diff(in_use, each) if in_use else "") for each in versions]


def _diff(old: FunctionVersion, new: FunctionVersion) -> str:
    names = (f"version {old.version}", f"version {new.version}")
    return "\n".join(difflib.unified_diff(old.code.splitlines(), new.code.splitlines(), *names, lineterm=""))


@router.post("/functions/{name}/update-callers")
async def update_callers(name: str, synapse: App, caller: CurrentCaller) -> CallersUpdate:
    """Make the functions that call this one, and their own callers, use its current version."""
    outcomes = await synapse.functions.update_callers(name, caller)
    failed = {each: reason for each, reason in outcomes.items() if reason}
    return CallersUpdate([each for each in outcomes if each not in failed], failed)


@router.post("/functions/{name}/restore")
async def restore_function(
    name: str,
    synapse: App,
    caller: CurrentCaller,
    version: Annotated[int | None, Body(embed=True, description="Unset: as it ships, or the last.")] = None,
) -> FunctionDetail:
    """Put an earlier or forgotten version back in use, with its examples."""
    await synapse.functions.restore(name, caller, version=version)
    return await get_function(name, synapse, caller)


@router.post("/functions/{name}/promote")
async def promote_function(
    name: str,
    synapse: App,
    caller: Moderator,
    version: ReadVersion = None,
) -> FunctionDetail:
    """Lets a function that a lower role taught serve everyone up to the caller's role."""
    await synapse.functions.promote(name, caller, version=version)
    return await get_function(name, synapse, caller)


@router.post("/functions/{name}/allow")
async def allow_function(
    name: str,
    synapse: App,
    caller: CurrentCaller,
    version: ReadVersion = None,
) -> FunctionDetail:
    """Lets one version of a function that writes run without asking first."""
    await synapse.functions.allow(name, caller, version=version)
    return await get_function(name, synapse, caller)


@router.delete("/functions/{name}/allow")
async def disallow_function(name: str, synapse: App, caller: CurrentCaller) -> FunctionDetail:
    """Makes every version of a function ask first again."""
    await synapse.functions.disallow(name, caller)
    return await get_function(name, synapse, caller)


@router.delete("/functions/{name}", status_code=204)
async def forget_function(name: str, synapse: App, caller: CurrentCaller, version: int | None = None) -> None:
    """Take one function and its examples out of use. `version` picks among several callers' of one name."""
    await synapse.functions.forget(name, caller, version=version)


@dataclass(frozen=True)
class MarkedWrong(Unlearned):
    """An answer that was marked wrong. `undo` is the request that takes the mark back."""

    undo: str


@router.post("/runs/{run_id}/wrong")
async def mark_wrong(run_id: str, synapse: App, caller: CurrentCaller) -> MarkedWrong:
    """Unlearn a run's answer, so that its request goes to the model next time. DELETE takes that back."""
    marked = await synapse.functions.wrong(run_id, caller)
    return MarkedWrong(**vars(marked), undo=f"DELETE /api/runs/{marked.run_id}/wrong")


@router.delete("/runs/{run_id}/wrong")
async def undo_wrong(run_id: str, synapse: App, caller: CurrentCaller) -> Unlearned:
    """Take back the mark on a run's request, so that the function answers it again."""
    return await synapse.functions.undo_wrong(run_id, caller)
