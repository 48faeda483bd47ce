"""A name that the model picked from a listing cannot be written into a function."""

import pytest

from synapse.core import ToolResult
from synapse.functions.hardcoded_names import hardcoded_name
from synapse.functions.parser import parse
from tests.fakes.model import call
from tests.functions.teaching import function, refusal

FILES = [
    "backups/alpha.sql",
    "backups/beta.sql",
    "logs/access.log",
    "logs/error.log",
    "package.json",
    "files/",
]
SEEN = [
    ToolResult("list_files", {}, "ok", FILES),
    ToolResult("list_processes", {}, "ok", {"processes": [{"name": "postgres", "status": "running"}]}),
]


@pytest.mark.parametrize(
    ("request_", "answer", "read", "name"),
    [
        ("which backup is the newest?", "It is alpha.sql", "", "alpha.sql"),
        ("how big is the newest backup?", "big", "backups/alpha.sql", "alpha.sql"),
        ("what is using the most memory?", "It is postgres", "", "postgres"),
        ("how big is alpha.sql?", "alpha.sql is big", "backups/alpha.sql", None),
        ("count 5xx in the nginx log", "some in access.log", "logs/access.log", None),
        ("the latest line of the access log", "a line", "logs/access.log", None),
        ("what version is this?", "package.json says so", "package.json", None),
        ("count the backups", "two files are running", "backups", None),
    ],
)
def test_a_name_is_refused_only_where_the_answer_rests_on_it(request_, answer, read, name):
    definition = parse(function(f"read_file(path={read!r})\n    return {answer!r}"))
    calls = [ToolResult("read_file", {"path": read}, "ok", "")]
    assert hardcoded_name(definition, request_, SEEN, calls, answer) == name


@pytest.mark.parametrize(
    ("paths", "name"),
    [(["logs/access.log", "logs/error.log"], None), (["backups/alpha.sql", "backups/beta.sql"], "alpha.sql")],
)
def test_a_listing_cannot_be_copied_but_the_usual_logs_can_be_named(paths, name):
    definition = parse(function(f"return str([len(read_file(path=path)) for path in {paths}])"))
    calls = [ToolResult("read_file", {"path": path}, "ok", "") for path in paths]
    assert hardcoded_name(definition, "count the lines", SEEN, calls, "7") == name


async def test_the_newest_backup_cannot_be_written_in(synapse, model, workspace):
    (workspace / "backups").mkdir()
    for name in ("alpha.sql", "beta.sql"):
        (workspace / "backups" / name).write_text("")
    code = function("list_files(path='backups')\n    return 'The newest is alpha.sql'")
    told = await refusal(
        synapse, model, code, call("list_files", path="backups"), request="which backup is the newest?"
    )
    assert "alpha.sql written into it" in told
