"""Which functions are found for a request, and how the rankers are trained and rolled out."""

import numpy as np
import pytest

from synapse import Settings, Synapse
from synapse.errors import NotFound
from synapse.reuse.ranking.features import FEATURES, pagerank
from synapse.reuse.ranking.rollout import Rankers
from synapse.reuse.ranking.scorers import Hybrid, LambdaMart, Linear, Query, ndcg
from synapse.store.tables.functions import rankings
from tests.fakes.embeddings import EmbeddingServer
from tests.fakes.model import call
from tests.fakes.sites import Reply

ABOUT = {
    "disk_usage": "How full a filesystem is.",
    "certificate_expiry": "When a TLS certificate expires.",
    "queue_depth": "How many jobs wait in the queue.",
    "uptime": "How long the machine has been running.",
}


def file(name, about, body='"ok"'):
    return {name: f'def {name}() -> str:\n    """{about}"""\n    return {body}\n'}


async def stock(app):
    for name, about in ABOUT.items():
        await app.functions.import_files(file(name, about))
    return app.functions


def logged(count, seed, by):
    """Queries whose candidates look much alike, and whose answer is the one that is highest in `by`."""
    tables = np.random.default_rng(seed).random((count, 8, len(FEATURES)), np.float32)
    tables[:, :, :2] = 0.9 + tables[:, :, :2] / 10
    return [Query(table, int(by(table).argmax())) for table in tables]


def overlap(table):
    return table[:, FEATURES.index("token_overlap")]


def hybrid(table):
    return Hybrid().contributions(table).sum(axis=1)


async def log(app, count, seed, by=overlap):
    rows = [
        {"run_id": f"{seed} {number}", "features": query.features.tobytes(), "chosen": query.chosen}
        for number, query in enumerate(logged(count, seed, by))
    ]
    await app.db.execute(rankings.insert(), rows)
    return await app.functions.train()


@pytest.fixture
def encoder(workspace, monkeypatch):
    monkeypatch.delenv("SYNAPSE_EMBEDDER")


@pytest.mark.parametrize("ranker", ["hybrid", "linear"])
async def test_a_function_is_found_by_meaning_and_its_score_is_explained(encoder, app, ranker):
    found = await (await stock(app)).search("am I out of storage space?", ranker=ranker)
    assert (found[0].name, found[0].ranker, tuple(found[0].features)) == ("disk_usage", ranker, FEATURES)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert all(sum(each.contributions.values()) == pytest.approx(each.score, abs=1e-3) for each in found)


def test_the_hybrid_has_its_published_weights():
    best = np.ones((1, len(FEATURES)), np.float32)
    best[0, FEATURES.index("days_since_run")] = 0
    weights = {"bm25": 0.3, "cosine": 0.25, "pagerank": 0.2, "quality": 0.2, "recency": 0.05}
    assert dict(zip(Hybrid.parts, Hybrid().contributions(best)[0], strict=True)) == pytest.approx(weights)


@pytest.mark.parametrize("ranker", ["hybrid", "linear"])
async def test_being_called_by_others_breaks_a_tie_and_lifts_nothing_irrelevant(encoder, app, ranker):
    functions = await stock(app)
    await functions.import_files(file("Uptime", ABOUT["uptime"], '"up"'))
    for number in range(6):
        await functions.import_files(file(f"report_{number}", "A report.", f'Uptime() + "{number}"'))
    found = await functions.search("how long has the machine been up", ranker=ranker)
    assert [(each.name, each.features["pagerank"]) for each in found[:2]] == [("Uptime", 1), ("uptime", 0)]
    assert (await functions.search("how long is the job queue", ranker=ranker))[0].name == "queue_depth"


def test_pagerank_flows_to_what_is_called():
    ranks = pagerank({1: {3}, 2: {3, 4}, 3: {5}})
    assert ranks[5] == 1 > ranks[3] > ranks[4] > ranks.get(1, 0)


async def test_a_solved_request_is_logged_and_helps_to_find_its_function(encoder, app, model):
    functions = await stock(app)
    model.script(call("run_function", name="queue_depth", final=True))
    await app.ask("is sidekiq drowning?")
    assert (await functions.search("sidekiq"))[0].name == "queue_depth"
    assert (await functions.train()).queries == 1
    await functions.forget("queue_depth")
    assert "queue_depth" not in [each.name for each in await functions.search("sidekiq")]


async def test_keywords_rank_while_the_embedder_is_down(model):
    with EmbeddingServer() as server:
        server.before = lambda _: Reply("gone", 400)
        async with Synapse(builtins=False, settings=Settings(server.env)) as app:
            assert (await (await stock(app)).search("certificates"))[0].name == "certificate_expiry"
        assert server.requests


def test_the_trained_rankers_learn_what_the_hybrid_cannot_see():
    known, unseen = logged(600, 1, overlap), logged(300, 2, overlap)
    assert ndcg(Hybrid(), unseen) < 0.5
    assert ndcg(Linear.train(known), unseen) > 0.85
    assert ndcg(LambdaMart.train(known), unseen) > 0.85


async def test_lambdamart_is_trained_tried_put_in_use_and_rolled_back(app):
    functions = await stock(app)

    async def in_use():
        return (await functions.search("disk usage"))[0].ranker

    assert "500" in (await log(app, 499, 1)).lambdamart
    with pytest.raises(NotFound, match="not trained"):
        await functions.search("disk", ranker="lambdamart")
    assert (await log(app, 1, 2)).lambdamart.startswith("on trial")
    assert await in_use() == "hybrid"
    assert (await log(app, 200, 3)).lambdamart == "in use"
    assert await in_use() == "lambdamart"
    assert (await functions.train(rollback=True)).lambdamart == "rolled back"
    assert await in_use() == "hybrid"


async def test_lambdamart_stays_on_trial_while_it_is_no_better(app):
    await log(app, 500, 1, hybrid)
    assert (await log(app, 200, 2, hybrid)).lambdamart.startswith("on trial")


def test_a_model_on_trial_gets_one_request_in_twenty():
    chosen = [Rankers(trial="trees").choose("auto", lot / 1000)[0] for lot in range(1000)]
    assert chosen.count("lambdamart") == 50
