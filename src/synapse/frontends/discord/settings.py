"""The bot's settings."""

from __future__ import annotations

from synapse.core import Role
from synapse.settings.sections import Section, setting


class DiscordSettings(Section):
    """Discord"""

    token: str | None = setting("DISCORD_TOKEN", secret=True, doc="The bot's token.")
    requester_role: str = setting(
        "DISCORD_REQUESTER_ROLE",
        default="synapse requester",
        doc="The role that may search, rate and request.",
    )
    moderator_role: str = setting(
        "DISCORD_MODERATOR_ROLE", default="synapse moderator", doc="The role that may also approve and add."
    )
    admin_role: str = setting(
        "DISCORD_ADMIN_ROLE",
        default="synapse admin",
        doc="The role that also has /remove, !whitelist and !flagged.",
    )
    approval_channel: int | None = setting(
        "DISCORD_APPROVAL_CHANNEL_ID", minimum=1, doc="Where moderators see requests, problems and failures."
    )
    audit_channel: int | None = setting(
        "DISCORD_AUDIT_LOG_CHANNEL_ID", minimum=1, doc="Where alerts, writes, decisions and refusals go."
    )
    public_channel: int | None = setting(
        "DISCORD_PUBLIC_CHANNEL_ID", minimum=1, doc="Where approvals, arrivals and failures are announced."
    )
    guild: int | None = setting(
        "DISCORD_GUILD_ID", minimum=1, doc="The server whose roles count. Unset: that of the channels."
    )
    tools: tuple[str, ...] = setting(
        "DISCORD_TOOLS", default=(), doc="Cartridges or tool globs to offer beside the media tools."
    )
    rate_limit: int = setting(
        "DISCORD_RATE_LIMIT",
        default=30,
        minimum=0,
        doc="Messages and presses a minute that the bot takes from each user below moderator. 0: no limit.",
    )
    api_url: str | None = setting(
        "DISCORD_API_BASE_URL", doc="A proxy for Discord's REST API, such as http://proxy/api/v10."
    )

    @property
    def roles(self) -> dict[Role, str]:
        """Discord's name for each role, the highest first."""
        return {"admin": self.admin_role, "moderator": self.moderator_role, "requester": self.requester_role}

    @property
    def channels(self) -> dict[str, int | None]:
        """Each channel's id, by the name of its setting."""
        return {
            "DISCORD_APPROVAL_CHANNEL_ID": self.approval_channel,
            "DISCORD_AUDIT_LOG_CHANNEL_ID": self.audit_channel,
            "DISCORD_PUBLIC_CHANNEL_ID": self.public_channel,
        }


def same_role(name: str, configured: str) -> bool:
    """Compare role names, ignoring case, extra spaces and a leading @."""
    return name.casefold().lstrip("@").split() == configured.casefold().lstrip("@").split()
