"""Stage each incident twice, with other names and figures, and judge Synapse's findings.

The first staging has a model. The second has none, so only a function that was learned in the first can explain it.
It needs root, for a mount namespace of its own, and Prometheus, Alertmanager, node exporter, Postgres, MariaDB,
Redis and nginx.
"""

import argparse
import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.incidents.model import RecordedModel
from benchmarks.incidents.scenarios import INCIDENTS
from benchmarks.incidents.stage import LOGS, ROOT, Names, Servers, filesystem
from tests.fakes.monitoring import Alertmanager, NodeExporter, Prometheus
from tests.fakes.servers import Server, eventually
from tests.needs import free_port

HOST = "atlas"
#: The share of second stagings that must be explained with no model call.
BAR = 0.8
_ISOLATED = "INCIDENTS_ISOLATED"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.incidents", description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=Path(__file__).with_name("replies.json"))
    parser.add_argument("--record", action="store_true", help="ask a model, and keep its replies in the file")
    parser.add_argument("--url", default=os.environ.get("LLM_API_BASE_URL"), help="the model's base URL")
    parser.add_argument("--model", default=os.environ.get("LLM_MODEL"))
    parser.add_argument("--only", type=int, nargs="+", choices=range(1, len(INCIDENTS) + 1), metavar="NUMBER")
    parser.add_argument("--seed", type=int, default=1, help="of the first staging; a recording keeps its own")
    parser.add_argument("--again", type=int, default=0, metavar="SEED", help="varies the second staging")
    options = parser.parse_args()
    if options.record and not (options.url and options.model):
        parser.error("--record needs --url and --model, or LLM_API_BASE_URL and LLM_MODEL.")
    if not options.record and not options.file.exists():
        parser.error(f"{options.file} does not exist. Make it with --record.")
    if os.geteuid():
        parser.error("It needs root, to mount a small filesystem that no other process sees.")
    return options


def cast(seed, again):
    """Return each staging's names and figures, by incident."""
    names = Names(seed)
    first = {name: names.take(3) for name in INCIDENTS}
    names.reseed(again)
    return first, {name: names.take(3) for name in INCIDENTS}


def start(stack, servers, model, chosen, stagings):
    """Start the monitoring stack and `synapse serve`, and return the exporter and the server."""
    port, home = free_port(), stack.enter_context(tempfile.TemporaryDirectory())
    exporter = stack.enter_context(NodeExporter())
    alertmanager = stack.enter_context(Alertmanager(f"http://127.0.0.1:{port}/api/alerts"))
    rules = [incident.rule for incident in INCIDENTS.values()]
    prometheus = stack.enter_context(Prometheus({f"{HOST}:9100": exporter.address}, rules, alertmanager))
    env = {
        **model.env,
        "LLM_TIMEOUT": "3000",
        "PROMETHEUS_URL": prometheus.url,
        "SYNAPSE_HOME": f"{home}/home",
        "SYNAPSE_HOST_NAME": HOST,
        "SYNAPSE_LOG_ROOTS": str(LOGS),
        "SYNAPSE_EMBEDDER": "none",
        "SYNAPSE_RATE_LIMIT": "100000",
        **dict.fromkeys(("SYNAPSE_AUTO_ROUTE", "SYNAPSE_DISTILL", "SYNAPSE_GENERATE_HINTS"), "false"),
    }
    for name in chosen:
        for staging in stagings if (kind := INCIDENTS[name].source) else ():
            service = staging[name][0][0]
            env[f"SYNAPSE_{kind.upper()}_URL_{service.upper()}"] = servers.url(kind, service)
    return exporter, stack.enter_context(Server(port=port, env=env, cwd=home))


def investigate(incident, staged, exporter, server):
    """Publish the measurement, and return the report on the alert that it fires."""
    labels = ",".join(f'{name}="{value}"' for name, value in staged.labels.items())
    exporter.report(f"{incident.metric}{{{labels}}} {staged.value}")

    def report(*pending):
        reports = server.http.get("/api/alerts").json()
        ours = (
            r for r in reports if r["name"] == incident.alert and staged.labels.items() <= r["labels"].items()
        )
        return next((each for each in ours if each["status"] not in pending), None)

    eventually(report, what=lambda: f"{incident.alert} to fire at {staged.value}\n{server.log}")
    try:
        # A person who plays the model is slow, and each poll costs the server some CPU.
        return eventually(lambda: report("queued", "running") or time.sleep(1), seconds=3600)
    finally:
        exporter.report()


def judge(finding, staged, earlier_names):
    """A finding is right if it states every fact of the cause, and no name from the other staging."""
    stated = all(re.search(fact, finding, re.IGNORECASE) for fact in staged.facts)
    return stated and not any(re.search(rf"(?<![a-z]){name}(?![a-z])", finding) for name in earlier_names)


def run(options):
    upstream = (options.url, options.model, os.environ.get("LLM_API_KEY")) if options.record else None
    chosen = [name for number, name in enumerate(INCIDENTS, 1) if number in (options.only or [number])]
    verdicts = []
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(RecordedModel(options.file.resolve(), options.seed, upstream))
        stack.enter_context(filesystem(ROOT, 32))
        servers, stagings = Servers(stack), cast(model.recording["seed"], options.again)
        exporter, server = start(stack, servers, model, chosen, stagings)
        for second, staging in enumerate(stagings):
            print(f"== {'Second staging, with no model' if second else 'First staging'}", flush=True)
            for name in chosen:
                incident = INCIDENTS[name]
                shutil.rmtree(LOGS, ignore_errors=True)
                LOGS.mkdir()
                model.begin(None if second else name)
                with incident.stage(servers, *staging[name]) as staged:
                    report = investigate(incident, staged, exporter, server)
                finding, calls = report["finding"] or report["error"] or "", len(model.requests)
                right = judge(finding, staged, stagings[0][name][0] if second else ())
                verdict = "needs a model" if second and calls else "right" if right else "wrong"
                verdicts.append(verdict)
                print(
                    f"{incident.alert}: {verdict}; model calls: {calls}\n    {' '.join(finding.split())[:600]}",
                    flush=True,
                )
    first, again = verdicts[: len(chosen)], verdicts[len(chosen) :]
    print(
        f"First staging: {first.count('right')} of {len(chosen)} right. Second: {again.count('right')} right with "
        f"no model call, {again.count('wrong')} wrong, {again.count('needs a model')} need a model."
    )
    return int("wrong" in again or again.count("right") < BAR * len(chosen))


def main():
    options = parse_arguments()
    if _ISOLATED not in os.environ:
        command = ["unshare", "--mount", sys.executable, "-m", "benchmarks.incidents", *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {_ISOLATED: "1"})
    return run(options)


if __name__ == "__main__":
    sys.exit(main())
