import asyncio
import os
import threading

import pytest

from synapse.core.threads import in_thread
from synapse.errors import NotFound, RequestError
from synapse.knowledge.ingest.sources import Upload


def counts(report):
    return report.added, report.replaced, report.unchanged, report.removed


async def test_a_second_ingest_embeds_only_what_changed(either_database, embedder, base, write, names):
    folder = write({"same.md": "apples", "edit.md": "# One\npears\n# Two\nplums", "sub/gone.md": "cherries"})
    assert counts(await base.ingest(folder)) == (3, 0, 0, 0)
    write({"edit.md": "# One\npears\n# Two\nfigs", "new.md": "dates"})
    (folder / "sub/gone.md").unlink()
    embedder.texts.clear()
    assert counts(await base.ingest(folder)) == (1, 1, 1, 1)
    assert sorted(text.split()[-1] for text in embedder.texts) == ["dates", "figs"]
    assert await names(base, "plums cherries", mode="keywords") == []
    assert len(await names(base, "anything", 10, mode="vectors")) == 4
    assert (await names(base, "figs"))[0] == "edit.md"


async def test_an_interrupted_ingest_leaves_the_old_version_and_is_resumed(
    either_database, embedder, base, write, names
):
    def version(word):
        return write({f"{n}.md": "".join(f"# {n}.{k}\n{word}\n" for k in range(130)) for n in range(6)})

    await base.ingest(folder := version("old"))
    version("new")
    embedder.texts.clear()
    reached, release = threading.Event(), threading.Event()
    embedder.before = lambda _: len(embedder.texts) >= 520 and (reached.set() or release.wait(120)) and None
    ingest = asyncio.create_task(base.ingest(folder))
    assert await in_thread(reached.wait, 120)
    ingest.cancel()
    await asyncio.wait([ingest])
    embedder.before = lambda _: None
    release.set()
    assert await names(base, "new", mode="keywords") == []
    assert all("old" in hit.text for hit in (await base.search("new", 100, mode="vectors")).hits)
    assert (await base.origins())[0].chunks == 780
    report = await base.ingest(folder)
    assert report.replaced == 6 and report.chunks < 780
    assert await names(base, "old", mode="keywords") == []
    assert (await base.origins())[0].chunks == 780


async def test_ingests_at_the_same_time_store_one_copy(either_database, embedder, reopen, write):
    folder = write({f"{n}.md": f"page {n}" for n in range(20)})
    bases = [await reopen() for _ in range(3)]
    await asyncio.gather(*(base.ingest(folder) for base in bases))
    assert [(origin.documents, origin.chunks) for origin in await bases[0].origins()] == [(20, 20)]


async def test_a_file_that_can_no_longer_be_read_keeps_its_old_version(base, write, names):
    await base.ingest(folder := write({"a.md": "apples"}))
    write({"a.md": b"caf\xe9"})
    report = await base.ingest(folder)
    assert len(report.failed) == 1 and not report.removed
    assert await names(base, "apples") == ["a.md"]


async def test_secrets_are_never_stored(reopen, write, names):
    key = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "QUJD" * 16
    secret = [".env", "a/.env.local", "tls.key", ".ssh/config", "id_rsa", ".aws/config", "prod.tfvars"]
    files = {**dict.fromkeys(secret, "hunter"), "pasted.md": f"hunter\n{key}", "hr/pay.md": "hunter"}
    files |= {".env.example": "sample", "curl.md": "use sesame-seed-bun to log in"}
    base = await reopen(SYNAPSE_DENY_PATHS="hr/", RADARR_API_KEY="sesame-seed-bun")
    report = await base.ingest(folder := write(files))
    assert report.added == 2 and len(report.skipped) == 9
    assert await names(base, "hunter sesame") == []
    assert (await base.search("log")).hits[0].text == "use [secret] to log in"
    assert (await base.ingest(folder / ".env")).skipped[0].reason == "is a secret file"


