// The investigations of alerts.
import { addressFilters, filtersInAddress, oneOf, searchField } from "../address-filters.js";
import { get, path } from "../api.js";
import { badge, facts, field, heading, link, section, select, when } from "../components.js";
import { fill, fold, h } from "../dom.js";
import { forPage } from "../error-messages.js";
import { argumentList, clip } from "../format.js";
import { LiveList } from "../live-list.js";
import { markdown, valuePanel } from "../markdown.js";
import { liveTable } from "../tables.js";
import { trace } from "./runs.js";

const STATUSES = ["queued", "running", "waiting", "done", "incomplete", "error", "skipped"];

function title({ name, labels, host }) {
  const place = labels.pod ?? labels.instance ?? host;
  return place ? `${name} on ${place}` : name;
}

const alertState = (alert) => badge(alert.resolved_at ? "resolved" : "firing");

const COLUMNS = {
  Investigation: (alert) => [
    link(path`#/alerts/${alert.id}`, title(alert)),
    h("small", clip(alert.finding.replace(/\*\*|`/g, "") || forPage(alert.error ?? "") || alert.annotations.summary || "", 160)),
  ],
  Status: (alert) => badge(alert.status),
  Alert: alertState,
  Severity: (alert) => alert.labels.severity,
  When: (alert) => when(alert.created_at),
};

function report(alert) {
  const { finding, runbook, action, evidence, error } = alert;
  const proof = ({ tool, arguments: values, value }) =>
    fold(tool + argumentList(values), () => valuePanel(value, "result"));
  return [
    facts({ Status: badge(alert.status), Alert: alertState(alert), When: when(alert.created_at) }),
    h(
      "div.actions",
      Object.entries(alert.labels).map(([name, value]) => h("code", `${name}=${value}`)),
    ),
    error && h("p.fault", forPage(error)),
    finding && section("Finding", markdown(finding)),
    runbook && section(runbook.exact ? "Runbook" : "Nearest runbook", h("cite", runbook.citation)),
    action &&
      section(
        "Action",
        h("p.title", badge(action.status), h("strong", action.tool + argumentList(action.arguments))),
        [action.reason, action.result].map((text) => text && h("p.dim", text)),
      ),
    evidence.length > 0 && section("Evidence", h("div", evidence.map(proof))),
  ];
}

async function showInvestigation(signal, id) {
  const alert = await get(path`api/alerts/${id}`);
  const body = new LiveList(h("div"), (each) => h("div.stack.roomy", report(each)));
  const steps = h("div");
  function draw(now) {
    body.show([now]);
    const hasRun = !["queued", "skipped"].includes(now.status);
    if (hasRun && !steps.firstChild) fill(steps, section("Trace", trace(id, now.status, signal)));
  }
  draw(alert);
  // An alert can resolve long after its investigation has ended. A failure shows as NO SIGNAL in the header.
  addEventListener("pulse", () => get(path`api/alerts/${id}`).then(draw, () => {}), { signal });
  return [heading(title(alert), alert.annotations.summary, link("#/alerts", "All alerts")), body.element, steps];
}

export async function show(signal, id) {
  if (id) return showInvestigation(signal, id);
  const filter = filtersInAddress(["q", "status", "firing"]);
  const load = (wanted, limit, last) => get("api/alerts", { ...wanted, limit, after: last?.id });
  const nothing = (now) =>
    Object.keys(now).length ? "No alert matches." : "No alert has come in. Point an Alertmanager webhook at /api/alerts.";
  const alerts = await liveTable(load, COLUMNS, nothing, signal, { paged: true, filter });
  const fields = [
    searchField("name, label or finding"),
    field("Status", oneOf("status", STATUSES)),
    field("Alert", select("firing", { "": "any", true: "firing", false: "resolved" })),
  ];
  return [
    heading("Alerts", "Each firing alert is investigated once, and reported here."),
    addressFilters(fields, filter, alerts.apply, signal),
    alerts.element,
  ];
}
