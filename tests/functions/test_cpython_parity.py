"""Ordinary Python gives in the sandbox what it gives in CPython, or an error that names the alternative."""

import gzip
import json
import os
import random
import textwrap
import time
from datetime import timedelta
from pathlib import Path

import pytest

from synapse.errors import FunctionError
from synapse.functions.parser import parse
from tests.functions.teaching import execute

SNIPPETS = Path(__file__).with_name("snippets.txt").read_text(encoding="utf-8").strip().split("\n\n")[1:]
FILES = {
    "notes.txt": b"one two\ntwo three\x0c\n\nfour two",
    "empty.txt": b"",
    "windows.txt": b"\xef\xbb\xbfa\r\nb\rc\r\n",
    "latin.txt": b"caf\xe9\nbar\n",
    "wide.txt": "hé\n".encode("utf-16"),
    "blob.bin": bytes(range(256)) * 2,
    "package.json": b'{"dependencies": {"b": "1", "a": "2"}}',
    "sales.csv": b'item,amount\r\n"a, b",1.5\r\n"c\r\nd",2\r\n',
    "project.toml": b'[project]\nversion = "1.2"\n',
    "app.ini": b"[DEFAULT]\ndebug = yes\n[db]\nhost = h\nport: 5\nurl = %(host)s/100%%\n",
    "old.log.gz": gzip.compress(b"a\nb\n"),
    "src/main.py": b"a\nb\n",
    "src/.hidden.py": b"",
    "src/pkg/util.py": b"c\n",
    "backups/beta.sql": b"22",
    "backups/alpha.sql": b"1",
}


@pytest.fixture
def files(workspace, monkeypatch):
    for number, (name, data) in enumerate(FILES.items()):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(data)
        os.utime(workspace / name, (0, 1_700_000_000.25 + number))
    (workspace / "link.txt").symlink_to("notes.txt")
    monkeypatch.chdir(workspace)


@pytest.fixture
def zone():
    with pytest.MonkeyPatch.context() as patch:

        def enter(name):
            patch.setenv("TZ", name)
            time.tzset()

        yield enter
    time.tzset()


def code_of(body, signature="f()"):
    return f'def {signature}:\n    """Answers."""\n{textwrap.indent(body, "    ")}\n'


async def in_sandbox(synapse, body, signature="f()", **arguments):
    execution = await execute(synapse, code_of(body, signature), **arguments)
    if execution.status != "ok":
        raise FunctionError(execution.error)
    return execution.value


@pytest.mark.filterwarnings("ignore")
async def test_snippets_give_what_cpython_gives(synapse, files, zone):
    zone("Europe/Berlin")
    differences = []
    for body in SNIPPETS:
        names = {}
        exec(code_of(body), names)
        expected = json.loads(json.dumps(names["f"]()))
        try:
            got = await in_sandbox(synapse, body)
        except FunctionError as error:
            got = error
        if got != expected:
            differences.append(f"{body}\nsandbox: {got!r}\nCPython: {expected!r}")
    assert len(SNIPPETS) >= 100
    assert not differences, "\n\n".join(differences)


@pytest.mark.parametrize(
    ("expression", "listed"),
    [
        ("d.keys()", ["a", "b"]),
        ("d.values()", [1, 2]),
        ("d.items()", [["a", 1], ["b", 2]]),
        ("range(2)", [0, 1]),
        ("{d['a']}", [1]),
        ("(key for key in d)", ["a", "b"]),
        ("map(str, d.values())", ["1", "2"]),
        ("iter(d)", ["a", "b"]),
        ("itertools.chain(d, 'c')", ["a", "b", "c"]),
        ("[{'keys': (d.keys(), None)}]", [{"keys": [["a", "b"], None]}]),
    ],
)
async def test_anything_iterable_is_returned_as_a_list(synapse, expression, listed):
    assert (
        await in_sandbox(synapse, f"import itertools\nd = {{'a': 1, 'b': 2}}\nreturn {expression}") == listed
    )


