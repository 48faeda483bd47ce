"""Model-written tasks for `small_model`: a request and its answer, then a rewording with a new value and its answer.

The prompts were adjusted on the development set. The test set was written beforehand and only measured.
"""

import json
import os
import socket

import psutil


def _access_log(rows):
    return "".join(
        f'{ip} - - [02/Mar/2026:09:{n:02}:00 +0000] "{method} {path} HTTP/1.1" {status} {size}\n'
        for n, (ip, method, path, status, size) in enumerate(rows)
    )


_WEB = [
    ("10.0.0.1", "GET", "/", 200, 404),
    ("10.0.0.2", "GET", "/b", 404, 10),
    ("10.0.0.2", "POST", "/a", 500, 12),
]
_FILES = {
    "orders.csv": "id,city,price\n1,Oslo,10.5\n2,Rome,20\n3,Oslo,4.5\n4,Lima,100\n5,Oslo,1\n6,Rome,7\n",
    "refunds.csv": "id,city,price\n1,Lima,3\n2,Lima,8\n3,Oslo,12\n",
    "staff.csv": "name,team,age,salary\nAda,ops,31,5200\nBo,web,45,6100\nCy,ops,28,4800\nDi,data,39,7300\n"
    "Ed,ops,52,6600\nFay,web,33,5400\n",
    "interns.csv": "name,team,age,salary\nGus,web,22,1900\nHal,data,24,2300\n",
    "app.ini": "[server]\nport = 8080\nhost = web1\n\n[db]\nport = 5432\nuser = shop\n",
    "settings.json": json.dumps({"debug": False, "timeout": 45, "retries": 6, "region": "eu-west"}, indent=2),
    "package.json": json.dumps(
        {"name": "web", "version": "2.1.0", "dependencies": {"react": "18.3.1", "lodash": "4.17.21"}},
        indent=2,
    ),
    "pyproject.toml": '[project]\nname = "shop"\nversion = "0.7.3"\n',
    "tools/pyproject.toml": '[project]\nname = "tools"\nversion = "1.4.9"\n',
    "requirements.txt": "flask==3.0.2\nrequests==2.31.0\n# output\nrich==13.7.1\n",
    "plan.md": "# Plan\nTODO: one thing\nsome words here\n## Next\nTODO two\nThe end\n",
    "ideas.md": "# Ideas\nA faster build\n## Later\nMore tests\n",
    "notes.txt": "Renew the domain\nFIXME backup job\n\nCall the bank\nFIXME disk alert\nXXX old keys\nFIXME dns\n",
    "hosts.txt": "web1\nweb2\ndb1\nweb1\ncache1\ndb1\n",
    "guests.txt": "ann\nbob\nann\n",
    "web.log": _access_log([*_WEB, _WEB[1], _WEB[1], _WEB[0], _WEB[2]]),
    "api.log": _access_log([_WEB[0], _WEB[0], _WEB[2], _WEB[0]]),
    "jobs.log": "".join(
        f"2026-03-02 10:0{n}:00 {level} job {job}\n"
        for n, (level, job) in enumerate(
            zip(
                ["INFO", "WARN", "INFO", "DEBUG", "WARN", "INFO", "WARN", "INFO"],
                ["sync", "mail", "sync", "scan", "sync", "mail", "scan", "sync"],
                strict=True,
            )
        )
    ),
    "events.jsonl": "".join(
        json.dumps({"type": kind}) + "\n" for kind in ["login", "buy", "login", "view", "login", "buy"]
    ),
    "src/app.py": "import os\n\n\ndef start():\n    pass\n\n\ndef stop():\n    pass\n\n\ndef main():\n    start()\n",
    "src/db.py": "def connect():\n    pass\n",
    "src/web/views.py": "",
    "src/web/site.js": "",
    "lib/one.py": "",
    "dumps/z.sql": "x" * 30,
    "dumps/m.sql": "x" * 10,
    "dumps/a.sql": "x" * 20,
    "photos/b.jpg": "x" * 700,
    "photos/c.png": "x" * 50,
    "photos/a.jpg": "x" * 300,
    "photos/d.jpg": "x" * 100,
    "photos/e.png": "x" * 9,
}
#: From the oldest to the newest.
_AGES = [
    "dumps/z.sql",
    "dumps/a.sql",
    "dumps/m.sql",
    "photos/c.png",
    *(f"photos/{n}" for n in ("a.jpg", "e.png", "b.jpg", "d.jpg")),
]


