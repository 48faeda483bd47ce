"""`RunOptions`: sends a request as the flags of `ask` and `chat` say, and shows its run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from synapse.core import Result, RunRequest, Steering
from synapse.core.approvals import show_call
from synapse.frontends.cli.live_area import LiveArea
from synapse.frontends.cli.options import print_json
from synapse.frontends.cli.renderer import show_run
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.app import Synapse

DONE_EXIT_CODE = 100


@dataclass(frozen=True)
class RunOptions:
    """The flags that apply to each request."""

    model: str | None = None
    fresh: bool = False
    plan: bool = False
    dry_run: bool = False
    host: str | None = None
    as_json: bool = False
    as_events: bool = False
    done_exit_code: bool = False

    def request(self, text: str, session: str, piped: str = "") -> RunRequest:
        """Build the request for some text."""
        strategy = "plan" if self.plan else "loop"
        return RunRequest(
            text, session_id=session, context=piped, fresh=self.fresh, model=self.model, strategy=strategy
        )

    async def submit(
        self,
        synapse: Synapse,
        run: RunRequest,
        steering: Steering | None = None,
        area: LiveArea | None = None,
    ) -> Result | None:
        """Run a request and show it. A chat gives its `steering`. A dry run has no result."""
        if self.dry_run:
            await _describe(synapse, run, self.as_json or self.as_events)
            return None
        if self.host and self.host != synapse.settings.host:
            from synapse.frontends.cli.runs import show_remote_run

            return await show_remote_run(
                synapse, run, self.host, as_json=self.as_json, as_events=self.as_events
            )
        return await show_run(
            synapse,
            run,
            as_json=self.as_json,
            as_events=self.as_events,
            steering=steering or Steering(),
            area=area,
            chat=steering is not None,
        )


async def _describe(synapse: Synapse, run: RunRequest, as_json: bool) -> None:
    route = synapse.models.route(run.request, run.model)
    match = await synapse.match(run)
    match = match if match and match.trusted else None
    if as_json:
        found = {"function": match and match.version.name, "arguments": match and match.arguments}
        print_json({**vars(route), **found})
        return
    print(f"type: {route.type}\nconfidence: {route.confidence:.2f}")
    print(f"model: {route.model or 'none'}\nprovider: {route.provider or 'none'}")
    print(
        f"function: {f'{show_call(match.version.name, match.arguments)}, {match.how}' if match else 'none'}"
    )
    if route.note:
        note(route.note)