async def test_a_zone_with_no_name_keeps_its_rules(synapse, zone):
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    body = "from datetime import datetime\nreturn [datetime.fromtimestamp(t).hour for t in (1782900000, 1798498800)]"
    assert await in_sandbox(synapse, body) == [12, 0]


async def test_any_timedelta_of_floats_is_cpythons(synapse):
    draws = random.Random(3)
    units = ["weeks", "days", "hours", "minutes", "seconds", "milliseconds"]
    spans = [
        {unit: round(draws.uniform(-500, 500), 3) for unit in draws.sample(units, 2)} for _ in range(300)
    ]
    body = "from datetime import timedelta\nreturn [str(timedelta(**span)) for span in spans]"
    assert await in_sandbox(synapse, body, "f(spans: list)", spans=spans) == [
        str(timedelta(**s)) for s in spans
    ]


async def test_a_forgotten_import_is_supplied(synapse, files):
    body = "return len(os.listdir('backups')), Path('a.b').suffix, datetime.fromtimestamp(86400 * 9).year"
    assert await in_sandbox(synapse, body) == [2, ".b", 1970]


async def test_a_tool_can_be_called_from_a_sort_key(app):
    assert await in_sandbox(app, "return min(items(), key=lambda name: count(item=name))") == "limes"


def test_a_helper_needs_no_underscore_and_a_main_guard_is_dropped():
    code = (
        "def half(n):\n    return n / 2\n"
        + code_of("return half(4)")
        + 'if __name__ == "__main__":\n    f()\n'
    )
    assert (parse(code).name, "__main__" in parse(code).code) == ("f", False)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("import subprocess\nreturn subprocess.run(['ls'])", "Line 4: subprocess.run is not available.*bash"),
        ("import os\nreturn os.system('ls')", "bash"),
        ("import requests\nreturn requests.get('x')", "web_fetch"),
        ("from urllib.request import urlopen\nreturn urlopen('x')", "web_fetch"),
        ("import socket\nreturn socket.socket()", "check_http"),
        ("import psutil\nreturn psutil.process_iter()", "list_processes"),
        ("import os\nreturn os.environ['HOME']", "parameter"),
        ("import os\nos.remove('notes.txt')", "delete_file"),
        ("import pandas as pd\nreturn pd.read_csv('a')", "csv.DictReader"),
        ("import sys\nreturn sys.version", "describe the sandbox"),
        ("return eval('1')", "eval is not available"),
        ("class Oops(Exception):\n    pass\nreturn 1", "Raise ValueError"),
    ],
)
def test_what_is_unsupported_is_refused_with_the_alternative(body, advice):
    with pytest.raises(FunctionError, match=advice):
        parse(code_of(body))


async def test_what_fails_only_in_the_sandbox_is_reported_at_the_authors_line(synapse, files):
    for body, complaint in [
        ("try:\n    open('new.txt', 'w')\nexcept Exception:\n    return ''", "only reads.*write_file"),
        ("from pathlib import Path\nPath('new.txt').write_text('x')", "write_file"),
        ("if not 1:\n    from collections import ChainMap\n    ChainMap()", "ChainMap is not available"),
        (
            "from pathlib import Path\ntry:\n    Path('a').owner()\nexcept Exception as e:\n    return str(e)",
            "subset",
        ),
        (
            "d = {'a': 1}\n\n# gone\ndel d['a']\nreturn max(d, key=d.get)",
            r"line 7: return max\(d, key=d.get\)",
        ),
        ("d = {'a': 1}\n\n# gone\ndel d['a']\nreturn missing", "Line 7: Name `missing`"),
        ("return open('nope.txt').read()", r"FileNotFoundError.*nope.txt.*line 3"),
        ("if os.cpu_count() < 0:\n    tail_log(file='x')", "does not match any known parameter"),
    ]:
        with pytest.raises(FunctionError, match=complaint):
            await in_sandbox(synapse, body)
    assert not os.path.exists("new.txt")
