"""A run's edits and commands are interleaved with a user's, and then undone and redone."""

import itertools
import os
import random
from pathlib import Path

import pytest

from synapse.cartridges.coding.changes import ChangeLog
from tests.coding import PAUSE, python, repository, tree, write

NAMES = ["a", "b", "dir/c", "ignored.db", "new", "other/d"]


def files():
    return {name: data for name, (_, data) in tree().items() if data is not False}


def lines(author, contents):
    return {line for data in contents for line in data.decode().splitlines() if line.startswith(author)}


class Editors:
    """Every line that either side writes is unique, and starts with its author. The user only adds lines."""

    def __init__(self, tools, seed):
        self.tools, self.rng, self.numbers = tools, random.Random(seed), itertools.count()
        self.users_lines = set()

    def user_saves(self):
        path, line = Path(self.rng.choice(NAMES)), f"user {next(self.numbers)}"
        text = path.read_text().splitlines() if path.exists() else []
        text.insert(self.rng.randint(0, len(text)), line)
        draft = self.rng.choice([path, Path("draft")])
        path.parent.mkdir(exist_ok=True)
        write({draft: "".join(f"{each}\n" for each in text)})
        os.replace(draft, path)
        self.users_lines.add(line)

    async def agent_acts(self):
        tools, line = self.tools, f"agent {next(self.numbers)}\n"
        path, other = self.rng.sample(NAMES, 2)
        append = f"import os\nif os.path.exists({path!r}): open({path!r}, 'a').write({line!r})"
        actions = [
            lambda: tools.read_file(path=path),
            lambda: tools.write_file(path=path, content=line),
            lambda: tools.edit_file(path=path, old_string=f"base {path} 2\n", new_string=line),
            lambda: tools.delete_file(path=path.partition("/")[0]),
            lambda: tools.move_file(source=path, destination=other),
            lambda: tools.bash(command=f"{self.rng.choice(['cp', 'mv'])} {path} {other}"),
            lambda: tools.bash(command=f"sed -i '1i {line.strip()}' {path}"),
            lambda: tools.run_while(python(append + PAUSE), self.user_saves),
            lambda: tools.bash(command=python(f"open({path!r}, 'w').write({line!r})")),
            lambda: tools.bash(command=python("import shutil; shutil.rmtree('dir')")),
        ]
        await self.rng.choice(actions)()

    async def recoverable(self):
        """The user's lines that are on disk, or in a copy that the log of changes refers to."""
        logged = (await ChangeLog(self.tools.synapse.db, self.tools.synapse.scope).select()).values()
        copies = [change.before.data for change in logged if change.before and change.before.is_file]
        return lines("user", [*files().values(), *copies])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNAPSE_TEST_SEEDS", "5"))))
async def test_no_line_of_the_users_is_ever_lost(sandboxed, seed):
    base = {name: "".join(f"base {name} {n}\n" for n in range(6)) for name in NAMES[:4]}
    repository({**base, ".gitignore": "*.db\n"})
    editors = Editors(sandboxed, seed)
    for _ in range(14):
        await editors.agent_acts()
        if editors.rng.random() < 0.4:
            editors.user_saves()
    after_run = files()

    undone = await sandboxed.undo()
    on_disk = lines("user", files().values())
    if not undone.kept:
        assert on_disk == editors.users_lines
        assert lines("agent", files().values()) == set()
    assert await editors.recoverable() == editors.users_lines
    redone = await sandboxed.redo()
    assert redone is None or redone.kept == {}
    assert files() == after_run

    await sandboxed.undo(undone.run_id, force=True)
    assert await editors.recoverable() == editors.users_lines
    await sandboxed.redo()
    assert files() == after_run

    # The user goes on working between an undo and a redo.
    await sandboxed.undo(undone.run_id, force=True)
    editors.user_saves()
    await sandboxed.redo(force=seed % 2 == 1)
    assert await editors.recoverable() == editors.users_lines
