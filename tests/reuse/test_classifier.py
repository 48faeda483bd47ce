"""New phrasings through `ask()`, with the real encoder."""

import json
import random
from itertools import product

import numpy as np
import pytest

from benchmarks.reuse.teaching import Teacher, ask_all, score
from synapse import Settings, Synapse
from synapse.reuse.classifier import crf
from tests.functions.teaching import reused

OPENERS = ["", "quickly", "hey,", "kindly", "just", "i need you to"]
VERBS = ["show", "get", "fetch", "print", "display", "look up"]
WORDINGS = {
    "read_logs": [
        "the logs of {service} on {host}",
        "{service} logs from {host}",
        "recent log lines of {service}",
    ],
    "disk_space": ["free disk space on {host}", "how full the disks of {host} are", "storage left on {host}"],
    "who_is_on_call": ["who is on call", "the person on duty", "the pager rota"],
}
SERVICES = ["nginx", "redis", "postgres", "caddy", "grafana", "sshd", "dovecot", "haproxy", "etcd", "kafka"]


def requests():
    draws, rows = random.Random(0), []
    for (name, wordings), opener, verb, at in product(WORDINGS.items(), OPENERS, VERBS, range(3)):
        given = {"service": draws.choice(SERVICES), "host": f"{draws.choice(['web', 'db'])}-{len(rows)}"}
        given = {slot: value for slot, value in given.items() if f"{{{slot}}}" in wordings[at]}
        request = f"{opener} {verb} {wordings[at].format(**given)}".strip()
        rows.append({"request": request, "function": name, "arguments": given})
    draws.shuffle(rows)
    return rows


@pytest.fixture
def teacher(model, monkeypatch):
    monkeypatch.delenv("SYNAPSE_EMBEDDER")
    monkeypatch.setenv("SYNAPSE_ERROR_BUDGET", "0.05")
    model.otherwise = Teacher(requests())
    return model.otherwise


async def one_by_one(app, teacher, rows):
    outcomes = []
    for row in rows:
        outcomes += await ask_all(app, teacher, [row])
        await app.functions.settle()
    return outcomes


async def test_new_phrasings_and_values_are_answered_once_there_is_evidence(teacher, model, cli):
    rows = requests()
    async with Synapse(builtins=False) as app:
        outcomes = await one_by_one(app, teacher, rows[:200])
        assert "classifier" not in [how for how, _, _ in outcomes[:12]]
        late = score(outcomes[140:])
        assert late["answered"] > 0.5
        assert late["matches"]["classifier"][0] > 8
        assert late["wrong"] <= 0.05
        assert 0 < (await app.functions.stats()).estimated_error <= 0.05

        for request in [
            "do not show the logs of redis on web-1",
            "show the logs of redis on web-1 and restart the host",
            "show the logs of redis on web-1 if the disk is full",
            "show the logs of it on web-1",
            "delete the logs of redis on web-1",
            "what is the capital of Peru",
        ]:
            assert await reused(app, model, request) is None, request

        for row in rows[200:]:
            if (await one_by_one(app, teacher, [row]))[0][0] == "classifier":
                break
        assert (await app.functions.wrong()).how == "classifier"
        assert await reused(app, model, row["request"]) is None

    async with Synapse(builtins=False, settings=Settings({"SYNAPSE_ERROR_BUDGET": "0"})) as strict:
        assert "classifier" not in score(await ask_all(strict, teacher, rows[240:260]))["matches"]

    # What was learned is in the store, for a process that answers one request and ends.
    def from_the_command_line(row):
        teacher.row = row
        result = json.loads(cli("--json", row["request"]).stdout)
        return (result["model_calls"], result["arguments"]) == (0, row["arguments"])

    assert any(from_the_command_line(row) for row in rows[260:] if len(row["arguments"]) == 2)


async def test_training_keeps_up_when_each_request_has_a_process_of_its_own(teacher):
    for row in [row for row in requests() if row["function"] == "disk_space"][:8]:
        async with Synapse(builtins=False) as app:
            await ask_all(app, teacher, [row])
    async with Synapse(builtins=False) as app:
        assert (
            await app.functions.stats()
        ).checks >= 2  # A check needs a tagger, and counts once calibrated.


async def test_a_careless_teacher_gets_no_classifier_matches(teacher):
    draws, rows = random.Random(1), requests()
    noisy = [row | {"function": None} if draws.random() < 0.25 else row for row in rows[:200]]
    async with Synapse(builtins=False) as app:
        assert "classifier" not in score((await one_by_one(app, teacher, noisy))[100:])["matches"]


def test_the_taggers_gradient_is_that_of_its_loss():
    draws = np.random.default_rng(0)
    chains = [crf.Chain(draws.integers(0, 6, (n, 3)), draws.random((n, 2), np.float32)) for n in (1, 4, 3)]
    problem = crf._Problem(chains, [[(0, 1, 0)], [(0, 3, 1)], []], 9)
    point, direction = draws.normal(0, 0.1, (2, problem.size)).astype(np.float32)
    rise = problem.loss(point + direction / 20)[0] - problem.loss(point - direction / 20)[0]
    assert 10 * rise == pytest.approx(problem.loss(point)[1] @ direction, rel=0.02)
