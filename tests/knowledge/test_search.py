import pytest

from synapse.errors import RequestError, Unavailable
from synapse.knowledge import doctor
from synapse.settings import Settings
from tests.fakes.sites import Reply
from tests.needs import unavailable

PAGES = {"car.md": "# Garage\nThe car needs oil.", "doctor.md": "# Clinic\nThe doctor saw error E1234."}


async def test_both_halves_contribute(either_database, embedder, base, write, names):
    await base.ingest(write(PAGES))
    assert await names(base, "automobile", mode="keywords") == []
    assert await names(base, "automobile", 1) == ["car.md"]
    assert await names(base, "E1234", 1) == ["doctor.md"]
    if either_database == "postgres":
        offered = "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
        if not await base.db.read(lambda c: c.exec_driver_sql(offered).all()):
            unavailable("pgvector is not installed")
        indexes = await base.db.read(lambda c: c.exec_driver_sql("SELECT indexdef FROM pg_indexes").all())
        assert any("USING hnsw" in row.indexdef for row in indexes)


async def test_keywords_are_stemmed_split_and_weighed_by_rarity(either_database, base, write, names):
    files = {f"{n}.md": "server server notes" for n in range(8)}
    await base.ingest(write({**files, "rare.md": "restarting KubePodNotReady with max_open_files"}))
    for query in ("server restarts", "pod not ready", "kubepodnotready", "open files", "the KubePodNotReady"):
        assert await names(base, query, 1) == ["rare.md"]


async def test_common_words_still_rank_and_fill_a_small_collection(either_database, base, write, names):
    logs = "".join(
        f"# {n}\n{'disk' if n % 2 else 'node'} server{' quota' * (n < 150)}\n" for n in range(4400)
    )
    await base.ingest(write({"logs.md": logs, "both.md": "disk node", "best.md": "disk node quota"}))
    await base.ingest(write({"small.md": "server"}, "more"), "small")
    assert await names(base, "disk node", 1) == ["both.md"]
    assert await names(base, "quota disk node", 1) == ["best.md"]
    assert await names(base, "quota server", collection="small") == ["small.md"]


async def test_a_query_is_only_text(either_database, embedder, base, write, names):
    await base.ingest(write(PAGES))
    for query in (
        '"oil',
        "oil AND (NOT",
        "oil*:^ -x",
        "oil'); --",
        "oil & | ! \\",
        "oil\0\udce9",
        "oil %s :x",
    ):
        assert await names(base, query, 1, mode="keywords") == ["car.md"]
    assert await names(base, "?!", mode="keywords") == []
    for query, limit, cause in ((" ", 5, "empty"), ("a" * 10_001, 5, "10,000"), ("a", 0, "from 1 to 100")):
        with pytest.raises(RequestError, match=cause):
            await base.search(query, limit)


async def test_one_document_does_not_fill_the_list(base, write, names):
    long = "".join(f"# {n}\nbackup\n" for n in range(9))
    filler = {f"{n}.md": "other things" for n in range(20)}
    await base.ingest(write({"long.md": long, "short.md": "the backup runs at night", **filler}))
    assert "short.md" in await names(base, "backup")


async def test_opening_embeds_nothing_and_a_search_only_its_query(embedder, base, reopen, write, names):
    await base.ingest(write(PAGES))
    embedder.texts.clear()
    assert await names(await reopen(), "physician", 1) == ["doctor.md"]
    assert embedder.texts == ["physician"]


async def test_another_embedder_reindexes_and_never_mixes(
    either_database, embedder, base, reopen, write, names
):
    await base.ingest(write(PAGES))
    other = await reopen(SYNAPSE_EMBEDDER="openai:large")
    await other.ingest(write({"cook.md": "soup"}, "more"))
    for each in (other, base):
        assert await names(each, "automobile", 1, mode="vectors") == ["car.md"]
        assert await names(each, "soup", 1, mode="vectors") == ["cook.md"]
    await other.embeddings.rebuild()
    assert len(await base.embeddings.missing()) == 3 and not await other.embeddings.missing()


async def test_another_model_behind_the_same_name_is_noticed(either_database, embedder, base, write, names):
    await base.ingest(write(PAGES))
    await base.search("oil")
    embedder.dimensions = 96
    assert await names(base, "automobile", 1, mode="vectors") == ["car.md"]


async def test_without_its_embedder_it_uses_keywords_says_so_and_catches_up(embedder, base, write, names):
    embedder.before = lambda _: Reply("no", 401)
    report = await base.ingest(write(PAGES))
    assert report.added == 2 and "refused the key" in report.notes[0]
    found = await base.search("oil")
    assert len(found.hits) == 1 and "keywords only" in found.notes[0]
    with pytest.raises(Unavailable):
        await base.embeddings.rebuild(everything=True)
    assert [(check.name, check.status) for check in await doctor.check(Settings())] == [
        ("embedder", "fail"),
        ("knowledge", "warn"),
    ]
    embedder.before = lambda _: None
    assert await names(base, "automobile", 1) == ["car.md"]
    assert {check.status for check in await doctor.check(Settings())} == {"ok"}


async def test_a_search_sees_what_another_process_changed(
    either_database, embedder, base, reopen, write, names
):
    await base.ingest(write({"cook.md": "soup"}, "more"))
    assert await names(base, "automobile") == ["cook.md"]
    await (await reopen()).ingest(write(PAGES))
    await (await reopen()).remove(base.named("more"))
    assert await names(base, "automobile") == ["car.md", "doctor.md"]


async def test_texts_are_filtered_by_metadata(either_database, embedder, base):
    metadata = [{"team": "db", "tags": ["x", "y"]}, {"team": "web"}, None]
    for _ in range(2):
        await base.add_texts(["red one", "red two", "red three"], metadata, "notes")

    async def texts(**options):
        return sorted(hit.text for hit in (await base.search("red", **options)).hits)

    assert await texts() == ["red one", "red three", "red two"]
    assert await texts(filters={"team": ["db", "web"]}) == ["red one", "red two"]
    assert await texts(filters={"team": ["db", "web"], "tags": "y"}) == ["red one"]
    assert await texts(texts=False) == []


async def test_redis_saves_work_and_never_serves_a_stale_result(redis, embedder, base, reopen, write, names):
    await base.ingest(write({"cook.md": "soup"}))
    first = await base.search("automobile")
    assert await (await reopen()).search("automobile") == first
    await base.ingest(write(PAGES))
    assert (await names(await reopen(), "automobile"))[0] == "car.md"
    assert embedder.texts.count("automobile") == 1
    redis.stop()
    assert (await names(base, "automobile"))[0] == "car.md"


async def test_a_reranker_that_cannot_load_costs_only_a_note(reopen, write):
    base = await reopen(SYNAPSE_RERANKER=str(write(PAGES)))
    await base.ingest("docs")
    found = await base.search("oil")
    assert len(found.hits) == 1 and "Check SYNAPSE_RERANKER" in found.notes[0]
