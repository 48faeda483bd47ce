import datetime
import random
import time

import pytest

from synapse.cartridges.system.logs import levels
from synapse.cartridges.system.logs.entries import ParsedLog
from synapse.cartridges.system.logs.parser import LineParser
from synapse.cartridges.system.logs.prefix_index import PrefixIndex
from synapse.cartridges.system.logs.reader import LogFile
from synapse.cartridges.system.logs.templates import TemplateMiner

#: Each line was written at 10:20:30 on 14 March, in UTC or in local time. `-` marks one that has no date.
LINES = r"""
critical 2025/03/14 10:20:30 [emerg] 7#7: bind() to 0.0.0.0:80 failed
error    [Fri Mar 14 10:20:30.123456 2025] [proxy:error] [pid 7] AH00959: disabling worker
error    10.0.0.1 - - [14/Mar/2025:11:20:30 +0100] "GET /a?q=\"x\" HTTP/1.1" 502 5 "-" "curl"
info     shop.test:443 ::1 - ann [14/Mar/2025:10:20:30 +0000] "GET /error HTTP/2.0" 200 5
error    14-Mar-2025 10:20:30.123 SEVERE [main] org.apache.catalina.Host.start Failed
info     2025-03-14 10:20:30, Info                  CBS    Failed to start upload: ERROR_FILE
info     2025-03-14 10:20:30,123 [error-handler-1] INFO  c.s.Api - ERROR rate is fine
error    2025-03-14T10:20:30.123Z ERROR 7 --- [nio-8080-exec-1] c.s.Api : boom
warning  WARN  [main] 2025-03-14 10:20:30,123 Startup.java:12 - no jemalloc
error    [2025-03-14T10:20:30,123][ERROR][o.e.b.Bootstrap] [node] boom
critical 2025-03-14 10:20:30,123 - shop - CRITICAL - boom
error    2025-03-14 10:20:30,123 shop ERROR boom
error    2025-03-14 10:20:30,123:ERROR:certbot.renewal:boom
error    2025-03-14 10:20:30.123 | ERROR    | shop:main:7 - boom
error    [2025-03-14 10:20:30,123: ERROR/ForkPoolWorker-1] boom
error    [2025-03-14 10:20:30 +0000] [7] [ERROR] Worker failed
error    [2025-03-14T10:20:30.123+0000] {taskinstance.py:12} ERROR - boom
error    [E 250314 10:20:30 web:12] boom
none     2025/03/14 10:20:30 error connecting to the database
none     2025-03-14 10:20:30 Got ERROR from the peer
none     2025-03-14 10:20:30 Error connecting to the database
error    E0314 10:20:30.123456       1 reflector.go:138] failed to list
info     I0314 10:20:30.123456       1 main.go:1] ERROR count is 0
error    time="2025-03-14T10:20:30Z" level=error msg="boom"
info     ts=2025-03-14T10:20:30Z msg="saw level=error" level=info
warning  level=warn ts=2025-03-14T10:20:30.1Z msg=slow
error    2025-03-14T10:20:30.123Z	error	shop/main.go:7	boom
error    [2025-03-14T10:20:30Z ERROR shop::db] boom
error    2025-03-14 11:20:30.123 +01:00 [ERR] boom
critical 2025-03-14 10:20:30.1234|FATAL|Shop.Program|boom
error    3/14/2025 10:20:30 AM [Error] boom
error    03-14 10:20:30.123  1702  2395 E ActivityManager: ANR
debug    03-14 10:20:30.123 D/Net( 123): error count 0
error    2025-03-14 10:20:30.123456+0000 0x1a2b     Error       0x0    88   0    shop: boom
error    E, [2025-03-14T10:20:30.123456 #7] ERROR -- : boom
error    [2025-03-14 10:20:30] production.ERROR: boom
critical [14-Mar-2025 10:20:30 UTC] PHP Fatal error:  boom
error    2025-03-14T10:20:30.123Z error: boom
error    2025-03-14 10:20:30.123 UTC [77] shop@orders ERROR:  deadlock detected
info     2025-03-14 10:20:30.123 UTC [77] LOG:  ERROR is a word
warning  2025-03-14T10:20:30.123456Z 0 [Warning] [MY-010068] [Server] self signed
warning  7:M 14 Mar 2025 10:20:30.123 # WARNING overcommit_memory
none     Mar 14 10:20:30 web1 sshd[7]: Failed password for root
none     Mar 14 10:20:30 web1 kernel: [12.5] ACPI Error: no handler
error    Mar 14 10:20:30 web1 dockerd[7]: time="2025-03-14T10:20:30Z" level=error msg=boom
error    2025-03-14T10:20:30.123456+00:00 web1 shop[7]: ERROR boom
error    <11>1 2025-03-14T10:20:30Z web1 shop 7 - - boom
info     <14>Mar 14 10:20:30 web1 shop: error boom
error    2025-03-14T10:20:30.123456789Z stderr F E0314 10:20:30.123456 1 a.go:1] boom
error    web-1  | 2025-03-14 10:20:30 ERROR boom
error    {"log":"ERROR boom\n","stream":"stderr","time":"2025-03-14T10:20:30.1Z"}
error    {"level":50,"time":1741947630123,"msg":"boom"}
info     {"level":30,"time":1741947630123,"msg":"error"}
info     {"ctx":{"level":"error"},"msg":"\"level\":\"error\"","severity":"INFO","ts":1741947630.5}
error    {"@timestamp":"2025-03-14T10:20:30Z","log":{"level":"error"},"message":"boom"}
error    {"t":{"$date":"2025-03-14T10:20:30.123+00:00"},"s":"E","msg":"boom"}
info     {"@t":"2025-03-14T10:20:30.1234567Z","@mt":"Error budget is fine"}
error    {"__REALTIME_TIMESTAMP":"1741947630123456","PRIORITY":"3","MESSAGE":"boom"}
error    2025-03-14T10:20:30.123Z error: db: boom
error    [2025-03-14T10:20:30Z ERROR shop::db] "orders" is gone
warning  2025-03-14 10:20:30.123456 W | etcdserver: error slow
error    2025-03-14T10:20:30Z E! [inputs.cpu] boom
error    2025-03-14T10:20:30.123+0000 E  STORAGE  [conn1] boom
error    2025-03-14 10:20:30.123  1702-2395  Api    com.shop.app    E  boom
error    2025-03-14 10:20:30.123 1702-2395/com.shop E/Api: boom
error    Mar 14 10:20:30 iPhone Shop(UIKit)[77] <Error>: boom
error    Mar 14 10:20:30 box daemon.err dnsmasq[7]: boom
error    Fri 2025-03-14 10:20:30 UTC web1 shop[7]: ERROR boom
none     2025-03-14 10:20:30 I saw an ERROR
error    ::1:5123 [14/Mar/2025:10:20:30.123] www~ app/<NOSRV> 0/-1/-1/-1/0 503 212 - - SC-- 1/1/0/0/0 0/0 "<BADREQ>"
info     ::1:5123 [14/Mar/2025:10:20:30.123] www a/b 0/0/1/500/501 200 503 - - ---- 1/1/0/0/0 0/0 {a} "GET /500"
error    [GIN] 2025/03/14 - 10:20:30 | 500 |    1.2ms |   10.0.0.1 | GET      "/a"
warning  [GIN] 2025/03/14 - 10:20:30 | 404 |    500µs |        ::1 | POST     "/a"
error    {"time":"2025-03-14T10:20:30Z","request":"GET /a HTTP/1.1","status":"502"}
error    {"DownstreamStatus":502,"RequestMethod":"GET","level":"info","time":"2025-03-14T10:20:30Z"}
info     {"level":"info","time":"2025-03-14T10:20:30Z","method":"GET","status":404,"bytes":500}
info     {"level":"info","time":"2025-03-14T10:20:30Z","msg":"job done","status":500}
critical {"level":"fatal","time":"2025-03-14T10:20:30Z","method":"GET","status":500}
error    time=2025-03-14T10:20:30Z level=info method=GET path=/a status=503
error-   INFO:     10.0.0.1:5123 - "GET /a HTTP/1.1" 500 Internal Server Error
error-   GET /a 500 12.345 ms - 148
error-   ERROR:shop.db:boom
info-    INFO:     Application error handler ready
error-   fail: Microsoft.AspNetCore.Server.Kestrel[13]
error-   [10:20:30 ERR] boom
error-   ERRO[0003] boom
error-   Exception in thread "main" java.lang.IllegalStateException
"""
CASES = [line.split(None, 1) for line in LINES.strip().split("\n")]


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def entries(tmp_path):
    def read(text):
        (tmp_path / "log").write_text(text)
        blocks = ParsedLog(LogFile(tmp_path / "log")).blocks()
        return [entry for block in blocks for entry in block.entries(range(len(levels.NAMES)))]

    return read


