from synapse.settings import Settings
from tests.coding import repository, write

ENV = {".env": "OPENAI_API_KEY=a-key-in-the-file\n"}


def test_a_key_that_came_with_the_repository_is_ignored_until_it_is_trusted():
    repository(ENV)
    assert Settings().get("OPENAI_API_KEY") is None
    assert "OPENAI_API_KEY" in Settings().warnings[0]
    assert Settings(trust=True).get("OPENAI_API_KEY") == "a-key-in-the-file"


def test_a_key_that_the_user_put_there_is_used():
    repository({"docker/.env": "", "a.env": ""})
    write(ENV)
    assert Settings().get("OPENAI_API_KEY") == "a-key-in-the-file"
