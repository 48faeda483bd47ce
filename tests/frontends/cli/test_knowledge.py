import json


def test_ingest_search_list_and_remove(cli, workspace):
    (docs := workspace / "docs").mkdir()
    (docs / "disks.md").write_text("# Disks\nRun [bold]lvextend \x1b[2J.\n")
    (docs / "old.txt").write_bytes(b"caf\xe9")
    (docs / ".env").write_text("A=b")

    done = cli("ingest", "docs", "--collection", "ops")
    assert (done.returncode, done.stdout) == (0, f"{docs}: 1 added, 1 skipped, 1 failed (1 new chunk).\n")
    assert f"Failed: {docs}/old.txt is not UTF-8" in done.stderr and ".env is a secret file" in done.stderr

    shown = cli("search", "run", "lvextend").stdout
    assert shown.startswith(f"1. {docs}/disks.md:1-2 (Disks)\n") and "[bold]" in shown and "\x1b" not in shown
    (hit,) = json.loads(cli("search", "lvextend", "--limit", 1, "--json").stdout)
    assert (hit["source"], hit["heading"], hit["collection"]) == (f"{docs}/disks.md", "Disks", "ops")
    assert "There are: ops" in cli("search", "lvextend", "-c", "opps").stderr

    assert json.loads(cli("knowledge", "list", "--json").stdout)[0]["origin"] == str(docs)
    assert cli("knowledge", "remove", "docs/").stdout == "Removed 1 document.\n"
    assert "Nothing has been ingested" in cli("search", "lvextend").stderr


def test_a_bad_source_fails_without_stopping_the_others(cli, workspace):
    (workspace / "a.md").write_text("apples")
    done = cli("ingest", "missing", "a.md", "--json")
    assert done.returncode == 1 and "missing does not exist" in done.stderr
    assert [report["added"] for report in json.loads(done.stdout)] == [1]
    (workspace / "b.png").write_bytes(b"\0")
    assert cli("ingest", "b.png").returncode == 1
