"""Against real Prometheus, Alertmanager and node exporter."""

import datetime
import json
import random
import types
import urllib.request

import pytest

from synapse.cartridges.prometheus import client, doctor
from synapse.cartridges.prometheus.metrics import summarise
from synapse.core.durations import parse_duration
from synapse.errors import BadArguments
from synapse.settings import Settings
from tests.fakes.calls import open_tools
from tests.fakes.monitoring import Alertmanager, NodeExporter, Prometheus
from tests.fakes.runtimes import until
from tests.fakes.sites import Reply, Site
from tests.needs import free_port

ODD = ['a"} or up{a="', "C:\\temp\\", "it's", "(x|y).*", "$other", "line\nbreak", "é日本"]
RULE = {"alert": "QueueLong", "expr": "queue_length > 28", "annotations": {"summary": "A queue is long."}}


@pytest.fixture(scope="module")
def servers():
    with NodeExporter() as node, Alertmanager() as alertmanager:
        odd = (f"odd{{text={json.dumps(text, ensure_ascii=False)}}} {n}" for n, text in enumerate(ODD))
        node.report(*(f'queue_length{{queue="q{n}"}} {n}' for n in range(30)), *odd)
        targets = {"web1": node.address, "web2": f"127.0.0.1:{free_port()}"}
        with Prometheus(targets, [RULE], alertmanager) as prometheus:
            yield types.SimpleNamespace(prometheus=prometheus, alertmanager=alertmanager)


