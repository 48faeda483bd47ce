// Passages of the knowledge base, each under its citation.
import { fold, h } from "./dom.js";

/** The passages in a tool's result: a list of them, or an object that holds one. */
export function passagesIn(output) {
  const items = output && typeof output === "object" ? Object.values(output).flat() : [];
  return items.filter((item) => typeof item?.citation === "string" && typeof item.text === "string");
}

export const passageView = ({ citation, text }) => fold(h("cite", citation), () => h("blockquote.passage", text));
