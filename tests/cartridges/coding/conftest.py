import pytest

from tests.coding import need_sandbox, tools_with


@pytest.fixture
async def tools():
    async with tools_with() as opened:
        yield opened


@pytest.fixture
async def sandboxed(tools):
    await need_sandbox()
    return tools
