"""`init`, `trust`, `doctor` and `chat`."""

import json
import stat

from synapse import Settings
from synapse.frontends.cli.options import open_synapse
from tests.fakes.model import ScriptedModel


def test_init_asks_for_a_provider_and_the_next_request_uses_it(cli, workspace):
    with ScriptedModel("Hello.") as model:
        done = cli("init", "--base-url", model.url, stdin="2\nsk-a secret'key\ngpt-4o-mini\n")
        assert (done.returncode, "secret" in done.stdout + done.stderr) == (0, False)
        assert stat.S_IMODE((workspace / ".env").stat().st_mode) == 0o600
        assert Settings().get("OPENAI_API_KEY") == "sk-a secret'key"
        assert cli("say hello").stdout == "Hello.\n"


def test_init_keeps_the_rest_of_an_existing_file_and_all_of_it_after_a_bad_answer(cli, workspace):
    (file := workspace / ".env").write_text(
        before := "# mine\nPORT=80\nLLM_PROVIDER=openai\nLLM_MODEL=gpt-4o\n"
    )
    assert (cli("init", stdin="olama\n").returncode, file.read_text()) == (1, before)
    assert cli("init", "--provider", "ollama").returncode == 0
    assert file.read_text() == "# mine\nPORT=80\nLLM_PROVIDER=ollama\nLLM_MODEL=\nLLM_API_BASE_URL=\n"


def test_global_settings_hold_in_every_folder(cli, workspace):
    cli("init", "--global", "--provider", "ollama", "--model", "llama3:8b")
    assert (Settings(cwd="/").get("LLM_MODEL"), list(workspace.iterdir())) == ("llama3:8b", [])


def test_a_folder_is_warned_of_until_it_is_trusted(cli, workspace):
    (workspace / ".env").write_text("SYNAPSE_MAX_ITERATIONS=3")
    assert "SYNAPSE_MAX_ITERATIONS" in cli("--yes", "--dry-run", "hello").stderr
    cli("trust")
    assert Settings().agent.max_iterations == 3
    cli("trust", "--revoke")
    assert Settings().agent.max_iterations == 100


def test_a_switch_that_misses_its_cartridge_is_warned_of(workspace, capsys):
    off = dict.fromkeys(("Coding", "knowlege", "system", "plex", "mcp"), False)
    (workspace / ".synapserc").write_text(json.dumps({"cartridges": off}))
    open_synapse()
    assert [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()] == [
        '"Coding" switches no cartridge off. Did you mean "coding"?',
        '"knowlege" switches no cartridge off. Did you mean "knowledge"?',
    ]


def test_doctor_checks_the_store_and_reports_a_broken_config(cli, model, workspace):
    model.otherwise = "ok"
    checks = {check["name"]: check["status"] for check in json.loads(cli("doctor", "--json").stdout)}
    assert (checks["store"], checks["functions"], checks["settings"]) == ("ok", "ok", "ok")
    (workspace / ".synapserc").write_text("{")
    broken = cli("doctor")
    assert (broken.returncode, ".synapserc, line 1" in broken.stdout) == (1, True)


def test_a_chat_keeps_its_session_until_new(cli, model):
    model.script("Noted.", "Blue.", "No idea.")
    chat = cli(
        "chat", stdin="my colour is blue\nwhich colour?\n/new\nwhich colour?\n/nonsense\n/cost\n/exit\n"
    )
    assert (chat.returncode, chat.stdout) == (0, "Noted.\nBlue.\nNo idea.\n")
    assert ["is blue" in json.dumps(request) for request in model.requests] == [True, True, False]
    assert "There is no command /nonsense" in chat.stderr
    assert "Model calls: 3" in chat.stderr