def test_each_layout_gives_its_level_and_time(entries):
    def read(line):
        [entry] = entries(line)
        at = entry.time and time.strftime("%m-%d %H:%M:%S", time.gmtime(entry.time))
        return levels.NAMES[entry.level] + {"03-14 10:20:30": "", None: "-"}.get(at, at)

    assert [(read(line), line) for label, line in CASES if read(line) != label] == []


@pytest.mark.parametrize(
    "trace",
    [
        "java.io.IOException: a\nsecond line\n\tat a.B.c(B.java:1)\nCaused by: a.BError: b\n\t... 3 more",
        'Traceback (most recent call last):\n  File "a.py", line 1\n    a()\n\nValueError: ERROR in a',
        "Error: connect ECONNREFUSED\n    at Socket.emit (node:events:1)",
        "2025-03-14 10:20:30 UTC [77] STATEMENT:  SELECT 1",
    ],
)
def test_a_stack_trace_stays_with_its_line(entries, trace):
    found = entries(f"2025-03-14 10:20:30 ERROR boom\n{trace}\n2025-03-14 10:20:31 INFO fine\n")
    assert [entry.text for entry in found] == [
        f"2025-03-14 10:20:30 ERROR boom\n{trace}",
        "2025-03-14 10:20:31 INFO fine",
    ]


