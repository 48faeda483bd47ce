// Tool calls and plans, as they unfold.
import { argumentViews } from "./approval-card.js";
import { badge } from "./components.js";
import { fill, fold, h } from "./dom.js";
import { argumentList, clip, duration } from "./format.js";
import { codePanel, valuePanel } from "./markdown.js";

const LIVE_LINES = 8;

function firstLines(values) {
  const first = (value) => (typeof value === "string" ? value.trim().replace(/\n.*/s, " …") : value);
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, first(value)]));
}

/** One call. The calls that it makes go in `inner`. */
export function callStep({ tool, arguments: values = {} }) {
  const outcome = h("span.outcome");
  const output = h("div");
  let finished;
  let opened = false;
  const showOutput = () => opened && finished && fill(output, valuePanel(finished.output, "result"));
  const summary = [h("span.call", h("b", tool), clip(argumentList(firstLines(values)), 300)), outcome];
  const inner = h("div.inner");
  const details = fold(summary, () => {
    opened = true;
    showOutput();
    return [argumentViews(values), output];
  });
  const printed = h("p.passage.printed", { hidden: true });
  const element = h("div.step", { "data-status": "running" }, details, printed, inner);
  /** Shows the last lines that a running command has printed. */
  function write(text) {
    fill(printed, (printed.textContent + text).split("\n").slice(-LIVE_LINES - 1).join("\n")).hidden = false;
  }
  function finish(event) {
    printed.remove();
    finished = event;
    element.dataset.status = event.status;
    fill(outcome, event.status !== "ok" && badge(event.status), duration(event.elapsed_ms));
    showOutput();
  }
  return { element, inner, write, finish };
}

/** One output of a synth's transition. Its text shows while it streams, and then folds away. */
export function outputStep(key) {
  const streamed = h("p.passage", { hidden: true });
  const summary = () => [h("span.call", h("b", key)), h("span.outcome")];
  const element = h(
    "div.step",
    { "data-status": "running" },
    fold(summary(), () => null),
    streamed,
  );
  return {
    element,
    write(text) {
      streamed.append(text);
      streamed.hidden = !streamed.textContent;
    },
    end(status) {
      element.dataset.status = status;
      if (status !== "ok") fill(element.querySelector(".outcome"), badge(status));
    },
    finish(value) {
      fill(
        element,
        fold(summary(), () => valuePanel(value, key)),
      );
    },
  };
}

export function planView(steps, code) {
  const items = steps.map(({ text, status }) =>
    h("li", { "data-status": status }, text, h("span.unseen", ` (${status})`)),
  );
  return [h("p.label", "Plan"), h("ol", items), code && fold("Its code", () => codePanel(code, "python"))];
}
