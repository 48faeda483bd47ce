// The list of sessions, and the bar that renames, deletes and configures the open one.
import { get, path, remove, request } from "./api.js";
import { button, dangerButton, field, inlineForm, link, when } from "./components.js";
import { debounced, fill, h, refill } from "./dom.js";
import { clip, count } from "./format.js";
import { LiveList } from "./live-list.js";
import { go } from "./router.js";
import { notifyTabs } from "./tab-sync.js";
import { complain, toast } from "./toasts.js";

const PAGE = 50;
const MAX_RELOADED = 1000;

/** The search and the number of rows, which last while the user moves between sessions. */
const view = { search: "", rows: PAGE, scrollTop: 0 };

export function sessionList(current) {
  const toggle = button("Sessions", () => (toggle.ariaExpanded = toggle.ariaExpanded !== "true"), "quiet");
  const item = ({ id, title, runs, updated_at }) =>
    h(
      "li",
      h(
        "a",
        {
          href: path`#/chat/${id}`,
          "aria-current": id === current && "true",
          onclick: () => (toggle.ariaExpanded = false),
        },
        h("span", clip(title, 120)),
        h("small", when(updated_at), ` · ${count(runs, "run")}`),
      ),
    );
  const list = new LiveList(h("ul"), item);
  const [none, more] = [h("p.dim"), button("Older", loadOlder, "quiet")];
  const search = h("input", { type: "search", "aria-label": "Search sessions", placeholder: "Search", value: view.search });
  const scroller = h("div.rows", { onscroll: () => (view.scrollTop = scroller.scrollTop) }, list.element, none, more);
  let [rows, latest] = [[], 0];

  /** Shows `limit` sessions after those in `kept`, unless a later request has been made by then. */
  async function fetchAfter(kept, limit) {
    const [ticket, before] = [++latest, kept.at(-1)?.updated_at];
    const page = await get("api/sessions", { conversations: true, q: view.search, limit, before });
    if (ticket !== latest) return;
    list.show((rows = [...kept, ...page]));
    view.rows = Math.max(PAGE, rows.length);
    fill(none, !rows.length && (view.search ? "No session matches." : "None yet."));
    if (page.length < limit && document.activeElement === more) list.element.lastChild?.firstChild.focus();
    more.hidden = page.length < limit;
  }

  function loadOlder() {
    return fetchAfter(rows, PAGE);
  }

  const load = async () => rows.length > MAX_RELOADED || fetchAfter([], Math.min(view.rows, MAX_RELOADED));
  const searchSoon = debounced(() => fetchAfter([], PAGE).catch(complain));
  search.addEventListener("input", () => {
    Object.assign(view, { search: search.value.trim(), rows: PAGE });
    searchSoon();
  });
  toggle.ariaExpanded = false;
  const bar = h("div.bar", h("span.label", "Sessions"), toggle, link("#/chat/new", "+ New"));
  return {
    element: h("nav.sessions", { "aria-label": "Sessions" }, bar, search, scroller),
    load,
    restoreScroll: () => scroller.scrollTo(0, view.scrollTop),
    open() {
      toggle.ariaExpanded = true;
      search.focus();
    },
  };
}

export function sessionBar(id) {
  const address = path`api/sessions/${id}`;
  const element = h("div.session-bar");
  const title = h("span.name.dim");
  const asks = button("Ask before edits", () => change({ confirm_writes: !session?.confirm_writes }), "switch");
  const question = "Delete this session with its requests and answers? This cannot be undone.";
  const stored = h("span.actions", button("Rename", rename, "quiet"), dangerButton("Delete", question, deleteIt));
  let [session, latest] = [undefined, 0];

  const showBar = () => refill(element, title, stored, asks);

  function show(found) {
    session = found;
    fill(title, session?.title);
    stored.hidden = !session?.runs;
    asks.ariaPressed = Boolean(session?.confirm_writes);
  }

  async function change(body) {
    const changed = await request(address, { method: "PATCH", body });
    latest++;
    show(changed);
    notifyTabs();
  }

  function rename() {
    const input = h("input", { name: "title", required: true, maxlength: 200, autocomplete: "off", value: session.title });
    const editor = inlineForm(field("Title", input), "Save", (body) => change(body).then(showBar), button("Cancel", showBar));
    editor.addEventListener("keydown", ({ key }) => key === "Escape" && showBar());
    fill(element, editor);
    input.focus();
    input.select();
  }

  async function deleteIt() {
    await remove(address);
    toast("Deleted the session.");
    go("#/chat/new");
    notifyTabs();
  }

  async function load() {
    const ticket = ++latest;
    const [found] = await get("api/sessions", { id });
    if (ticket === latest) show(found);
  }

  showBar();
  return { element, load };
}
