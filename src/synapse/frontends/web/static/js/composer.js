// The prompt: its history, its draft and the completion of commands.
import { commands } from "./commands.js";
import { fill, h } from "./dom.js";
import { complain } from "./notices.js";
import { button } from "./parts.js";
import { chooseFiles } from "./uplink.js";
import { has, own, recall, remember } from "./viewer.js";

const HISTORY = 100;
const LONGEST_KEPT = 4000;

/** If `submit(line)` fails, the line is put back. */
export function composer({ submit, escape }) {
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
    "aria-label": "Commands",
    hidden: true,
    tabindex: 0,
  });
  let matches = [];
  let chosen = 0;
  /** How far back in the history the prompt is, and what it held before. */
  let back = 0;
  let draft = "";

  function offer(found, index = 0) {
    [matches, chosen] = [found, index];
    const option = (command, i) =>
      h(
        "li",
        {
          id: `completion-${i}`,
          role: "option",
          "aria-selected": String(i === chosen),
          onclick: () => accept(command, true),
        },
        h("b", `/${command.name} ${command.takes ?? ""}`),
        h("span", command.about),
      );
    fill(menu, matches.map(option)).hidden = !matches.length;
    menu.children[chosen]?.scrollIntoView({ block: "nearest" });
    if (matches.length) input.setAttribute("aria-activedescendant", `completion-${chosen}`);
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

  function accept({ name, takes }, run) {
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
    const move = (step) => () => offer(matches, (chosen + step + matches.length) % matches.length);
    return {
      Enter: () => accept(matches[chosen], true),
      Tab: () => accept(matches[chosen], false),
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
    offer(input.value ? commands().filter(({ name }) => `/${name}`.startsWith(input.value.toLowerCase())) : []);
  });
  input.value = recall(own("draft"), "");
  requestAnimationFrame(resize);

  const sendButton = h("button.primary", { type: "button", onclick: send }, "Send");
  return h("div.composer", menu, input, has("admin") && button("Uplink", chooseFiles, "quiet"), sendButton);
}
