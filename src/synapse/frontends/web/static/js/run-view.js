// One run on the screen, drawn from its events.
import { path } from "./api.js";
import { approvalCard } from "./approval-card.js";
import { changesView } from "./changed-files.js";
import { seriesChart } from "./chart.js";
import { badge, link } from "./components.js";
import { fill, h, refill } from "./dom.js";
import { forPage } from "./error-messages.js";
import { argumentList, count, dollars, duration } from "./format.js";
import { codePanel, markdown } from "./markdown.js";
import { passagesIn, passageView } from "./passages.js";
import { callStep, outputStep, planView } from "./tool-calls.js";
import { has } from "./user.js";

export const isSynthSession = (id) => id.startsWith("synth-");
export const functionLink = (name) => link(path`#/functions/${name}`, name);

function origin(result, how) {
  const time = result.elapsed_ms > 0 && h("span", duration(result.elapsed_ms));
  if (result.source === "function" && result.function) {
    const call = h("span.call", functionLink(result.function), argumentList(result.arguments));
    return [
      h("span.badge.lit", { title: how && `Matched by: ${how}` }, "reused"),
      call,
      time,
      h("span", result.model_calls ? count(result.model_calls, "model call") : "no model call"),
    ];
  }
  const cost = result.cost_usd > 0 && h("span", dollars(result.cost_usd));
  return [
    result.status !== "done" && badge(result.status),
    h("span", count(result.model_calls ?? 0, "model call")),
    cost,
    time,
  ];
}

export class RunView {
  #flow = h("div.flow");
  #sources = h("div.sources");
  #status = h("div.status");
  #steps = new Map();
  #cards = new Map();
  #cited = new Set();
  #plan;
  #planCode;
  /** A synth's unfinished outputs by key. Those of a `parallel` group run at once. */
  #outputs = new Map();
  /** A synth's outputs are its steps, so neither its replies nor its answer are shown again. */
  #isSynth = false;
  #how;
  /** The model's latest words, and their element until something else follows them. */
  #text = "";
  #speech;
  /** Whether `#speech` holds part of a reply that has since been started again. */
  #stale = false;

