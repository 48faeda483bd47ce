from pathlib import Path

import pytest

from synapse import Synapse
from synapse.core import LOCAL, RunRequest
from synapse.server.runtime import Runtime
from tests.fakes.model import call, define

FUNCTION = '''def two() -> str:
    """Write two files."""
    write_file(path="a", content="a")
    return write_file(path="b", content="b")
'''
STEPS = ["Plan:\n1. Write them", [call("write_file", path=name, content=name) for name in "ab"], "Written."]


@pytest.mark.parametrize("replies", [STEPS, [define(FUNCTION)]])
async def test_a_plan_waits_in_the_store_and_is_approved_once(model, replies):
    model.script(*replies)
    async with Synapse(["coding"], builtins=False) as synapse, Runtime(synapse) as runtime:
        assert (await runtime.ask(RunRequest("write two files", strategy="plan"))).status == "waiting"
        (approval,) = await runtime.approvals.pending()
        assert (approval.tool, Path("a").exists()) == ("plan", False)
        await runtime.approvals.decide(approval.id, True, LOCAL)
        assert (await runtime.wait(approval.run_id)).status == "done"
    assert Path("a").read_text() + Path("b").read_text() == "ab"
