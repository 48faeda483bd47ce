import bz2
import datetime
import gzip
import json
import lzma
import os
import time
from pathlib import Path

import pytest

from synapse.cartridges.system.logs import aggregate, entries, reader, scan

TRACE = "java.io.IOException: pipe\n\tat a.B.c(B.java:1)"


def line(minutes_ago, level, message):
    return f"{datetime.datetime.now() - datetime.timedelta(minutes=minutes_ago):%F %T} {level} {message}\n"


def request(status, path, ip="10.0.0.1", seconds="0.100"):
    return f'{ip} - - [14/Mar/2025:10:20:30 +0000] "GET {path} HTTP/1.1" {status} 5 "-" "curl" {seconds}\n'


APP = (
    line(300, "INFO", "no error") * 7 + line(200, "ERROR", f"lost 12\n{TRACE}") + line(100, "FATAL", "out")
) * 20


@pytest.fixture
def summarize(system, logs):
    async def call(content=None, **arguments):
        if content is not None:
            (logs / "app.log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return await system.value("summarize_log", path="app.log", **arguments)

    return call


def counts(found):
    return {group["value"]: group["count"] for group in found["groups"]}


async def test_errors_are_counted_however_the_file_was_saved(summarize):
    zstd = reader._decompressor(b"\x28\xb5\x2f\xfd")
    packed = [module.compress(APP.encode()) for module in (gzip, bz2, lzma, zstd)]
    coloured = APP.replace("ERROR", "\x1b[31mERROR\x1b[0m")
    for content in (APP, APP.rstrip(), APP.replace("\n", "\r\n").encode("utf-8-sig"), coloured, *packed):
        found = await summarize(content, level="error", limit=2)
        assert (found["count"], found["levels"], found["lines"]) == (40, {"error": 20, "critical": 20}, 220)
        assert found["latest"][0].endswith(f"lost 12\n{TRACE}")


async def test_the_zeros_that_a_crash_leaves_do_not_make_a_log_binary(summarize):
    assert (await summarize(APP.replace("\n", "\n" + "\0" * 40, 1), level="error"))["count"] == 40


async def test_a_log_whose_lines_end_in_cr_alone_is_refused(system, logs):
    (logs / "app.log").write_text(APP.replace("\n", "\r"))
    assert "CR alone" in await system.error("invalid", "summarize_log", path="app.log")


@pytest.mark.parametrize("column", ["ip", "path", "status"])
async def test_grouping_an_access_log_by_column_agrees_with_parsing_each_line(summarize, column):
    usual = request(200, "/a?b=1") * 3 + request(502, "/é", "::1") + request(404, "/a", "10.0.0.2")
    unusual = request(400, r"/a\"b") + request(200, "/a").replace("- -", "- ann") + request(200, "http://a/")
    log = usual + unusual + usual + request(400, "/").replace("GET / HTTP/1.1", r"\x16\x03")
    quick, parsed = await summarize(log, group_by=column), await summarize(group_by=column, pattern=".")
    assert sum(counts(quick).values()) == 14
    assert quick == parsed


async def test_a_json_access_log_is_grouped_by_the_path_in_its_request(summarize):
    found = await summarize('{"request": "GET /a?b=1 HTTP/1.1", "status": 502}\n', group_by="path")
    assert counts(found) == {"/a": 1}


@pytest.mark.parametrize("indexed_from", [0, 10**9])
async def test_the_size_of_a_block_changes_no_figure(summarize, monkeypatch, indexed_from):
    monkeypatch.setattr(entries, "_INDEXED_FROM_BYTES", indexed_from)
    for size in (300, 777, 4096):
        monkeypatch.setattr(reader, "BLOCK_BYTES", size)
        monkeypatch.setattr(entries, "BLOCK_BYTES", size)
        assert (await summarize(APP))["levels"] == {"info": 140, "error": 20, "critical": 20}
        assert (await summarize(pattern=r"B\.java"))["levels"] == {"error": 20}


async def test_an_unfinished_archive_is_counted_as_far_as_it_goes_and_says_so(summarize):
    found = await summarize(gzip.compress(APP.encode())[:-12])
    assert (found["complete"], found["truncated"]) == (False, True)
    assert "cannot be unpacked to its end" in found["notes"][0]


async def test_entries_are_filtered_by_time(summarize):
    assert (await summarize(APP, since="4h", until="150m"))["levels"] == {"error": 20}


async def test_rotated_copies_are_read_when_asked_for_or_when_the_time_range_needs_them(summarize, logs):
    (logs / "app.log.1.gz").write_bytes(gzip.compress(line(90, "ERROR", "a").encode()))
    (logs / "app-2020-01-31.log").write_text(line(9000, "ERROR", "b"))
    os.utime(logs / "app-2020-01-31.log", (time.time() - 9000 * 60,) * 2)
    alone = await summarize(line(1, "ERROR", "c"))
    assert (alone["count"], len(alone["skipped"])) == (1, 2)
    assert (await summarize(rotated=True))["count"] == 3
    assert (await summarize(since="2h"))["files"] == [f"{logs}/app.log.1.gz", f"{logs}/app.log"]


async def test_entries_are_grouped_by_a_group_of_the_pattern(summarize):
    content = "".join(line(1, "WARN", f"login failed for {user}") for user in ("ann", "bob", "ann"))
    assert counts(await summarize(content, pattern=r"for (?P<who>\w+)", group_by="who")) == {
        "ann": 2,
        "bob": 1,
    }
    assert counts(await summarize(pattern=r"for (\w+)", group_by="1", limit=1)) == {"ann": 2}


async def test_entries_are_grouped_by_a_nested_json_key(summarize):
    content = "".join(json.dumps({"level": "info", "http": {"route": route}}) + "\n" for route in "aab")
    assert counts(await summarize(content, group_by="http.route")) == {"a": 2, "b": 1}


async def test_percentiles_are_given_for_all_and_for_each_group(summarize):
    content = "".join(request(200, f"/{'ab'[n % 2]}?n={n}", seconds=f"{n}.000") for n in range(1, 101))
    found = await summarize(content, measure="duration", group_by="path")
    assert [found["stats"][key] for key in ("min", "p50", "p95", "p99", "max", "mean")] == [
        1,
        50,
        95,
        99,
        100,
        50.5,
    ]
    assert [group["stats"]["max"] for group in found["groups"]] == [100, 99]


async def test_durations_in_mixed_units_are_measured_in_one(summarize):
    found = await summarize("level=info took=1.5s\nlevel=info took=20ms\n", measure="took")
    assert (found["stats"]["sum"], found["notes"]) == (1520, ["took is given in milliseconds."])


async def test_a_secret_cannot_be_lifted_out_by_grouping(summarize):
    content = line(1, "INFO", "sent Authorization: Bearer hunter2hunter2")
    assert "hunter" not in json.dumps(await summarize(content, pattern=r"Bearer (\w{8})", group_by="1"))


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        ("Mar 14 10:20:30 web1 app: failed\n", {"level": "error"}, "has a level field"),
        ("ERROR a\n", {"since": "1h"}, "No dates"),
        ("level=info user=ann\n", {"group_by": "usr"}, "user"),
        ("level=info user=ann\n", {"measure": "user"}, "a number"),
        ("a\n", {"group_by": "1"}, "no group 1"),
        ("a\n", {"since": "soon"}, "not a time"),
    ],
)
async def test_a_query_that_the_log_cannot_answer_is_refused(system, logs, content, arguments, cause):
    (logs / "app.log").write_text(content)
    assert cause in await system.error("invalid", "summarize_log", path="app.log", **arguments)


