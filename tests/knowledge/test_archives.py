import random
import zipfile

import pytest

from synapse.errors import RequestError
from synapse.knowledge.ingest.archives import MAX_UNPACKED_BYTES


@pytest.fixture
def archive(workspace):
    def make(files, change=lambda member: None):
        with zipfile.ZipFile(workspace / "docs.zip", "w", zipfile.ZIP_DEFLATED) as made:
            for name, content in files.items():
                made.writestr(name, content)
            change(made.filelist[0])
        return workspace / "docs.zip"

    return make


async def test_a_mac_archive_is_read_without_its_clutter(base, archive):
    file = archive(
        {"d/cafe__.md": "espresso", "__MACOSX/d/._a.md": "espresso", "d/.DS_Store": "espresso", "d/": ""}
    )
    # Finder writes decomposed UTF-8, and does not flag it.
    file.write_bytes(file.read_bytes().replace(b"cafe__", "cafe\u0301".encode()))
    report = await base.ingest(file)
    assert (report.added, report.skipped, report.failed) == (1, [], [])
    assert [hit.source for hit in (await base.search("espresso café")).hits] == [f"{file}/d/café.md"]


async def test_a_windows_archive_is_read(base, archive):
    file = archive({"d\\caf_.txt": "espresso\r\n".encode("utf-16"), "d\\.env": "espresso"})
    file.write_bytes(file.read_bytes().replace(b"caf_", "café".encode("cp437")))
    await base.ingest(file)
    assert [hit.source for hit in (await base.search("espresso")).hits] == [f"{file}/d/café.txt"]


async def test_a_new_archive_replaces_the_old_and_survives_an_ingest_of_its_folder(
    base, archive, names, workspace
):
    await base.ingest(archive({"a.md": "apples", "b.md": "berries"}))
    assert (await base.ingest(archive({"a.md": "apples"}))).removed == 1
    assert "by its own path" in (await base.ingest(workspace)).skipped[0].reason
    assert await names(base, "apples berries") == ["a.md"]


@pytest.mark.parametrize("name", ["../a.md", "x/../../a.md", "/tmp/a.md", "..\\a.md", "C:\\a.md"])
async def test_an_archive_with_a_path_that_leaves_it_is_refused_whole(base, archive, name):
    with pytest.raises(RequestError, match="leaves the archive"):
        await base.ingest(archive({"good.md": "fine", name: "bad"}))
    assert await base.origins() == []


async def test_an_archive_that_unpacks_past_the_limit_is_refused(base, archive):
    with pytest.raises(RequestError, match="unpacks to more than 1,000,000,000 bytes"):
        await base.ingest(archive({"a.md": "a"}, lambda m: setattr(m, "file_size", MAX_UNPACKED_BYTES + 1)))


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("file_size", 10, "Bad CRC"),
        ("flag_bits", 1, "needs a password"),
        ("compress_type", zipfile.ZIP_LZMA, "not compressed with deflate"),
        ("external_attr", 0o120777 << 16, "is a link"),
    ],
)
async def test_one_bad_member_does_not_stop_the_rest(base, archive, field, value, cause):
    report = await base.ingest(
        archive({"bad.md": "a" * 99_999, "good.md": "fine"}, lambda m: setattr(m, field, value))
    )
    (problem,) = report.failed + report.skipped
    assert report.added == 1 and problem.source.endswith("bad.md") and cause in problem.reason


async def test_a_damaged_archive_is_refused_or_read_in_part(base, archive):
    file = archive({"a.md": "apples " * 20, "b.md": "berries " * 20})
    whole, chance, refused = file.read_bytes(), random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        file.write_bytes(damaged)
        try:
            await base.ingest(file)
        except RequestError:
            refused += 1
        assert {hit.text for hit in (await base.search("apples berries")).hits} <= {
            "apples " * 20,
            "berries " * 20,
        }
    assert 0 < refused < 60
