// The slash commands. Each `run` gets the conversation, and the rest of the line.
import { facts } from "./components.js";
import { h } from "./dom.js";
import { logOut } from "./login.js";
import { setupCard } from "./model-setup.js";
import { flip } from "./preferences.js";
import { go, screenNames } from "./router.js";
import { toast } from "./toasts.js";
import { chooseFiles, sendAddress } from "./upload.js";

const KEYS = {
  Enter: "Send. With Shift, a new line",
  "↑ ↓": "Earlier requests, or the commands and functions on offer",
  Tab: "Complete a command",
  Esc: "Cancel the run",
};

function help(chat) {
  const rows = commands()
    .filter(({ name }) => !screenNames().includes(name))
    .map(({ name, takes, about }) => [`/${name} ${takes ?? ""}`, about]);
  chat.add(h("div.help", facts({ ...Object.fromEntries(rows), "/runs, …": "Open a screen", ...KEYS }, "pairs")));
}

const flipper = (name) => () =>
  toast(`${name === "voice" ? "The idle voice is" : "Effects are"} ${flip(name) ? "on" : "off"}.`);

export const commands = () => [
  { name: "help", about: "List commands and keys", run: help },
  { name: "new", about: "Start a new session", run: () => go("#/chat/new") },
  { name: "sessions", about: "Search the earlier sessions", run: (chat) => chat.showSessions() },
  {
    name: "fresh",
    takes: "[request]",
    about: "Ask the model, with no reuse",
    run: (chat, rest) => chat.askFresh(rest),
  },
  {
    name: "plan",
    takes: "request",
    about: "Plan first, then run",
    run: (chat, rest) => chat.ask(rest, { plan: true }),
  },
  {
    name: "wrong",
    about: "Unlearn the last answer; /wrong undo takes that back",
    run: (chat, word) => (word === "undo" ? chat.lastTurn().undoWrong() : chat.lastTurn().markWrong()),
  },
  { name: "cancel", about: "Cancel the run", run: (chat) => chat.cancel() },
  { name: "clone", takes: "URL", about: "Ingest a repository or page", run: (_, rest) => sendAddress(rest) },
  { name: "upload", about: "Ingest ZIPs or text files", run: chooseFiles },
  { name: "setup", about: "Show the model, or how to connect one", run: (chat) => chat.add(setupCard()) },
  { name: "effects", about: "Switch glow and scanlines", run: flipper("effects") },
  { name: "mute", about: "Switch the idle voice", run: flipper("voice") },
  ...screenNames()
    .slice(1)
    .map((name) => ({ name, about: `Open ${name}`, run: () => go(`#/${name}`) })),
  { name: "logout", about: "Log out", run: logOut },
];

/** Runs a command, or asks. "/var is full" is a request, since no command has that name. */
export function runLine(chat, line) {
  const [, name, rest] = line.match(/^\/([a-z]+)(?:\s+(.*))?$/is) ?? [];
  const command = commands().find((each) => each.name === name?.toLowerCase());
  if (!command && name && !rest) throw new Error(`There is no command /${name}. /help lists them.`);
  if (!command) return chat.send(line);
  if (!rest && /^\w/.test(command.takes ?? "")) throw new Error(`Write it as /${command.name} ${command.takes}.`);
  return command.run(chat, rest);
}