async def test_a_result_that_hit_a_limit_is_not_complete(summarize, monkeypatch):
    monkeypatch.setattr(aggregate, "MAX_GROUPS", 1)
    assert not (await summarize(APP, group_by="level"))["complete"]
    monkeypatch.setattr(scan, "MAX_SCAN_SECONDS", -1)
    assert not (await summarize())["complete"]


async def test_the_count_of_errors_leads_its_answer(system, logs):
    (logs / "app.log").write_text(APP)
    assert (await system.answer("how many errors are in app.log?")).startswith("**40** errors")
    assert (await system.answer("how many errors in app.log in the last 2 hours")).startswith("**20** errors")


async def test_todays_errors_leave_out_earlier_days(system, logs):
    today = time.strftime("%Y-%m-%d")
    (logs / "app.log").write_text(f"2020-01-01 23:59:59 ERROR old\n{today} 00:00:00 ERROR new\n")
    assert (await system.answer("how many errors are in app.log today")).startswith("**1** error in")


async def test_the_count_of_warnings_leaves_out_errors(system, logs):
    (logs / "app.log").write_text(line(3, "WARN", "a") + line(2, "WARNING", "b") + line(1, "ERROR", "c"))
    assert (await system.answer("how many warnings are in app.log")).startswith("**2** warnings")


