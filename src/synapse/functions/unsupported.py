"""Lists what a function cannot do in the sandbox, with the alternative to each."""

from __future__ import annotations

SUBSET = (
    "The sandbox runs a subset of Python, with the everyday parts of the standard library. "
    "Write this another way; tools need no import"
)
ENVIRONMENT = "A function has no environment variables. Make the value a parameter, or call a tool"
WRITING = "Change files with the tools write_file, edit_file, move_file, delete_file and mkdir"

_COMMAND = "Run a command with the tool bash(command=...)"
_ALTERNATIVES = {
    "subprocess os.system os.popen pty shutil.which": _COMMAND,
    "requests httpx aiohttp http urllib.request urllib.error urllib3": (
        "Fetch a page with the tool web_fetch(url=...), or test a server with check_http(url=...)"
    ),
    "socket ssl": "Use the tools check_http, check_tls_certificate, list_listening_ports or "
    "list_network_interfaces",
    "psutil os.kill os.getpid signal": "Use the tools list_processes, list_disks, get_memory_usage, "
    "list_listening_ports, list_network_interfaces or get_system_info",
    "os.statvfs": "Use shutil.disk_usage(path)",
    "os.environ os.getenv": ENVIRONMENT,
    "shutil tempfile os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir os.chmod": WRITING,
    "pandas numpy": "Read tables with csv.DictReader, and compute with statistics and math",
    "yaml xml bs4 lxml": "Read the text with open(), and pick out what you need with re",
    "sqlite3 zipfile tarfile pwd grp platform": _COMMAND,
    "git": "Use the tool git(action=...)",
    "pytz dateutil": "Use datetime and zoneinfo.ZoneInfo",
    "threading multiprocessing asyncio concurrent": "Make the calls one after another",
    "sys.argv argparse builtins.input": "Make the value a parameter",
    "sys.exit builtins.exit builtins.quit": 'Return the answer, or raise NotSure("why")',
    "sys.version sys.version_info sys.executable sys.platform sys.prefix": (
        "It would describe the sandbox. Use platform.system(), or the tool bash(command=...)"
    ),
    "builtins.eval builtins.exec builtins.compile builtins.__import__ builtins.breakpoint importlib ctypes": (
        "Write the code out, and parse data with json"
    ),
}
_BY_NAME = {name: advice for names, advice in _ALTERNATIVES.items() for name in names.split()}


def alternative(dotted: str) -> str | None:
    """Return the advice for a name that is known to be unsupported, or for its module."""
    while dotted and dotted not in _BY_NAME:
        dotted = dotted.rpartition(".")[0]
    return _BY_NAME.get(dotted)


def refusal(dotted: str) -> str:
    return f"{dotted.removeprefix('builtins.')} is not available. {alternative(dotted) or SUBSET}."
