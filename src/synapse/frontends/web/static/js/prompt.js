// The prompt: its history, its draft, and the commands and functions that fit what is typed.
import { get } from "./api.js";
import { button } from "./components.js";
import { debounced, fill, h } from "./dom.js";
import { commands } from "./slash-commands.js";
import { complain } from "./toasts.js";
import { chooseFiles } from "./upload.js";
import { has, own, recall, remember } from "./user.js";

const HISTORY = 100;
const LONGEST_KEPT = 4000;

const SUGGESTED_LENGTHS = [3, 200];

/** Returns the prompt. If `submit(line)` fails, the line is put back. `pickFunction(name)` takes a suggestion. */
export function composer({ submit, escape, pickFunction }) {
  const input = h("textarea", {
    id: "prompt",
    rows: 1,
    placeholder: "Ask, or type /",
    "aria-label": "Request",
    "aria-autocomplete": "list",
    "aria-controls": "completions",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "send",
    "data-first": true,
  });
  const menu = h("ul.menu", {
    id: "completions",
    role: "listbox",
    "aria-label": "Suggestions",
    hidden: true,
    tabindex: 0,
  });
  let matches = [];
  /** The selected match. Functions are offered with none selected, so that Enter still sends the request. */
  let chosen = 0;
  /** How far back in the history the prompt is, and what it held before. */
  let back = 0;
  let draft = "";

  function offer(found, index = 0) {
    [matches, chosen] = [found, index];
    const option = (match, i) =>
      h(
        "li",
        {
          id: `completion-${i}`,
          role: "option",
          "aria-selected": String(i === chosen),
          onclick: () => accept(match, true),
        },
        h("b", match.run ? `/${match.name} ${match.takes ?? ""}` : match.name),
        h("span", match.about ?? match.description.split("\n")[0]),
      );
    fill(menu, matches.map(option)).hidden = !matches.length;
    menu.children[chosen]?.scrollIntoView({ block: "nearest" });
    menu.classList.toggle("functions", matches.length > 0 && !matches[0].run);
    if (matches[chosen]) input.setAttribute("aria-activedescendant", `completion-${chosen}`);
    else input.removeAttribute("aria-activedescendant");
  }

  function resize() {
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
  }

  function write(text) {
    input.value = text;
    remember(own("draft"), text);
    resize();
    offer([]);
  }

  const suggestSoon = debounced(async () => {
    const text = input.value;
    const [shortest, longest] = SUGGESTED_LENGTHS;
    if (back || /^\/[a-z]*(\s|$)/i.test(text) || text.trim().length < shortest || text.length > longest) return;
    const found = await get("api/functions/_suggest", { text }).catch(() => []);
    if (input.value === text && document.activeElement === input) offer(found, -1);
  });

  function accept({ name, takes, run: isCommand }, run) {
    if (!isCommand) return pickFunction(name).then(() => write(""), complain);
    const typed = input.value === `/${name}`;
    write(`/${name} `);
    input.focus();
    if (run && (!takes || typed)) send();
  }

  async function send() {
    const line = input.value.trim();
    if (!line) return;
    const earlier = recall(own("history"), []).filter((each) => each !== line);
    if (line.length <= LONGEST_KEPT) remember(own("history"), [...earlier, line].slice(-HISTORY));
    back = 0;
    write("");
    try {
      await submit(line);
    } catch (error) {
      if (error.name !== "AbortError" && !input.value) write(line);
      complain(error);
    }
  }

  function travel(step) {
    const history = recall(own("history"), []);
    const beyond = step > 0 ? input.value.slice(0, input.selectionStart) : input.value.slice(input.selectionEnd);
    const wraps =
      !back && input.selectionStart > 0 && input.scrollHeight > 2 * parseFloat(getComputedStyle(input).lineHeight);
    if (wraps || beyond.includes("\n") || back + step < 0 || back + step > history.length) return false;
    if (!back) draft = input.value;
    back += step;
    write(back ? history.at(-back) : draft);
  }

  /** What each key does now. A handler that returns false leaves the key to the browser. */
  function keys() {
    if (!matches.length) return { Enter: send, ArrowUp: () => travel(1), ArrowDown: () => travel(-1), Escape: escape };
    const from = (step) => (chosen < 0 && step < 0 ? 0 : chosen);
    const move = (step) => () => offer(matches, (from(step) + step + matches.length) % matches.length);
    return {
      Enter: () => (matches[chosen] ? accept(matches[chosen], true) : send()),
      Tab: () => (matches[chosen] ? accept(matches[chosen], false) : false),
      ArrowUp: move(-1),
      ArrowDown: move(1),
      Escape: () => offer([]),
    };
  }

  input.addEventListener("keydown", (event) => {
    const handler = !event.isComposing && !event.shiftKey && keys()[event.key];
    if (handler && handler() !== false) event.preventDefault();
  });
  input.addEventListener("input", () => {
    back = 0;
    remember(own("draft"), input.value);
    resize();
    const typed = input.value.toLowerCase();
    // Functions stay on offer until the next reply, so that the menu does not flicker.
    const keepsFunctions = menu.matches(".functions") && /^[^/].{2,199}$/.test(typed);
    if (keepsFunctions) offer(matches, -1);
    else offer(typed ? commands().filter(({ name }) => `/${name}`.startsWith(typed)) : []);
    suggestSoon();
  });
  input.addEventListener("blur", ({ relatedTarget }) => relatedTarget === menu || offer([]));
  input.value = recall(own("draft"), "");
  requestAnimationFrame(resize);

  const sendButton = h("button.primary", { type: "button", onclick: send }, "Send");
  return h("div.composer", menu, input, has("admin") && button("Uplink", chooseFiles, "quiet"), sendButton);
}
