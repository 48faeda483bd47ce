// Says what works without a model, and how an admin connects one.
import { link } from "./components.js";
import { h } from "./dom.js";
import { has, viewer } from "./user.js";

const code = (text) => h("code", text);

export function setupCard() {
  if (viewer.model) return h("div.card.setup", h("p", "The model is ", h("strong", viewer.model), "."));
  const steps = h(
    "ol",
    h(
      "li",
      ["On the server, run ", code("synapse init"), ", or set a key such as ", code("ANTHROPIC_API_KEY"), ". "],
      ["With no key, set ", code("OLLAMA_URL"), ", or ", code("LLM_DOWNLOAD=true"), " to run a model there."],
    ),
    h("li", "Restart the server, and reload this page."),
  );
  return h(
    "div.card.setup",
    h("h2.warn", "No model is connected"),
    h(
      "p",
      "Requests that fit a ",
      link("#/functions", "stored function"),
      " are still answered from live data, and can be pinned and scheduled. Start typing to see which fit. ",
      "Anything else needs a model.",
    ),
    has("admin") ? steps : h("p", "Ask an admin of this server to connect one."),
  );
}
