import os

import pytest

from tests.coding import tools_with, write
from tests.needs import need_program

PROJECT = {
    ".gitignore": "build/\n*.log\n!keep.log\n",
    ".git/HEAD": "needle",
    ".env": "needle",
    ".env.example": "needle",
    "build/out.js": "needle",
    "debug.log": "needle",
    "keep.log": "needle",
    "image.bin": b"\0needle",
    "src/.gitignore": "generated.py\n",
    "src/generated.py": "needle",
    "src/app.py": "import os\r\nadd(a, b)  # Needle\r\n-v needle\r\n",
    "src/deep/a b:1.ts": "needle",
    "src/tls.key": "needle",
}


@pytest.fixture(params=["ripgrep", "no ripgrep"], autouse=True)
def project(request, workspace, monkeypatch):
    write({**PROJECT, "../outside/a.py": "needle"})
    os.symlink("../outside", "linked")
    os.symlink(".env", "innocent.txt")
    monkeypatch.setenv(
        "PATH", os.path.dirname(need_program("rg")) if request.param == "ripgrep" else "/nowhere"
    )


async def places(tools, **arguments):
    return [(match["path"], match["line"]) for match in (await tools.search(**arguments)).value["matches"]]


async def test_search_skips_ignored_secret_binary_and_linked_files(tools):
    assert await places(tools, query="needle") == [
        (".env.example", 1),
        ("keep.log", 1),
        ("src/app.py", 3),
        ("src/deep/a b:1.ts", 1),
    ]
    assert await places(tools, query="needle", path="build") == [("build/out.js", 1)]
    assert await places(tools, query="needle", glob="*.py", ignore_case=True) == [
        ("src/app.py", 2),
        ("src/app.py", 3),
    ]
    for path in (".env", "innocent.txt", "linked", ".."):
        assert (await tools.search(query="needle", path=path)).status == "denied"


async def test_a_query_is_an_expression_or_plain_text(tools):
    for query, line in {
        "add(a, b)": 2,
        "add(": 2,
        r"^import \w+$": 1,
        "-v": 3,
        r"add(?=\()": 2,
        "(?i)IMPORT": 1,
    }.items():
        assert await places(tools, query=query, path="src/app.py") == [("src/app.py", line)], query
    assert (await tools.search(query="import")).value["matches"][0]["text"] == "import os"


async def test_search_says_when_there_is_more(tools):
    write({"many.txt": "hit\n" * 50_000})
    found = (await tools.search(query="hit", limit=5)).value
    assert len(found["matches"]) == 5 and found["truncated"]


async def test_glob_and_list_files(tools, workspace):
    for pattern, files in {
        "*.py": ["src/app.py"],
        "src/**/*.{py,ts}": ["src/app.py", "src/deep/a b:1.ts"],
        "src/*": ["src/.gitignore", "src/app.py"],
        "./*.py": [],
        "*.{js,key}": [],
        "ap?.[p]y": ["src/app.py"],
        "*.example": [".env.example"],
        f"{workspace}/src/*.py": ["src/app.py"],
    }.items():
        assert (await tools.glob(pattern=pattern)).value == files, pattern
    assert (await tools.glob(pattern="../outside/*")).status == "denied"
    assert (await tools.list_files(path="src")).value == ["src/.gitignore", "src/app.py", "src/deep/"]
    assert (await tools.list_files(pattern="*.log")).value == ["keep.log"]


async def test_a_narrow_scope_is_searched_from_the_root():
    async with tools_with(SYNAPSE_SCOPE_PATHS="src/", SYNAPSE_DENY_PATHS="deep") as tools:
        assert await places(tools, query="needle") == [("src/app.py", 3)]
        assert (await tools.list_files()).value == ["src/"]
