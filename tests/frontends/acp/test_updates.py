import random
from pathlib import Path

from synapse.cartridges.coding.edits import diff
from synapse.frontends.acp.updates import diff_content

LINES = ["a\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1,1 +1,1 @@\n", "\\ x\n", "crlf\r\n"]


def test_a_short_files_diff_gives_back_both_of_its_texts():
    draw = random.Random(1)
    for _ in range(300):
        old, new = (
            "".join(draw.choices(LINES, k=draw.randint(1, 3))) + draw.choice(["", "end"]) for _ in "12"
        )
        if old != new:
            [hunk] = diff_content(diff("f", old.encode(), new.encode()), Path("/w"))
            assert (hunk.path, hunk.old_text, hunk.new_text) == ("/w/f", old, new)


def test_a_new_file_has_no_old_text_and_a_deleted_one_no_new_text():
    hunks = diff_content(diff("new", None, b"a\n") + diff("old", b"b\n", None), Path("/w"))
    assert [(h.path, h.old_text, h.new_text) for h in hunks] == [
        ("/w/new", None, "a\n"),
        ("/w/old", "b\n", ""),
    ]
