// The control that pins an answer to the board.
import { post } from "./api.js";
import { button, link } from "./components.js";
import { fill, h } from "./dom.js";
import { announce } from "./toasts.js";

/** A Pin button for a run that is done, which becomes a link to the board. The server refuses a run that wrote. */
export function pinButton(runId) {
  async function pin() {
    await post("api/pins", { run_id: runId });
    fill(element, link("#/board", "On the board")).firstChild.focus({ preventScroll: true });
    announce("Pinned to the board.");
  }
  const element = h("span", button("Pin", pin, "quiet"));
  return element;
}
