// The audit log.
import { get, path } from "../api.js";
import { argumentViews } from "../approval.js";
import { fold, h } from "../dom.js";
import { argumentList, clip } from "../format.js";
import { valuePanel } from "../markup.js";
import { badge, checkbox, field, filters, heading, link, when } from "../parts.js";
import { liveTable } from "../tables.js";

const COLUMNS = {
  Call: ({ tool, arguments: values, detail, host }) =>
    fold(h("span", h("strong", tool), clip(argumentList(values), 90)), () => [
      h("p.dim", `On ${host}.`),
      argumentViews(values),
      detail != null && valuePanel(detail, "detail"),
    ]),
  Effect: ({ effect }) => badge(effect),
  Phase: ({ phase }) => phase,
  Status: ({ status }) => status && badge(status),
  Caller: ({ caller }) => caller,
  When: ({ at, run_id }) => link(path`#/runs/${run_id}`, when(at)),
};

export async function show(signal, run_id) {
  const load = (filter, limit, last) => get("api/audit", { ...filter, run_id, limit, before: last?.id });
  const entries = await liveTable(load, COLUMNS, "No entry matches.", signal, { paged: true });
  const text = (name) => h("input", { name, type: "search" });
  const about = run_id ? `The entries of run ${run_id}.` : "Every tool call, refusal and decision, newest first.";
  return [
    heading("Audit", about, run_id && link("#/audit", "All entries")),
    filters(
      [field("Tool", text("tool")), field("Caller", text("caller")), checkbox("writes", "Hide allowed reads")],
      entries.apply,
    ),
    entries.element,
  ];
}