async def test_warnings_are_not_counted_in_an_access_log(system, logs):
    (logs / "access.log").write_text(request(404, "/"))
    assert "4xx" in (await system.synapse.ask("how many warnings are in access.log")).error


async def test_errors_are_not_counted_in_a_log_without_levels(system, logs):
    (logs / "syslog").write_text("Mar 14 10:20:30 web1 app: it failed\n")
    assert "level field" in (await system.synapse.ask("how many errors are in syslog?")).error
    assert "it failed" in await system.answer("any errors in syslog")


async def test_no_errors_is_not_said_of_a_log_where_few_lines_have_a_level(system, logs):
    tag = "Mar 14 10:20:30 web1 app[7]:"
    (logs / "syslog").write_text(f"{tag} it failed\n" * 9 + f"{tag} INFO up\n")
    assert "Most lines" in (await system.synapse.ask("how many errors are in syslog?")).error


async def test_what_is_new_in_a_short_log_is_what_its_last_quarter_adds(system, logs):
    (logs / "app.log").write_text(
        line(20, "INFO", "ready") + line(2, "INFO", "ready") + line(1, "WARN", "slow")
    )
    answer = await system.answer("what is new in app.log")
    assert ("slow" in answer, "ready" in answer) == (True, False)


async def test_any_errors_lists_levels_and_traces_but_not_words(system, logs):
    for content, listed in {
        "2025/03/14 10:20:30 [emerg] 7#7: no port\n": "no port",
        "Mar 14, 2025 1:20:30 PM a.B c\nSEVERE: no port\n": "no port",
        line(1, "INFO", f"retry\n{TRACE}"): "B.java",
        f"{TRACE}\n": "B.java",
        "2025-03-14 10:20:30, Info   CBS   Failed to load\n": "No errors were found",
        APP: "**40** (the latest 20)",
    }.items():
        (logs / "app.log").write_text(content)
        assert listed in await system.answer("any errors in app.log")


@pytest.mark.parametrize(
    ("question", "headline"),
    [
        ("any errors in the logs", "No errors were found in a partial search"),
        ("search the logs for timeout", "No line of a partial search"),
        ("top errors in {logs}", "No entry of a partial search"),
        ("how many errors in {logs}", "At least **0**"),
    ],
)
async def test_a_log_that_cannot_be_read_is_not_called_clean(system, logs, monkeypatch, question, headline):
    (logs / "app.log").write_text(line(1, "INFO", "ready"))
    (logs / "private.log").write_text(line(1, "ERROR", "timeout"))
    real = Path.open

    def refusing(path, *args, **options):  # A file's mode would not stop root.
        if path.name == "private.log":
            raise PermissionError(13, "Permission denied")
        return real(path, *args, **options)

    monkeypatch.setattr(Path, "open", refusing)
    assert (await system.answer(question.format(logs=logs))).startswith(headline)


