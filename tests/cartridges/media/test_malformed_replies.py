"""Replies in which one field is missing or has the wrong type."""

import copy
import random

from synapse.core import Caller

ANN = Caller("ann")
NONSENSE = [None, "x", -1, 1e30, [], [None], ["x"], {}, {"x": 1}, True]
TOOLS = [
    ("my_requests", {}),
    ("find_title", {"title": "Severance"}),
    ("find_title", {"title": "Arrival"}),
    ("request_series", {"title": "Severance", "seasons": [1]}),
    ("request_movie", {"title": "Arrival"}),
    ("report_problem", {"title": "Severance", "problem": "audio", "season": 1, "episode": 1}),
    ("media_downloads", {}),
]


def spoil(value, draws):
    """Replace one value at a random depth, or leave it out."""
    if not isinstance(value, dict | list) or not value or draws.random() < 0.05:
        return draws.choice(NONSENSE)
    key = draws.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value, dict) and draws.random() < 0.15:
        del value[key]
    else:
        value[key] = spoil(value[key], draws)
    return value


async def test_no_malformed_reply_gives_a_python_error_or_loses_a_request(radarr, sonarr, media, caplog):
    await media.value("request_movie", title="Arrival")
    await media.value("request_series", title="Severance", seasons=[1])
    sonarr.download(371980, 1, [1])
    sonarr.fail(sonarr.grab(371980, 1, [2]))
    sonarr.grab(371980, 1, [3])
    radarr.grab(329865)
    draws, errors = random.Random(1), set()
    radarr.alter = sonarr.alter = lambda reply: (
        spoil(copy.deepcopy(reply), draws) if draws.random() < 0.4 else reply
    )
    for tool, arguments in TOOLS * 12:
        outcome = await media.use(tool, ANN, **arguments)
        if not outcome.ok and outcome.status not in ("unavailable", "invalid"):
            errors.add((tool, outcome.status, outcome.error))
    radarr.alter = sonarr.alter = None
    assert errors == set()
    assert [request["state"] for request in await media.value("my_requests")] == [
        "partly available",
        "downloading",
    ]


async def test_a_season_number_that_is_no_number_is_the_services_fault(sonarr, media):
    sonarr.alter = lambda reply: [{**each, "seasons": [{"seasonNumber": ["x"]}]} for each in reply]
    assert (await media.use("find_title", ANN, title="Severance")).status == "unavailable"
