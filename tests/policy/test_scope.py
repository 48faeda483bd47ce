import contextlib
import os
import random
from ipaddress import ip_address
from pathlib import Path

import pytest

from synapse.errors import BadArguments, Denied
from synapse.policy.safe_fetch import is_public
from synapse.policy.scope import Scope
from synapse.settings import Settings
from tests.coding import write


def permitted(scope, paths, **options):
    found = []
    for path in paths:
        with contextlib.suppress(Denied, BadArguments):
            scope.resolve(path, **options)
            found.append(path)
    return found


def test_secret_files_are_denied_whatever_the_config_and_templates_are_not():
    scope = Scope(Settings({"SYNAPSE_DENY_PATHS": "!.env,!*.key"}))
    secrets = [
        ".env",
        "a/.env.local",
        ".ENV",
        ".env.example.bak",
        "a.key",
        "a/b.PEM",
        "credentials.json",
        ".ssh/id",
    ]
    others = [
        ".env.example",
        ".env.local.sample",
        "environment.py",
        "keys.py",
        "a.keyboard",
        ".env/bin/python",
    ]
    assert permitted(scope, secrets + others) == others


def test_no_spelling_of_a_path_reaches_a_refused_file(workspace):
    write({"../work2/f": "no", "../f": "no", ".env": "no", "private/f": "no", "f": "yes", "d/f": "yes"})
    links = {"up": "..", "d/back": "..", "beside": "../work2", "env": ".env", "p": "private", "loop": "loop"}
    for name, target in links.items():
        os.symlink(target, name)
    scope, rng = Scope(Settings({"SYNAPSE_DENY_PATHS": "private/"})), random.Random(1)
    parts = ["..", ".", "", "d", "back", "up", "beside", "p", "private", "loop", "work", "work2", "missing"]
    paths = [
        "/".join(
            [
                rng.choice([".", str(workspace)]),
                *rng.choices(parts, k=rng.randint(0, 4)),
                rng.choice(["f", "f", "env", ".env"]),
            ]
        )
        for _ in range(4000)
    ]
    allowed = permitted(scope, paths)
    assert {file.read_text() for file in map(scope.resolve, allowed) if file.is_file()} == {"yes"}
    reachable = [path for path in paths if os.path.isfile(path) and Path(path).read_text() == "yes"]
    assert set(reachable) <= set(allowed)


@pytest.mark.parametrize(
    "pattern", ["src/gen", "src/gen/", "./src/gen", "src/gen/**", "gen", "{root}/src/gen"]
)
def test_denied_paths_as_people_write_them(workspace, pattern):
    scope = Scope(
        Settings({"SYNAPSE_DENY_PATHS": pattern.format(root=workspace), "SYNAPSE_SCOPE_PATHS": "src/**"})
    )
    assert permitted(scope, ["src/gen/a.py", "src/general.py", "src2/a.py"]) == ["src/general.py"]


def test_a_pattern_does_not_match_the_folders_that_the_workspace_lies_in(workspace):
    scope = Scope(Settings({"SYNAPSE_DENY_PATHS": workspace.parent.name}))
    assert permitted(scope, ["a.py", f"{workspace.parent.name}/a.py"]) == ["a.py"]


def test_config_can_be_read_and_not_written():
    write(
        {
            "team.json": '{"cartridges": {"db": "./db.py"}}',
            "db.py": "",
            ".git/config": "[core]\n\thooksPath = .husky/_\n",
        }
    )
    scope = Scope(Settings(config="team.json"))
    config = [
        "team.json",
        "db.py",
        "a/.synapserc",
        "mcp_config.json",
        ".git/config",
        "a/.GIT/hooks/x",
        ".husky/pre-commit",
    ]
    assert permitted(scope, config) == config
    assert permitted(scope, [*config, ".gitignore", ".github/a.yml"], write=True) == [
        ".gitignore",
        ".github/a.yml",
    ]


def test_a_home_that_holds_the_workspace_hides_only_its_data(workspace):
    scope = Scope(Settings({"SYNAPSE_HOME": str(workspace)}))
    assert permitted(scope, ["a.py", "synapse.db", "trusted/x", "config.json"]) == ["a.py"]


def test_only_addresses_on_the_open_internet_are_public():
    private = [
        "10.0.0.1",
        "192.168.0.1",
        "100.64.0.1",
        "169.254.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1",
        "::ffff:10.0.0.1",
        "64:ff9b::10.0.0.1",
        "2002:a00:1::",
    ]
    public = ["93.184.215.14", "64:ff9b::93.184.215.14", "2606:2800::1"]
    assert [each for each in private + public if is_public(ip_address(each))] == public


def test_a_repositorys_denials_hold_in_its_subfolders(tmp_path):
    root = tmp_path / "repository"
    for folder in (".git", "src"):
        (root / folder).mkdir(parents=True)
    (tmp_path / ".synapserc").write_text('{"scope": {"deny_paths": ["*.py"]}}')
    (root / ".synapserc").write_text(
        '{"scope": {"deny_paths": ["/data/"], "deny_commands": ["npm publish*"], "allow_commands": ["curl *"]}}'
    )
    settings = Settings(cwd=root / "src", trust=True)
    assert permitted(Scope(settings), ["../data/users.csv", "../README.md", "a.py"]) == [
        "../README.md",
        "a.py",
    ]
    assert settings.scope.deny_commands == ("npm publish*",)
    assert not settings.scope.allow_commands
