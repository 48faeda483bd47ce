"""Puts a question to the user: directly in a terminal, or through the store on the server."""

from __future__ import annotations

from collections.abc import Sequence

from synapse.core import Approval, Context
from synapse.core.approvals import approval_id
from synapse.core.events import ApprovalAsked
from synapse.errors import BadArguments

TOOL = "ask_user"
MAX_QUESTION_CHARS = 4000
MAX_OPTIONS = 20
MAX_OPTION_CHARS = 300


def can_ask(context: Context) -> bool:
    """Return whether anyone can answer a question in this run."""
    return context.ask_user is not None or context.store_question is not None


async def ask(context: Context, question: str, options: Sequence[str] = ()) -> str | None:
    """Return the user's answer, or None if they skip the question or nobody is there.

    On the server this raises `ApprovalPending` until there is an answer. The question is identified by the
    context's key and its text, so both must be the same when the run resumes.
    """
    options = list(dict.fromkeys(filter(None, map(str.strip, options))))
    if not question.strip() or len(question) > MAX_QUESTION_CHARS:
        raise BadArguments(f"A question needs from 1 to {MAX_QUESTION_CHARS:,} characters.")
    if len(options) > MAX_OPTIONS or any(len(option) > MAX_OPTION_CHARS for option in options):
        raise BadArguments(f"Give at most {MAX_OPTIONS} options, of at most {MAX_OPTION_CHARS} characters.")
    if context.ask_user:
        return await context.ask_user(question, options) or None
    if context.store_question is None:
        return None
    arguments = context.gate.redacted_json({"question": question, "options": options})
    asked = Approval(
        approval_id(context.run.id, context.key, TOOL, arguments),
        context.run.id,
        TOOL,
        arguments,
        effect="read",
        role="admin",
        caller=context.caller,
        host=context.scope.workspace.host,
        key=context.key,
        kind="question",
    )
    context.emit(ApprovalAsked.of(asked))
    return await context.store_question(asked)
