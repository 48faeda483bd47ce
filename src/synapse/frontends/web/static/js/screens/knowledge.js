// The knowledge base: searching it, and what is in it.
import { get, remove } from "../api.js";
import { button, dangerButton, empty, field, heading, inlineForm, section, when } from "../components.js";
import { fill, h } from "../dom.js";
import { passageView } from "../passages.js";
import { liveTable } from "../tables.js";
import { complain } from "../toasts.js";
import { chooseFiles, sendAddress, showUplinks } from "../upload.js";
import { has } from "../user.js";

function searching() {
  const found = h("div", { "aria-live": "polite" });
  const input = h("input", { name: "q", type: "search", required: true, "data-first": true });
  async function search({ q }) {
    const { hits, notes } = await get("api/knowledge/search", { q, limit: 8 });
    const passages = hits.map(passageView);
    for (const passage of passages) passage.open = true;
    fill(
      found,
      hits.length ? passages : empty("No passage matches."),
      notes.map((note) => h("p.note", note)),
    );
  }
  return h("div.stack", inlineForm(field("Search the passages", input), "Search", search), found);
}

function uplink(signal) {
  const cards = h("div.stack");
  const address = h("input", { name: "source", type: "url", required: true, placeholder: "https://…" });
  showUplinks((card) => cards.prepend(card), signal);
  return section(
    "Uplink",
    h("p.empty", "Drop ZIPs or text files anywhere, or ", button("Choose files", chooseFiles)),
    inlineForm(field("Git repository or web page", address), "Ingest", ({ source }) => sendAddress(source)),
    cards,
  );
}

export async function show(signal) {
  function dropping({ origin, collection }) {
    const drop = () => remove("api/knowledge", { source: origin, collection }).then(() => sources.apply());
    return dangerButton("Remove", `Remove ${origin} from ${collection}?`, drop);
  }
  const columns = {
    Source: ({ origin }) => h("strong", origin),
    Collection: ({ collection }) => collection,
    Documents: ({ documents }) => documents,
    Passages: ({ chunks }) => chunks,
    Updated: ({ updated_at }) => when(updated_at),
    ...(has("admin") && { Change: dropping }),
  };
  const sources = await liveTable(() => get("api/knowledge"), columns, "Nothing has been ingested.", signal);
  addEventListener("ingested", () => sources.apply().catch(complain), { signal });
  return [
    heading("Knowledge", "Runbooks, manuals and code that answers can cite."),
    searching(),
    section("Sources", sources.element),
    has("admin") && uplink(signal),
  ];
}
