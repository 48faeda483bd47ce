"""The servers on which incidents are staged, and the seeded names that make each staging differ."""

import contextlib
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.fakes.mariadb import MariaDb
from tests.fakes.servers import Postgres, Redis, _listening, _Process
from tests.needs import need_program

#: A small filesystem is mounted here, in the benchmark's own mount namespace. Paths are then the same in each run.
ROOT = Path("/mnt")
LOGS = ROOT / "log"

_WORDS = """
acorn alder amber anvil aspen badger basalt beacon birch bison bramble canyon cedar cinder clover cobalt
comet condor coral cypress dahlia dune ember falcon fennel fjord flint garnet ginger glacier granite harbor
hazel heron indigo iris jasper juniper kestrel lagoon larch lichen lotus lynx magpie maple marlin meadow
nectar nimbus ocelot onyx opal orchid osprey otter pebble pelican poplar quartz quill raven reef saffron
sequoia sorrel spruce summit tundra thistle topaz tulip umber valley walnut willow wombat yarrow zephyr
zinnia
"""


class Names:
    """Draws names and figures. No name is drawn twice, so one from an earlier staging gives itself away."""

    def __init__(self, seed):
        self._draws = random.Random(seed)
        self._words = self._draws.sample(_WORDS.split(), len(_WORDS.split()))

    def reseed(self, seed):
        """Shuffle the names that are left, and change the figures."""
        self._draws = random.Random(f"again {seed}")
        self._draws.shuffle(self._words)

    def take(self, count):
        """Return that many unused names, and a generator of figures to go with them."""
        return [self._words.pop() for _ in range(count)], random.Random(self._draws.random())


@dataclass
class Staged:
    """An incident in progress: the measurement that fires its alert, and what a right finding must say."""

    labels: dict
    value: float
    #: Regular expressions, all of which the finding must match.
    facts: list


@dataclass
class Servers:
    """The data sources, each started when an incident first needs it."""

    stack: contextlib.ExitStack
    _started: dict = field(default_factory=dict)

    def get(self, kind):
        if kind not in self._started:
            server = {"postgres": Postgres, "mysql": MariaDb, "redis": Redis}[kind]()
            self._started[kind] = self.stack.enter_context(server)
        return self._started[kind]

    def url(self, kind, name):
        """Return the URL of a service's database, which the incident creates."""
        server = self.get(kind)
        return server._url(name) if kind == "postgres" else server.url.replace("/shop", f"/{name}")


@contextlib.contextmanager
def filesystem(folder, megabytes):
    """Mount an empty filesystem of that size, held in memory."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "staged", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Nginx(_Process):
    """A service's nginx, which logs under `LOGS`."""

    def __init__(self, service, port, locations=""):
        program = need_program("nginx")
        super().__init__()
        self.port, logs = port, LOGS / service
        logs.mkdir(parents=True, exist_ok=True)
        temporary = " ".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; error_log {logs}/error.log; events {{}}\n"
            f"http {{ {temporary} access_log {logs}/access.log; server {{ listen 127.0.0.1:{port}; {locations} }} }}"
        )
        self.command = [program, "-p", self.folder, "-c", "nginx.conf", "-e", logs / "error.log"]

    def start(self):
        self._spawn(self.command, lambda: _listening(self.port))