def test_java_util_logging_takes_its_time_from_the_line_above(entries):
    [entry] = entries("Mar 14, 2025 1:20:30 PM com.shop.Api start\nSEVERE: boom\n")
    assert (entry.level, entry.time) == (levels.ERROR, datetime.datetime(2025, 3, 14, 13, 20, 30).timestamp())


def test_a_bare_word_is_a_level_in_a_file_that_writes_its_levels_so(entries):
    found = entries("2025-03-14 10:20:30 info started\n2025-03-14 10:20:31 error no database\n")
    assert [entry.level for entry in found] == [levels.INFO, levels.ERROR]


def test_a_date_that_could_be_either_way_round_is_settled_by_the_file_or_not_at_all(entries):
    assert entries("01/02/2025 10:20:30 INFO a\n")[0].time is None
    first = entries("01/02/2025 10:20:30 INFO a\n13/02/2025 10:20:30 INFO b\n")[0]
    assert time.gmtime(first.time)[:3] == (2025, 2, 1)


def test_a_date_with_no_year_is_never_in_the_future(entries):
    next_week = time.strftime("%b %d %H:%M:%S", time.gmtime(time.time() + 7 * 86400))
    assert entries(f"{next_week} web1 cron[1]: ran\n")[0].time < time.time()


@pytest.mark.parametrize("has_requests", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_index_agrees_with_the_parser_on_altered_lines(seed, has_requests):
    draws, lines = random.Random(seed), []
    samples = [line for _, line in draws.sample(CASES, len(CASES))[seed::3]] + ["", "\tat a.B(B.java:1)", "x"]
    for line in draws.choices(samples, k=4000):
        line = "".join(
            draws.choice("0123456789") if c.isdigit() and draws.random() < 0.2 else c for c in line
        )
        if draws.random() < 0.3:
            at = draws.randrange(len(line) + 1)
            line = (
                line[:at]
                + draws.choice(["", " ERROR x", "é", ": ", '"', " - "])
                + draws.choice(["", line[at:]])
            )
        lines.append(line)
    parser, data = LineParser(samples), "".join(f"{line}\n" for line in lines).encode()
    parser.has_requests = has_requests
    index = PrefixIndex(parser)
    expected = [parser.parse(line).code for line in lines]
    for _ in range(3):
        codes = index.classify(data, len(data))[1]
        assert [line for line, a, b in zip(lines, codes, expected, strict=True) if a != b] == []


def test_messages_that_differ_in_their_values_share_a_template():
    miner = TemplateMiner()
    first = miner.add("Payment 17 for user alice from 10.0.0.1 took 3 ms")
    assert miner.add("Payment 9021 for user bob from 10.0.0.22 took 1200 ms") is first
    assert str(first) == "Payment <*> for user <*> from <*> took <*>"


def test_messages_with_different_outcomes_do_not():
    miner = TemplateMiner()
    assert miner.add("Nightly backup of the database succeeded") is not miner.add(
        "Nightly backup of the database failed"
    )


def test_messages_with_different_exceptions_do_not():
    miner = TemplateMiner()
    said = "The call to the payment service ended with {}: gave up".format
    assert miner.add(said("java.io.EOFException")) is not miner.add(said("java.net.Socks5Exception"))
