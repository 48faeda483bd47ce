import pytest

from synapse import Cartridge, Synapse
from synapse.core import RunRequest

FUNCTIONS = {
    "stock.py": '''# example: stock level
# example: stock level of pears -> {"item": "pears"}
def stock(item: str = "apples") -> str:
    """How many are left."""
    return f"{count(item=item)} {item}"
''',
    "reorder.py": '''# example: order more stock
def reorder() -> str:
    """Orders more."""
    return order()
''',
}
WORDING = """
openers = ["show me"]
closers = ["right now"]
synonyms = [["stock", "inventory"]]

[[arguments]]
of = ["stock.item"]
like = "[a-z]+s"
never = "warehouses"
"""


def store(folder, wording=WORDING):
    for name, text in {**FUNCTIONS, "wording.toml": wording}.items():
        (folder / name).write_text(text)
    cartridge = Cartridge("store", functions=folder)

    @cartridge.tool(effect="read")
    def count(item: str) -> int:
        """Counts."""
        return len(item)

    @cartridge.tool(effect="write")
    def order() -> str:
        """Orders."""
        return "Ordered."

    return Synapse([cartridge], builtins=False)


async def test_rewordings_are_answered_and_unlikely_arguments_are_not(workspace):
    async with store(workspace) as synapse:
        for request, answer in {
            "Show me the inventory level right now": "6 apples",
            "inventory level of figs?": "4 figs",
            'stock level of "rice"': "4 rice",
        }.items():
            assert (await synapse.ask(request)).answer == answer
        for request in (
            "stock level of 2024",
            "stock level of rice",
            "inventory level of warehouses",
            "stock level of the figs",
            "stock the level",
            "show me order more stock",
        ):
            assert await synapse.match(RunRequest(request)) is None, request


async def test_a_rewording_that_is_called_wrong_is_not_answered_again(workspace):
    async with store(workspace) as synapse:
        result = await synapse.ask("show me the inventory level")
        await synapse.functions.wrong(result.run_id)
        match = await synapse.match(RunRequest("show me the inventory level"))
        assert match is None or not match.trusted
        assert (await synapse.ask("stock level")).answer == "6 apples"


@pytest.mark.parametrize(
    "text", ["openers = [", "opener = []", '[[arguments]]\nof = ["stock.item"]\nlike = "("']
)
async def test_a_broken_file_is_named(workspace, text):
    async with store(workspace, text) as synapse:
        assert "wording.toml: " in (await synapse.ask("stock level of figs")).error
