// The audit log, with its filters.
import { addressFilters, filtersInAddress, oneOf, searchBox, searchField } from "../address-filters.js";
import { get, path } from "../api.js";
import { argumentViews } from "../approval-card.js";
import { badge, checkbox, field, heading, link, when } from "../components.js";
import { fold, h } from "../dom.js";
import { argumentList, clip } from "../format.js";
import { valuePanel } from "../markdown.js";
import { liveTable } from "../tables.js";

const PHASES = ["intent", "outcome", "refusal", "decision", "change"];

const COLUMNS = {
  Call: ({ tool, arguments: values, detail, host, role, at }) =>
    fold(h("span", h("strong", tool), clip(argumentList(values), 90)), () => [
      h("p.dim", `On ${host} at ${new Date(at * 1000).toLocaleString()}, with the ${role} role.`),
      argumentViews(values),
      detail != null && valuePanel(detail, "detail"),
    ]),
  Effect: ({ effect }) => badge(effect),
  Phase: ({ phase }) => phase,
  Status: ({ status }) => status && badge(status),
  Caller: ({ caller }) => caller,
  When({ at, run_id }) {
    // A pin keeps only the run of its last refresh.
    if (run_id.startsWith("pin-")) return [when(at), h("small", "by a pin")];
    return run_id ? link(path`#/runs/${run_id}`, when(at)) : when(at);
  },
};

export async function show(signal, run_id) {
  const filter = filtersInAddress(["q", "tool", "caller", "phase", "writes", "pins"]);
  const load = (wanted, limit, last) => get("api/audit", { pins: !!run_id, ...wanted, run_id, limit, before: last?.id });
  const entries = await liveTable(load, COLUMNS, "No entry matches.", signal, { paged: true, filter });
  const fields = [
    searchField("a call, an argument or an error"),
    field("Tool", searchBox("tool")),
    field("Caller", searchBox("caller")),
    field("Phase", oneOf("phase", PHASES)),
    checkbox("writes", "Hide allowed reads"),
    !run_id && checkbox("pins", "Show pins' reads"),
  ];
  const about = run_id
    ? `The entries of run ${run_id}.`
    : "Every tool call, refusal and decision, and each change to a function or a schedule.";
  return [
    heading("Audit", about, run_id && link("#/audit", "All entries")),
    addressFilters(fields, filter, entries.apply, signal),
    entries.element,
  ];
}
