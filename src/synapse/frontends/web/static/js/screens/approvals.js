// The approvals that wait. One that is decided stays on the screen, with its outcome.
import { get, path } from "../api.js";
import { approvalCard } from "../approval-card.js";
import { empty, heading, link } from "../components.js";
import { h } from "../dom.js";
import { pulse } from "../poll.js";
import { complain } from "../toasts.js";
import { has, viewer } from "../user.js";

export async function show(signal) {
  const nothing = empty("Nothing waits for an approval or an answer.");
  const list = h("div.stack", nothing);
  const cards = new Map();
  let seen;

  async function load() {
    const pending = await get("api/approvals", { limit: 100 });
    for (const [id, card] of cards) if (!pending.some((each) => each.id === id)) card.refresh();
    for (const approval of pending.filter(({ id }) => !cards.has(id))) {
      const mayOpen = has("admin") || approval.caller === viewer.caller.id;
      const run = mayOpen && [" · ", link(path`#/runs/${approval.run_id}`, "see the run")];
      const card = approvalCard(approval, `, for ${approval.caller}`, run);
      cards.set(approval.id, card);
      nothing.remove();
      list.append(card.element);
    }
  }

  await load();
  function keepUp() {
    if (pulse.online && (pulse.waiting.length || seen)) load().catch(complain);
    seen = pulse.waiting.length;
  }
  seen = cards.size;
  addEventListener("pulse", keepUp, { signal });
  return [heading("Approvals", "A call runs only when someone says yes, and then exactly as shown. Questions wait here too."), list];
}
