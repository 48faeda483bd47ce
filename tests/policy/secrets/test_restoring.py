import pytest

from synapse.errors import BadArguments
from synapse.policy.secrets import Secrets

DB = "db:\n  port: 1\n  password: first-0001\n"
CACHE = "cache:\n  port: 2\n  password: second-002\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda db, cache: db.replace("port: 1", "port: 2") + cache,
        lambda db, cache: cache + db,
        lambda db, cache: cache,
        lambda db, cache: (db + cache).replace("  ", "    "),
        lambda db, cache: db + cache.replace("password", "auth_password"),
        lambda db, cache: (db + cache).replace("password: ", "password:   "),
    ],
    ids=["edited", "reordered", "one removed", "indented", "renamed", "reformatted"],
)
def test_each_value_goes_back_to_its_own_place(change):
    secrets = Secrets()
    written = change(secrets.mask(DB), secrets.mask(CACHE))
    assert secrets.restore(written, DB + CACHE) == change(DB, CACHE)


def test_a_place_that_fits_two_values_is_refused():
    with pytest.raises(BadArguments, match="line 2 stands for a hidden value"):
        Secrets().restore("queue:\n  password: [secret]\nother: 1", DB + CACHE)


def test_a_masked_line_is_not_copied_to_another_file():
    secrets = Secrets()
    with pytest.raises(BadArguments, match="copy whole files with cp"):
        secrets.restore(secrets.mask(DB), "")


def test_the_word_itself_can_be_written():
    assert Secrets().restore("Keys are shown as [secret].", "") == "Keys are shown as [secret]."


def test_a_masked_field_is_not_sent_back_to_a_service():
    secrets = Secrets()
    with pytest.raises(BadArguments, match="would be written in its place"):
        secrets.refuse_masks({"body": secrets.mask({"apiKey": "first-0001", "port": 1})})


def test_a_secret_that_the_user_typed_reaches_tools_of_that_run_only():
    secrets, request = Secrets(), "set DB_PASSWORD=third-0003"
    shown = secrets.mask_request(request, "run")
    assert "third" not in shown
    assert secrets.fill({"text": [shown]}, "run") == {"text": [request]}
    with pytest.raises(BadArguments, match="Ask for it again"):
        secrets.fill(shown, "later run")
