// A synth instance's history: each transition with the memory that it left, and a button to fork from it.
import { get, path, post } from "./api.js";
import { badge, button, link, when } from "./components.js";
import { fill, fold, h } from "./dom.js";
import { valuePanel } from "./markdown.js";
import { go } from "./router.js";
import { table } from "./tables.js";
import { has } from "./user.js";

const PAGE = 50;

/** Returns the history's `element`, and `refresh()`, which loads the newest page. `address` is the instance's API path. */
export function historyView(name, address) {
  const element = h("div.stack");

  async function fork(version) {
    const { id } = await post(`${address}/fork`, { version });
    go(path`#/synths/${name}/${id}`);
  }

  const columns = {
    Transition: ({ version, trigger, run_id, memory, changed }) => [
      h("strong", `${version}. `, trigger ? link(path`#/runs/${run_id}`, trigger) : "No trigger"),
      fold(changed.length ? `Set ${changed.join(", ")}` : "Memory is unchanged", () => valuePanel(memory, "memory")),
    ],
    State: ({ state }) => badge(state),
    When: ({ at }) => when(at),
    ...(has("admin") && { Fork: ({ version }) => button(`Fork from ${version}`, () => fork(version)) }),
  };

  async function load(newer) {
    const before = newer.length ? `&before=${newer.at(-1).version}` : "";
    const page = await get(`${address}/history?limit=${PAGE}${before}`);
    const rows = [...newer, ...page.toReversed()];
    fill(element, table(rows, columns, "Nothing has happened."), page.length === PAGE && button("Earlier", () => load(rows)));
  }

  const refresh = () => load([]).catch((error) => fill(element, h("p.fault", error.message)));
  return { element, refresh };
}
