// Runs, and the trace of one.
import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { cancelButton, follow, isOpen } from "../following.js";
import { clip, dollars, duration } from "../format.js";
import { badge, checkbox, facts, field, filters, heading, link, section, select, when } from "../parts.js";
import { RunView } from "../run.js";
import { liveTable } from "../tables.js";
import { has, viewer } from "../viewer.js";

const STATUSES = ["running", "waiting", "done", "incomplete", "error"];

const COLUMNS = {
  Request: (run) => [
    link(path`#/runs/${run.id}`, clip(run.request, 140)),
    run.caller !== viewer.caller.id && h("small", `from ${run.caller}`),
  ],
  Status: (run) => badge(run.status),
  By: (run) =>
    run.source === "function" ? (run.function ?? "function") : run.model_calls > 0 && `model ×${run.model_calls}`,
  Took: (run) => run.elapsed_ms != null && duration(run.elapsed_ms),
  When: (run) => when(run.created_at),
};

/** A run's steps and answer, live if it is under way. */
export function trace(id, status, signal, onEvent) {
  const view = new RunView((result) => !result && cancelButton(() => id));
  if (isOpen(status)) view.working();
  follow(id, view, signal, onEvent).catch((error) => view.fail(error));
  return view.element;
}

async function showRun(signal, id) {
  const title = h("span", `Run ${id}`);
  const summary = h("div");
  function describe(result) {
    const tokens = result.model_calls > 0 && `${result.input_tokens} in, ${result.output_tokens} out`;
    const cost = result.cost_usd > 0 && dollars(result.cost_usd);
    fill(summary, facts({ Status: badge(result.status), Run: id, Host: result.host, Tokens: tokens, Cost: cost }));
  }
  const sofar = await get(path`api/runs/${id}`);
  describe(sofar);
  const steps = trace(id, sofar.status, signal, (event) => {
    if (event.type === "run_started") fill(title, clip(event.request, 300));
    if (event.type === "result") describe(event);
  });
  const audit = has("admin") && link(path`#/audit/${id}`, "Audit entries");
  return [heading(title, null, audit, link("#/runs", "All runs")), summary, section("Trace", steps)];
}

export async function show(signal, id) {
  if (id) return showRun(signal, id);
  const load = (filter, limit, last) => get("api/runs", { ...filter, limit, before: last?.created_at });
  const runs = await liveTable(load, COLUMNS, "No runs to show. Ask something in the chat.", signal, { paged: true });
  const status = select("status", { "": "any", ...Object.fromEntries(STATUSES.map((word) => [word, word])) });
  return [
    heading("Runs", "Every request, and what was done for it."),
    filters([field("Status", status), has("admin") && checkbox("everyone", "Everyone's")], runs.apply),
    runs.element,
  ];
}
