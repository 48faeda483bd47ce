// A session's turns: those in the store, those asked here, and those asked in another tab.
import { events, get } from "./api.js";
import { callForm } from "./call-form.js";
import { button } from "./components.js";
import { h } from "./dom.js";
import { argumentList } from "./format.js";
import { cancel, follow, isOpen } from "./run-stream.js";
import { notifyTabs } from "./tab-sync.js";
import { announce, toast } from "./toasts.js";
import { Turn } from "./turn.js";

const PAGE = 30;
/** How many of the latest turns come back with their steps, charts and diffs. Older ones fetch them on request. */
const REPLAYED = 6;

export class Conversation {
  #turns = [];
  #log = h("div.turns");
  /** Whether the log stays scrolled to its end. */
  #atEnd = true;
  /** Counts the changes made in this tab, so that a poll which began before one is discarded. */
  #edits = 0;

  element = h("div.log", { role: "log", "aria-live": "off", "aria-label": "Conversation", tabindex: 0 }, this.#log);

  /** `onReplaced` is called when the stored session no longer matches: it was deleted, or has moved on too far. */
  constructor(session, signal, onReplaced) {
    Object.assign(this, { session, signal, onReplaced });
    const { element } = this;
    let top = 0;
    element.addEventListener("scroll", () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
      this.#atEnd = atEnd || (this.#atEnd && element.scrollTop >= top);
      top = element.scrollTop;
    });
    element.addEventListener("click", ({ target }) => {
      this.#edits++;
      // What the reader unfolds must stay where it is.
      if (target.closest("summary")) this.#atEnd = false;
    });
    const observer = new ResizeObserver(() => this.#atEnd && element.scrollTo(0, element.scrollHeight));
    for (const each of [element, this.#log]) observer.observe(each);
  }

  add(element, { scroll = true } = {}) {
    this.#log.append(element);
    this.#atEnd = scroll;
  }

  #stored(run, withSteps) {
    const turn = new Turn(this, run);
    if (withSteps || isOpen(run.status)) this.#follow(turn, run.id);
    else turn.showAnswer(run);
    return turn;
  }

  /** Puts a page of earlier turns at the top, and returns whether there were any. */
  async load(before) {
    const runs = await get("api/runs", { session: this.session, limit: PAGE, before });
    const turns = runs.map((run, age) => this.#stored(run, !before && age < REPLAYED)).reverse();
    this.#turns.unshift(...turns);
    this.#log.prepend(...turns.map((turn) => turn.element));
    if (runs.length === PAGE) {
      const more = button("Earlier", async () => {
        await this.load(runs.at(-1).created_at);
        more.remove();
        this.element.focus({ preventScroll: true });
      });
      this.#log.prepend(more);
    }
    return runs.length > 0;
  }

  /** Adds the turns that were asked elsewhere, and updates marks and changed files. */
  async sync() {
    const [edits, isSending] = [this.#edits, () => this.#turns.some((turn) => !turn.id)];
    if (isSending()) return;
    const runs = await get("api/runs", { session: this.session, limit: PAGE });
    if (edits !== this.#edits || isSending() || this.signal.aborted) return;
    const known = new Map(this.#turns.map((turn) => [turn.id, turn]));
    if (known.size && !runs.some(({ id }) => known.has(id))) return this.onReplaced();
    for (const run of runs.reverse()) {
      known.get(run.id)?.showMark(run.marked_wrong);
      if (known.has(run.id)) continue;
      this.#atEnd ||= !this.#turns.length;
      this.#turns.push(this.#stored(run, true));
      this.#log.append(this.#turns.at(-1).element);
    }
    this.#turns.findLast(({ view }) => view.changes)?.view.changes.refresh();
  }

  async #follow(turn, start, onStart) {
    try {
      await follow(start, turn.view, this.signal, (event) => {
        if (!turn.id) onStart(event.run_id);
        if (!turn.live) return;
        turn.status = event.type === "result" ? event.status : "running";
        if (event.type === "result") announce(event.answer || event.error || event.status);
      });
    } catch (error) {
      turn.status = "error";
      if (!turn.id) throw error;
      turn.view.fail(error);
    }
  }

  #remove(turn) {
    this.#turns = this.#turns.filter((each) => each !== turn);
    turn?.element.remove();
  }

  /** The card that the last turn waits on, if there is one. */
  get #waitingCard() {
    const turn = this.#turns.at(-1);
    return turn?.status === "waiting" ? turn.view.pendingCard() : undefined;
  }

  /** Sends a line from the prompt. Under an open question, the line goes into that question's field instead. */
  async send(line) {
    const card = this.#waitingCard;
    if (!card?.draft(line)) return this.ask(line);
    toast("A question waits. Press Enter to send this as its answer, or skip the question first.");
  }

  /** Starts a run, and resolves once the server has taken it. `options` are further fields of `POST /api/ask`. */
  ask(request, options = {}) {
    if (this.#turns.some((turn) => turn.status === "running")) throw new Error("A run is under way. Esc cancels it.");
    const turn = new Turn(this, { request, options, status: "running" });
    const body = { session: this.session, ...(!options.function && { request }), ...options };
    const stream = events("api/ask", { body, signal: this.signal });
    this.#edits++;
    this.#turns.push(turn);
    this.add(turn.element);
    return new Promise((resolve, reject) => {
      const onStart = (id) => {
        // A request that is sent again after a lost reply names a run that a poll may already have shown.
        this.#remove(this.#turns.find((each) => each.id === id));
        turn.id = id;
        resolve();
        notifyTabs();
      };
      this.#follow(turn, stream, onStart).catch((error) => {
        this.#remove(turn);
        if (error.status !== 409 || !this.#waitingCard) return reject(error);
        this.#waitingCard.focus();
        toast("Typing does not decide an approval. Use the buttons on its card.", "warn");
        resolve();
      });
    });
  }

  /** Puts a request, by default the last one, to the model with no reuse. */
  askFresh(request = this.#turns.at(-1)?.request) {
    if (!request) throw new Error("Nothing has been asked yet. Write it as /fresh request.");
    return this.ask(request, { fresh: true });
  }

  /** Shows a form that runs a function with other arguments. */
  async offerCall(name, values) {
    const run = async (typed) => this.ask(name + argumentList(typed), { function: name, arguments: typed });
    const element = await callForm(name, values, run, () => document.getElementById("prompt").focus());
    this.#log.querySelector(".call-form")?.remove();
    this.add(element);
    element.querySelector("input, select, textarea, button").focus();
  }

  /** Returns the last turn, for a command that acts on it. */
  lastTurn() {
    if (!this.#turns.at(-1)?.id) throw new Error("Nothing has been asked in this session yet.");
    this.#edits++;
    return this.#turns.at(-1);
  }

  /** Cancels the newest run that has one of these statuses. */
  async cancel(statuses = ["running", "waiting"]) {
    const turn = this.#turns.findLast(({ status }) => statuses.includes(status));
    if (turn?.id) await cancel(turn.id);
  }
}
