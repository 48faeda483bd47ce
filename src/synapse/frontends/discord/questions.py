"""The card for a model's question, with a menu of its options and a dialog for any other answer."""

from __future__ import annotations

import time

import discord

from synapse.core import Approval, Caller
from synapse.frontends.discord import text
from synapse.frontends.discord.access import DiscordAccess
from synapse.frontends.discord.client import button, controls, mention, menu
from synapse.server.jobs import Conflict
from synapse.server.runtime import Runtime

#: For this long after a question, its addressee's next message in the same place is the answer.
_ANSWER_WINDOW_SECONDS = 600


def question_card(question: Approval) -> tuple[str, discord.ui.View]:
    """Return the card's text and controls. An option that is too long for the menu is shown in the text."""
    options: list[str] = question.arguments["options"]
    lines = [f"{mention(question.caller.id)}, {text.escape(str(question))}"]
    items = [
        button("Type an answer", "form", "answer", question.id),
        button("Skip", "question", question.id, "skip"),
    ]
    if options:
        if any(len(option) > 100 for option in options):
            lines += [f"{number}. {text.escape(option)}" for number, option in enumerate(options, 1)]
        listed = [discord.SelectOption(label=text.cut(o, 100), value=str(i)) for i, o in enumerate(options)]
        items.insert(0, menu("Choose an answer", listed, "question", question.id, "option"))
    return "\n".join(lines), controls(*items)


class Questions:
    def __init__(self, runtime: Runtime, access: DiscordAccess) -> None:
        self._runtime = runtime
        self._access = access

    async def on_press(
        self, interaction: discord.Interaction, values: list[str], question_id: str, action: str
    ) -> None:
        approvals = self._runtime.approvals
        caller = await self._access.admit(interaction.user, "requester", "answer")
        question = await approvals.get(question_id)
        if not question.may_decide(caller):
            raise self._access.refuse(
                interaction.user, caller, "That question is for somebody else.", "answer"
            )
        try:
            if action == "skip":
                question = await approvals.decide(question_id, False, caller)
            else:
                answer = question.arguments["options"][int(values[0])] if action == "option" else values[0]
                question = await approvals.answer(question_id, answer, caller)
        except Conflict:
            question = await approvals.get(question_id)
        answer = f": {text.escape(text.cut(question.answer, 300))}" if question.answer else "."
        await close_card(interaction, f"{question.status.title()}{answer}")

    async def answer_by_message(self, caller: Caller, session_id: str, words: str) -> str | None:
        """Answer the caller's recent question in a session, if there is one. Return the id of its run."""
        for question in reversed(await self._runtime.approvals.pending(caller)):
            recent = (question.created_at or 0) > time.time() - _ANSWER_WINDOW_SECONDS
            if question.kind == "question" and question.caller.id == caller.id and recent:
                run = await self._runtime.find(question.run_id, caller)
                if run.session_id == session_id:
                    await self._runtime.approvals.answer(question.id, words, caller)
                    return question.run_id
        return None


async def close_card(interaction: discord.Interaction, outcome: str) -> None:
    """Remove the controls of the message that was pressed, and add the outcome if it fits."""
    shown = interaction.message.content if interaction.message else ""
    content = f"{shown}\n{outcome}"
    await interaction.edit_original_response(
        content=content if len(content) <= text.MESSAGE_CHARS else shown, view=None
    )
