"""The media stack for tests: stand-ins for Plex, Radarr and Sonarr, and a real SABnzbd with no news server."""

import contextlib
import urllib.parse
import urllib.request

import pytest

from synapse.core import LOCAL, RunRequest
from tests.fakes.arr import Arr
from tests.fakes.plex import Plex
from tests.fakes.servers import _Process
from tests.needs import free_port, need_program

# Without these, `-b 0` and `-l 1`, SABnzbd contacts its makers' hosts and announces itself to the network.
_SABNZBD_INI = """__version__ = 19
[misc]
check_new_rel = 0
enable_broadcast = 0
selftest_host = 127.0.0.1
auto_browser = 0
enable_https = 0
api_key = {key}
nzb_key = the-weaker-nzb-key
download_dir = {folder}/incomplete
complete_dir = {folder}/complete
"""
_NZB = """<?xml version="1.0"?><nzb xmlns="http://www.newzbin.com/DTD/2003/nzb">
<file poster="p" date="1700000000" subject="&quot;{name}.mkv&quot; yEnc (1/1)"><groups><group>a.b</group></groups>
<segments><segment bytes="5000000" number="1">{name}@example.invalid</segment></segments></file></nzb>"""


class Sabnzbd(_Process):
    key = "0123456789abcdef0123456789abcdef"

    def __init__(self):
        self._program = need_program("sabnzbdplus")
        super().__init__()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"SABNZBD_BASE_URL": self.url, "SABNZBD_API_KEY": self.key}
        (self.folder / "sabnzbd.ini").write_text(_SABNZBD_INI.format(key=self.key, folder=self.folder))

    def start(self):
        command = [self._program, "-f", self.folder / "sabnzbd.ini", "-s", f"127.0.0.1:{self.port}"]
        self._spawn([*command, "-b", "0", "-l", "1", "--new"], self._ready, cwd=self.folder)

    def _ready(self):
        try:
            return self.api("queue")
        except OSError:
            return False

    def api(self, mode, **fields):
        query = urllib.parse.urlencode({"mode": mode, "apikey": self.key, "output": "json", **fields})
        with urllib.request.urlopen(f"{self.url}/api?{query}", timeout=60) as reply:
            return reply.read()

    def enqueue(self, name):
        """Add a paused download."""
        (file := self.folder / f"{name}.nzb").write_text(_NZB.format(name=name))
        self.api("addlocalfile", name=file, priority=-2)


def _configured(service, monkeypatch):
    for name, value in service.env.items():
        monkeypatch.setenv(name, value)
    return service


@pytest.fixture
def radarr(workspace, monkeypatch):
    with Arr("Radarr") as service:
        yield _configured(service, monkeypatch)


@pytest.fixture
def radarr_4k(workspace, monkeypatch):
    with Arr("Radarr", instance="4k") as service:
        yield _configured(service, monkeypatch)


@pytest.fixture
def sonarr(workspace, monkeypatch):
    with Arr("Sonarr", base="/sonarr") as service:
        yield _configured(service, monkeypatch)


@pytest.fixture
def plex(workspace, monkeypatch):
    with Plex() as service:
        yield _configured(service, monkeypatch)


@pytest.fixture(scope="module")
def sabnzbd_server():
    with Sabnzbd() as service:
        yield service


@pytest.fixture
def sabnzbd(sabnzbd_server, workspace, monkeypatch):
    return _configured(sabnzbd_server, monkeypatch)


@contextlib.asynccontextmanager
async def open_media():
    """Open Synapse with only the media cartridges. `use` calls a tool, and `value` expects it to work."""
    from synapse import Synapse

    async with Synapse(["media"], builtins=False, approve=lambda _: True) as synapse:

        def use(tool, caller=LOCAL, **arguments):
            return synapse.runner.root_context(RunRequest("test", caller)).call(tool, arguments)

        async def value(tool, caller=LOCAL, **arguments):
            outcome = await use(tool, caller, **arguments)
            assert outcome.ok, outcome.error
            return outcome.value

        synapse.use, synapse.value = use, value
        synapse.cartridge = synapse.registry.cartridges[-1]
        yield synapse


@pytest.fixture
async def media(workspace):
    """Synapse with the services that are listed before this fixture."""
    async with open_media() as synapse:
        yield synapse


async def take_announcements(media, *destinations):
    """Return the unsent announcements, and mark them as sent."""
    outbox = media.cartridge.announcements
    found = [message for each in destinations for message in await outbox.unsent(each, 10_000)]
    for message in found:
        await outbox.mark_sent(message)
    return found


@pytest.fixture
def check(media):
    """Run a new watchdog once, as after a restart. Return the new messages, less the audit channel's."""
    from synapse.apps.media.watchdog import Watchdog

    async def check(*destinations):
        await Watchdog(media.cartridge, media.db).check()
        found = await take_announcements(media, *destinations or ("public", "private", "moderators"))
        prefixes = {"private": ["DM:"], "moderators": ["Moderators:"]}
        return [" ".join([*prefixes.get(m.destination, []), m.text, *m.mentions]) for m in found]

    return check
