// Follows a run to its end, through approvals, lost connections and restarts of the server.
import { ApiError, events, get, path, post } from "./api.js";
import { button } from "./components.js";
import { beat, pulse } from "./poll.js";
import { notifyTabs } from "./tab-sync.js";

const RETRY_MS = 2000;

export const isOpen = (status) => status === "running" || status === "waiting";

export async function cancel(runId) {
  await post(path`api/runs/${runId}/cancel`);
  dispatchEvent(new CustomEvent("decided", { detail: runId }));
  notifyTabs();
}

export const cancelButton = (runId) => button("Cancel", () => runId() && cancel(runId()), "quiet");

/** Resolves when a decision is made, here or elsewhere. A waiting run holds no connection: browsers have six. */
function decision(runId, leaving) {
  const over = new AbortController();
  const signal = AbortSignal.any([leaving, over.signal]);
  return new Promise((resolve) => {
    addEventListener("decided", ({ detail }) => detail === runId && resolve(), { signal });
    addEventListener("pulse", () => pulse.online && !pulse.waiting.includes(runId) && resolve(), { signal });
  }).then(() => over.abort());
}

/**
 * Draws a run in a `RunView`, and gives its result. `start` is a run's id, or the events of a request that
 * starts one. `onEvent` sees each event after the view has.
 */
export async function follow(start, view, signal, onEvent = () => {}) {
  let [runId, stream] = typeof start === "string" ? [start] : [undefined, start];
  let [after, waitedAt, lost] = [0, -1, false];

  function take(event) {
    if (lost) view.working();
    lost = false;
    runId ||= event.run_id;
    view.take(event);
    onEvent(event);
    return event;
  }

  /** Reads one stream, and gives the result that it ends with. */
  async function read() {
    view.restartText();
    for await (const event of stream ?? events(path`api/runs/${runId}/events`, { query: { after }, signal })) {
      // An error with no number is the stream's own. The run is unharmed.
      if (event.status === "error" && !event.seq) throw new ApiError(event.error, 503);
      if (take(event).type === "result") return event;
      after = Math.max(after, event.seq);
    }
    if (!runId) throw new ApiError("The server closed the connection.", 0);
    // The server is stopping, or the run's events have been pruned.
    const result = await get(path`api/runs/${runId}`);
    return isOpen(result.status) ? undefined : take(result);
  }

  for (;;) {
    const result = await read().catch((error) => {
      if (!runId || !error.isTransient) throw error;
    });
    stream = undefined;
    if (!result) {
      lost = true;
      view.working("Reconnecting");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    } else if (result.status === "waiting") {
      if (waitedAt !== after) beat();
      waitedAt = after;
      await decision(runId, signal);
      view.working();
    } else return result;
  }
}
