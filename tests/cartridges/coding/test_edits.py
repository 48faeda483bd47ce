import random
import subprocess
from pathlib import Path

import pytest

from synapse.cartridges.coding import edits
from synapse.errors import BadArguments
from tests.coding import git, write


def random_lines(rng, count, tag=""):
    words = ["x", "é", "\t", " ", "(", "\\1", "\x0c", "$", "日本"]
    return [f"<{tag}{n}>{''.join(rng.choices(words, k=rng.randint(0, 4)))}" for n in range(count)]


@pytest.mark.parametrize("ends", [["\n"], ["\r\n"], ["\n", "\r\n"]])
def test_an_edit_changes_nothing_outside_itself_whatever_the_line_ends(ends):
    rng = random.Random(1)
    for _ in range(500):
        lines = random_lines(rng, rng.randint(1, 12))
        ended = [line + rng.choice(ends) for line in lines]
        low = rng.randrange(len(lines))
        high = rng.randint(low + 1, len(lines))
        new = random_lines(rng, rng.randint(0, 4), "new")
        old_string, new_string = ("".join(f"{x}\n" for x in part) for part in (lines[low:high], new))

        result = edits.lines_of(edits.replace("".join(ended), old_string, new_string))

        assert result[:low] + result[low + len(new) :] == ended[:low] + ended[high:]
        put = result[low : low + len(new)]
        assert all(line in [text + end for end in ends] for line, text in zip(put, new, strict=True))


def test_lines_that_an_edit_only_repeats_keep_their_own_ends():
    assert edits.replace("a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "a\nb\nC\nd\n") == "a\r\nb\nC\r\nd\n"


def test_an_edit_is_made_exactly_when_the_text_occurs_once():
    rng = random.Random(2)
    for _ in range(2000):
        text, old = ("".join(rng.choices("ab\n", k=rng.randint(1, most))) for most in (10, 3))
        if sum(text.startswith(old, n) for n in range(len(text))) == 1:
            assert edits.replace(text, old, "X") == text.replace(old, "X")
        else:
            with pytest.raises(BadArguments):
                edits.replace(text, old, "X")


def test_git_applies_every_diff():
    rng = random.Random(3)
    patch, wanted = "", {}
    for number in range(150):
        old = rng.choices(["a\n", "b\n", "c\r\n", "\n", "é\n"], k=rng.randint(0, 30))
        new = [rng.choice(["", "x\n", f"{line}y\n"]) if rng.random() < 0.15 else line for line in old]
        before, after = ("".join([*side, rng.choice(["", "", "end"])]).encode() for side in (old, new))
        if before != after:
            write({f"{number}.txt": before})
            patch, wanted[f"{number}.txt"] = patch + edits.diff(f"{number}.txt", before, after), after
    git("init", "--quiet")
    subprocess.run(
        ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"], input=patch.encode(), check=True
    )
    assert {name: Path(name).read_bytes() for name in wanted} == wanted


def test_taking_a_change_back_keeps_a_later_one_unless_they_touch():
    rng = random.Random(4)
    for _ in range(500):
        lines = random_lines(rng, 10)
        first, second = rng.randrange(10), rng.randrange(10)

        def changed(replacements, lines=lines):
            return "".join(f"{replacements.get(n, line)}\n" for n, line in enumerate(lines)).encode()

        result = edits.merge(
            changed({first: "ours"}), changed({}), changed({first: "ours"} | {second: "theirs"})
        )
        assert result == (changed({second: "theirs"}) if abs(first - second) > 1 else None)
