"""Synths under a real `synapse serve`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.fakes.servers import eventually
from tests.synth.machines import TEXT, configure, machine, step

KINDS = (("picture", "image/png"), ("page", "text/html"))
SSE = {"Accept": "text/event-stream"}


def create(server, name, **body):
    reply = server.http.post(f"/api/synths/{name}/instances", json=body)
    assert reply.status_code == 201, reply.text
    return f"/api/synths/{name}/instances/{reply.json()['id']}"


def trigger(server, instance, name, headers=None, **params):
    return server.http.post(f"{instance}/trigger", json={"trigger": name, "params": params}, headers=headers)


def synth_events(reply):
    data = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]
    return [each["event"] for each in data if "event" in each], data[-1]


def test_instances_are_created_triggered_streamed_and_approved(workspace, monkeypatch, model, service, serve):
    topic = {"key": "topic", "ui_type": "text-field"}
    write = {"key": "poem", "prompt": "On {{ topic }}", "schema": TEXT}
    files = [{"key": k, "tool": "svc", "route": "/api/file", "input_name_map": {"type": t}} for k, t in KINDS]
    poet = machine(
        step("write", "a", "b", write, inputs=[topic]),
        step("publish", "b", "c", *files, inputs=["poem"], approval="moderator"),
    )
    count = machine(step("add", "a", "a", {**write, "prompt": "p"}, {"key": "n", "udf": "add"}))
    (workspace / "mine.py").write_text("from synapse.synth import udf\nadd = udf(lambda m: m['n'] + 1)\n")
    entries = {"poet": (poet, {"tools": {"svc": service.url}}), "count": (count, {"udfs": "mine.py"})}
    configure(workspace, monkeypatch, **entries, broken={})
    model.otherwise = text = "A poem long enough to arrive in more than one piece."
    server = serve()
    http = server.http

    listed = {each["name"]: each for each in http.get("/api/synths").json()}
    assert listed["poet"]["transitions"][0]["inputs"][0]["ui_type"] == "text-field"
    assert "states is missing" in listed["broken"]["error"]
    instance = create(server, "poet")
    assert trigger(server, instance, "publish").status_code == 409
    assert trigger(server, instance, "write", topc="rain").status_code == 400
    assert trigger(server, instance.replace("poet", "count"), "add").status_code == 404

    seen, result = synth_events(trigger(server, instance, "write", SSE, topic="rain"))
    assert "".join(event[2] for event in seen if event[0] == "CHUNK") == text
    assert (seen[-1][3], result["status"], result["model_calls"]) == ("b", "done", 1)
    stored, _ = synth_events(http.get(f"/api/runs/{result['run_id']}/events"))
    assert stored == [event for event in seen if event[0] != "CHUNK"]

    waiting = trigger(server, instance, "publish").json()
    assert (waiting["status"], waiting["instance"]["state"]) == ("waiting", "b")
    assert trigger(server, instance, "publish").status_code == http.delete(instance).status_code == 409
    (approval,) = http.get("/api/approvals").json()
    assert (approval["tool"], approval["arguments"]) == ("poet.publish", {"poem": text})
    http.post(f"/api/approvals/{approval['id']}", json={"approve": True, "arguments": {"poem": "Cut."}})
    assert server.ended(waiting["run_id"])["status"] == "done"
    memory = http.get(instance).json()["memory"]
    assert [each["memory"].get("poem") for each in http.get(f"{instance}/history").json()] == [
        None,
        text,
        "Cut.",
    ]
    fork = http.post(f"{instance}/fork", json={"version": 1}).json()
    assert (fork["state"], fork["memory"]["poem"]) == ("b", text)
    for key, kind in (("picture", "image/png"), ("page", "application/octet-stream")):
        file = http.get(f"{instance}/files/{memory[key]['file_name']}")
        assert (file.content, file.headers["content-type"]) == (service.file, kind)
    assert http.get(f"{create(server, 'poet')}/files/{memory['page']['file_name']}").status_code == 404
    assert (http.delete(instance).status_code, http.get(instance).status_code) == (204, 404)

    counter = create(server, "count", memory={"n": 0})
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: trigger(server, counter, "add").json(), range(6)))
    assert sorted(reply["outputs"]["n"] for reply in replies) == [1, 2, 3, 4, 5, 6]

    cancelled = create(server, "poet")
    trigger(server, cancelled, "write", topic="snow")
    http.post(f"/api/runs/{trigger(server, cancelled, 'publish').json()['run_id']}/cancel")
    assert trigger(server, cancelled, "publish").json()["status"] == "waiting"


def test_after_a_crash_no_finished_output_is_repeated(
    either_database, workspace, monkeypatch, model, service, serve
):
    def ask(key):
        return {"key": key, "prompt": key, "schema": TEXT}

    post = {"key": "posted", "tool": "svc", "route": "/api/echo"}
    loop = {
        "key": "each",
        "prompt": "{{ x }}",
        "schema": TEXT,
        "loop": {"matrix": [{"x": ["item", "stall"]}]},
    }
    config = machine(
        step("go", "a", "b", ask("first"), {"key": "log", "append": ["first"]}, after="on"),
        step("on", "b", "c", post, ask("second"), loop),
    )
    configure(workspace, monkeypatch, s=(config, {"tools": {"svc": service.url}}))
    crashed = threading.Event()

    def reply(body):
        if (asked := body["messages"][-1]["content"]) == "stall":
            crashed.wait(120)
        return asked.upper()

    model.otherwise = reply
    server = serve()
    instance = create(server, "s")
    with server.http.stream("POST", f"{instance}/trigger", json={"trigger": "go"}, headers=SSE):
        eventually(lambda: len(model.requests) == 4)
    before = server.http.get(instance).json()
    server.kill()
    crashed.set()
    server.start()

    result = server.ended(before["run_id"])
    after = server.http.get(instance).json()
    assert (before["state"], after["state"], after["version"], result["status"]) == ("b", "c", 2, "done")
    assert (after["memory"]["log"], after["memory"]["each"]) == (["FIRST"], ["ITEM", "STALL"])
    assert [body["messages"][-1]["content"] for body in model.requests] == [
        "first",
        "second",
        "item",
        *["stall"] * 2,
    ]
    assert len(service.calls) == 1
    seen, _ = synth_events(server.http.get(f"/api/runs/{before['run_id']}/events"))
    assert [event[1] for event in seen if event[0] == "TRANSITION_COMPLETED"] == ["go", "on"]