@pytest.fixture
async def tools(servers, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_URL", f"{servers.prometheus.url}/graph?g0.expr=up")
    monkeypatch.setenv("ALERTMANAGER_URL", f"{servers.alertmanager.address}/#/alerts")
    async with open_tools("prometheus") as opened:

        async def settled():
            scraped = await opened.value("prometheus_query", query="up")
            return (
                scraped["total"] == 2
                and (await opened.value("alertmanager_alerts", name="QueueLong"))["total"]
            )

        await until(settled)
        yield opened


async def test_a_query_gives_its_highest_series_and_counts_the_rest(tools):
    found = await tools.value("prometheus_query", query="queue_length", limit=2)
    assert (found["total"], [(r["labels"]["queue"], r["value"]) for r in found["results"]]) == (
        30,
        [("q29", 29), ("q28", 28)],
    )
    for query, value in {"1/3": 0.333333, "0/0": None, "123456789012": 123456789012}.items():
        assert (await tools.value("prometheus_query", query=query))["results"][0]["value"] == value
    assert (await tools.value("prometheus_query", query="up", ago="2 days"))["total"] == 0
    assert "parse error" in await tools.error("invalid", "prometheus_query", query="up{")
    assert "prometheus_query_range" in await tools.error("invalid", "prometheus_query", query="up[5m]")


async def test_an_infinite_value_is_not_called_nan(tools):
    assert (await tools.answer('promql "1/0"')).endswith("+Inf")
    found = await tools.value("prometheus_query", query="1 / queue_length", limit=1)
    assert found["results"][0]["text"] == "+Inf"


async def test_a_firing_alert_that_is_silenced_is_marked(tools):
    tools.approves = True
    made = await tools.value("alertmanager_silence", alert="QueueLong")
    answer = await tools.answer("what is firing?")
    await tools.value("alertmanager_end_silence", silence_id=made["id"])
    assert "**QueueLong** [silenced]" in answer


async def test_a_variable_is_only_ever_text(tools):
    for query in ('odd{text="$v"}', "odd{text='${v}'}", 'odd{text=~"$v"}'):
        for number, text in enumerate(ODD):
            found = await tools.value("prometheus_query", query=query, variables={"v": text, "other": "x"})
            assert [(r["labels"]["text"], r["value"]) for r in found["results"]] == [(text, number)]
    bare = await tools.value("prometheus_query", query="$name > $n", variables={"name": "odd", "n": 5})
    assert bare["total"] == 1
    assert "quotes" in await tools.error("invalid", "prometheus_query", query="$v", variables={"v": "a or b"})


async def test_a_range_fits_a_prompt_however_long_it_is(tools):
    found = await tools.value("prometheus_query_range", query="vector(time() % 86400)", since="30d")
    [series] = found["series"]
    assert (found["kind"], found["end"] - found["start"]) == ("series", 30 * 86400)
    assert 20 < len(series["points"]) <= 60
    assert series["points"][-1] == [found["end"], series["last"]] == [found["end"], found["end"] % 86400]
    many = await tools.value("prometheus_query_range", query="queue_length", since="5m", limit=3)
    assert (many["total"], [each["max"] for each in many["series"]]) == (30, [29, 28, 27])
    assert many["series"][0]["name"] == 'queue_length{instance="web1",job="node",queue="q29"}'
    assert "duration" in await tools.error("invalid", "prometheus_query_range", query="up", since="lately")


async def test_metrics_labels_targets_and_rules_can_be_discovered(tools):
    found = await tools.value("prometheus_metrics", search="5m load average")
    assert {"name": "node_load5", "type": "gauge", "help": "5m load average."} in found["metrics"]
    assert (await tools.value("prometheus_labels", metric="queue_length"))["values"] == [
        "instance",
        "job",
        "queue",
    ]
    assert (await tools.value("prometheus_labels", metric="up", label="instance"))["values"] == [
        "web1",
        "web2",
    ]
    assert (await tools.value("prometheus_labels", label="../status"))["values"] == []
    [rule] = (await tools.value("prometheus_rules", name="queue"))["rules"]
    assert (rule["query"], rule["state"]) == ("queue_length > 28", "firing")


async def test_ready_made_functions_answer(tools):
    await tools.check_ready("prometheus")
    await tools.check_ready("alertmanager")
    down = await tools.answer("which targets are down?")
    assert "**1** of 2" in down
    assert "- web2 (node): " in down
    assert "**QueueLong** (instance=web1, job=node, queue=q29)" in await tools.answer("what's firing?")
    assert "435" in await tools.answer('promql "sum(queue_length)"')
    assert "from 29 to 29, last 29" in await tools.answer("graph queue_length over the last 3 minutes")


@pytest.fixture
def noisy(servers):
    """Two instances of an alert named Noisy."""
    alerts = json.dumps([{"labels": {"alertname": "Noisy", "instance": name}} for name in ("a", "b")])
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(
        urllib.request.Request(f"{servers.alertmanager.url}/api/v2/alerts", alerts.encode(), headers)
    )


async def test_a_silence_waits_for_approval(tools, noisy):
    await tools.error("declined", "alertmanager_silence", alert="Noisy")
    assert tools.asked[0].reason.endswith("would mute: 2.")
    assert await tools.answer("what is silenced?") == "Nothing is silenced."


async def test_a_silence_mutes_only_its_labels_until_it_is_ended(tools, noisy):
    tools.approves = True
    made = await tools.value("alertmanager_silence", alert="Noisy", duration="90m", labels={"instance": "a"})
    left = datetime.datetime.fromisoformat(made["ends"]) - datetime.datetime.now(datetime.UTC)
    assert 80 * 60 < left.total_seconds() <= 90 * 60
    held = (await tools.value("alertmanager_alerts", name="Noisy"))["alerts"]
    assert {alert["labels"]["instance"]: alert["silenced"] for alert in held} == {"a": True, "b": False}
    await tools.value("alertmanager_end_silence", silence_id=made["id"])
    assert await tools.value("alertmanager_silences") == []


async def test_a_silence_asked_for_in_words_says_what_it_mutes(tools, noisy):
    tools.approves = True
    assert "mutes now: 2" in await tools.answer("silence Noisy for 30 minutes")
    assert "No alert of that name" in await tools.answer("silence Nosy for 1h")


async def test_a_silence_over_30_days_is_refused(tools, noisy):
    tools.approves = True
    assert "30 days" in await tools.error("invalid", "alertmanager_silence", alert="Noisy", duration="1y")


async def test_a_wrong_address_is_an_error_that_names_the_setting(servers, monkeypatch):
    for url in (
        f"http://me:a-long-password@127.0.0.1:{free_port()}",
        servers.alertmanager.url,
        "http://[bad",
    ):
        monkeypatch.setenv("PROMETHEUS_URL", url)
        async with open_tools("prometheus") as tools:
            error = await tools.error("unavailable", "prometheus_query", query="up")
        assert "PROMETHEUS_URL" in error
        assert "a-long-password" not in error


@pytest.mark.parametrize("host", ["alerts", "query"])
def test_a_host_named_like_a_page_of_the_web_interface_is_kept(host):
    assert client.base_url(f"http://{host}/#/alerts") == client.base_url(f"{host}/query") == f"http://{host}"


async def test_doctor_tells_the_two_servers_apart(tools, servers, monkeypatch):
    assert [check.status for check in await doctor.check(Settings())] == ["ok", "ok"]
    monkeypatch.setenv("ALERTMANAGER_URL", servers.prometheus.url)
    assert "Check ALERTMANAGER_URL" in (await doctor.check(Settings()))[1].detail


async def test_a_long_query_is_posted(tools):
    query = f'count(queue_length{{queue=~"{"|".join(f"q{n}" for n in range(1500))}"}})'
    assert (await tools.value("prometheus_query", query=query))["results"][0]["value"] == 30


async def test_each_failure_of_a_server_or_its_proxy_says_what_happened(monkeypatch):
    timeout = {"status": "error", "errorType": "timeout", "error": "query timed out in expression evaluation"}
    with Site() as site:
        monkeypatch.setenv("PROMETHEUS_URL", site.url)
        async with open_tools("prometheus") as tools:
            for reply, said in [
                (Reply("Service Unavailable", 503), "not working (503). Service Unavailable"),
                (Reply("<html>nginx</html>", 502), "not working (502)."),
                (Reply("too many outstanding requests", 429), "(429). too many outstanding requests"),
                (Reply(timeout, 503), "query timed out. Narrow"),
                (Reply("", 302, {"Location": "/login?state=1"}), "redirect to /login. Check PROMETHEUS_URL"),
                (Reply("Unauthorized", 401), "PROMETHEUS_TOKEN"),
                (Reply("<html>Sign in</html>"), "other than JSON"),
                (Reply(b""), "not Prometheus's API"),
            ]:
                site.otherwise = reply
                assert said in await tools.error("unavailable", "prometheus_query", query="up")


async def test_replies_of_other_versions_are_read(monkeypatch):
    alerts = [
        {"labels": {"alertname": name}, "state": "firing", "activeAt": at, "annotations": None}
        for name, at in (("Old", "2025-07-04T20:27:12.60602144+02:00"), ("New", "2025-07-04T19:00:00Z"))
    ]
    replies = {
        "query": {"data": {"resultType": "vector", "result": None}, "infos": ["Not a counter."]},
        "label/__name__/values": {"data": ["up"]},
        "label/U__http_2e_status__code/values": {"data": ["200"]},
        "labels": {},
        "rules": {"data": {"groups": None}},
        "alerts": {"data": {"alerts": alerts}},
    }
    with Site({f"/api/v1/{path}": {"status": "success", **rest} for path, rest in replies.items()}) as site:
        monkeypatch.setenv("PROMETHEUS_URL", site.url)
        async with open_tools("prometheus") as tools:
            found = await tools.value("prometheus_query", query="rate(up[5m])")
            assert (found["total"], found["warnings"]) == (0, ["Not a counter."])
            assert (await tools.value("prometheus_metrics"))["metrics"][0]["name"] == "up"
            assert (await tools.value("prometheus_labels", label="http.status_code"))["values"] == ["200"]
            assert (await tools.value("prometheus_labels"))["total"] == 0
            assert (await tools.value("prometheus_rules"))["total"] == 0
            firing = (await tools.value("prometheus_alerts"))["alerts"]
            assert [alert["since"][11:] for alert in firing] == ["19:00:00+00:00", "18:27:12+00:00"]


def test_thinning_keeps_the_extremes_the_last_value_and_the_order():
    draws = random.Random(3)
    for _ in range(300):
        present = draws.choice([1, 0.9, 0.1])
        samples = [
            (n * 15, draws.randint(-999, 999))
            for n in range(draws.randint(1, 301))
            if draws.random() < present
        ]
        most = draws.randint(10, 60)
        series = summarise({}, samples, 15, most)
        kept = [tuple(point) for point in series["points"] if point[1] is not None]
        times = [at for at, _ in series["points"]]
        assert len(times) <= most
        assert times == sorted(set(times))
        assert set(kept) <= set(samples)
        assert kept[-1:] == samples[-1:]
        assert {series["min"], series["max"]} - {None} <= {value for _, value in kept}


def test_a_gap_in_a_series_is_marked():
    assert summarise({}, [(0, 1), (15, 2), (90, 3)], 15, 60)["points"] == [
        [0, 1],
        [15, 2],
        [75, None],
        [90, 3],
    ]


def test_durations_are_read_as_people_write_them():
    assert [parse_duration(text) for text in ("90s", "1h30m", "2 Days", "1.5 hours")] == [
        90,
        5400,
        172800,
        5400,
    ]
    for text in ("", "5", "0m", "-1h", "3 months", "100ms", "99y"):
        with pytest.raises(BadArguments):
            parse_duration(text)
