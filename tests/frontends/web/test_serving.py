import json
import re

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.fakes.fuzzing import fuzz
from tests.fakes.webhook import Webhook


def test_a_first_start_as_a_user_meets_it(ledger, serve, cli, tmp_path):
    assert "Nothing is running" in cli("schedule", "add", "@yearly", "is it full?").stderr
    with Webhook(raw=True) as collector:
        server = serve(*ledger.arguments, env={"SYNAPSE_TOKEN": "", "SYNAPSE_OTLP_ENDPOINT": collector.url})
        del server.http.headers["Authorization"]
        (link,) = re.findall(r"http\S+/login\S+", server.log)
        server.http.get(link)
        assert server.http.get("/api/me").json()["role"] == "admin"
        assert "Choose another --port" in cli("serve", "--port", server.port).stderr

        secret = cli("token", "create", "ann").stdout.strip()
        server.http.headers["Authorization"] = f"Bearer {secret}"
        waiting = server.ask("pay a")
        (approval,) = json.loads(cli("approvals", "--json").stdout)
        assert 'Approved: pay(item="a")' in cli("approvals", "approve", approval["id"]).stdout
        assert server.ended(waiting["run_id"])["answer"] == "paid a"
        cli("token", "revoke", "ann")
        assert server.http.get("/api/me").status_code == 401

        families = text_string_to_metric_families(server.http.get("/metrics").text)
        samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
        assert samples["synapse_model_calls_total", "gpt-4o-mini"] == 2
        assert samples["synapse_workers",] == 1
        assert server.stop() == 0

    logged = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    assert [line["status"] for line in logged if line.get("run_id") == waiting["run_id"]] == [
        "waiting",
        "done",
    ]
    assert link.partition("=")[2] not in json.dumps(logged)
    assert not any(secret.encode() in file.read_bytes() for file in (tmp_path / "home").glob("synapse.db*"))
    exported = [
        each
        for body in collector.bodies
        for each in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    names = {span.name for each in exported for scope in each.scope_spans for span in scope.spans}
    assert names == {"run", "chat gpt-4o-mini", "execute_tool pay"}


def test_schemathesis_finds_no_server_error(postgres_url, ledger, serve):
    server = serve(*ledger.arguments)
    finished = fuzz(server, "--phases", "examples,fuzzing", "--max-examples", "5", "--seed", "1")
    assert finished.returncode == 0, finished.stdout[-5000:] + finished.stderr
    assert "traceback" not in server.log
