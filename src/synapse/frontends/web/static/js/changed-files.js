// The files that a run changed, with Undo and Redo.
import { get, path, post } from "./api.js";
import { badge, button, dangerButton } from "./components.js";
import { fold, h, refill } from "./dom.js";
import { count, visible } from "./format.js";
import { codePanel } from "./markdown.js";
import { notifyTabs } from "./tab-sync.js";
import { announce } from "./toasts.js";

const fileView = ({ path: name, status, diff }) =>
  fold([h("span", visible(name)), badge(status)], () => codePanel(diff || "Its content is the same.", "diff", name));

function describe(verb, { restored, removed, commits }) {
  const parts = [
    restored.length && `restored ${restored.join(", ")}`,
    removed.length && `removed ${removed.join(", ")}`,
    commits.length && `${verb === "undo" ? "took" : "brought"} back ${count(commits.length, "commit")}`,
  ].filter(Boolean);
  return `${verb === "undo" ? "Undo" : "Redo"} ${parts.join(" and ") || "changed nothing"}.`;
}

/** Returns an element that stays empty unless the run has changes to undo or redo, and its `refresh()`. */
export function changesView(runId) {
  const element = h("div.changes", { role: "group", "aria-label": "Changed files" });
  let shown;

  function outcomeViews(verb, report) {
    const kept = Object.entries(report.kept);
    const question = "Overwrite the later edits to those files? They are kept, so this can be reversed.";
    return [
      h("p.note", describe(verb, report)),
      kept.map(([name, reason]) => h("p.warn", `Left ${visible(name)} alone: ${reason}.`)),
      kept.some(([name]) => !name.startsWith("commit ")) &&
        h("div.actions", dangerButton("Overwrite them", question, () => reverse(verb, true))),
    ];
  }

  async function reverse(verb, force = false) {
    const report = await post(path`api/runs/${runId}/${verb}`, { force });
    await refresh(outcomeViews(verb, report));
    announce(describe(verb, report));
    notifyTabs();
  }

  async function refresh(outcome) {
    const changes = await get(path`api/runs/${runId}/changes`);
    const { files, more, undone } = changes;
    if (!outcome && shown === JSON.stringify(changes)) return;
    shown = JSON.stringify(changes);
    const title = files.length ? `${count(files.length + more, "file")} changed` : "Its changes are undone";
    const controls = [
      files.length > 0 && button("Undo", () => reverse("undo"), "quiet"),
      undone && button("Redo", () => reverse("redo"), "quiet"),
    ];
    const header = (files.length > 0 || undone) && h("div.title", h("span.label", title), controls);
    refill(element, header, files.map(fileView), more > 0 && h("p.dim", `And ${more} more.`), outcome);
  }

  return { element, refresh: () => refresh().catch(() => {}) };
}
