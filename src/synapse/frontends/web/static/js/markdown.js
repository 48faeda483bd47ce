// Markdown and coloured code. The server makes and cleans the HTML; this is the only module that inserts any.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { json } from "./format.js";

const MAX_PIECES = 100;
const MAX_CHARS = 1_000_000;
const PAUSE_MS = 80;

const rules = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("markup", rules) ?? rules;

/** The newest text that each element waits to show. */
const wanted = new Map();
const lastAsked = new WeakMap();
let sending = false;

function nextBatch() {
  const batch = [];
  let room = MAX_CHARS;
  for (const [element, piece] of wanted) {
    if (batch.length && (batch.length === MAX_PIECES || piece.text.length > room)) break;
    room -= piece.text.length;
    batch.push([element, piece]);
    wanted.delete(element);
  }
  return batch;
}

async function sendAll() {
  while (wanted.size) {
    const batch = nextBatch();
    const pages = await post(
      "terminal/render",
      batch.map(([, piece]) => piece),
    ).catch(() => null);
    batch.forEach(([element, piece], index) => {
      element.classList.toggle("raw", !pages);
      if (pages) show(element, pages[index]);
      else fill(element, piece.text);
      if (!wanted.has(element)) element.ariaBusy = null;
    });
    if (wanted.size) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  sending = false;
}

function render(element, piece) {
  if (lastAsked.get(element) === piece.text && !element.matches(".raw")) return element;
  lastAsked.set(element, piece.text);
  wanted.set(element, piece);
  element.ariaBusy = "true";
  if (!sending) queueMicrotask(sendAll);
  sending = true;
  return element;
}

function show(element, html) {
  element.innerHTML = policy.createHTML(html);
  for (const code of element.querySelectorAll("pre > code")) {
    const place = code.parentElement;
    place.replaceWith(panel(code, code.className.replace("language-", "")));
  }
  for (const table of element.querySelectorAll("table")) {
    const scroller = h("div.scroller", { tabindex: 0 });
    table.replaceWith(scroller);
    scroller.append(table);
  }
}

async function copy(code, control) {
  // Browsers offer the clipboard only to HTTPS and localhost, and many servers are neither.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else {
    getSelection().selectAllChildren(code);
    document.execCommand("copy");
  }
  fill(control, "Copied");
  setTimeout(() => fill(control, "Copy"), 1500);
}

function panel(code, title) {
  const control = h("button", { type: "button", onclick: () => copy(code, control) }, "Copy");
  return h("div.code", h("div.bar", h("span", title || "text"), control), h("pre", { tabindex: 0 }, code));
}

/** Shows `text` in `element`, which may be called again and again as the text grows. */
export const markdown = (text, element = h("div.prose")) => render(element, { text });

export function codePanel(text, language, title = language) {
  const code = h("code", text);
  return panel(language ? render(code, { text, language }) : code, title);
}

export const valuePanel = (value, title) =>
  typeof value === "string" ? codePanel(value, "", title) : codePanel(json(value ?? null), "json", title);
