from synapse import Synapse
from synapse.core import RunRequest
from synapse.runs.search import search_runs
from synapse.runs.sessions import end_run
from synapse.store.tables.runs import runs


async def by_model(synapse):
    return [run.request for run in await search_runs(synapse.db, "", "", 10, None, source="model")]


async def test_a_run_that_failed_for_want_of_a_model_is_not_listed_as_a_models():
    async with Synapse([], builtins=False) as synapse:
        assert (await synapse.ask("write a poem")).status == "error"
        assert await by_model(synapse) == []


async def test_a_run_that_was_cancelled_after_a_model_call_is_listed_as_a_models(either_database):
    async with Synapse([], builtins=False) as synapse:
        synapse.sessions.begin(run := RunRequest("write a poem"), run.request, turn=True)
        await synapse.writer.flush()

        def cancel(connection):
            connection.execute(runs.update().values(model_calls=1))
            end_run(connection, run.id, "incomplete", "Cancelled by ann.")

        await synapse.db.write(cancel)
        assert await by_model(synapse) == ["write a poem"]
