// Sends files and addresses to the knowledge base, and shows how far each has come.
import { events } from "./api.js";
import { button } from "./components.js";
import { fill, fold, h } from "./dom.js";
import { forPage } from "./error-messages.js";
import { count } from "./format.js";
import { go } from "./router.js";
import { announce, toast } from "./toasts.js";
import { has } from "./user.js";

const MAX_MB = 32;

/** Cards that no screen has shown yet. A screen takes them on the window's "uplink" event. */
const unshown = [];

export function showUplinks(place, signal) {
  const take = () => unshown.splice(0).forEach(place);
  addEventListener("uplink", take, { signal });
  take();
}

function reportView({ origin, added, replaced, unchanged, removed, chunks, skipped, failed, notes }) {
  const tally = Object.entries({ added, replaced, unchanged, removed }).filter(([, n]) => n);
  const summary = tally.map(([word, n]) => `${count(n, "document")} ${word}`).join(", ") || "nothing ingested";
  const lines = (problems, kind) => problems.map(({ source, reason }) => h(kind, `${source} ${forPage(reason)}.`));
  return [
    h("p", h("b", origin), `: ${summary}`, chunks > 0 && `, ${count(chunks, "passage")}`, "."),
    lines(failed, "p.fault"),
    notes.map((note) => h("p.note", forPage(note))),
    skipped.length > 0 && fold(`${count(skipped.length, "file")} skipped`, () => lines(skipped, "p.dim")),
  ];
}

async function transmit(title, body) {
  const stopping = new AbortController();
  const bar = h("progress", { "aria-label": `Progress of ${title}` });
  const stage = h("span.dim", "Sending");
  const content = h(
    "div",
    bar,
    h(
      "div.status",
      stage,
      button("Cancel", () => stopping.abort(), "quiet"),
    ),
  );
  const card = h("div.uplink.running", h("p.title", h("span.label", "Uplink"), title), content);
  unshown.push(card);
  dispatchEvent(new Event("uplink"));
  if (unshown.length) go("#/chat");
  try {
    let reports;
    for await (const event of events("api/knowledge", { body, signal: stopping.signal })) {
      if (event.error) throw new Error(forPage(event.error));
      reports = event.reports;
      if (event.type !== "ingest_progress") continue;
      bar.value = (event.number - 1 + event.done / (event.total || 1)) / event.sources;
      fill(stage, `${event.origin}: ${event.done} of ${count(event.total, "file")}`);
    }
    if (!reports) throw new Error("The connection closed before the ingest ended. Send it again.");
    fill(content, reports.map(reportView));
  } catch (error) {
    fill(content, h("p.fault", stopping.signal.aborted ? "Cancelled." : error.message));
  }
  card.classList.remove("running");
  const outcome = [...content.querySelectorAll("p")].map((line) => line.textContent).join(" ");
  if (card.isConnected || unshown.includes(card)) announce(outcome);
  else toast(outcome);
  dispatchEvent(new Event("ingested"));
}

function allowed() {
  if (!has("admin")) toast("Only an admin may add to the knowledge base.", "bad");
  return has("admin");
}

export function sendAddress(source) {
  if (allowed()) transmit(source, { source });
}

function sendFiles(files) {
  if (!files.length || !allowed()) return;
  if (files.reduce((sum, file) => sum + file.size, 0) > MAX_MB * 2 ** 20) {
    return toast(`That is over the limit of ${MAX_MB} MB. Use \`synapse ingest\` on the server.`, "bad");
  }
  const body = new FormData();
  for (const file of files) body.append("files", file);
  transmit(files.length === 1 ? files[0].name : count(files.length, "file"), body);
}

export function chooseFiles() {
  const input = h("input", { type: "file", multiple: true, onchange: () => sendFiles([...input.files]) });
  input.click();
}

export function acceptDrops(tube) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    tube.classList.add("receiving");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || tube.classList.remove("receiving"));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    tube.classList.remove("receiving");
    const folder = [...event.dataTransfer.items]
      .map((item) => item.webkitGetAsEntry())
      .find((entry) => entry?.isDirectory);
    if (folder) toast(`${folder.name} is a folder. Drop its files, or a ZIP of it.`, "bad");
    else sendFiles([...event.dataTransfer.files]);
  });
}
