"""Where the media services are, and the rules for requests and the watchdog."""

from __future__ import annotations

from synapse.settings.sections import Section, setting


class MediaSettings(Section):
    """Media"""

    plex_url: str | None = setting("PLEX_BASE_URL", doc="Such as http://localhost:32400.")
    plex_key: str | None = setting("PLEX_TOKEN", secret=True, doc="The server owner's X-Plex-Token.")
    radarr_url: str | None = setting(
        "RADARR_BASE_URL",
        doc="Such as http://localhost:7878, with any URL base. For a second one: RADARR_4K_BASE_URL.",
    )
    radarr_key: str | None = setting("RADARR_API_KEY", secret=True, doc="From Settings, General.")
    radarr_profile: str | None = setting(
        "RADARR_QUALITY_PROFILE", doc="A name or id. Unset: the only one, or a moderator's choice."
    )
    radarr_folder: str | None = setting(
        "RADARR_ROOT_FOLDER", doc="A path or id. Unset: the only one, or a moderator's choice."
    )
    sonarr_url: str | None = setting(
        "SONARR_BASE_URL", doc="Such as http://localhost:8989, with any URL base."
    )
    sonarr_key: str | None = setting("SONARR_API_KEY", secret=True, doc="From Settings, General.")
    sonarr_profile: str | None = setting("SONARR_QUALITY_PROFILE", doc="As for Radarr.")
    sonarr_folder: str | None = setting("SONARR_ROOT_FOLDER", doc="As for Radarr.")
    sonarr_language: str | None = setting(
        "SONARR_LANGUAGE_PROFILE", doc="A name or id, for Sonarr v3 only. Unset: the first."
    )
    sabnzbd_url: str | None = setting("SABNZBD_BASE_URL", doc="Such as http://localhost:8080.")
    sabnzbd_key: str | None = setting(
        "SABNZBD_API_KEY", secret=True, doc="The API key, not the NZB key, from Config, General."
    )
    quota: int = setting(
        "SYNAPSE_REQUEST_QUOTA",
        default=10,
        minimum=0,
        doc="Films and seasons that a requester may ask for in one period. 0: no limit.",
    )
    quota_days: float = setting(
        "SYNAPSE_REQUEST_QUOTA_DAYS", default=7, minimum=0.001, maximum=3660, doc="The length of that period."
    )
    quotas: tuple[str, ...] = setting(
        "SYNAPSE_REQUEST_QUOTAS", default=(), doc="Exceptions for users and roles, such as ann=0,role:kids=3."
    )
    auto_approve: tuple[str, ...] = setting(
        "SYNAPSE_REQUEST_AUTO_APPROVE",
        default=(),
        doc="Users and roles whose requests need no moderator, such as ann,role:family.",
    )
    watchdog_seconds: float = setting(
        "SYNAPSE_WATCHDOG_SECONDS",
        default=60,
        minimum=0,
        doc="How often the services and the requests are checked. 0: never.",
    )
    transcodes: int = setting(
        "SYNAPSE_WATCHDOG_TRANSCODES",
        default=1,
        minimum=0,
        doc="Report transcodes once there are this many. 0: never.",
    )
    max_streams: int = setting(
        "SYNAPSE_WATCHDOG_MAX_STREAMS", default=5, minimum=0, doc="Report more streams than this. 0: never."
    )
