"""A real MariaDB on loopback."""

import contextlib
import os
import signal
import subprocess

from tests.fakes.servers import _Process
from tests.needs import free_port, need_program

_SMALL = ["--innodb-buffer-pool-size=16M", "--innodb-log-file-size=4M", "--innodb-flush-method=nosync"]


class MariaDb(_Process):
    """`url` is that of the empty database `shop`, for a user with every privilege."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self._programs = need_program("mariadb-install-db"), need_program("mariadbd")
        super().__init__()
        self.port = free_port()
        self.url = f"mysql://admin:p%40ss-w0rd@127.0.0.1:{self.port}/shop"

    def start(self):
        install, server = self._programs
        options = [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            *_SMALL,
            *["--user=root"] * (os.geteuid() == 0),
        ]
        subprocess.run([install, *options, "--skip-test-db", "--force"], check=True, capture_output=True)
        (self.folder / "init.sql").write_text(
            "CREATE DATABASE shop;\nCREATE USER admin@'127.0.0.1' IDENTIFIED BY 'p@ss-w0rd';\n"
            "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        options += [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket"]
        options += ["--skip-name-resolve", "--performance-schema=ON", f"--init-file={self.folder}/init.sql"]
        self._spawn([server, *options], self._ready)

    def connect(self, **options):
        import pymysql

        login = {"user": "admin", "password": "p@ss-w0rd", "database": "shop", "ssl_disabled": True}
        return pymysql.connect(host="127.0.0.1", port=self.port, **{**login, "autocommit": True, **options})

    def _ready(self):
        import pymysql

        with contextlib.suppress(pymysql.OperationalError), self.connect():
            return True
