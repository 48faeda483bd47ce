import threading

from synapse.core import LOCAL
from synapse.store.tables.server import approvals as table
from tests.fakes.discord import ADMIN, ANN, APPROVALS, AUDIT, BOB, MOD, PUBLIC, controls
from tests.fakes.runtimes import until

GREEN = 0x2ECC71


def fields(card):
    return {field["name"]: field["value"] for field in card["embeds"][0]["fields"]}


async def answered(interaction, words):
    """The interaction's own message, once it has the words."""
    await until(
        lambda: interaction["followups"] or words in interaction.get("message", {}).get("content", "")
    )
    assert not interaction["followups"]
    return interaction["message"]


async def requested(discord, person=ANN, title="Arrival"):
    """Files a request with the slash command, and returns its card."""
    before = len(discord.sent(APPROVALS))
    await answered(discord.command(person, "request", title=title), "Requested")
    return (await until(lambda: discord.sent(APPROVALS)[before:]))[0]


async def test_a_slow_approval_is_acknowledged_first_and_two_presses_add_once(
    discord, radarr, model, running
):
    async with running():
        card = await requested(discord)
        await answered(discord.command(BOB, "request", title="arrival", year=2016), "already requested")
        await until(lambda: fields(card)["Requested by"] == f"<@{ANN}>, <@{BOB}>")
        radarr.gate, shown = threading.Event(), dict(card)
        presses = [discord.press(person, shown, "Approve") for person in (MOD, ADMIN)]
        await until(lambda: all(press["acknowledged"] for press in presses))
        [told] = await until(lambda: [words for press in presses for words in press["followups"]])
        assert "already approved" in told and radarr.writes == []
        radarr.gate.set()
        [announcement] = await until(lambda: discord.sent(PUBLIC))
        await until(lambda: "added to Radarr" in fields(card)["Status"])
        await answered(discord.command(BOB, "requests"), "Arrival (2016): approved, on its way")
    assert announcement["pings"] == [ANN, BOB]
    assert (len(radarr.writes), card["components"], card["embeds"][0]["color"]) == (1, [], GREEN)
    assert model.requests == []


async def test_a_requester_who_presses_approve_gets_nothing_and_a_denial_is_told(discord, radarr, running):
    async with running():
        card = await requested(discord)
        press = discord.press(ANN, card, "Approve")
        assert await until(lambda: press["followups"]) == ['That needs the "synapse moderator" role.']
        await until(lambda: 'Refused: approve(request="1")' in discord.text(AUDIT))
        discord.say(ADMIN, admins := discord.direct(ADMIN), "!flagged")
        assert f"<@{ANN}> (requester): approve" in await until(lambda: discord.text(admins))

        discord.press(MOD, card, "Deny")
        assert (
            await until(lambda: discord.text(discord.direct(ANN)))
            == "Your request for Arrival (2016) was denied."
        )
        await until(lambda: fields(card)["Status"] == f"Denied by <@{MOD}>.")
        await until(lambda: f"denied by <@{MOD}>" in discord.text(AUDIT))

        discord.closed.add(discord.direct(BOB))
        discord.press(MOD, await requested(discord, BOB, "Alien"), "Deny")
        assert (await until(lambda: discord.sent(PUBLIC)))[0]["pings"] == [BOB]
    assert radarr.writes == [] and card["components"] == []
    assert not [message for message in discord.sent(AUDIT) if message["pings"]]


async def test_radarr_being_down_at_approval_loses_no_request(discord, radarr, running, monkeypatch):
    monkeypatch.setattr("synapse.apps.media.processor._OUTAGE_RETRY_SECONDS", 0.1)
    async with running():
        card = await requested(discord)
        radarr.stop()
        discord.press(MOD, card, "Approve")
        await until(lambda: "Radarr cannot be reached" in fields(card)["Status"])
        assert list(controls(card)) == ["Give up"] and discord.sent(PUBLIC) == []
    async with running():
        radarr.start()
        await until(lambda: "on its way" in discord.text(PUBLIC) and card["components"] == [])
    assert len(radarr.writes) == 1


