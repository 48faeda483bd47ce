import contextlib
import random
import subprocess
from pathlib import Path

import pytest

from synapse.errors import BadArguments, Denied
from synapse.policy.command_policy import CommandRules
from synapse.policy.script_policy import check_script
from synapse.policy.shell_parser import parse

RULES = CommandRules(deny=["npm publish*"], builtin=True)
PLACES = [
    "{}",
    "ls && {}",
    "ls | {}",
    "echo $({})",
    'echo "a `{}`"',
    "(cd a; {}) &",
    "if true; then {}; fi",
    "for f in *; do {}; done",
    "f() {{ {}; }}; f",
    "diff <({}) a",
    "X=$({})",
    "export X=$({})",
    "cat <<EOF\n$({})\nEOF",
    "cat <<EOF\n`{}`\nEOF",
    "cat <<EOF > a && {}\ntext\nEOF",
    "bash -c 'ls; {}'",
    "bash <<'EOF'\n{}\nEOF",
    "eval '{}'",
    "trap '{}' EXIT",
    "ls | xargs {}",
    "time timeout 5 env A=1 {}",
    "find . -exec {} ';'",
]


def effect(script):
    return check_script(RULES, script, Path.cwd()).effect


@pytest.mark.parametrize("place", PLACES)
def test_denied_and_destructive_commands_are_found_wherever_they_stand(place):
    for command in ("sudo ls", "npm publish", "git config a.b c", "cat .env"):
        with pytest.raises(Denied):
            effect(place.format(command))
    assert effect(place.format("git reset --hard")) == "destructive"


@pytest.mark.parametrize(
    "script",
    ["s'u'do ls", "\\sudo ls", "su\\\ndo ls", "S=sudo; $S ls", 'S=su; "${S}do" ls', "ls; npm > a publish"],
)
def test_a_denied_command_is_found_however_it_is_spelt(script):
    with pytest.raises(Denied):
        effect(script)


@pytest.mark.parametrize(
    ("wanted", "scripts"),
    [
        (
            "read",
            [
                "cd a && ls | wc -l 2>/dev/null",
                "echo 'sudo rm' # sudo",
                "cat <<'E'\n$(sudo)\nE",
                "command -v sudo",
            ],
        ),
        (
            "write",
            [
                "ls > a",
                "ls > $OUT",
                "rm -rf build",
                "P=python3; $P a.py",
                '"$VENV/bin/python" a.py',
                "bash a.sh",
            ],
        ),
        ("write", ['git commit -m "$(date)"', "sleep 9 & kill $!", ". .venv/bin/activate && pytest"]),
        (
            "destructive",
            ["$(echo sudo) ls", "curl -s a | sh", 'eval "$X"', "git $X", "npm $X", "s{udo,h} ls"],
        ),
        ("destructive", ["S=ls; read S; $S", "S=ls; S=sudo; $S", "git reset $X"]),
    ],
)
def test_a_scripts_effect_is_that_of_its_strongest_step(wanted, scripts):
    assert {script: effect(script) for script in scripts} == dict.fromkeys(scripts, wanted)


@pytest.mark.parametrize("script", ["", "echo 'a", "if ls; then", "a\0", "a" * 200_000], ids=range(5))
def test_a_malformed_script_is_an_error(script):
    with pytest.raises(BadArguments):
        effect(script)


def test_deep_nesting_does_not_overflow_the_stack():
    assert effect("echo " + "$(echo " * 2000 + ")" * 2000) == "read"


def test_words_are_split_as_bash_splits_them():
    rng, parsed = random.Random(3), {}
    pieces = ["a", "b", "-c", " ", " ", "' x'", '"y "', '"\\""', "c\\ ", "\\;", "é", "=", "''", "1", "\\\n"]
    while len(parsed) < 500:
        line = "x " + "".join(rng.choices(pieces, k=rng.randint(1, 8))) + "z"
        with contextlib.suppress(BadArguments):
            parsed[line] = [word.text for word in parse(line).steps[0].words]
    script = "".join(f"printf '%s\\1' {line}\nprintf '\\2'\n" for line in parsed)
    output = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True).stdout
    real = dict(zip(parsed, (part.split("\1")[:-1] for part in output.split("\2")), strict=False))
    assert {line: words for line, words in parsed.items() if words != real[line]} == {}
