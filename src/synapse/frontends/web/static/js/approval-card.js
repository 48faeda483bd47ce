// The card for an approval or a question. It shows exactly what will run, and takes the decision or answer.
import { get, path, post } from "./api.js";
import { badge, button, field, form, inlineForm, when } from "./components.js";
import { fill, fold, h } from "./dom.js";
import { forPage } from "./error-messages.js";
import { json, visible } from "./format.js";
import { codePanel } from "./markdown.js";
import { notifyTabs } from "./tab-sync.js";
import { has, own, recall, remember, viewer } from "./user.js";

const LANGUAGES = new Map([
  ["command", "bash"],
  ["code", "python"],
]);

/** Shows every argument in full: short ones as JSON, and commands and longer texts as they are. */
export function argumentViews(values) {
  const isLong = ([name, value]) => typeof value === "string" && (LANGUAGES.has(name) || value.includes("\n"));
  const entries = Object.entries(values);
  const short = entries.filter((entry) => !isLong(entry));
  const spread = json(Object.fromEntries(short));
  const text = spread.length > 64 ? spread : spread.replace(/\n */g, " ");
  return [
    short.length > 0 && codePanel(visible(text), "json", "arguments"),
    entries.filter(isLong).map(([name, value]) => codePanel(visible(value), LANGUAGES.get(name), visible(name))),
  ];
}

function callViews(asked, more) {
  const preview = asked.preview && codePanel(visible(asked.preview), "diff", "what will change");
  return [
    h("p", h("strong", asked.tool), " on ", h("strong", asked.host), more),
    asked.reason && h("p.dim", visible(forPage(asked.reason))),
    preview ? [preview, fold("Its arguments", () => argumentViews(asked.arguments))] : argumentViews(asked.arguments),
  ];
}

/** Returns a question's options as buttons, and a field for any other answer. */
function answerControls({ id, arguments: { options } }, send) {
  const draft = own(`answer.${id}`);
  const input = h("input", { name: "answer", required: true, autocomplete: "off", value: recall(draft, "") });
  input.addEventListener("input", () => remember(draft, input.value));
  const answer = (text) => send({ answer: text }).then(() => remember(draft, null));
  const choices = options.map((option) => button(visible(option), () => answer(option)));
  const label = options.length ? "Or answer in your own words" : "Your answer";
  return [
    h("div.actions.options", choices),
    inlineForm(field(label, input), "Answer", (values) => answer(values.answer)),
  ];
}

/** Returns a form that approves with changed arguments. Text is edited as it is, and any other value as JSON. */
function editForm(values, send) {
  const controls = Object.entries(values).map(([name, value]) => {
    const isText = typeof value === "string";
    const shown = isText ? value : json(value);
    const control = h("textarea", { rows: Math.min(shown.split("\n").length, 8), spellcheck: false });
    control.value = shown;
    return { name, isText, control, before: control.value };
  });
  function read({ name, isText, control }) {
    try {
      return [name, isText ? control.value : JSON.parse(control.value)];
    } catch {
      throw new Error(`${name} is not valid JSON. Put text in double quotes.`);
    }
  }
  // Only what was changed is sent, since a secret in the rest is shown masked.
  const edits = () => Object.fromEntries(controls.filter((each) => each.control.value !== each.before).map(read));
  return form(
    controls.map(({ name, isText, control }) => field(visible(name), control, !isText && "JSON")),
    "Approve with edits",
    async () => send({ approve: true, arguments: edits() }),
  );
}

/**
 * Returns the card for a run's approval event or a stored approval. `more` follows the host's name.
 * The card's `refresh()` looks up its status, `focus()` moves to it, and `draft(text)` fills in a question's field.
 */
export function approvalCard(asked, ...more) {
  const isQuestion = asked.kind === "question";
  const address = path`api/approvals/${asked.id}`;
  const title = h("b", isQuestion ? "Question" : "Approval needed");
  const footer = h("div.footer", { tabindex: -1 });
  const element = h(
    "div.approval",
    { role: "group", "aria-label": isQuestion ? "Question" : `Approval of ${asked.tool}` },
    h("p.title", title, !isQuestion && badge(asked.effect)),
    isQuestion
      ? [h("p.question", visible(asked.arguments.question)), more.length > 0 && h("p.dim", `On ${asked.host}`, more)]
      : callViews(asked, more),
    footer,
  );

  async function send(decision) {
    try {
      show(await post(address, decision));
    } finally {
      await refresh();
      dispatchEvent(new CustomEvent("decided", { detail: asked.run_id }));
      notifyTabs();
    }
  }

  function pendingViews({ role, caller, expires_at, editable }) {
    const expiry = h("span.dim", "Expires ", when(expires_at));
    const decide = (label, approve, kind) => button(label, () => send({ approve }), kind);
    if (!has(role) && !(isQuestion && caller === viewer.caller.id)) {
      return h("div.actions", `Waiting for the ${role} role.`, expiry);
    }
    if (isQuestion) return [answerControls(asked, send), h("div.actions", decide("Skip", false, "quiet"), expiry)];
    const canEdit = editable && Object.keys(asked.arguments).length > 0;
    return [
      canEdit && fold("Edit the arguments", () => editForm(asked.arguments, send)),
      h("div.actions", decide("Approve", true, "primary"), decide("Decline", false), expiry),
    ];
  }

  function show(stored) {
    const { status, decided_by, answer, edits } = stored;
    if (element.dataset.status === status || (element.dataset.status ?? "pending") !== "pending") return;
    element.dataset.status = status;
    if (status === "pending") return fill(footer, pendingViews(stored));
    const hadFocus = footer.contains(document.activeElement);
    fill(title, isQuestion ? "Question" : "Approval");
    const outcome = h("div.actions", badge(status), decided_by && h("span.dim", `by ${decided_by}`));
    const edited = edits && Object.keys(edits).length > 0 && [h("p.dim", "With these edits:"), argumentViews(edits)];
    fill(footer, answer && h("p.passage", answer), edited, outcome);
    if (hadFocus) footer.focus({ preventScroll: true });
  }

  async function refresh() {
    if ((element.dataset.status ?? "pending") === "pending") await get(address).then(show, () => {});
  }

  function focus() {
    element.scrollIntoView({ block: "nearest" });
    footer.focus({ preventScroll: true });
  }

  function draft(text) {
    const input = footer.querySelector("input");
    if (!input) return false;
    input.value = text.replaceAll("\n", " ");
    input.dispatchEvent(new Event("input"));
    input.focus();
    return true;
  }

  if (asked.status) show(asked);
  return { element, refresh, focus, draft, tool: asked.tool, preview: asked.preview };
}
