"""Everyday wording reaches the ready-made functions through their hints."""

from synapse import Settings, Synapse
from synapse.core import RunRequest

EVERYDAY = {
    "what OS is this?": "system_info",
    "is there enough room left on the drive?": "disk_usage",
    "is anything downloading right now": "whats_downloading",
    "what's downloading at the moment?": "whats_downloading",
    "do we have Alien?": "find_in_plex",
    "is The Third Man in the library?": "find_in_plex",
    "is anyone watching anything?": "whos_watching",
    "what's new on plex?": "new_on_plex",
    "are any alerts firing?": "firing_alerts",
    "stop downloading Alien": None,
    "why is nothing downloading?": None,
    "what OS should I install?": None,
}


async def test_everyday_wording_binds_and_look_alikes_do_not(model):
    # Matching calls no service, so any address will do.
    services = {f"{name}_BASE_URL": model.url for name in ("PLEX", "RADARR", "SABNZBD")}
    keys = dict.fromkeys(("PLEX_TOKEN", "RADARR_API_KEY", "SABNZBD_API_KEY"), "not-a-real-key")
    async with Synapse(settings=Settings({**services, **keys, "PROMETHEUS_URL": model.url})) as synapse:
        matches = {request: await synapse.match(RunRequest(request)) for request in EVERYDAY}
    assert {request: match and match.version.name for request, match in matches.items()} == EVERYDAY
