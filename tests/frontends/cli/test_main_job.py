"""The README's example, with the built-in cartridges, on a log in dpkg's format."""

import json

from tests.fakes.model import call, define

LAST_INSTALLED = '''
def last_installed(count: int = 5) -> str:
    """The packages that dpkg installed last."""
    found = search_log(pattern=" install ", path="dpkg.log", limit=count)
    return ", ".join(line.split()[3].split(":")[0] for line in found["lines"])
'''


def install(log, *names):
    with log.open("a") as lines:
        for name in names:
            lines.write(f"2026-03-01 10:00:00 install {name}:amd64 <none> 1.0-1\n")
            lines.write(f"2026-03-01 10:00:01 status installed {name}:amd64 1.0-1\n")


def test_a_model_looks_then_teaches_and_new_processes_answer_without_it(cli, model, tmp_path, monkeypatch):
    (logs := tmp_path / "log").mkdir()
    monkeypatch.setenv("SYNAPSE_LOG_ROOTS", str(logs))
    install(logs / "dpkg.log", "curl", "git", "jq", "make", "nginx", "vim")
    model.script(call("tail_log", path="dpkg.log"), define(LAST_INSTALLED, count=5))

    def ask(request):
        result = json.loads(cli("--json", request).stdout)
        return result["answer"], result["model_calls"]

    assert ask("which 5 packages did dpkg install last?") == ("git, jq, make, nginx, vim", 2)
    install(logs / "dpkg.log", "zsh")
    assert ask("which 5 packages did dpkg install last?") == ("jq, make, nginx, vim, zsh", 0)
    assert ask("which 3 packages did dpkg install last") == ("nginx, vim, zsh", 0)
