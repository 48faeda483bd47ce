import time

import pytest
import sqlalchemy as sa

from synapse import Synapse
from synapse.server.webhooks import WebhookOutbox, payload
from synapse.store.tables.server import notices
from tests.fakes.sites import Reply, Site

HOOK = "/api/webhooks/1/token"


async def send(url, text="Hello"):
    """Tries a message once, and returns when it is next due."""
    async with Synapse([], builtins=False) as synapse:
        outbox = WebhookOutbox(synapse)
        await synapse.db.write(lambda connection: outbox.add(connection, text, None, url=url))
        await outbox.send_due()
        [row] = await synapse.db.rows(sa.select(notices))
        return row.due_at


@pytest.mark.parametrize("suffix", ["", "/slack"])
async def test_discord_is_asked_to_confirm_a_message_that_fits_and_pings_nobody(workspace, suffix):
    with Site({HOOK: {"id": "2"}}) as site:
        assert await send(f"{site.url}{HOOK}{suffix}?thread_id=3", "@everyone " * 500) is None
    [request] = site.requests
    assert (request.path, request.query) == (HOOK, {"thread_id": ["3"], "wait": ["true"]})
    assert len(request.json["content"]) <= 2000 and request.json["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize(("asked", "seconds"), [("1337", 1337), ("9" * 30, 3600), ("soon", 1)])
async def test_a_rate_limit_is_waited_out(workspace, asked, seconds):
    with Site({HOOK: Reply({}, 429, {"Retry-After": asked})}) as site:
        before = time.time()
        assert before + seconds <= await send(site.url + HOOK) <= time.time() + seconds


def test_webhook_text_stays_text_and_within_limits():
    text = "<!channel> @everyone & ```" + "🙂" * 3000
    slack = payload("https://hooks.slack.com/services/T/B/x", "auto", text, {"a": 1})
    assert list(slack) == ["text"] and slack["text"].startswith("&lt;!channel&gt; @everyone &amp;")
    discord = payload("https://discord.com/api/webhooks/1/x", "auto", text, None)
    assert discord["allowed_mentions"] == {"parse": []}
    assert len(discord["content"].encode("utf-16-le")) <= 4000 and discord["content"].endswith("```")
