"""Logs how the classifier or a model handled each request, as training data. It imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from synapse.core import Context
from synapse.core.run import HandlerResult
from synapse.functions import repository
from synapse.functions.coercion import same_arguments
from synapse.functions.tokenizer import phrase_key
from synapse.reuse.matching.examples import Match
from synapse.reuse.matching.hint_checks import HINTS, HintTrial
from synapse.store.batch_writer import BatchWriter
from synapse.store.tables.functions import examples, rankings, trials

if TYPE_CHECKING:
    from synapse.reuse.classifier.intent_parser import Prediction
    from synapse.reuse.ranking.search import Ranking


@dataclass
class MatchDiagnostics:
    """What matching found for a request before it was answered. A resumed run has lost this, and logs less."""

    guess: Prediction | None = None
    embedder: str = ""
    #: The guess was within the error budget.
    accepted: bool = False
    ranking: Ranking | None = None
    #: The hint match of a learned function, whether it was replayed or sent to the model as a check.
    hinted: tuple[Match, HintTrial] | None = None


class _Diagnostics(dict[str, MatchDiagnostics]):
    """A run's diagnostics, by request."""


def notes_of(context: Context) -> MatchDiagnostics:
    """Return the diagnostics of the context's request."""
    return context.state[_Diagnostics].setdefault(context.run.request, MatchDiagnostics())


def lot(context: Context, purpose: str) -> float:
    """Return a pseudo-random number from 0 to 1 that is the same on every attempt at the run."""
    return phrase_key(f"{purpose} {context.run.id}") % 10_000 / 10_000


def log_trial(writer: BatchWriter, context: Context, answer: HandlerResult | None) -> None:
    """Record a hint match or the classifier's prediction. With the model's answer, it is a check."""
    notes = notes_of(context)
    if notes.hinted:
        match, trial = notes.hinted
        version, arguments = match.version, match.arguments
        row = {"embedder": HINTS, "evidence": vars(trial), "accepted": True}
    elif (guess := notes.guess) and guess.evidence:
        version, arguments = guess.versions[0], guess.arguments
        row = {"embedder": notes.embedder, "evidence": vars(guess.evidence), "accepted": notes.accepted}
    else:
        return
    verdict = None
    if answer and answer.function != version.name:
        verdict = "function"
    elif answer:
        verdict = (
            "right" if same_arguments(version.parameters, arguments, answer.arguments or {}) else "arguments"
        )
    writer.add(trials, {**row, "run_id": context.run.id, "verdict": verdict})


def log_choice(writer: BatchWriter, context: Context, answer: HandlerResult) -> None:
    """Records which of the ranked candidates the model answered with, for the rankers to learn from."""
    ranking = notes_of(context).ranking
    if ranking and len(ranking.names) > 1 and answer.function in ranking.names:
        row = {"features": ranking.features, "chosen": ranking.names.index(answer.function)}
        writer.add(rankings, {"run_id": context.run.id, **row})


def settle(connection: sa.Connection, context: Context, record: dict[str, Any] | None) -> int | None:
    """Return the id of the function that gained the request as an example. If none did, store a miss."""
    request = context.gate.redacted_json(context.run.request)
    taught: int | None = connection.scalar(
        sa.select(examples.c.function_id).where(
            examples.c.phrase == phrase_key(request), examples.c.run_id == context.run.id
        )
    )
    if taught is None:
        repository.add_miss(connection, request, context.caller, context.scope.workspace.id, record)
    return taught
