from synapse.apps.runtime import create_runtime
from synapse.core import LOCAL, Caller, RunRequest
from tests.fakes.model import call

SEVERANCE = 371980


async def remove(media, decide=lambda: True, **arguments):
    """Call the tool, and return the approval that it asked for with its outcome."""
    asked = []

    def approve(approval):
        asked.append(approval)
        return decide()

    outcome = await media.runner.call(RunRequest("remove"), "remove_title", arguments, approve=approve)
    return asked[0], outcome


async def test_the_approval_is_destructive_and_names_the_files_and_their_size(sonarr, media):
    sonarr.download(SEVERANCE, 1, [1, 2])
    approval, _ = await remove(media, lambda: False, title="Severance", delete_files=True)
    assert (approval.effect, approval.role, sonarr.writes) == ("destructive", "admin", [])
    assert approval.reason.splitlines() == [
        "It removes Severance (2022) from Sonarr, and deletes the folder /media/Severance (2022) "
        "with 2 files, 4.0 GB, and anything else in it.",
        "- Severance S01E01 1080p.mkv (2.0 GB)",
        "- Severance S01E02 1080p.mkv (2.0 GB)",
    ]


async def test_by_default_a_title_is_only_unmonitored(radarr, media):
    radarr.download(841)
    await remove(media, title="Dune")
    assert (radarr.library[0]["monitored"], radarr.library[0]["hasFile"]) == (False, True)


async def test_deleting_a_season_leaves_the_others(sonarr, media):
    sonarr.download(SEVERANCE)
    await remove(media, title="Severance", seasons=[2], delete_files=True)
    states = {(part["seasonNumber"], part["hasFile"], part["monitored"]) for part in sonarr.parts(SEVERANCE)}
    assert states == {(1, True, True), (2, False, False), (3, True, True)}


async def test_a_similar_title_is_not_taken_for_the_one_named(radarr, media):
    radarr.download(693134)
    assert (
        await media.use("remove_title", title="Dune", delete_files=True)
    ).error == "Dune is not in Radarr."


async def test_a_moderator_cannot_remove(radarr, media):
    assert (await media.use("remove_title", Caller("mod", "moderator"), title="Dune")).status == "denied"


async def test_files_that_arrive_while_the_approval_waits_are_not_deleted(sonarr, model, media):
    sonarr.download(SEVERANCE, 1)
    model.script(call("remove_title", title="Severance", delete_files=True), "I could not.")
    async with create_runtime(media) as runtime:
        waiting = await runtime.ask(RunRequest("get rid of Severance"))
        [approval] = await runtime.approvals.pending()
        sonarr.download(SEVERANCE, 2)
        await runtime.approvals.decide(approval.id, True, LOCAL)
        await runtime.wait(waiting.run_id)
    assert "have changed since the approval" in model.last_message
    assert sonarr.writes == []
