"""Real Prometheus, Alertmanager, node exporter and sshd, each on loopback and talking only to the others."""

import contextlib
import getpass
import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

from tests.fakes.servers import TOKEN, _listening, _Process
from tests.needs import free_port, need_program


def _program(debian, upstream):
    return shutil.which(debian) or shutil.which(upstream) or need_program(debian)


class _Monitor(_Process):
    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def _serve(self, *command, ready="/-/ready"):
        def answers():
            with contextlib.suppress(OSError), urllib.request.urlopen(self.url + ready, timeout=30):
                return True

        self._spawn([*command, f"--web.listen-address={self.address}"], answers, cwd=self.folder)

    def _config(self, name, data):
        (self.folder / name).write_text(json.dumps(data))  # JSON is YAML.
        return self.folder / name


class NodeExporter(_Monitor):
    """Reports this machine's load, and whatever `report` was last given."""

    def start(self):
        collectors = ["--collector.disable-defaults", "--collector.loadavg", "--collector.textfile"]
        program = _program("prometheus-node-exporter", "node_exporter")
        self._serve(program, *collectors, f"--collector.textfile.directory={self.folder}", ready="/")

    def report(self, *samples):
        (self.folder / "next").write_text("".join(f"{sample}\n" for sample in samples))
        (self.folder / "next").replace(self.folder / "test.prom")


class Alertmanager(_Monitor):
    """Sends each alert to `webhook` at once, and again every second."""

    def __init__(self, webhook=None):
        super().__init__()
        sender = {"url": webhook, "http_config": {"authorization": {"credentials": TOKEN}}}
        self._receiver = {"name": "synapse", "webhook_configs": [sender] if webhook else []}

    def start(self):
        timing = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
        route = {"receiver": "synapse", "group_by": ["alertname"], **timing}
        config = self._config("alertmanager.yml", {"route": route, "receivers": [self._receiver]})
        program = _program("prometheus-alertmanager", "alertmanager")
        self._serve(program, f"--config.file={config}", "--storage.path=data", "--cluster.listen-address=")


class Prometheus(_Monitor):
    """Scrapes each of `targets`, a dict from an instance's name to its address."""

    def __init__(self, targets, rules=(), alertmanager=None):
        super().__init__()
        self._targets, self._rules, self._alertmanager = targets, list(rules), alertmanager

    def start(self):
        static = [{"targets": [at], "labels": {"instance": name}} for name, at in self._targets.items()]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "node", "static_configs": static}],
            "rule_files": [
                str(self._config("rules.yml", {"groups": [{"name": "node", "rules": self._rules}]}))
            ],
        }
        if self._alertmanager:
            config["alerting"] = {
                "alertmanagers": [{"static_configs": [{"targets": [self._alertmanager.address]}]}]
            }
        options = ["--storage.tsdb.path=data", "--rules.alert.resend-delay=1s"]
        self._serve(
            need_program("prometheus"), f"--config.file={self._config('prometheus.yml', config)}", *options
        )


class Sshd(_Process):
    """Lets this user in with a key of its own. In `config`, every host name leads to it."""

    def __init__(self, path=None):
        self._program = need_program("sshd")
        super().__init__()
        self.port = free_port()
        self.config = self.folder / "ssh_config"
        self._path = path or "/usr/bin:/bin"

    def start(self):
        for key in ("host", "user"):
            command = [need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key]
            subprocess.run(command, check=True)
        if os.geteuid() == 0:  # As root, sshd insists on the folder that its service would have made.
            Path("/run/sshd").mkdir(exist_ok=True)
        (self.folder / "known_hosts").write_text(f"tested {(self.folder / 'host.pub').read_text()}")
        self.config.write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nIdentityFile {self.folder}/user\n"
            f"IdentitiesOnly yes\nIdentityAgent none\nHostKeyAlias tested\nKexAlgorithms curve25519-sha256\n"
            f"UserKnownHostsFile {self.folder}/known_hosts\n"
        )
        # The user's own profile stays out of it.
        (self.folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.folder}/user.pub\nPasswordAuthentication no\nUsePAM no\nPermitUserRC no\n"
            f"SetEnv PATH={self._path} HOME={self.folder}\n"
        )
        self._spawn(
            [self._program, "-D", "-e", "-f", self.folder / "sshd_config"], lambda: _listening(self.port)
        )
