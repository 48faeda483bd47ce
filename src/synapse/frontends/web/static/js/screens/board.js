// The board: pinned answers that stay up to date with no model call.
import { get, post } from "../api.js";
import { button, field, heading, inlineForm } from "../components.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { LiveList } from "../live-list.js";
import { pinCard } from "../pin-card.js";
import { announce } from "../toasts.js";
import { has } from "../user.js";

const STARTERS = ["how full is the disk?", "how much memory is used?", "what is the load average?"];

export async function show(signal) {
  const cards = new LiveList(h("div.board"), (pin) => pinCard(pin, reload));
  const tally = h("span.dim");
  const nothing = h(
    "div.empty.stack",
    h("p", "Nothing is pinned. Press Pin under an answer in the chat, or ask above."),
    has("admin") && h("div.actions.board-starters", STARTERS.map((text) => button(text, () => pin(text)))),
  );
  let [asked, shown] = [0, []];

  async function reload() {
    const turn = ++asked;
    const pins = await get("api/pins");
    const schedules = pins.some((each) => each.schedule_id) ? await get("api/schedules") : [];
    if (turn !== asked) return;
    const checkOf = (id) => {
      const { status, paused, problems, request } = schedules.find((each) => each.id === id) ?? {};
      return status && { status, paused, problems, request };
    };
    shown = pins.map((each, position) => ({ ...each, position, check: checkOf(each.schedule_id) }));
    cards.show(shown);
    nothing.hidden = pins.length > 0;
    const refreshes = pins.reduce((sum, each) => sum + each.refreshes, 0);
    fill(tally, pins.length > 0 && `Refreshed ${count(refreshes, "time")}, with no model call`);
  }

  async function pin(request) {
    const { title } = await post("api/pins", { request });
    await reload();
    announce(`Pinned: ${title}`);
    if (!document.activeElement?.checkVisibility() || document.activeElement === document.body) input.focus();
  }

  const input = h("input", { name: "request", required: true, placeholder: "how full is /var?", autocomplete: "off" });
  const adding = inlineForm(field("Pin a request", input), "Pin", ({ request }) => pin(request).then(() => adding.reset()));
  await reload();
  const showOffline = () => cards.show(shown.map((each) => ({ ...each, offline: true })));
  addEventListener("pulse", () => reload().catch(showOffline), { signal });
  return [heading("Board", "Pinned answers, refreshed from live data.", tally), adding, nothing, cards.element];
}