async def test_an_ambiguous_title_and_several_profiles_get_menus(discord, radarr, sonarr, running):
    radarr.profiles.append({"id": 5, "name": "Ultra-HD"})
    radarr.folders.append({"id": 2, "path": "/kids"})
    async with running():
        menu = await answered(discord.command(ANN, "request", title="Dune"), "Which one?")
        stranger = discord.press(BOB, menu, "Choose a title", "Dune (2021)")
        assert "somebody else's" in (await until(lambda: stranger["followups"]))[0]
        await answered(discord.press(ANN, menu, "Choose a title", "Dune (1984)"), "Requested Dune (1984)")
        [card] = await until(lambda: discord.sent(APPROVALS))
        discord.press(MOD, card, "Approve")
        for prompt, choice in (("Choose a quality profile", "Ultra-HD"), ("Choose a root folder", "/kids")):
            await until(lambda prompt=prompt: next(iter(controls(card)), None) == prompt)
            discord.press(MOD, card, prompt, choice)
        await until(lambda: discord.sent(PUBLIC))
        link = "https://www.themoviedb.org/movie/679-aliens"
        await answered(discord.command(ANN, "request", title=link), "Requested Aliens")
        missing = discord.command(ANN, "request", title="no such film")
        assert await until(lambda: missing["followups"]) == ["Nothing called no such film was found."]
    assert (
        radarr.library[0].items() >= {"tmdbId": 841, "qualityProfileId": 5, "rootFolderPath": "/kids"}.items()
    )


async def test_41_seasons_are_paged_and_ticks_on_each_page_are_kept(discord, sonarr, running):
    async with running():
        menu = await answered(discord.command(ANN, "request", title="Survivor"), "which seasons?")
        await answered(discord.press(ANN, menu, "Seasons 1–25", "Season 2", "Season 3"), "So far: 2–3.")
        discord.press(ANN, menu, "Later")
        await until(lambda: "Seasons 26–41" in controls(menu))
        await answered(discord.press(ANN, menu, "Seasons 26–41", "Season 41"), "So far: 2–3, 41.")
        await answered(discord.press(ANN, menu, "Request these"), "Requested")
        [card] = await until(lambda: discord.sent(APPROVALS))
        discord.press(MOD, card, "Approve")
        await until(lambda: discord.sent(PUBLIC))
    assert [s["seasonNumber"] for s in sonarr.library[0]["seasons"] if s["monitored"]] == [2, 3, 41]


async def test_a_card_outlasts_a_closed_channel_and_a_title_stays_text(discord, radarr, running, caplog):
    discord.closed.add(APPROVALS)
    async with running():
        await answered(discord.command(ANN, "request", title="everyone look"), "Requested")
        await until(lambda: "Cannot post to the approval channel" in caplog.text)
        discord.closed.clear()
        [card] = await until(lambda: discord.sent(APPROVALS))
        discord.press(MOD, card, "Approve")
        [announcement] = await until(lambda: discord.sent(PUBLIC))
    assert announcement["pings"] == [ANN]
    assert "@\u200beveryone \\*\\*Look\\*\\*" in announcement["content"]


async def test_a_card_follows_a_decision_made_elsewhere_and_an_expiry(discord, radarr, running):
    async with running() as bot:
        first, second = await requested(discord), await requested(discord, BOB, "Alien")
        approvals, shown = bot.runtime.approvals, dict(second)

        async def both():
            return (await approvals.pending())[1:] and await approvals.pending()

        filed = {approval.arguments["title"]: approval for approval in await until(both)}
        await approvals.decide(filed["Arrival"].id, True, LOCAL)
        await until(lambda: fields(first)["Status"] == "Approved by local, and added to Radarr.")
        await bot.runtime.synapse.db.execute(table.update().values(expires_at=0))
        assert "expired" in await until(lambda: discord.text(discord.direct(BOB)))
        late = discord.press(MOD, shown, "Approve")
        assert await until(lambda: late["followups"]) == ["Request #2 is already expired."]
    assert len(radarr.writes) == 1
