// One turn of a conversation: the request, its run, and the controls under the answer.
import { path, post, remove } from "./api.js";
import { button, link } from "./components.js";
import { h, refill } from "./dom.js";
import { pinButton } from "./pin-button.js";
import { cancelButton, follow, isOpen } from "./run-stream.js";
import { RunView } from "./run-view.js";
import { notifyTabs } from "./tab-sync.js";
import { toast } from "./toasts.js";

export class Turn {
  #verdict = h("span.verdict");
  #markedWrong;
  #result;
  /** Whether only the run's answer is shown, so that what it did is not known. */
  #isBrief = false;

  /** `run` is a stored run. For one that is being sent, it has only `request`, `options` and `status`. */
  constructor(conversation, { id, request, options, status, marked_wrong = false }) {
    Object.assign(this, { conversation, id, request, options: options ?? {}, status, live: isOpen(status) });
    this.#markedWrong = marked_wrong;
    this.view = this.#newView();
    const mayScroll = request.length > 200 || request.includes("\n");
    this.element = h("article.turn", h("h2.request", { tabindex: mayScroll && 0 }, request), this.view.element);
    if (this.live) this.view.working();
  }

  #newView() {
    return new RunView((result) => (result ? this.#actions(result) : cancelButton(() => this.id)));
  }

  /** Shows a stored run's answer alone, with a button that fetches its steps and changed files. */
  showAnswer(run) {
    this.#isBrief = true;
    this.view.take({ ...run, run_id: run.id, type: "result" });
  }

  async #showSteps() {
    const [brief, whole] = [this.view, this.#newView()];
    [this.view, this.#isBrief] = [whole, false];
    brief.element.replaceWith(whole.element);
    whole.element.tabIndex = -1;
    whole.element.focus({ preventScroll: true });
    await follow(this.id, whole, this.conversation.signal).catch((error) => whole.fail(error));
  }

  #actions(result) {
    const { conversation, request, options, view } = this;
    const { status, source, function: name, arguments: values } = (this.#result = result);
    // A call that failed names no function in its result, and is the one whose arguments most need changing.
    const [called, given] = name ? [name, values] : [options.function, options.arguments];
    const reused = source === "function" && name;
    const mayRetry = status === "error" || (status === "incomplete" && !view.wrote);
    const quiet = (label, action) => button(label, action, "quiet");
    this.#showVerdict();
    return [
      this.#verdict,
      called && Object.keys(given ?? {}).length > 0 && quiet("Change", () => conversation.offerCall(called, given)),
      reused && !options.function && quiet("Ask the model", () => conversation.askFresh(request)),
      this.#isBrief
        ? quiet("Steps", () => this.#showSteps())
        : [
            mayRetry && quiet("Try again", () => conversation.ask(request, options)),
            status === "done" && !view.wrote && pinButton(this.id),
          ],
      link(path`#/runs/${this.id}`, "Trace"),
    ];
  }

  #showVerdict() {
    const mayMark = this.#result?.function && this.#result.status === "done";
    this.element.classList.toggle("wrong", this.#markedWrong);
    refill(
      this.#verdict,
      this.#markedWrong
        ? [h("span.warn", "Marked wrong"), button("Undo", () => this.undoWrong(), "quiet")]
        : mayMark && button("Wrong", () => this.markWrong(), "quiet"),
    );
  }

  /** Shows or removes the mark, as the server has it. */
  showMark(markedWrong) {
    if (markedWrong === this.#markedWrong) return;
    this.#markedWrong = markedWrong;
    this.#showVerdict();
  }

  async markWrong() {
    const marked = await post(path`api/runs/${this.id}/wrong`);
    this.showMark(true);
    toast(`Unlearned: ${marked.function} will not answer that again.`);
    notifyTabs();
  }

  async undoWrong() {
    const restored = await remove(path`api/runs/${this.id}/wrong`);
    this.showMark(false);
    toast(`${restored.function} answers that again.`);
    notifyTabs();
  }
}
