// The list of runs with its filters, and the trace of one run.
import { addressFilters, filtersInAddress, oneOf, searchBox, searchField } from "../address-filters.js";
import { get, path } from "../api.js";
import { badge, checkbox, facts, field, heading, link, section, select, when } from "../components.js";
import { fill, h } from "../dom.js";
import { forPage } from "../error-messages.js";
import { clip, dollars, duration } from "../format.js";
import { cancelButton, follow, isOpen } from "../run-stream.js";
import { RunView } from "../run-view.js";
import { liveTable } from "../tables.js";
import { has } from "../user.js";

const STATUSES = ["running", "waiting", "done", "incomplete", "error"];

const COLUMNS = {
  Request: (run) => [
    link(path`#/runs/${run.id}`, clip(run.request, 140)),
    run.error && h("small", clip(forPage(run.error), 140)),
  ],
  Status: (run) => [badge(run.status), run.marked_wrong && h("small.warn", "marked wrong")],
  By: (run) =>
    run.source === "function" ? (run.function ?? "function") : run.model_calls > 0 && `model ×${run.model_calls}`,
  Cost: (run) => run.cost_usd > 0 && dollars(run.cost_usd),
  Took: (run) => run.elapsed_ms != null && duration(run.elapsed_ms),
  Who: (run) => run.caller,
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
    const asked = { Who: listed?.caller, When: listed && new Date(listed.created_at * 1000).toLocaleString() };
    const run = { Run: id, Host: result.host, Tokens: tokens, Cost: cost };
    fill(summary, facts({ Status: badge(result.status), ...asked, ...run }));
  }
  const [sofar, [listed]] = await Promise.all([
    get(path`api/runs/${id}`),
    get("api/runs", { id, everyone: has("admin") }),
  ]);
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
  const filter = filtersInAddress(["q", "status", "source", "caller", "mine"]);
  const load = ({ mine, ...rest }, limit, last) =>
    get("api/runs", { ...rest, everyone: has("admin") && !mine, limit, before: last?.created_at });
  const nothing = (now) => (Object.keys(now).length ? "No run matches." : "No runs yet. Ask something in the chat.");
  const runs = await liveTable(load, COLUMNS, nothing, signal, { paged: true, filter });
  const fields = [
    searchField("request, answer, error or function"),
    field("Status", oneOf("status", STATUSES)),
    field("Answered by", select("source", { "": "any", function: "a function", model: "a model" })),
    has("admin") && [field("Who", searchBox("caller")), checkbox("mine", "Only mine")],
  ];
  return [
    heading("Runs", has("admin") ? "Everyone's requests, and what was done for each." : "Your requests, and what was done for each."),
    addressFilters(fields, filter, runs.apply, signal),
    runs.element,
  ];
}
