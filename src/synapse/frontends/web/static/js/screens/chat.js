// The chat: the list of sessions, the conversation and the prompt.
import { path } from "../api.js";
import { button } from "../components.js";
import { Conversation } from "../conversation.js";
import { h } from "../dom.js";
import { wordmark } from "../login.js";
import { setupCard } from "../model-setup.js";
import { composer } from "../prompt.js";
import { refresh } from "../router.js";
import { sessionBar, sessionList } from "../sessions.js";
import { runLine } from "../slash-commands.js";
import { complain } from "../toasts.js";
import { showUplinks } from "../upload.js";
import { has, own, recall, remember, viewer } from "../user.js";

const FOR_ADMINS = ["system health", "how full is the disk?", "top processes"];

const newSession = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");

function welcome(chat) {
  const tries = [...(has("admin") ? FOR_ADMINS : []), "/help"];
  return h(
    "div.welcome",
    wordmark(),
    h("p.dim", `v${viewer.version} · link to ${viewer.host} is up`),
    viewer.model
      ? h("p", "Ask once, and a model works it out.", h("br"), "Ask again, and a function answers.")
      : setupCard(),
    h(
      "div.actions",
      tries.map((line) => button(line, () => runLine(chat, line))),
    ),
    has("admin") && h("p.dim", "Drop a ZIP or text files anywhere, or /clone a repository, to ask about them."),
  );
}

export async function show(signal, wanted = recall(own("session"), "new")) {
  // The address names the session before its first run starts, so that a reload at any moment finds it.
  const session = wanted === "new" || !wanted ? newSession() : wanted;
  history.replaceState(null, "", path`#/chat/${session}`);
  remember(own("session"), session);
  const [sessions, bar] = [sessionList(session), sessionBar(session)];
  const chat = new Conversation(session, signal, refresh);
  chat.showSessions = sessions.open;
  const [hasTurns] = await Promise.all([chat.load(), sessions.load(), bar.load()]);
  if (!hasTurns) chat.add(welcome(chat), { scroll: false });
  requestAnimationFrame(sessions.restoreScroll);
  showUplinks((card) => chat.add(card), signal);
  // A failure shows as NO SIGNAL in the header.
  addEventListener("pulse", () => Promise.allSettled([chat.sync(), sessions.load(), bar.load()]), { signal });
  const escape = () => chat.cancel(["running"]).catch(complain);
  // Deciding on a card leaves the focus in the conversation. A form there has its own use for the key.
  chat.element.addEventListener("keydown", ({ key, target }) => key === "Escape" && !target.closest("form") && escape());
  const prompt = composer({
    submit: (line) => runLine(chat, line),
    escape,
    pickFunction: (name) => chat.offerCall(name),
  });
  return h("div.chat", h("h1.unseen", "Chat"), sessions.element, bar.element, chat.element, prompt);
}
