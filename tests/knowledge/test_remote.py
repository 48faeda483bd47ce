import base64
import io
import subprocess
import zipfile

import pytest

from synapse.errors import BadArguments, Denied, RequestError
from synapse.knowledge.ingest import remote
from tests.fakes.sites import Reply, Site, git_host

GUIDE = Reply("<main><h1>Guía</h1><p>Turn the crank.</p></main>".encode("latin-1"))
GUIDE.headers = {"Content-Type": "text/html; charset=iso-8859-1"}


@pytest.fixture
def commit(write):
    """Commits files to the repository `hosted/ops.git`."""

    def commit(files, branch="main"):
        folder = write(files, "hosted/ops.git")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for words in (
            ["init", "-b", "main"],
            ["checkout", "-B", branch],
            ["add", "-A"],
            ["commit", "-m", "x"],
        ):
            subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
        return folder

    return commit


async def test_a_page_is_cited_by_its_url_and_kept_when_the_site_loses_it(base):
    with Site({"/old": Reply(status=302, headers={"Location": "/guide"}), "/guide": GUIDE}) as site:
        await base.ingest(f"{site.url}/old#top")
        assert (await base.ingest(f"{site.url}/old")).unchanged == 1
        site.pages.clear()
        with pytest.raises(BadArguments, match="404") as raised:
            await base.ingest(f"http://me:sesame@{site.host}/old")
    assert "sesame" not in str(raised.value)
    assert (await base.search("crank")).hits[0].citation == f"{site.url}/old:1-1 (Guía)"


async def test_raw_markdown_and_archives_are_downloaded(base):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("b.md", "# Berries\nred")
    with Site({"/a.md": "# Apples\nred", "/latest": packed.getvalue()}) as site:
        await base.ingest(f"{site.url}/a.md")
        await base.ingest(f"{site.url}/latest")
    found = {(hit.source, hit.heading) for hit in (await base.search("red")).hits}
    assert found == {(f"{site.url}/a.md", "Apples"), (f"{site.url}/latest/b.md", "Berries")}


async def test_a_repository_follows_its_commits_and_branches(base, commit, names):
    folder = commit({"a.md": "apples", "b.md": "berries", ".env": "apples"})
    url = f"file://{folder}"
    assert (await base.ingest(url)).added == 2
    (folder / "b.md").unlink()
    commit({"c.py": "def cherries(): ..."})
    report = await base.ingest(url)
    assert (report.added, report.unchanged, report.removed) == (1, 1, 1)
    commit({"d.md": "dates"}, "next")
    await base.ingest(f"{url}#main", "stable")
    assert await names(base, "cherries dates", collection="stable") == ["c.py"]
    with pytest.raises(RequestError, match=r"could not be cloned.*nowhere"):
        await base.ingest(f"{url}#nowhere")


async def test_a_bare_repository_is_cloned_from_its_path_or_from_a_plain_file_server(base, commit, workspace):
    bare = workspace / "bare.git"
    subprocess.run(["git", "clone", "-q", "--bare", commit({"a.md": "apples"}), bare], check=True)
    subprocess.run(["git", "update-server-info"], cwd=bare, check=True)
    files = {
        f"/{file.relative_to(workspace)}": file.read_bytes() for file in bare.glob("**/*") if file.is_file()
    }
    with Site(files) as site:
        assert [(await base.ingest(source)).added for source in (bare, f"{site.url}/bare.git")] == [1, 1]


async def test_a_clone_sends_its_password_and_stores_none(base, commit):
    serve = git_host(commit({"a.md": "apples"}).parent)
    wanted = f"Basic {base64.b64encode(b'me:open/sesame').decode()}"
    with Site(
        otherwise=lambda r: serve(r) if r.headers.get("authorization") == wanted else Reply("", 403)
    ) as site:
        await base.ingest(f"http://me:open%2Fsesame@{site.host}/ops.git")
    assert (await base.search("apples")).hits[0].source == f"{site.url}/ops.git/a.md"


async def test_others_cannot_reach_private_addresses_or_local_repositories(base, commit):
    folder = commit({"a.md": "apples"})
    with Site({"/guide": GUIDE}, git_host(folder.parent)) as site:
        for url in (f"{site.url}/guide", f"{site.url}/ops.git", f"git+{site.url}/ops"):
            with pytest.raises(Denied, match="private address"):
                await base.ingest(url, local=False)
        for url in (f"file://{folder}", f"git://{site.host}/ops.git"):
            with pytest.raises(RequestError, match="must start with https"):
                await base.ingest(url, local=False)
        assert site.requests == []


async def test_an_allowed_host_cannot_redirect_to_another(reopen, commit):
    serve = git_host(commit({"a.md": "apples"}).parent)
    with Site({"/guide": GUIDE}, serve) as inner, Site(otherwise=serve) as outer:
        base = await reopen(SYNAPSE_ALLOW_PRIVATE_HOSTS=outer.host)
        assert (await base.ingest(f"{outer.url}/ops.git", local=False)).added == 1
        outer.otherwise = lambda r: Reply("", 302, {"Location": f"{inner.url}{r.path}?{r.query_text}"})
        with pytest.raises(Denied):
            await base.ingest(f"{outer.url}/guide", local=False)
        with pytest.raises(RequestError, match="302"):
            await base.ingest(f"{outer.url}/ops.git", local=False)
        assert inner.requests == []


def test_repositories_are_told_from_pages():
    cloned = [
        "git@example.com:a/b.git",
        "https://github.com/a/b",
        "https://example.com/b.git#v1",
        "ssh://h/b",
    ]
    downloaded = ["https://github.com/a/b/blob/main/c.md", "https://example.com/a/b", "HTTP://example.com"]
    assert all(map(remote.is_repository, cloned)) and not any(map(remote.is_repository, downloaded))
    assert not any(map(remote.is_remote, ["docs", "notes@home.md", "a:b", "./https://x"]))


@pytest.mark.parametrize("url", ["http://", "http://[", "http://h:port/", "ftp://h/a", "http://h/\0"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(RequestError):
        remote.origin_of(url)
