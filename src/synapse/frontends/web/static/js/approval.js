// A card that shows exactly what will run, and takes the decision.
import { get, path, post } from "./api.js";
import { fill, h } from "./dom.js";
import { json, visible } from "./format.js";
import { codePanel } from "./markup.js";
import { badge, button, when } from "./parts.js";
import { beat } from "./pulse.js";
import { has } from "./viewer.js";

const LANGUAGES = new Map([
  ["command", "bash"],
  ["code", "python"],
]);

/** Every argument in full: short ones as JSON, and commands and longer texts as they are. */
export function argumentViews(values) {
  const isLong = ([name, value]) => typeof value === "string" && (LANGUAGES.has(name) || value.includes("\n"));
  const entries = Object.entries(values);
  const short = entries.filter((entry) => !isLong(entry));
  const spread = json(Object.fromEntries(short));
  const text = spread.length > 64 ? spread : spread.replace(/\n */g, " ");
  return [
    short.length > 0 && codePanel(visible(text), "json", "arguments"),
    entries.filter(isLong).map(([name, value]) => codePanel(visible(value), LANGUAGES.get(name), visible(name))),
  ];
}

/** `asked` is a run's approval event or a filed approval. `refresh()` looks up how it stands. */
export function approvalCard(asked, ...more) {
  const address = path`api/approvals/${asked.id}`;
  const title = h("b", "Approval needed");
  const footer = h("div.actions", { tabindex: -1 });
  const element = h(
    "div.approval",
    { role: "group", "aria-label": `Approval of ${asked.tool}` },
    h("p.title", title, badge(asked.effect)),
    h("p", h("strong", asked.tool), " on ", h("strong", asked.host), more),
    asked.reason && h("p.dim", visible(asked.reason)),
    argumentViews(asked.arguments),
    footer,
  );

  async function decide(approve) {
    try {
      show(await post(address, { approve }));
    } finally {
      await refresh();
      footer.focus({ preventScroll: true });
      dispatchEvent(new CustomEvent("decided", { detail: asked.run_id }));
      beat();
    }
  }

  function show({ status, role, decided_by, expires_at }) {
    if (element.dataset.status === status) return;
    element.dataset.status = status;
    if (status !== "pending") {
      fill(title, "Approval");
      return fill(footer, badge(status), decided_by && h("span.dim", `by ${decided_by}`));
    }
    const choice = [button("Approve", () => decide(true), "primary"), button("Decline", () => decide(false))];
    fill(footer, has(role) ? choice : `Waiting for the ${role} role.`, h("span.dim", "Expires ", when(expires_at)));
  }

  async function refresh() {
    if ((element.dataset.status ?? "pending") === "pending") await get(address).then(show, () => {});
  }

  if (asked.status) show(asked);
  return { element, refresh, tool: asked.tool };
}
