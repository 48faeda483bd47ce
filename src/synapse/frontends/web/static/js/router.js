// Shows the screen that the address names: #/runs/ID is `screens/runs.js`, called with the id.
import { ApiError } from "./api.js";
import { heading } from "./components.js";
import { fill, h } from "./dom.js";
import { pulse } from "./poll.js";
import { complain } from "./toasts.js";
import { has } from "./user.js";

/** Each screen, with the least role that is offered it. */
const SCREENS = {
  chat: "requester",
  board: "requester",
  functions: "requester",
  runs: "requester",
  alerts: "admin",
  approvals: "requester",
  schedules: "requester",
  knowledge: "moderator",
  synths: "requester",
  audit: "admin",
};

let main;
let leaving = new AbortController();
let hasEdits;

/** Registers a function that says whether the screen holds unsaved text. It is dropped with the screen. */
export const guardEdits = (check) => (hasEdits = check);
/** Returns whether unsaved text may be dropped, and asks if there is any. */
export const confirmDiscard = () => !hasEdits?.() || confirm("Discard your unsaved changes?");

export const screenNames = () => Object.keys(SCREENS).filter((name) => has(SCREENS[name]));
export const titleOf = (name) => name[0].toUpperCase() + name.slice(1);

/** The parts of the address before any `?`: the screen's name, and its arguments. */
const route = () => location.hash.split("?")[0].split("/").slice(1);

export function currentScreen() {
  const name = route()[0];
  return Object.hasOwn(SCREENS, name) ? name : "chat";
}

export function go(address) {
  if (location.hash === address) return refresh();
  location.hash = address;
}

/** Draws the present screen again. A screen gets a signal that aborts when it is replaced. */
export async function refresh() {
  leaving.abort();
  hasEdits = null;
  dispatchEvent(new Event("navigated"));
  const { signal } = (leaving = new AbortController());
  const name = currentScreen();
  let [content, retry] = [undefined, refresh];
  try {
    const { show } = await import(`./screens/${name}.js`).catch((error) => {
      if (!(error instanceof TypeError)) throw error;
      // A browser remembers a failed import, so only a reload gets the screen.
      retry = () => location.reload();
      throw new ApiError("The server cannot be reached.", 0);
    });
    const parts = route()[0] === name ? route().slice(1) : [];
    content = await show(signal, ...parts.map(decodeURIComponent));
  } catch (error) {
    content = [heading(titleOf(name)), h("p.fault", { role: "alert" }, error.message)];
    if (error.isTransient) addEventListener("pulse", () => pulse.online && retry(), { signal });
  }
  if (signal.aborted) return;
  document.title = `${titleOf(name)} · Synapse`;
  fill(main, name === "chat" ? content : h("div.screen", content));
  // On a phone, focusing a field would cover the screen with the keyboard.
  const first = matchMedia("(hover: hover)").matches && main.querySelector("[data-first]");
  (first || main).focus({ preventScroll: true });
}

export function startRouter(element) {
  main = element;
  addEventListener("hashchange", ({ oldURL }) => {
    if (confirmDiscard()) refresh().then(() => main.scrollTo(0, 0), complain);
    else history.pushState(null, "", oldURL);
  });
  addEventListener("beforeunload", (event) => hasEdits?.() && event.preventDefault());
  refresh();
}
