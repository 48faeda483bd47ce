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


QUOTED_CACHE = 'cache:\n  password: "a b #second2"\n'


@pytest.mark.parametrize("added", ["[secret]", '"[secret]"'])
def test_an_added_line_does_not_borrow_one_of_several_values(added):
    secrets, original = Secrets(), DB + QUOTED_CACHE + "ttl: 1\n"
    written = secrets.mask(original).replace("ttl:", f"queue:\n  password: {added}\nttl:")
    with pytest.raises(BadArguments, match="not clear which"):
        secrets.restore(written, original)


def test_a_line_that_now_reads_like_another_sections_keeps_its_own_value():
    restored = Secrets().restore('db:\n  password: "[secret]"\n', DB + QUOTED_CACHE)
    assert restored == 'db:\n  password: "first-0001"\n'


def test_a_value_that_needs_its_quotes_cannot_lose_them():
    with pytest.raises(BadArguments, match="Keep the quotes"):
        Secrets().restore("cache:\n  password: [secret]\n", QUOTED_CACHE)


def test_a_value_stays_masked_under_a_name_that_does_not_mark_it():
    secrets = Secrets()
    restored = secrets.restore(secrets.mask(DB).replace("password", "login"), DB)
    assert "first-0001" not in secrets.mask(restored)


@pytest.mark.parametrize("line", ["password: [secret]", "export URL=postgres://app:[secret]@staging/shop"])
def test_a_mask_is_not_written_as_a_password_in_a_new_file(line):
    with pytest.raises(BadArguments, match="copy whole files with cp"):
        Secrets().restore(line, "")


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "sed -i 's/PGPASSWORD=[secret] psql/PGPASSWORD=[secret] psql -q/' deploy.sh"},
        {"body": {"dsn": "postgres://app:[secret]@other/shop"}},
        {"body": {"password": "[secret]"}},
    ],
)
def test_a_mask_is_not_used_as_a_password_in_a_command_or_a_setting(arguments):
    with pytest.raises(BadArguments, match="would be written in its place"):
        Secrets().refuse_masks(arguments)


def test_a_message_may_quote_a_mask():
    assert Secrets().refuse_masks({"text": "It cannot reach postgres://app:[secret]@db/shop."}) is None


def test_a_record_with_a_password_in_its_address_can_be_saved_back():
    secrets, record = Secrets(), {"dsn": "postgres://app:first-0001@db/shop"}
    shown = secrets.mask(record, "desk")
    assert "first" not in shown["dsn"]
    assert secrets.fill(shown, "run", "desk") == record
