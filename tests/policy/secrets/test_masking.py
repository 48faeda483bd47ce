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
        "env:\n- name: DB_PASSWORD\n  value: {}\n- name: DB_PORT\n  value: tcp5432",
        "+  - name: DB_PASSWORD\n+    value: {}",
        '{{"name":"API_TOKEN","value":"{}"}}',
        '<add key="ApiKey" value="{}" />',
        "<jdbcPassword>{}</jdbcPassword>",
        "password: |\r\n  {}\r\nuser: admin1234",
        "apiVersion: v1\ndata:\n  db: {}\nkind: Secret\nmetadata:\n  name: shop\n---\ndata:\n  port: tcp5432",
        "items:\n- kind: Secret\n  stringData:\n    a.conf: |\n      {}\n- data:\n    port: tcp5432",
        "define('DB_PASSWORD', '{}');",
        'os.getenv("SECRET_KEY", "{}")',
        'password: str = "{}"',
        'get(url, auth=("admin", "{}"))',
        "ENV DB_PASSWORD {}",
        "aws configure set aws_secret_access_key {}",
        "    auth_pass {}",
        "stats auth admin:{}",
        "DB_PASSWORD_PROD={}",
        "API_KEY_2={}",
        "\x1b[36mpassword\x1b[0m={}",
        "Authorization: GenieKey {}",
        "Server=db;Pwd={};",
        "app:{}@tcp(db:3306)/shop",
        "ALTER USER a PASSWORD '{}';",
        "echo '{}' | sudo -S true",
        "echo root:{} | chpasswd",
        "htpasswd -bc users bob {}",
        "keytool -list -storepass {}",
        "rabbitmqctl add_user bob {}",
        "etcdctl --user root:{} get a",
        "sqlplus scott/{}@orcl",
        "vault login {}",
        '1700.1 [0 127.0.0.1:1] "AUTH" "{}"',
        '1700.1 [0 127.0.0.1:1] "HELLO" "3" "AUTH" "app" "{}" "SETNAME" "web1"',
        "12:00 DEBUG redis > AUTH {}",
        "AUTH app {}",
        "127.0.0.1:6379> AUTH {}",
        "redis-cli -h cache AUTH {}",
        'cmd="AUTH {}" took 1ms',
        r"send: *2\r\n$4\r\nAUTH\r\n$10\r\n{}\r\n",
        "user app on >{0} >{0} ~* +@all",
        "ACL SETUSER app on '>{}' +get",
        "rocommunity {} 10.0.0.0/8",
        "snmpd.conf:3:rwcommunity6 {}",
        "12\trocommunity {}",
        "com2sec local localhost {}",
        "trap2sink 10.0.0.5 {}",
        "snmp-server community {} RO",
        'createUser mon SHA-256 "{0}" AES {0}',
        "snmpwalk -v2c -c {} sw1",
        "snmpget -v3 -u mon -a SHA -A {0} -x AES -X {0} sw1",
        "http -a deploy:{} POST api/deploy",
        "https api/x --auth='deploy:{}'",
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
        "tskey-" + "auth-" + LONG[:30],
        "$6$" + "salt$" + LONG,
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
        "connect(token=token).list_users(page=2)",
        "if not password:\n    return None",
        "password:\n  type: string",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {name: db1, key: password}",
        "secrets:\n- kind: Secret\n  name: shop-db-2026",
        "credentials: same-origin",
        "auth: oauth2",
        "vault login -method=oidc",
        "echo $TOKEN | docker login --password-stdin",
        "Authorization: failed 2026-12-31",
        "ERROR: AUTH failed for user1234",
        "redis: NOAUTH Authentication required",
        "> AUTH CRAM-MD5",
        "> AUTH XOAUTH2",
        "postfix/smtpd: lost connection after AUTH from unknown[10.0.0.1]",
        "[INFO] AUTH user=bob123",
        "rocommunity public default",
        "Set the rocommunity directive first.",
        "snmpwalk -v2c -c $COMMUNITY sw1",
        "echo user bob on call >/tmp/out",
        "rsync --port http -a src/ dst/",
        "http -a deploy api/x:8080",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert Secrets().mask(line) == line


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("STRIPE_KEY={}", LONG),
        ('"auth": "{}"', LONG),
        ("postgres://app:{}@db", "ab/cd+1"),
        ("  password: {}", "correct_horse"),
        ("api_key: {}", "abcdefghijkl"),
    ],
)
def test_a_value_is_masked_by_its_name_and_its_look(line, value):
    assert Secrets().mask(line.format(value)) == line.format(MASK)


def test_a_private_key_is_masked_line_by_line():
    body = [LONG + "QUJD", LONG[::-1] + "QUJD", "QUJDRA=="]
    key = ["-----BEGIN " + "PRIVATE KEY-----", *body, "-----END " + "PRIVATE KEY-----"]
    assert Secrets().mask("\n".join(key)).split("\n")[1:-1] == [MASK] * 3
    assert Secrets().mask([f"12:00 {line}" for line in key[1:]])[:-1] == [f"12:00 {MASK}"] * 3
    assert LONG not in Secrets().mask("\\n".join(key))


def test_a_line_that_its_neighbour_marks_as_secret_is_masked_alone_once_its_file_is_known(tmp_path):
    (tmp_path / "pod.yaml").write_text(f"env:\n- name: DB_PASSWORD\n  value: {PW}\n")
    secrets = Secrets()
    secrets.learn_keys(tmp_path / "pod.yaml")
    assert secrets.mask({"text": f"3:  value: {PW}"}) == {"text": f"3:  value: {MASK}"}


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
        "name: ",
        "\n  value: ",
        ": |\n  ",
        "\nkind: Secret\ndata:\n  ",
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
