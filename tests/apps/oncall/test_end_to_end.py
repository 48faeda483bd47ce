"""A real rule fires in Prometheus, and Alertmanager tells a real `synapse serve`."""

import contextlib

from tests.fakes.model import define
from tests.fakes.monitoring import Alertmanager, NodeExporter, Prometheus, Sshd
from tests.fakes.programs import Systemctl
from tests.fakes.servers import Worker, eventually
from tests.fakes.webhook import Webhook
from tests.needs import free_port, need_data

RULE = {
    "alert": "NodeClockSkewDetected",
    "expr": "abs(node_timex_offset_seconds) > 0.05",
    "labels": {"severity": "warning"},
    "annotations": {
        "summary": "Clock skew detected.",
        "description": "{{ $labels.instance }} is out of sync.",
    },
}

INVESTIGATE = '''
def investigate_clock_skew(instance: str) -> str:
    """How far a machine's clock is off, and whether its time service runs."""
    query = 'node_timex_offset_seconds{instance="$instance"}'
    offset = prometheus_query_range(query=query, since="5m", variables={"instance": instance})["series"][0]["last"]
    state = ssh(host=instance, command="systemctl status chrony")["stdout"]
    if "ActiveState=active" in state:
        return f"The clock on {instance} is {offset} s off, although chrony runs."
    propose_action(
        tool="ssh", arguments={"host": instance, "command": "systemctl restart chrony"}, reason="chrony is down."
    )
    return f"The clock on {instance} is {offset} s off, because chrony is down."
'''


def test_an_alert_is_investigated_and_the_next_of_its_kind_needs_no_model(model, serve, cli, tmp_path):
    assert cli("ingest", need_data("runbooks")).returncode == 0
    model.script(define(INVESTIGATE, instance="web1:9100"))
    systemd, port = Systemctl(tmp_path / "bin", chrony="failed"), free_port()
    with contextlib.ExitStack() as stack:
        start = stack.enter_context
        web1, web2, hook = start(NodeExporter()), start(NodeExporter()), start(Webhook())
        sshd = start(Sshd(path=f"{systemd.folder}:/usr/bin:/bin"))
        alertmanager = start(Alertmanager(f"http://127.0.0.1:{port}/api/alerts"))
        targets = {"web1:9100": web1.address, "web2:9100": web2.address}
        prometheus = start(Prometheus(targets, [RULE], alertmanager))
        env = {
            "PROMETHEUS_URL": prometheus.url,
            "ALERTMANAGER_URL": alertmanager.url,
            "SYNAPSE_WEBHOOK_URL": hook.url,
        }
        server = serve(
            port=port, env={**env, "SYNAPSE_SSH_HOSTS": "web*", "SYNAPSE_SSH_CONFIG": str(sshd.config)}
        )

        def message(number):
            return eventually(lambda: hook.bodies[number - 1 : number], what=lambda: server.log)[0]

        web1.report("node_timex_offset_seconds 1.75")
        first = message(1)
        assert first["finding"] == "The clock on web1:9100 is 1.75 s off, because chrony is down."
        assert first["runbook"]["source"].endswith("node/NodeClockSkewDetected.md")
        assert "NodeClockSkewDetected.md" in first["text"]
        assert (
            "Ensure time synchronization service is running." in model.requests[0]["messages"][-1]["content"]
        )
        assert [e["tool"] for e in first["evidence"]] == ["prometheus_query_range", "ssh", "prometheus_rules"]
        assert first["model_calls"] == 1
        assert RULE["expr"] in model.requests[0]["messages"][-1]["content"]

        [approval] = server.http.get("/api/approvals").json()
        assert approval["id"] == first["approval_id"]
        assert approval["arguments"] == {"host": "web1:9100", "command": "systemctl restart chrony"}
        assert systemd.units == {"chrony": "failed"}

        report = cli("investigations", "show", first["id"]).stdout
        assert f"synapse approvals approve {approval['id']}" in report
        assert first["finding"] in report

        web2.report("node_timex_offset_seconds -0.5")
        second = message(2)
        assert second["finding"] == "The clock on web2:9100 is -0.5 s off, because chrony is down."
        assert second["runbook"] == first["runbook"]
        assert second["evidence"][1]["host"] == second["action"]["arguments"]["host"] == "web2:9100"
        assert (second["model_calls"], len(model.requests)) == (0, 1)

        web2.report("node_timex_offset_seconds 0")
        assert message(3)["action"]["status"] == "withdrawn"
        assert [each["id"] for each in server.http.get("/api/approvals").json()] == [approval["id"]]

        assert server.http.post(f"/api/approvals/{approval['id']}", json={"approve": True}).is_success
        assert "was done" in message(4)["text"]
        assert systemd.units == {"chrony": "active"}
        stored = server.http.get(f"/api/alerts/{first['id']}").json()
        assert (stored["status"], stored["action"]["status"]) == ("done", "ok")
        assert stored["evidence"][0]["value"]["kind"] == "series"
        # Alertmanager has sent each alert many times by now.
        assert len(server.http.get("/api/alerts").json()) == 2
        assert len(model.requests) == 1


DISK = """
def investigate_disk(instance: str) -> str:
    "How full the machine's disk is."
    disk = check_disk_space(path="/")
    return f"{disk['host']} is {disk['percent']}% full."
"""


def test_a_worker_on_the_alerts_machine_gathers_its_evidence(postgres_url, model, serve):
    model.script(define(DISK, instance="db:9100"))
    web = serve(env={"SYNAPSE_HOST_NAME": "web"})

    def investigate(host):
        alert = {"labels": {"alertname": "DiskFull", "instance": f"{host}:9100"}}
        [run_id] = web.http.post("/api/alerts", json={"alerts": [alert]}).json()["started"]
        assert web.ended(run_id)["answer"].startswith(f"{host} is ")
        return [each["host"] for each in web.http.get(f"/api/alerts/{run_id}").json()["evidence"]]

    with Worker("--host", "db"):
        assert [investigate("db"), investigate("web")] == [["db"], ["web"]]
    assert len(model.requests) == 1
