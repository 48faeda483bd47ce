"""Media requests, reported problems, people's preferences, the watchdog's state and the outbox."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: `revision` counts changes, and `shown` is the last one that the card in Discord, `message_id`, displays.
requests = sa.Table(
    "media_requests",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("media_id", sa.BigInteger, nullable=False),
    sa.Column("title", SafeText, nullable=False),
    sa.Column("year", sa.Integer),
    sa.Column("overview", SafeText, nullable=False),
    sa.Column("poster", SafeText),
    sa.Column("seasons", sa.JSON, nullable=False),
    sa.Column("delivered", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("decided_by", SafeText),
    sa.Column("quality_profile", SafeText),
    sa.Column("root_folder", SafeText),
    sa.Column("choices", sa.JSON, nullable=False),
    sa.Column("trouble", SafeText),
    sa.Column("due_at", sa.Double),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("shown", sa.Integer, nullable=False),
    sa.Column("message_id", sa.Text),
    sa.Column("instance", sa.Text, nullable=False, server_default=""),
    sa.Column("totals", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("detail", SafeText),
    sa.Column("tracked", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("history_from", sa.BigInteger),
    sa.Column("failure", SafeText),
    sa.Index(None, "kind", "media_id"),
)

#: Everyone who wants a request. It is `charged` to the quota of the one who made it.
requesters = sa.Table(
    "media_requesters",
    metadata,
    sa.Column("request_id", Serial, sa.ForeignKey("media_requests.id"), primary_key=True),
    sa.Column("caller", SafeText, primary_key=True, index=True),
    sa.Column("name", SafeText, nullable=False),
    sa.Column("charged", sa.Boolean, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)

#: A report of a bad file. `reporters` has names by caller id. The last three columns are as for a request.
problems = sa.Table(
    "media_problems",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("media_id", sa.BigInteger, nullable=False),
    sa.Column("instance", sa.Text, nullable=False),
    sa.Column("title", SafeText, nullable=False),
    sa.Column("year", sa.Integer),
    sa.Column("label", SafeText, nullable=False),
    sa.Column("complaints", sa.JSON, nullable=False),
    sa.Column("reporters", sa.JSON, nullable=False),
    sa.Column("part_ids", sa.JSON, nullable=False),
    sa.Column("file_id", sa.BigInteger, nullable=False),
    sa.Column("file", SafeText, nullable=False),
    sa.Column("grab_id", sa.BigInteger),
    sa.Column("release", SafeText),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("decided_by", SafeText),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("shown", sa.Integer, nullable=False),
    sa.Column("message_id", sa.Text),
)

#: `roles` are the names and ids of a person's Discord roles when they last used the bot.
people = sa.Table(
    "media_people",
    metadata,
    sa.Column("caller", SafeText, primary_key=True),
    sa.Column("roles", sa.JSON, nullable=False),
    sa.Column("delivery", sa.Text),
)

#: When each title was last recommended to each person.
suggestions = sa.Table(
    "media_suggestions",
    metadata,
    sa.Column("caller", SafeText, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
)

#: A rating has a `score` out of 10; a preference has a `feeling`.
tastes = sa.Table(
    "media_tastes",
    metadata,
    sa.Column("caller", SafeText, primary_key=True),
    sa.Column("key", SafeText, primary_key=True),
    sa.Column("subject", SafeText, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("feeling", sa.Text),
    sa.Column("genres", sa.JSON, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)

watch = sa.Table(
    "media_watch",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

#: The outbox. `sent` is for Discord and `forwarded` for the webhook. A row is kept so that its key stays used.
announcements = sa.Table(
    "media_announcements",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("key", SafeText, nullable=False, unique=True),
    sa.Column("audience", sa.Text, nullable=False),
    sa.Column("text", SafeText, nullable=False),
    sa.Column("mentions", sa.JSON, nullable=False),
    sa.Column("poster", SafeText),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("sent", sa.Boolean, nullable=False, index=True),
    sa.Column("forwarded", sa.Boolean, nullable=False, server_default=sa.true()),
)

whitelist = sa.Table(
    "discord_whitelist",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("added_by", SafeText, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)
