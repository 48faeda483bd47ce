// Tables. `columns` maps each title to a function of a row. On a phone each row is a card, led by its first column.
import { fill, h } from "./dom.js";
import { button, empty } from "./parts.js";

const PAGE = 50;

export function table(rows, columns, nothing) {
  if (!rows.length) return empty(nothing);
  const cells = (row) => Object.entries(columns).map(([title, cell]) => h("td", { "data-title": title }, cell(row)));
  return h(
    "table.list",
    h(
      "thead",
      h(
        "tr",
        Object.keys(columns).map((title) => h("th", { scope: "col" }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", cells(row))),
    ),
  );
}

/**
 * A table that keeps up with the server while nobody is using it. `load(filter, limit, lastRow)` gives the
 * newest rows, or with `paged`, those after `lastRow`. `apply(filter)` loads it again.
 */
export async function liveTable(load, columns, nothing, signal, { paged = false } = {}) {
  const element = h("div");
  let [filter, rows] = [{}, []];

  function draw(page) {
    fill(element, table(rows, columns, nothing), paged && page.length === PAGE && button("Older", older));
  }

  async function older() {
    const page = await load(filter, PAGE, rows.at(-1));
    rows = [...rows, ...page];
    draw(page);
  }

  async function apply(wanted = filter) {
    filter = wanted;
    const page = await load(wanted, PAGE);
    if (filter === wanted) draw((rows = page));
  }

  async function keepUp() {
    const before = rows;
    const page = await load(filter, PAGE);
    const inUse = element.contains(document.activeElement) || element.querySelector("details[open]");
    if (rows === before && !inUse && JSON.stringify(page) !== JSON.stringify(rows)) draw((rows = page));
  }

  await apply();
  // A failure shows as NO SIGNAL in the header.
  addEventListener("pulse", () => (paged && rows.length > PAGE) || keepUp().catch(() => {}), { signal });
  return { element, apply };
}
