"""`synapse functions` as a user runs it."""

import json
import re
from pathlib import Path

import pytest

from synapse.frontends.cli import main

NOTES = '''\
# example: first 2 notes -> {"n": 2}
def first_notes(n: int = 1) -> str:
    """The first lines of the notes."""
    return ", ".join(read_file(path="notes.txt").splitlines()[:n])
'''


@pytest.fixture
def run(workspace, capsys, monkeypatch):
    """Runs the command in this process, which is quicker, and gives its exit code and all that it printed."""
    (workspace / "notes.txt").write_text("a\nb\nc\n")
    (workspace / "team").mkdir()
    (workspace / "team/first_notes.py").write_text(NOTES)
    monkeypatch.delenv("VISUAL", raising=False)

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(words)
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_a_file_from_windows_is_imported_answers_and_exports_clean(run, cli, workspace):
    (workspace / "team/first_notes.py").write_text(NOTES, encoding="utf-8-sig", newline="\r\n")
    assert "Nothing was stored" in run("functions", "import", "--check", "team")[1]
    assert run("functions", "show", "first_notes")[0] == 1
    assert re.search(r"first_notes +read +new", run("functions", "import", "team")[1])
    assert cli("first 3 notes").stdout == "a, b, c\n"
    assert run("functions", "export", "out") == (0, "wrote out/first_notes.py\n")
    assert (workspace / "out/first_notes.py").read_bytes() == NOTES.encode()

    assert re.search(r"template +first_notes\(n=3\) +ok", run("functions", "show", "first_notes")[1])
    assert "1 (100%): 0 exact, 1 template" in run("functions", "stats")[1]
    assert "first_notes(n=3) will no longer answer" in run("wrong")[1]
    assert json.loads(run("functions", "stats", "--json")[1])["marked_wrong"] == 1


def test_export_does_not_overwrite_changes_that_were_never_imported(run, workspace):
    run("functions", "import", "team")
    file = workspace / "team/first_notes.py"
    file.write_text(NOTES.replace("The first", "The opening"))
    code, said = run("functions", "export", "team")
    assert code == 1 and "--force" in said and "opening" in file.read_text()
    assert run("functions", "export", "team", "--force")[0] == 0
    assert file.read_text() == NOTES


def test_an_edit_that_is_refused_keeps_the_users_text(run, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run("functions", "import", "team")
    monkeypatch.setenv("EDITOR", "sed -i.bak -e s/read_file/read_flie/ -e s/lines.of/rows_of/")
    code, said = run("functions", "edit", "first_notes")
    assert code == 1 and "Did you mean read_file" in said
    kept = Path(said.split()[-1])
    kept.write_text(kept.read_text().replace("read_flie", "read_file"))
    assert run("functions", "edit", "first_notes", "--file", str(kept)) == (
        0,
        "first_notes is at version 2.\n",
    )
    assert "rows_of" in run("functions", "show", "first_notes")[1]


def test_search_explains_each_score(run):
    explained = run("functions", "search", "--explain", "--limit", "2", "disk", "space", "free")[1]
    shares = [
        re.search(rf"(?m)^{part} +(\S+)", explained)[1]
        for part in ("bm25", "cosine", "pagerank", "quality", "recency")
    ]
    assert sum(map(float, shares)) == pytest.approx(float(explained.splitlines()[1].split()[0]), abs=0.004)
    assert "days_since_creation" in explained


def test_train_and_roll_back(run):
    assert json.loads(run("functions", "train", "--json")[1])["queries"] == 0
    assert re.search(
        "LambdaMART: (rolled back|needs the 'rank' extra)", run("functions", "train", "--rollback")[1]
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("import missing.py", "Cannot read missing.py"),
        ("import empty", "no .py files"),
        ("import wide.py", "not UTF-8"),
        ("export notes.txt", "Give a folder"),
        ("export out unknown", "no function named unknown"),
        ("promote uptime --version 9", "no version 9"),
        ("restore unknown", "no function named unknown"),
        ("search disk --ranker best", "no ranker named best"),
        ("stats --days 0", "from 1 to"),
    ],
)
def test_bad_usage_is_one_line(run, workspace, words, cause):
    (workspace / "empty").mkdir()
    (workspace / "wide.py").write_text(NOTES, encoding="utf-16")
    code, said = run("functions", *words.split())
    assert (code, said.count("\n")) == (1, 1) and cause in said, said


def test_a_function_that_writes_runs_unattended_once_allowed(run, workspace):
    code = 'def mark():\n    """Marks."""\n    return write_file(path="mark.txt", content="x")\n'
    (workspace / "team/mark.py").write_text(f"# example: leave a mark\n{code}")
    run("functions", "import", "team")
    assert run("ask", "--no-stdin", "leave a mark")[0] == 2
    assert "Version 1 of mark now runs without asking" in run("functions", "allow", "mark")[1]
    assert run("ask", "--no-stdin", "leave a mark")[0] == 0
    assert (workspace / "mark.txt").read_text() == "x"
