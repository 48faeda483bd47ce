from tests.apps.media.simulation import ENV, Simulation


async def test_every_state_ends_true_and_each_notice_is_sent_once(plex, radarr, sonarr, monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    counts = await Simulation(plex, radarr, sonarr, count=70, seed=1).run()
    assert counts["requests"] >= 70
    assert min(counts[name] for name in ("outages", "failed downloads", "deletions")) > 0
    assert counts["restarts"] > 1
    assert {"ready", "failed", "denied"} <= counts["notices"].keys()
