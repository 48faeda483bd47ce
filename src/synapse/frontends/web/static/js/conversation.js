// A session's turns: earlier ones from the store, and new ones as they are asked.
import { events, get, path, post, remove } from "./api.js";
import { fill, h } from "./dom.js";
import { cancel, cancelButton, follow, isOpen } from "./following.js";
import { announce, toast } from "./notices.js";
import { button, link } from "./parts.js";
import { RunView } from "./run.js";

const PAGE = 30;
/** How many of the latest turns come back with their steps, charts and diffs. Older ones link to them. */
const REPLAYED = 6;

export class Conversation {
  #turns = [];
  #log = h("div.turns");
  #pinned = true;

  element = h("div.log", { role: "log", "aria-live": "off", "aria-label": "Conversation", tabindex: 0 }, this.#log);

  /** `onChange` is called when a run has started. */
  constructor(session, signal, onChange) {
    Object.assign(this, { session, signal, onChange });
    const { element } = this;
    let top = 0;
    element.addEventListener("scroll", () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
      this.#pinned = atEnd || (this.#pinned && element.scrollTop >= top);
      top = element.scrollTop;
    });
    // What the reader unfolds must stay where it is.
    element.addEventListener("click", ({ target }) => target.closest("summary") && (this.#pinned = false));
    const keepUp = new ResizeObserver(() => this.#pinned && element.scrollTo(0, element.scrollHeight));
    for (const each of [element, this.#log]) keepUp.observe(each);
  }

  add(element) {
    this.#log.append(element);
    this.#pinned = true;
  }

  /** Puts a page of earlier turns at the top, and says whether there were any. */
  async load(before) {
    const runs = await get("api/runs", { session: this.session, limit: PAGE, before });
    const turns = runs.map((run, age) => {
      const turn = this.#turn(run.request, run.id, run.status);
      if (isOpen(run.status) || (!before && age < REPLAYED)) this.#follow(turn, run.id);
      else turn.view.take({ ...run, type: "result" });
      return turn;
    });
    this.#turns.unshift(...turns.reverse());
    this.#log.prepend(...turns.map((turn) => turn.element));
    if (runs.length === PAGE) {
      const more = button("Earlier", () => this.load(runs.at(-1).created_at).then(() => more.remove()));
      this.#log.prepend(more);
    }
    return runs.length > 0;
  }

  #turn(request, id, status) {
    const turn = { request, id, status, live: isOpen(status) };
    turn.view = new RunView((result) => (result ? this.#actions(turn, result) : cancelButton(() => turn.id)));
    const mayScroll = request.length > 200 || request.includes("\n");
    turn.element = h("article.turn", h("h2.request", { tabindex: mayScroll && 0 }, request), turn.view.element);
    if (turn.live) turn.view.working();
    return turn;
  }

  #actions(turn, result) {
    const reused = result.source === "function" && result.function;
    turn.verdict = h(
      "span",
      result.function && result.status === "done" && button("Wrong", () => this.markWrong(turn), "quiet"),
    );
    return [
      turn.verdict,
      reused && button("Ask the model", () => this.askAgain(turn.request), "quiet"),
      result.status === "error" && button("Try again", () => this.ask(turn.request), "quiet"),
      link(path`#/runs/${turn.id}`, "Trace"),
    ];
  }

  async #follow(turn, start, onStart) {
    try {
      await follow(start, turn.view, this.signal, (event) => {
        if (!turn.id) onStart((turn.id = event.run_id));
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

  /** Resolves once the server has taken the request. */
  ask(request, options = {}) {
    if (this.#turns.some((turn) => turn.status === "running")) throw new Error("A run is under way. Esc cancels it.");
    const turn = this.#turn(request, undefined, "running");
    const stream = events("api/ask", { body: { request, session: this.session, ...options }, signal: this.signal });
    this.#turns.push(turn);
    this.add(turn.element);
    return new Promise((started, refused) => {
      this.#follow(turn, stream, started).catch((error) => {
        this.#turns.splice(this.#turns.indexOf(turn), 1);
        turn.element.remove();
        refused(error);
      });
    }).then(this.onChange);
  }

  askAgain(request = this.#turns.at(-1)?.request) {
    if (!request) throw new Error("Nothing has been asked yet. Write it as /fresh request.");
    return this.ask(request, { fresh: true });
  }

  async markWrong(turn = this.#turns.at(-1)) {
    if (!turn?.id) throw new Error("There is no answer to mark.");
    const undone = await post(path`api/runs/${turn.id}/wrong`);
    if (turn.verdict) fill(turn.verdict, h("span.warn", "Marked wrong"), button("Undo", () => this.undoWrong(turn), "quiet"));
    toast(`Unlearned: ${undone.function} will not answer that again. Type /wrong undo to take that back.`);
  }

  async undoWrong(turn = this.#turns.at(-1)) {
    if (!turn?.id) throw new Error("There is no answer to take the mark from.");
    const restored = await remove(path`api/runs/${turn.id}/wrong`);
    const marked = this.#turns.find(({ id }) => id === restored.run_id);
    if (marked?.verdict) fill(marked.verdict, button("Wrong", () => this.markWrong(marked), "quiet"));
    toast(`${restored.function} answers that again.`);
  }

  /** Cancels the newest run that has one of these statuses. */
  async cancel(statuses = ["running", "waiting"]) {
    const turn = this.#turns.findLast(({ status }) => statuses.includes(status));
    if (turn?.id) await cancel(turn.id);
  }
}