async def test_the_top_errors_are_templates(system, logs):
    (logs / "app.log").write_text(APP + line(1, "ERROR", "lost 7"))
    assert "21  lost <*>" in await system.answer("top 1 errors in app.log")


async def test_an_access_log_is_summarised_without_its_rotated_copy(system, logs):
    (logs / "access.log").write_text(request(200, "/a?x=1") * 3 + request(502, "/b", ip="10.0.0.2"))
    (logs / "access.log.1").write_text(request(200, "/a") * 50)
    assert "502          1   25.0%" in await system.answer("status codes in access.log")
    assert " 3  /a\n" in await system.answer("top paths in access.log")
    assert " 3  10.0.0.1\n" in await system.answer("top IPs in access.log")


async def test_what_is_new_is_what_no_earlier_entry_was_like(system, logs):
    (logs / "app.log").write_text(
        APP + line(2, "ERROR", "lost 99") + line(1, "WARN", "disk sda1 is slow") * 2
    )
    answer = await system.answer("what is new in app.log?")
    assert answer.endswith("**1**, among 3 entries.\n\n          2  disk <*> is slow")


REQUEST_LAYOUTS = {
    "haproxy": "Mar 14 10:20:30 lb haproxy[7]: 10.0.0.1:5123 [14/Mar/2025:10:20:30.123] www app/web1 0/0/1/2/3 "
    '%s 512 - - ---- 1/1/0/0/0 0/0 "GET /a?b=1 HTTP/1.1"\n',
    "gin": '[GIN] 2025/03/14 - 10:20:30 | %s |   1.2ms |   10.0.0.1 | GET      "/a?b=1"\n',
    "json": '{"request": "GET /a?b=1 HTTP/1.1", "status": "%s"}\n',
    "traefik": '{"DownstreamStatus":%s,"RequestMethod":"GET","RequestPath":"/a","level":"info","msg":""}\n',
    "uvicorn": 'INFO:     10.0.0.1:5123 - "GET /a?b=1 HTTP/1.1" %s Reason\n',
}


@pytest.mark.parametrize("indexed_from", [0, 10**9])
@pytest.mark.parametrize("layout", REQUEST_LAYOUTS)
async def test_a_5xx_response_is_an_error_in_any_layout(summarize, monkeypatch, layout, indexed_from):
    monkeypatch.setattr(entries, "_INDEXED_FROM_BYTES", indexed_from)
    content = "".join(REQUEST_LAYOUTS[layout] % status for status in (200, 200, 404, 502) * 100)
    assert counts(await summarize(content, level="error", group_by="template")) == {"GET /a 502": 100}
    assert counts(await summarize(group_by="status")) == {"200": 200, "404": 100, "502": 100}


async def test_the_count_of_errors_reads_the_same_until_an_error_is_logged(system, logs):
    (logs / "app.log").write_text(APP)
    before = await system.answer("how many errors are in app.log")
    (logs / "app.log").write_text(APP + line(1, "INFO", "fine"))
    assert await system.answer("how many errors are in app.log") == before


async def test_a_failure_logged_as_a_warning_is_not_passed_over(system, logs):
    (logs / "redis.log").write_text("7:M 14 Mar 2025 10:20:30.123 # Can't save in background: fork\n")
    assert "Can't save" in await system.answer("any errors in redis.log")
    assert "It has warnings" in await system.answer("how many errors are in redis.log")


@pytest.mark.parametrize(("status", "count"), [("404s", 1), ("5xx", 3), ("500s", 2), ("301s", 0)])
async def test_requests_are_counted_by_one_status_or_class(system, logs, status, count):
    (logs / "access.log").write_text("".join(request(each, "/") for each in (200, 404, 500, 500, 503)))
    assert (await system.answer(f"how many {status} in access.log")).startswith(f"**{count}** request")
