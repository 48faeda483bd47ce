import base64
import random
import string

import pytest

from synapse.policy.secrets import MASK, Secrets

PW = "q7Zr" + "T2mXv9"
LONG = "a1B2c3D4e5F6g7H8i9J0" * 3


@pytest.mark.parametrize(
    "line",
    [
        "redis-cli -h cache -a {} ping",
        "curl -s -u admin:{} https://example.com",
        "curl --user 'admin:{}' https://example.com",
        "sshpass -p {} ssh web1",
        "mysqldump -u root -p{} shop",
        "mongosh -u root -p {} admin",
        "docker login -u ci -p {} registry",
        "ldapsearch -x -w {} -b dc=a",
        "smbclient //nas/a -U bob%{} -c ls",
        "app --db-password {} -v",
        "java -Dtruststore.password={} -jar a",
        "PGPASSWORD={} psql",
        "export API_TOKEN='{}'",
        "12:00 GET /a Authorization: Bearer {} 200",
        '{{"Authorization": "Basic {}"}}',
        "X-Api-Key: {}",
        "Cookie: sid={}",
        "GET /library?X-Plex-Token={}&a=1",
        "postgres://app:{}@db/shop",
        "redis://:{}@cache:6379",
        "Server=db;Password={};User=a",
        "  password: {}",
        "db_pass = {}",
        'SECRET_KEY = "{}"',
        'config["clientSecret"] = "{}"',
        'msg="{{\\"password\\":\\"{}\\"}}"',
        "level=info user=bob password={} ok",
        "<ApiKey>{}</ApiKey>",
        "CREATE USER a IDENTIFIED BY '{}';",
        "requirepass {}",
    ],
)
def test_a_value_is_masked_by_what_is_in_front_of_it(line):
    assert Secrets().mask(line.format(PW)) == line.format(MASK)


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + LONG[:16].upper(),
        "ghp_" + LONG[:36],
        "glpat-" + LONG[:20],
        "xoxb-" + "123-456-" + LONG[:24],
        "sk-" + "ant-api03-" + LONG,
        "AIza" + LONG[:35],
        "hf_" + LONG[:34],
        "eyJ" + LONG[:20] + ".eyJ" + LONG[:20] + "." + LONG[:43],
    ],
)
def test_a_token_is_masked_by_its_format(token):
    assert Secrets().mask(f"it said {token} twice") == f"it said {MASK} twice"


@pytest.mark.parametrize(
    "line",
    [
        "password = get_password()",
        "def login(password: str, token: CancellationToken) -> None:",
        "connect(password=password, api_key=settings.api_key)",
        'password = os.environ["DB_PASSWORD"]',
        'input("Password: ") + "abcdef"',
        "password: ${DB_PASSWORD}",
        'password: "{{ vault_password }}"',
        "password_file: /run/secrets/db1",
        "secretName: tls-cert-2026",
        "max_tokens: 128000",
        "public_key: a1B2c3D4e5F6g7H8i9J0",
        "project_key: SHOP-2026",
        "log in with [secret:3fa9c1] now",
        "systemctl --no-ask-password restart nginx",
        "${DB_PASSWORD:?set it}",
        "nextPageToken=CAoQAA1234",
        "proxy_pass http://127.0.0.1:8000;",
        "Failed password for root from 10.0.0.5 port 22",
        "sudo: bob : TTY=pts/0 ; PWD=/home/bob",
        "Use --password to set it, or --token TOKEN.",
        "Authorization: Bearer $TOKEN",
        "ssh -p 2222 web1 && mkdir -p build && mysql -p shop",
        "commit 1f33735a9c0d4e5f6a7b8c9d0e1f2a3b4c5d6e7f",
        "https://example.com:8443/@bob",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert Secrets().mask(line) == line


@pytest.mark.parametrize(
    ("line", "value"),
    [("STRIPE_KEY={}", LONG), ("  password: {}", "correct_horse"), ("api_key: {}", "abcdefghijkl")],
)
def test_a_value_is_masked_by_its_name_and_its_look(line, value):
    assert Secrets().mask(line.format(value)) == line.format(MASK)


def test_a_private_key_is_masked_line_by_line():
    body = [LONG + "QUJD", LONG[::-1] + "QUJD", "QUJDRA=="]
    key = ["-----BEGIN " + "PRIVATE KEY-----", *body, "-----END " + "PRIVATE KEY-----"]
    assert Secrets().mask("\n".join(key)).split("\n")[1:-1] == [MASK] * 3
    assert Secrets().mask([f"12:00 {line}" for line in key[1:]])[:-1] == [f"12:00 {MASK}"] * 3
    assert LONG not in Secrets().mask("\\n".join(key))


def test_fields_are_masked_by_name():
    data = {"apiKey": PW, "fields": [{"name": "password", "value": PW}], "key": "PROJ-1234", "next_token": PW}
    assert Secrets().mask(data) == {**data, "apiKey": MASK, "fields": [{"name": "password", "value": MASK}]}


def test_the_part_of_a_known_value_before_or_after_a_cut_is_masked():
    secrets, filler = Secrets([("A_KEY", LONG[:20] + PW)]), "word " * 40
    assert secrets.mask(f"{filler}{LONG[:12]}…") == f"{filler}{MASK}…"
    assert secrets.mask(f"{PW} {filler}") == f"{MASK} {filler}"


def test_an_argument_with_spaces_is_masked_whole():
    assert Secrets().mask_command(["sshpass", "-p", "open it up", "ssh"]) == ["sshpass", "-p", MASK, "ssh"]


def test_masking_keeps_lines_and_restores_exactly():
    rng = random.Random(7)
    words = [
        "password",
        "token",
        "=",
        ": ",
        '"',
        "'",
        " ",
        "\n",
        "\r\n",
        "://a:",
        "@h",
        "Bearer ",
        "İ",
        MASK,
        "--",
    ]
    for _ in range(1500):
        parts = [
            rng.choice([*words, "".join(rng.choices(string.ascii_letters + "0123", k=10))]) for _ in range(14)
        ]
        secrets, text = Secrets(), "".join(parts)
        masked = secrets.mask(text)
        assert masked.count("\n") == text.count("\n")
        assert secrets.restore(masked, text) == text


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_known_value_is_masked_inside_base64(user):
    encoded = base64.b64encode(f"{user}{LONG}".encode()).decode()
    assert len(Secrets([("A_KEY", LONG)]).mask(encoded)) < 20


def test_a_known_value_is_masked_in_a_url():
    assert Secrets([("A_KEY", "open/sesame+1")]).mask("/a/open%2Fsesame%2B1") == f"/a/{MASK}"


def test_a_short_password_is_masked_but_not_an_ordinary_word():
    secrets = Secrets([("DB_PASSWORD", "hunter2"), ("PG_PASSWORD", "postgres"), ("KEY_TYPE", "ed25519")])
    assert secrets.mask("hunter2 postgres ed25519") == f"{MASK} postgres ed25519"