  /** Whether one of the calls that were shown changed something. */
  wrote = false;
  /** The list of changed files, once a run that wrote has ended. */
  changes;
  element = h("div.run", this.#flow, this.#sources, this.#status);

  /** `actions(result)` gives the controls beside a result, or for no result, those of a run under way. */
  constructor(actions) {
    this.actions = actions;
  }

  /** Shows that the run goes on. */
  working(text = "Working") {
    this.element.classList.add("running");
    refill(this.#status, h("span.working", text), this.actions());
    for (const card of this.#cards.values()) card.refresh();
  }

  /** Shows why the run cannot be followed. */
  fail(error) {
    this.element.classList.remove("running");
    fill(this.#status, h("p.fault", { role: "alert" }, error.message));
  }

  /** Prepares for a new stream, which begins with the whole of any reply in progress. */
  restartText() {
    if (!this.#text) return;
    this.#text = "";
    this.#stale = true;
  }

  /** Returns the first card that has not been decided. */
  pendingCard() {
    return [...this.#cards.values()].find(({ element }) => (element.dataset.status ?? "pending") === "pending");
  }

  /** An event's type names the method that draws it. */
  take(event) {
    this[`on_${event.type}`]?.(event);
  }

  #add(element) {
    if (this.#stale) this.#speech?.remove();
    this.#stale = false;
    this.#speech?.classList.add("aside");
    this.#speech = undefined;
    this.#flow.append(element);
    return element;
  }

  #say(text) {
    this.#stale = false;
    this.#speech ??= this.#flow.appendChild(h("div.prose"));
    return markdown(text, this.#speech);
  }

  on_run_started({ session_id }) {
    this.#isSynth = isSynthSession(session_id);
  }

  on_text({ text }) {
    this.#say((this.#text += text));
  }

  on_model_replied({ text }) {
    this.#text = "";
    if (!this.#isSynth && (text.trim() || this.#speech)) this.#say(text);
  }

  on_synth({ event: [kind, key, ...fields] }) {
    if (kind === "SET_ACTIVE_OUTPUT") this.#add(this.#outputs.set(key, outputStep(key)).get(key).element);
    if (kind === "SET_MEMORY") this.#outputs.get(key)?.finish(fields[0]);
    if (kind === "OUTPUT_COMPLETED") {
      this.#outputs.get(key)?.end("ok");
      this.#outputs.delete(key);
    }
    if (kind === "FAILED" || kind === "FAILURE_HANDLED") {
      for (const [name, step] of this.#outputs) step.end(name === key ? "error" : "undone");
      this.#outputs.clear();
    }
    if (kind === "RETRY") this.#add(h("p.note", `${key} failed, and is tried again in ${fields[1]} s: ${fields[2]}`));
    if (kind === "FAILURE_HANDLED") this.#add(h("p.note", `${key} failed, so ${fields[1]} follows: ${fields[0]}`));
    if (kind === "TRANSITION_COMPLETED") this.#add(h("p.note", `${key} is complete.`));
  }

  on_synth_text({ text, event: [, key] }) {
    this.#outputs.get(key)?.write(text);
  }

  on_tool_started(event) {
    if (this.#steps.has(event.call_id)) return;
    const step = callStep(event);
    const parent = [...this.#steps].findLast(([id]) => event.call_id.startsWith(`${id}/`));
    this.#steps.set(event.call_id, step);
    if (parent) parent[1].inner.append(step.element);
    else this.#add(step.element);
  }

  on_command_output({ call_id, text }) {
    this.#steps.get(call_id)?.write(text);
  }

  on_tool_finished(event) {
    this.on_tool_started(event);
    this.wrote ||= event.effect !== "read" && event.status !== "declined";
    this.#steps.get(event.call_id).finish(event);
    for (const card of this.#cards.values()) if (card.tool === event.tool) card.refresh();
    const chart = seriesChart(event.output);
    if (chart) this.#add(chart);
    for (const passage of passagesIn(event.output)) {
      if (this.#cited.has(passage.citation)) continue;
      if (!this.#cited.size) this.#sources.append(h("p.label", "Passages read"));
      this.#cited.add(passage.citation);
      this.#sources.append(passageView(passage));
    }
  }

  on_approval(event) {
    if (this.#cards.has(event.id)) return;
    this.#cards.set(event.id, approvalCard(event));
    this.#add(this.#cards.get(event.id).element);
  }

  on_function_matched({ how }) {
    this.#how = how;
  }

  on_function_learned({ function: name, version, example }) {
    const promise = example ? " Next time this needs no model." : "";
    this.#add(h("p.note.learned", "Learned ", functionLink(name), ` v${version}.${promise}`));
  }

  on_diff({ path: file, diff }) {
    const wasPreviewed = [...this.#cards.values()].at(-1)?.preview?.includes(diff);
    if (!wasPreviewed) this.#add(codePanel(diff, "diff", file));
  }

  on_plan(event) {
    this.#planCode = event.code || this.#planCode;
    fill((this.#plan ??= this.#add(h("div.plan"))), planView(event.steps, this.#planCode));
  }

  on_note({ text }) {
    this.restartText(); // A note in the middle of a reply means that the model is asked again.
    this.#add(h("p.note", forPage(text)));
  }

  on_result(result) {
    this.element.classList.remove("running");
    this.element.dataset.status = result.status;
    for (const card of this.#cards.values()) card.refresh();
    if (result.status === "waiting") return refill(this.#status, badge("waiting"), this.actions());
    if (result.answer && !this.#isSynth) this.#say(result.answer).classList.add("answer");
    if (result.error && result.error !== result.answer) this.#flow.append(h("p.fault", forPage(result.error)));
    const wasCutOff = this.#flow.querySelector(".step[data-status=running]");
    if ((this.wrote || wasCutOff) && has("admin") && !this.changes) {
      this.#flow.append((this.changes = changesView(result.run_id)).element);
      this.changes.refresh();
    }
    refill(this.#status, origin(result, this.#how), h("span.actions", this.actions(result)));
  }
}