async def test_synapses_own_folder_is_left_out_unless_something_in_it_is_named(reopen, write):
    folder = write({"a.md": "apples", "home/notes/b.md": "berries"})
    base = await reopen(SYNAPSE_HOME=str(folder / "home"))
    report = await base.ingest(folder)
    assert (report.added, report.skipped[0].reason) == (1, "is Synapse's own data")
    assert (await base.ingest(folder / "home/notes")).added == 1


async def test_ignored_files_clutter_links_and_pipes_are_left_out(base, write, names):
    files = {".gitignore": "*.log\nbuild/\n", "sub/.gitignore": "!keep.log\n"}
    hidden = ["a.log", "build/a.md", "node_modules/a.js", ".git/config", "._a.md", "yarn.lock"]
    folder = write({**files, **dict.fromkeys([*hidden, "sub/keep.log"], "needle")})
    (folder / "out.md").symlink_to(write({"private.md": "needle"}, "elsewhere") / "private.md")
    (folder / "loop").symlink_to(folder)
    (folder / "broken.md").symlink_to(folder / "missing")
    os.mkfifo(folder / "pipe")
    report = await base.ingest(folder)
    assert await names(base, "needle") == ["keep.log"]
    assert {problem.reason for problem in report.skipped} == {
        "is a link that leaves the folder",
        "is not a regular file",
        "is a generated file",
    }
    assert [problem.source for problem in report.failed] == [str(folder / "broken.md")]


async def test_a_file_is_stored_once_whether_it_came_alone_or_in_a_folder(base, write, names):
    folder = write({"sub/a.md": "apples", "b.log": "berries", ".gitignore": "*.log"})
    for source in ("docs/sub/a.md", "docs/b.log", "docs/", "./docs/sub"):
        await base.ingest(source)
    assert sorted(await names(base, "apples berries")) == ["a.md", "b.log"]
    (folder / "sub/a.md").unlink()
    assert (await base.ingest(folder)).removed == 1


async def test_collections_are_listed_searched_and_removed_apart(either_database, base, write, names):
    ops = write({"a.md": "fruit", "old/b.md": "fruit"}, "ops")
    await base.ingest(ops, "ops")
    await base.ingest(write({"c.md": "fruit"}, "ops2"), "ops")
    await base.ingest(write({"d.md": "fruit"}, "wiki"), "wiki")
    assert [(o.collection, o.documents) for o in await base.origins()] == [
        ("ops", 2),
        ("ops", 1),
        ("wiki", 1),
    ]
    assert await names(base, "fruit", collection="wiki") == ["d.md"]
    assert await base.remove(str(ops / "old")) == 1
    assert await base.remove(str(ops)) == 1
    assert await base.remove(collection="wiki") == 1
    assert await names(base, "fruit") == ["c.md"]
    with pytest.raises(NotFound, match="Nothing is stored from"):
        await base.remove(str(ops))
    with pytest.raises(RequestError, match="Name what to remove"):
        await base.remove()


async def test_progress_ends_with_every_file_done(embedder, base, write):
    seen = []
    await base.ingest(write({"a.md": "one", "b.md": "two", "c.png": b"\0"}), progress=seen.append)
    assert [(each.done, each.total, each.chunks) for each in (seen[0], seen[-1])] == [(0, 3, 0), (3, 3, 2)]


async def test_others_may_upload_but_not_name_a_path(base, write):
    folder = write({"a.md": "apples"})
    for path in (folder, "docs", "missing"):
        with pytest.raises(RequestError, match="own files are not a source"):
            await base.ingest(path, local=False)
    with pytest.raises(RequestError, match="needs a file name"):
        await base.ingest(Upload("../a.md", folder / "a.md"), local=False)
    await base.ingest(Upload("C:\\notes\\fruit.md", folder / "a.md"), local=False)
    assert (await base.search("apples")).hits[0].source == "upload:notes/fruit.md"


async def test_a_missing_folder_drops_nothing(base, write, names):
    await base.ingest(folder := write({"a.md": "apples"}))
    folder.rename(folder.with_name("unmounted"))
    with pytest.raises(NotFound, match="does not exist"):
        await base.ingest(folder)
    assert await names(base, "apples") == ["a.md"]
