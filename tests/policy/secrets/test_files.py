import json
from pathlib import Path

import pytest

from synapse.errors import Denied
from synapse.policy.command_policy import CommandRules
from synapse.policy.scope import Scope
from synapse.settings import Settings
from tests.coding import write

BODY = "QUJD" * 16
KEY = "-----BEGIN " + f"PRIVATE KEY-----\n{BODY}\n-----END " + "PRIVATE KEY-----\n"
CERTIFICATE = f"# Issuer: CN=a\n-----BEGIN CERTIFICATE-----\n{BODY}\n-----END CERTIFICATE-----\n"

SECRET = {
    "id_rsa": "a",
    "prod.env": "a",
    "terraform.tfstate": "a",
    "both.pem": CERTIFICATE + KEY,
    "master.key": "0123",
    "deploy": KEY,
    "account.json": json.dumps({"private_key": KEY}),
    "cluster.yaml": f"users:\n- user:\n    client-key-data: {BODY}",
    ".npmrc": "//registry.example/:_authToken=a1b2c3d4e5f6",
    ".docker/config.json": "{}",
}
ORDINARY = {
    "credentials.py": "def load(): ...",
    "api.pem": CERTIFICATE,
    "windows.pem": "\ufeff" + CERTIFICATE.replace("\n", "\r\n"),
    "id_rsa.pub": "ssh-rsa AAAA",
    "example.env": "A=1",
    "test_tls.py": f'KEY = """\n{KEY}"""',
    ".npmrc": "save-exact=true",
    ".docker/Dockerfile": "FROM a",
    "credentials/index.ts": "export {}",
}


@pytest.mark.parametrize("name", SECRET)
def test_a_secret_file_is_refused(name):
    write({name: SECRET[name]})
    with pytest.raises(Denied, match=r"is a secret file.*SYNAPSE_ALLOW_PATHS"):
        Scope(Settings()).resolve(name)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_is_open_to_tools_and_commands(name, workspace):
    write({name: ORDINARY[name]})
    assert Scope(Settings()).resolve(name) == workspace / name
    assert CommandRules.of(Settings()).check(f"cat {name}", workspace).effect == "read"


def test_a_certificate_that_gains_a_key_is_refused():
    write({"api.pem": CERTIFICATE})
    scope = Scope(Settings())
    scope.resolve("api.pem")
    write({"api.pem": CERTIFICATE + KEY})
    with pytest.raises(Denied):
        scope.resolve("api.pem")


def test_only_a_trusted_config_allows_a_secret_file(workspace):
    write({"test.env": "A=1", "prod.env": "A=1"})
    Path(".synapserc").write_text('{"scope": {"allow_paths": ["test.env"]}}')
    with pytest.raises(Denied):
        Scope(Settings()).resolve("test.env")
    trusted = Scope(Settings(trust=True))
    assert trusted.resolve("test.env") == workspace / "test.env"
    with pytest.raises(Denied):
        trusted.resolve("prod.env")
