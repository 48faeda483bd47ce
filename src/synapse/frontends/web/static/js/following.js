// Follows a run to its end, through approvals, lost connections and restarts of the server.
import { ApiError, events, path, post } from "./api.js";
import { button } from "./parts.js";
import { beat, pulse } from "./pulse.js";

const RETRY_MS = 2000;
const PASSING = [0, 429, 502, 503, 504];

export async function cancel(runId) {
  await post(path`api/runs/${runId}/cancel`);
  dispatchEvent(new CustomEvent("decided", { detail: runId }));
  beat();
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
  let after = 0;
  view.working();
  for (;;) {
    let result;
    try {
      for await (const event of stream ?? events(path`api/runs/${runId}/events`, { query: { after }, signal })) {
        if (view.lost) view.working();
        view.lost = false;
        runId ||= event.run_id;
        // A result with no number is the stream's own failure. The run is unharmed.
        if (event.type === "result" && event.status === "error" && !event.seq && after) break;
        if (event.type === "result") result = event;
        else after = Math.max(after, event.seq);
        view.take(event);
        onEvent(event);
      }
    } catch (error) {
      if (!runId || !PASSING.includes(error.status)) throw error;
    }
    stream = undefined;
    if (!runId) throw new ApiError("The server closed the connection.", 0);
    if (result && result.status !== "waiting") return result;
    if (result) {
      beat();
      await decision(runId, signal);
      view.working();
    } else {
      view.lost = true;
      view.working("Reconnecting");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
