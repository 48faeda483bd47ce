// The chat: the list of sessions, the conversation and the prompt.
import { get, path } from "../api.js";
import { obey } from "../commands.js";
import { composer } from "../composer.js";
import { Conversation } from "../conversation.js";
import { fill, h } from "../dom.js";
import { clip, count } from "../format.js";
import { wordmark } from "../login.js";
import { complain } from "../notices.js";
import { button, link, when } from "../parts.js";
import { isSynthSession } from "../run.js";
import { showUplinks } from "../uplink.js";
import { has, own, recall, remember, viewer } from "../viewer.js";

const FOR_ADMINS = ["system health", "how full is the disk?", "top processes"];

const newSession = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");

function welcome(chat) {
  const tries = [...(has("admin") ? FOR_ADMINS : []), "/help"];
  return h(
    "div.welcome",
    wordmark(),
    h("p.dim", `v${viewer.version} · link to ${viewer.host} is up`),
    h("p", "Ask once, and a model works it out.", h("br"), "Ask again, and a function answers."),
    h(
      "div.actions",
      tries.map((line) => button(line, () => obey(chat, line))),
    ),
    has("admin") && h("p.dim", "Drop a ZIP or text files anywhere, or /clone a repository, to ask about them."),
  );
}

function sessionList(current) {
  const list = h("ul");
  const toggle = button("Sessions", () => (toggle.ariaExpanded = toggle.ariaExpanded !== "true"), "quiet");
  const bar = h("div.bar", h("span.label", "Sessions"), toggle, link("#/chat/new", "+ New"));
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
  toggle.ariaExpanded = false;
  return {
    element: h("nav.sessions", { "aria-label": "Sessions" }, bar, list),
    async load() {
      const sessions = (await get("api/sessions")).filter(({ id }) => !isSynthSession(id));
      fill(list, sessions.length ? sessions.map(item) : h("li.dim", "None yet."));
    },
    open() {
      toggle.ariaExpanded = true;
      list.querySelector("a")?.focus();
    },
  };
}

export async function show(signal, wanted = recall(own("session"), "new")) {
  // The address names the session before its first run starts, so that a reload at any moment finds it.
  const session = wanted === "new" || !wanted ? newSession() : wanted;
  history.replaceState(null, "", path`#/chat/${session}`);
  remember(own("session"), session);
  const sessions = sessionList(session);
  const chat = new Conversation(session, signal, () => void sessions.load().catch(complain));
  chat.showSessions = sessions.open;
  const [known] = await Promise.all([chat.load(), sessions.load()]);
  if (!known) chat.add(welcome(chat));
  showUplinks((card) => chat.add(card), signal);
  const prompt = composer({
    submit: (line) => obey(chat, line),
    escape: () => chat.cancel(["running"]).catch(complain),
  });
  return h("div.chat", h("h1.unseen", "Chat"), sessions.element, chat.element, prompt);
}
