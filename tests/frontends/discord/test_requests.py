import threading

import pytest

from synapse.core import LOCAL
from synapse.store.tables.media import requests
from synapse.store.tables.server import approvals as table
from tests.fakes.discord import (
    ADMIN,
    ANN,
    APPROVALS,
    AUDIT,
    BOB,
    GENERAL,
    MOD,
    MODERATOR_ROLE,
    PUBLIC,
    controls,
)
from tests.fakes.runtimes import until

GREEN = 0x2ECC71


def fields(card):
    return {field["name"]: field["value"] for field in card["embeds"][0]["fields"]}


async def answered(interaction, words):
    """Return the interaction's own message, once it has the words."""
    await until(
        lambda: interaction["followups"] or words in interaction.get("message", {}).get("content", "")
    )
    assert not interaction["followups"]
    return interaction["message"]


async def confirmed(discord, person, words, **options):
    """Use /request for a title with one match, and press Request."""
    preview = await answered(discord.command(person, "request", **options), "Request ")
    return await answered(discord.press(person, preview, "Request"), words)


@pytest.fixture
def watchdog(monkeypatch):
    monkeypatch.setenv("SYNAPSE_WATCHDOG_SECONDS", "0.5")


async def requested(discord, person=ANN, title="Arrival"):
    """File a request with the slash command, and return its card."""
    before = len(discord.sent(APPROVALS))
    await confirmed(discord, person, "Requested", title=title)
    return (await until(lambda: discord.sent(APPROVALS)[before:]))[0]


async def test_a_slow_approval_is_acknowledged_first_and_two_presses_add_once(
    discord, radarr, model, running
):
    async with running():
        card = await requested(discord)
        await confirmed(discord, BOB, "already requested", title="arrival", year=2016)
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
    monkeypatch.setattr("synapse.cartridges.media.fulfilment._OUTAGE_RETRY_SECONDS", 0.1)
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
        await answered(discord.press(ANN, menu, "Choose a title", "Dune (1984)"), "Request Dune (1984)?")
        await answered(discord.press(ANN, menu, "Request"), "Requested Dune (1984)")
        [card] = await until(lambda: discord.sent(APPROVALS))
        discord.press(MOD, card, "Approve")
        for prompt, choice in (("Choose a quality profile", "Ultra-HD"), ("Choose a root folder", "/kids")):
            await until(lambda prompt=prompt: next(iter(controls(card)), None) == prompt)
            discord.press(MOD, card, prompt, choice)
        await until(lambda: discord.sent(PUBLIC))
        link = "https://www.themoviedb.org/movie/679-aliens"
        await confirmed(discord, ANN, "Requested Aliens", title=link)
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
        await confirmed(discord, ANN, "Requested", title="everyone look")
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


async def test_a_single_match_is_shown_before_it_is_filed(discord, radarr, running):
    async with running() as bot:
        preview = await answered(discord.command(ANN, "request", title="Arrival"), "Request Arrival (2016)?")
        assert await bot.runtime.synapse.db.rows(requests.select()) == []
    assert preview["embeds"][0]["thumbnail"]["url"] == "https://posters.example/329865.jpg"


async def test_menus_say_what_is_already_here(discord, plex, radarr, sonarr, running):
    radarr.download(841)
    sonarr.download(371980, 1)
    sonarr.download(371980, 2, [1])
    plex.scan(radarr, sonarr)
    async with running():
        titles = await answered(discord.command(ANN, "request", title="Dune"), "Which one?")
        seasons = await answered(discord.command(ANN, "request", title="Severance"), "which seasons?")
    shown = [(embed["title"], embed["description"], "thumbnail" in embed) for embed in titles["embeds"]]
    assert shown[:2] == [("Dune (2021)", "Not here.", True), ("Dune (1984)", "Ready to watch.", True)]
    assert [option["description"] for option in controls(seasons)["Seasons 1–3"]["options"]] == [
        "Complete",
        "Partial: 1 of 3 episodes here, 2 missing",
        "Absent",
    ]


