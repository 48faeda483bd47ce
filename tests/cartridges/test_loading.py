import json

import pytest

from synapse import Settings, Synapse
from synapse.errors import ConfigError

SOURCE = '''
from synapse import Cartridge

{name} = Cartridge("{name}")

@{name}.tool(effect="read")
def {tool}() -> int:
    """A number."""
    return 7
'''


def test_a_cartridge_loads_from_a_file_or_a_trusted_config(workspace):
    (workspace / "db.py").write_text(SOURCE.format(name="db", tool="slow_queries"))
    assert "slow_queries" in Synapse(["db.py"], builtins=False).registry.tools
    (workspace / ".synapserc").write_text(json.dumps({"cartridges": {"db": "./db.py", "coding": False}}))
    trusted, untrusted = Synapse(settings=Settings(trust=True)).registry.tools, Synapse().registry.tools
    assert ("slow_queries" in trusted, "slow_queries" in untrusted) == (True, False)
    assert "read_file" not in {*trusted, *untrusted}
    assert "check_disk_space" in trusted


def test_an_installed_package_offers_its_cartridge_by_name(workspace, monkeypatch):
    (workspace / "acme_tools.py").write_text(SOURCE.format(name="acme", tool="acme_count"))
    info = workspace / "acme_tools-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-tools\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[synapse.cartridges]\nacme = acme_tools:acme\n")
    monkeypatch.syspath_prepend(workspace)
    assert "acme_count" in Synapse(["acme"], builtins=False).registry.tools


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1", "holds no cartridge"),
        ("import missing_package", "failed to load: ModuleNotFoundError"),
        (SOURCE.format(name="db", tool="read_file"), "both have a tool named read_file"),
    ],
    ids=["empty", "broken", "duplicate"],
)
def test_a_bad_cartridge_is_an_error_that_names_the_cause(workspace, source, cause):
    (workspace / "db.py").write_text(source)
    with pytest.raises(ConfigError, match=cause):
        Synapse(["db.py"])


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ConfigError, match=r"no cartridge named sytem.*system"):
        Synapse(["sytem"])
