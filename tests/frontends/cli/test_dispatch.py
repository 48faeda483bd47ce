"""What the words after `synapse` are taken to mean, and awkward surroundings."""

import shlex
import subprocess
import sys

import pytest

from synapse.errors import ConfigError
from synapse.frontends.cli import main
from synapse.settings import Settings


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)

    def run(line):
        with pytest.raises(SystemExit) as exited:
            main(shlex.split(line))
        return exited.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("doctr", 1, "Did you mean `synapse doctor`?"),
        ("inti --global", 1, "`synapse init`"),
        ("function list", 1, "`synapse functions`"),
        ("help", 0, "Commands:"),
        ("help audit", 0, "--writes"),
        ("--json trust", 0, '{"trusted": []}'),
        ("audit the ssh config", 1, "If this is a request, put it in quotes."),
        ("why does ls -l fail", 1, "No such option: -l. See"),
        ("why does apt install -y jq fail", 1, "would approve everything"),
        ("functions --json", 0, '"name": "disk_usage"'),
        ("functions show", 1, "See `synapse functions show --help`."),
        ("synth", 1, "Usage: synapse synth"),
    ],
)
def test_a_slip_reaches_no_model(run, model, line, code, said):
    status, output = run(line)
    assert (status, model.requests) == (code, [])
    assert said in output


def test_a_request_is_not_mistaken_for_a_command_or_an_option(run, model):
    model.otherwise = "Fine."
    for line, request in [
        ("run the tests", "run the tests"),
        ("task", "task"),
        ("ask doctr", "doctr"),
        ("--json audit the ssh config", "audit the ssh config"),
        ("'- fix this'", "- fix this"),
        ("--model gpt-4o -y tidy up --fresh", "tidy up"),
        ("tidy up -y", "tidy up"),
    ]:
        assert run(line)[0] == 0, line
        assert model.last_message.endswith(f"\n{request}")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who feeds a pipe.")
def test_a_slow_command_in_a_pipeline_is_waited_for_and_the_end_of_a_long_log_is_kept(model):
    model.script("Out of memory.")
    writes = "import sys; sys.stdin.readline(); print('line\\n' * 600_000 + 'oom-kill')"
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([sys.executable, "-c", writes], stdin=pipe, stdout=pipe) as producer,
        subprocess.Popen(
            [sys.executable, "-m", "synapse", "why?"], stdin=producer.stdout, stderr=pipe
        ) as asked,
    ):
        first = asked.stderr.readline()
        producer.stdin.close()
        producer.stdout.close()
        assert b"only about the last 2,000,000" in asked.stderr.read()
    assert b"Waiting for the command" in first
    assert "oom-kill\n</input>" in model.last_message


def test_a_deleted_working_directory_is_named(workspace):
    workspace.rmdir()
    with pytest.raises(ConfigError, match="working directory no longer exists"):
        Settings()


def test_doctor_names_a_misspelt_setting(run, model, monkeypatch):
    monkeypatch.setenv("SYNAPSE_DENY_PATH", "*.key")
    monkeypatch.setenv("SYNAPSE_TASK_MODEL_FIX", "gpt-4o")
    said = run("doctor")[1]
    assert "SYNAPSE_DENY_PATH (from the environment) is no setting. Did you mean SYNAPSE_DENY_PATHS?" in said
    assert "SYNAPSE_TASK_MODEL_FIX (from" not in said


def test_another_programs_level_of_verbosity_stops_nothing():
    assert [Settings({"VERBOSE": level}).agent.verbose for level in ("0", "2")] == [False, True]


def test_init_warns_of_what_is_left_of_another_provider(run, monkeypatch, workspace):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-new-key")
    monkeypatch.setenv("LLM_API_BASE_URL", "http://127.0.0.1:9/v1")
    (workspace / ".env").write_text("LLM_MODEL=old\n")
    said = run("init --provider anthropic --model new")[1]
    assert "LLM_API_BASE_URL is still set in the environment" in said
    assert "LLM_MODEL is still" not in said