async def test_a_moderators_request_is_added_at_once_to_the_instance_they_choose(
    discord, radarr, radarr_4k, running
):
    async with running():
        preview = await answered(discord.command(MOD, "request", title="Arrival"), "Request ")
        await answered(discord.press(MOD, preview, "4K version"), "Request Arrival (2016) in 4K?")
        await answered(discord.press(MOD, preview, "Request"), "Added Arrival (2016) in 4K")
    assert (len(radarr_4k.library), radarr.library, discord.sent(APPROVALS)) == (1, [], [])


async def test_a_discord_role_can_be_approved_automatically(discord, radarr, running, monkeypatch):
    monkeypatch.setenv("SYNAPSE_REQUEST_AUTO_APPROVE", "role:family")
    discord.roles[family := str(int(MODERATOR_ROLE) + 10)] = "Family"
    discord.members[ANN].append(family)
    async with running():
        await confirmed(discord, ANN, "Added Arrival", title="Arrival")
        await confirmed(discord, BOB, "A moderator will decide", title="Alien")


async def test_a_denial_carries_its_reason_to_where_the_requester_chose(discord, radarr, running):
    async with running():
        await answered(discord.command(ANN, "notify", by="channel"), "announcements channel")
        card = await requested(discord)
        press = discord.press(MOD, card, "Deny with a reason")
        await until(lambda: press.get("dialog"))
        discord.submit(MOD, press, "Too sad")
        [notice] = await until(lambda: discord.sent(PUBLIC))
        await until(lambda: fields(card)["Status"] == f"Denied by <@{MOD}>. Too sad")
    assert notice["content"] == f"Your request for Arrival (2016) was denied. The reason: Too sad. <@{ANN}>"


async def test_a_failed_download_reaches_the_moderators_who_can_search_again(
    discord, radarr, watchdog, running
):
    async with running():
        discord.press(MOD, card := await requested(discord), "Approve")
        await until(lambda: discord.sent(PUBLIC))
        radarr.fail(radarr.grab(329865))
        await until(lambda: "Search again" in controls(card) and "failed" in discord.text(APPROVALS))
        discord.press(MOD, card, "Search again")
        await until(lambda: card["components"] == [] and len(radarr.searched) == 2)
        await until(lambda: "failed: Aborted" in discord.text(PUBLIC))


async def test_one_button_blocks_a_reported_release_and_searches_again(discord, radarr, running):
    radarr.download(329865)
    async with running():
        await answered(discord.command(ANN, "problem", title="Arrival", what="audio"), "Reported")
        [card] = await until(lambda: discord.sent(APPROVALS))
        assert "deletes Arrival 1080p.mkv (2.0 GB)" in fields(card)["Status"]
        press = discord.press(ANN, card, "Block and search again")
        assert "moderator" in (await until(lambda: press["followups"]))[0]
        discord.press(MOD, card, "Block and search again")
        await until(lambda: card["components"] == [])
    assert (radarr.blocklist, radarr.searched) == (["Arrival.1080p-nzo_1"], [1])


async def test_remove_names_the_files_and_waits_for_an_admin(discord, radarr, running):
    radarr.download(329865)
    async with running():
        refused = discord.command(MOD, "remove", title="Arrival", delete_files=True)
        assert "admin" in (await until(lambda: refused["followups"]))[0]
        discord.command(ADMIN, "remove", title="Arrival", delete_files=True)
        [question] = await until(lambda: [m for m in discord.sent(GENERAL) if m["components"]])
        assert "Arrival 1080p.mkv (2.0 GB)" in question["content"]
        assert radarr.library
        discord.press(ADMIN, question, "Confirm")
        await until(lambda: "Removed Arrival (2016) from Radarr" in discord.text(GENERAL))
    assert radarr.library == []


async def test_too_many_seasons_for_the_quota_leave_the_menu_to_choose_fewer(
    discord, sonarr, running, monkeypatch
):
    monkeypatch.setenv("SYNAPSE_REQUEST_QUOTA", "2")
    async with running():
        menu = await answered(discord.command(ANN, "request", title="Severance"), "which seasons?")
        menu = await answered(discord.press(ANN, menu, "All seasons"), "Ask for fewer.")
        assert "Request these" in controls(menu)
