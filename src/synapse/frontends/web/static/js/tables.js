// Tables. `columns` maps each title to a function of a row. On a phone each row is a card, led by its first column.
import { button, empty } from "./components.js";
import { fill, h } from "./dom.js";
import { LiveList } from "./live-list.js";

const PAGE = 50;
const MAX_RELOADED = 1000;

const tableRow = (row, columns) =>
  h(
    "tr",
    Object.entries(columns).map(([title, cell]) => h("td", { "data-title": title }, cell(row))),
  );

function tableAround(body, columns) {
  const titles = Object.keys(columns).map((title) => h("th", { scope: "col" }, title));
  return h("table.list", h("thead", h("tr", titles)), body);
}

export function table(rows, columns, nothing) {
  if (!rows.length) return empty(nothing);
  const lines = rows.map((row) => tableRow(row, columns));
  return tableAround(h("tbody", lines), columns);
}

/**
 * A table that keeps up with the server. `load(filter, limit, lastRow)` gives the newest rows, or with `paged`,
 * those after `lastRow`. `apply(filter)` loads it again. `nothing` is the text for no rows, or a function of the
 * filter that gives it.
 */
export async function liveTable(load, columns, nothing, signal, { paged = false, filter = {} } = {}) {
  const body = new LiveList(h("tbody"), (row) => tableRow(row, columns));
  const [whole, none, more] = [tableAround(body.element, columns), empty(), button("Older", older)];
  const element = h("div");
  let rows = [];

  function draw(loaded, mayHaveMore) {
    body.show((rows = loaded));
    fill(none, typeof nothing === "function" ? nothing(filter) : nothing);
    const wanted = rows.length ? whole : none;
    if (element.firstChild !== wanted) fill(element, wanted, more);
    more.hidden = !(paged && mayHaveMore);
  }

  async function older() {
    const asked = filter;
    const page = await load(filter, PAGE, rows.at(-1));
    if (filter === asked) draw([...rows, ...page], page.length === PAGE);
  }

  async function apply(wanted = filter) {
    filter = wanted;
    const page = await load(wanted, PAGE);
    if (filter === wanted) draw(page, page.length === PAGE);
  }

  async function keepUp() {
    const [before, asked, limit] = [rows, filter, Math.ceil(Math.max(rows.length, 1) / PAGE) * PAGE];
    if (limit > MAX_RELOADED) return;
    const page = await load(filter, limit);
    if (rows === before && filter === asked) draw(page, page.length === limit);
  }

  await apply();
  // A failure shows as NO SIGNAL in the header.
  addEventListener("pulse", () => keepUp().catch(() => {}), { signal });
  return { element, apply };
}
