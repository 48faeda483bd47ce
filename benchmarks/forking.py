"""`synapse serve` and `synapse worker`, forked from a process that has done their imports.

A restart then takes a fraction of the time, so that a thousand of them fit in a benchmark.
"""

import multiprocessing
import os
import pkgutil

from synapse.cartridges.loading import BUILTINS
from synapse.frontends.web import routes
from tests.fakes.servers import Server, Worker, eventually

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("synapse.frontends.cli.serve", "synapse.frontends.web.server", "synapse.reuse.learner", "dbos"),
        *("synapse.cartridges.coding", "synapse.models.endpoint", "pydantic_ai.models.openai", "psycopg"),
        *(
            "openai.resources.chat",
            "genai_prices.data",
            "synapse.models.openai_compatible",
            "benchmarks.chaos",
        ),
        *(f"synapse.cartridges.{name}" for name in BUILTINS),
        *(module.name for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")),
    ]
)


def _run(arguments, env, cwd, log):
    from synapse.frontends.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    with open(log, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    main(arguments)


class _Fork:
    """The part of `subprocess.Popen` that the test servers use."""

    def __init__(self, *arguments):
        self._process = _context.Process(target=_run, args=arguments)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()


class _Forked:
    def _spawn(self, command, ready, env, cwd):
        (self.folder / "log").touch()
        self.process = _Fork(list(map(str, command[3:])), env, cwd, self.folder / "log")
        eventually(lambda: self.process.poll() is not None or ready(), what=lambda: self.log)
        assert self.process.poll() is None, self.log


class ForkedServer(_Forked, Server):
    pass


class ForkedWorker(_Forked, Worker):
    pass
