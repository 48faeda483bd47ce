import httpx2
import pytest

from synapse import Settings
from synapse.cartridges.mcp import oauth
from synapse.cartridges.mcp.config import read_entries
from synapse.errors import Unavailable
from tests.cartridges.mcp.test_client import configure, opened, trusted, use  # noqa: F401
from tests.fakes.oauth_mcp import OAuthMcpServer


@pytest.fixture
def server(workspace):
    with OAuthMcpServer() as server:
        configure(notes={"url": server.resource})
        yield server


def config():
    return read_entries(Settings())[0].parse(Settings())


async def browse(url, follow_redirects=True):
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=follow_redirects) as browser:
        return (await browser.get(url)).headers.get("location")


async def call(tool="notes__me"):
    async with opened() as synapse:
        return await use(synapse, tool)


async def test_a_server_that_needs_a_login_names_the_command_and_works_after_it(server):
    async with opened() as synapse:
        assert "Run `synapse mcp login notes`" in (await use(synapse, "notes__me")).error
        await oauth.login(config(), open_url=browse)
        assert (await use(synapse, "notes__me")).ok


async def test_tokens_are_private_and_masked(server):
    await oauth.login(config(), open_url=browse)
    assert (await call()).value.startswith("Your token is [secret")
    assert config().state_folder.stat().st_mode & 0o077 == 0
    assert (config().state_folder / "oauth.sqlite3").stat().st_mode & 0o077 == 0


async def test_an_expired_token_is_refreshed_each_time(server):
    await oauth.login(config(), open_url=browse)
    for _ in range(2):
        server.access.clear()
        assert (await call()).ok


async def test_a_revoked_login_names_the_command(server):
    await oauth.login(config(), open_url=browse)
    server.access.clear()
    server.refresh.clear()
    assert "Run `synapse mcp login notes`" in (await call()).error


async def test_a_missing_scope_is_named_and_can_be_added(server):
    await oauth.login(config(), open_url=browse)
    assert "`synapse mcp login notes --scope write`" in (await call("notes__post")).error
    await oauth.login(config(), ["write"], open_url=browse)
    assert (await call("notes__post")).ok


async def test_the_last_address_may_be_pasted_from_another_machine(server):
    await oauth.login(config(), paste=lambda url: browse(url, follow_redirects=False))
    assert (await call()).ok


async def test_a_wrong_pasted_address_is_refused(server):
    async def paste(_):
        return "hello"

    with pytest.raises(Unavailable, match="login to notes failed"):
        await oauth.login(config(), paste=paste)


async def test_a_registered_client_needs_no_registration(server):
    del server.pages["/register"]
    configure(notes={"url": server.resource, "oauth": {"client_id": "ours"}})
    await oauth.login(config(), open_url=browse)
    server.access.clear()
    assert (await call()).ok


async def test_logout_revokes_and_forgets_the_tokens(server):
    await oauth.login(config(), open_url=browse)
    assert await oauth.logout(config())
    assert server.refresh == {}
    assert "needs a login" in (await call()).error