def make_workspace(folder):
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for day, name in enumerate(_AGES):
        os.utime(folder / name, (1.7e9 + day * 86400,) * 2)
    return folder


def development():
    parent = psutil.Process()
    return [
        ("how many words are in plan.md?", 14, "how many words in ideas.md", 9),
        ("what is the total price in orders.csv?", 143, "total price in refunds.csv", 23),
        (
            "which version of lodash does package.json ask for?",
            "4.17.21",
            "what version of react does package.json ask for",
            "18.3.1",
        ),
        ("how many requests in web.log got status 404?", 3, "how many requests in web.log got status 500", 2),
        (
            "what is the port in the db section of app.ini?",
            5432,
            "what's the port in the server section of app.ini",
            8080,
        ),
        ("which file in dumps is the newest?", "m.sql", "which file in photos is newest", "d.jpg"),
        (
            "which version of requests is pinned in requirements.txt?",
            "2.31.0",
            "which version of flask is pinned in requirements.txt",
            "3.0.2",
        ),
        (
            f"what is the name of process {parent.pid}?",
            parent.name(),
            "what is the name of process 1",
            psutil.Process(1).name(),
        ),
    ]


def test():
    with_address = {
        name: [a.address for a in found if a.family == socket.AF_INET]
        for name, found in psutil.net_if_addrs().items()
    }
    first, *others = sorted(name for name, addresses in with_address.items() if addresses)
    second = (others or [first])[-1]
    me = psutil.Process()
    return [
        ("how many lines are in notes.txt?", 7, "how many lines in hosts.txt", 6),
        ("what is the highest salary in staff.csv?", 7300, "highest salary in interns.csv?", 2300),
        (
            "how many people in staff.csv are in team ops?",
            3,
            "how many people in staff.csv are in the team web",
            2,
        ),
        ("what is the average age in staff.csv?", 38, "what's the average age in interns.csv", 23),
        ("who is the oldest person in staff.csv?", "Ed", "who's the oldest person in interns.csv", "Hal"),
        (
            "what are the column names of staff.csv?",
            ["name", "team", "age", "salary"],
            "column names of orders.csv please",
            ["id", "city", "price"],
        ),
        ("what is timeout set to in settings.json?", 45, "what is retries set to in settings.json", 6),
        (
            "what project version is in pyproject.toml?",
            "0.7.3",
            "which project version is in tools/pyproject.toml",
            "1.4.9",
        ),
        ("how many lines of notes.txt contain FIXME?", 3, "how many lines in notes.txt contain XXX", 1),
        (
            "how many different names are in hosts.txt?",
            4,
            "how many different names are there in guests.txt",
            2,
        ),
        (
            "which IP appears most often in web.log?",
            "10.0.0.2",
            "what IP appears most often in api.log",
            "10.0.0.1",
        ),
        ("how many WARN lines are in jobs.log?", 3, "how many INFO lines in jobs.log", 4),
        (
            "how many events in events.jsonl have type login?",
            3,
            "how many events in events.jsonl have the type buy",
            2,
        ),
        (
            "which functions are defined in src/app.py?",
            ["start", "stop", "main"],
            "what functions are defined in src/db.py",
            ["connect"],
        ),
        ("how many .jpg files are in photos?", 3, "how many .png files in photos", 2),
        ("which file in photos is the oldest?", "c.png", "which file in dumps is oldest", "z.sql"),
        ("what is the smallest file in dumps?", "m.sql", "smallest file in photos", "e.png"),
        ("how many Python files are under src?", 3, "how many python files are there under lib", 1),
        (
            f"which IPv4 address does interface {first} have?",
            with_address[first][0],
            f"what IPv4 address does interface {second} have",
            with_address[second][0],
        ),
        (
            f"which user runs process {me.pid}?",
            me.username(),
            "what user runs process 1",
            psutil.Process(1).username(),
        ),
    ]


SETS = {"test": test, "development": development}
