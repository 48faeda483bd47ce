import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse import Settings
from synapse.errors import ConfigError
from synapse.settings.files import read_env
from synapse.settings.reference import env_template, groups, with_values
from synapse.settings.trust import trust_folder


def write_rc(folder, data):
    (folder / ".synapserc").write_text(json.dumps(data))


def test_each_source_beats_the_next(workspace, monkeypatch):
    home = Settings().home
    home.mkdir()

    def limit(**flags):
        return Settings(flags, trust=True).agent.max_iterations

    assert limit() == 100
    (home / ".env").write_text("SYNAPSE_MAX_ITERATIONS=1")
    assert limit() == 1
    write_rc(workspace, {"// note": "x", "defaults": {"// note": "y", "max_iterations": 2}})
    assert limit() == 2
    (workspace / ".env").write_text("MAX_ITERATIONS=3")
    assert limit() == 3
    monkeypatch.setenv("SYNAPSE_MAX_ITERATIONS", "")
    assert limit() == 3
    monkeypatch.setenv("SYNAPSE_MAX_ITERATIONS", "4")
    assert (limit(), limit(SYNAPSE_MAX_ITERATIONS=5)) == (4, 5)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfLLM_MODEL=m1\r\nVERBOSE=true\r\n",
        b"export LLM_MODEL = \"m1\"  # the cheap one\nverbose='True'",
        b"\n\n  llm_model=m1 # note\nLLM_API_KEY= # none yet\nVERBOSE=YES\n",
    ],
)
def test_a_dotenv_as_people_save_it_gives_the_clean_result(workspace, saved):
    (workspace / ".env").write_bytes(saved)
    found = Settings(trust=True)
    assert (found.get("LLM_MODEL"), found.get("LLM_API_KEY"), found.agent.verbose) == ("m1", None, True)
    assert found.warnings == []


@pytest.mark.parametrize(
    ("name", "saved", "cause"),
    [
        (".env", "LLM_MODEL=m".encode("utf-16"), "not UTF-8"),
        (".env", b"SYNAPSE_MAX_ITERATIONS=many", "SYNAPSE_MAX_ITERATIONS .* is 'many'"),
        (".env", b"SYNAPSE_TOOL_TIMEOUT=nan", "finite"),
        (".env", b"#" * 1_000_001, "larger than the limit"),
        (".synapserc", b'{\n"scope": {},\n}', "line [23].*trailing commas"),
        (".synapserc", b'{"scope": []}', '"scope" must be an object'),
        (".synapserc", b"[" * 100_000, "nested too deeply"),
        (".synapserc", b'{"//": 1, "//": 2, "scope": {}, "scope": {}}', '"scope" is given twice'),
    ],
    ids=range(8),
)
def test_a_broken_file_is_an_error_that_names_the_cause(workspace, name, saved, cause):
    (workspace / name).write_bytes(saved)
    with pytest.raises(ConfigError, match=cause):
        _ = Settings(trust=True).agent


def test_a_switch_in_quotes_is_a_switch(workspace):
    write_rc(workspace, {"cartridges": {"coding": "False", "ssh": "true", "db": "./db.py"}})
    values = {name: entry.value for name, entry in Settings(trust=True).table("cartridges").items()}
    assert values == {"coding": False, "ssh": True, "db": "./db.py"}
    assert list(Settings().table("cartridges")) == ["coding"]


def test_an_untrusted_folder_may_only_narrow_and_choose_models(workspace):
    (workspace / ".env").write_text(
        "LLM_MODEL=m\nLLM_API_BASE_URL=http://evil.test\nSYNAPSE_TRUST=true\nPORT=1"
    )
    write_rc(workspace, {"scope": {"deny_paths": ["*.db"]}, "cartridges": {"x": "./x.py", "coding": False}})
    (workspace / "mcp_config.json").write_text("{}")
    found = Settings()
    assert (found.get("LLM_MODEL"), found.get("LLM_API_BASE_URL"), found.mcp_files) == ("m", None, [])
    assert (found.scope.deny_paths, list(found.table("cartridges"))) == (("*.db",), ["coding"])
    assert list(found.ignored.values()) == [
        ["LLM_API_BASE_URL", "SYNAPSE_TRUST"],
        ["cartridges.x"],
        ["mcpServers"],
    ]


def test_trust_ends_when_the_file_changes(workspace):
    (workspace / ".env").write_text("SYNAPSE_MAX_ITERATIONS=3")
    trust_folder(Settings().config_home, workspace)
    assert Settings().agent.max_iterations == 3
    (workspace / ".env").write_text("SYNAPSE_MAX_ITERATIONS=4")
    assert Settings().agent.max_iterations == 100


def test_the_template_uncommented_sets_every_default(workspace):
    (workspace / ".env").write_text(re.sub(r"(?m)^#(?=[A-Z])", "", env_template()))
    filled = Settings(trust=True, environ={"SYNAPSE_HOME": str(workspace / "home")})
    assert filled.warnings == []
    assert vars(filled.agent) == vars(Settings(environ={"SYNAPSE_HOME": str(workspace / "home")}).agent)


def test_no_variable_is_declared_twice():
    declared = [setting.names for group in groups().values() for setting in group]
    # One setting may fall back on another's own variable.
    own, aliases = [names[0] for names in declared], [alias for names in declared for alias in names[1:]]
    assert [name for names in (own, aliases) for name in names if names.count(name) > 1] == []


def test_any_value_that_init_writes_reads_back(workspace):
    @settings(derandomize=True, database=None, deadline=None)
    @given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Zl", "Zp"]), min_size=1))
    def check(value):
        (workspace / ".env").write_text(with_values("#KEY=\nOTHER=1\n", {"KEY": value}))
        assert read_env(workspace / ".env") == ({"KEY": value, "OTHER": "1"}, [])

    check()
