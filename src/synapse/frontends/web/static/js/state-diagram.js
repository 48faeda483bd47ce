// Draws a synth's state diagram: states in rows from the initial one down, and transitions between them.
import { h, svg } from "./dom.js";
import { clip } from "./format.js";

const CHARACTER = 7.9;
const LABEL_CHARACTER = 7;
const BOX_HEIGHT = 34;
const ROW_HEIGHT = 92;
const GAP = 36;
const MARGIN = 14;

/** Returns each state's row: its longest path from the start, leaving out the transitions that close a loop. */
function rowsOf(names, edges) {
  const [order, seen] = [[], new Set()];
  function visit(name) {
    if (seen.has(name)) return;
    seen.add(name);
    for (const { dest } of edges.filter(({ source }) => source === name)) visit(dest);
    order.unshift(name);
  }
  names.forEach(visit);
  const rows = new Map(names.map((name) => [name, 0]));
  for (const [index, name] of order.entries()) {
    for (const { source, dest } of edges) {
      if (source === name && order.indexOf(dest) > index) rows.set(dest, Math.max(rows.get(dest), rows.get(name) + 1));
    }
  }
  return rows;
}

function place(names, edges) {
  const rows = rowsOf(names, edges);
  const boxes = new Map();
  for (const row of new Set(rows.values())) {
    const members = names.filter((name) => rows.get(name) === row);
    const widths = members.map((name) => Math.max(clip(name, 28).length * CHARACTER + 28, 96));
    let left = -(widths.reduce((sum, width) => sum + width + GAP, 0) - GAP) / 2;
    members.forEach((name, index) => {
      boxes.set(name, { row, x: left + widths[index] / 2, y: row * ROW_HEIGHT, half: widths[index] / 2 });
      left += widths[index] + GAP;
    });
  }
  return boxes;
}

/** Returns one edge for each pair of states, labelled with all of its triggers. */
function edgesOf(transitions, names) {
  const pairs = new Map();
  for (const { source, dest, trigger } of transitions) {
    if (!names.includes(source) || !names.includes(dest)) continue;
    const key = JSON.stringify([source, dest]);
    pairs.set(key, { source, dest, triggers: new Set([...(pairs.get(key)?.triggers ?? []), trigger]) });
  }
  return [...pairs.values()].map((edge) => ({ ...edge, label: clip([...edge.triggers].join(", "), 26) }));
}

/** Routes an edge. One to the next row goes straight down, and any other takes a lane beside the rows that it passes. */
function route(from, to, reach, boxes, lanes) {
  if (to.row === from.row + 1) {
    const [top, bottom] = [from.y + BOX_HEIGHT / 2, to.y - BOX_HEIGHT / 2];
    const middle = (top + bottom) / 2;
    const d = `M${from.x},${top}C${from.x},${middle} ${to.x},${middle - 8} ${to.x},${bottom - 7}`;
    return { d, tip: [to.x, bottom, 90], at: [(from.x + to.x) / 2, middle - 4] };
  }
  const side = Math.sign(from.x + to.x) || (to.row > from.row ? -1 : 1);
  const [first, last] = [Math.min(from.row, to.row), Math.max(from.row, to.row)];
  const passed = [...boxes.values()].filter(({ row }) => row >= first && row <= last);
  const taken = lanes.filter((lane) => lane.side === side && lane.first <= last && lane.last >= first);
  const clear = Math.max(...passed.map(({ x, half }) => side * x + half), ...taken.map(({ outer }) => outer));
  const distance = clear + 10 + Math.max(reach, 14);
  lanes.push({ side, first, last, outer: distance + reach });
  const lane = side * distance;
  const down = to.row > from.row ? 1 : -1;
  const [start, end] = from === to ? [from.y + 12, to.y - 12] : [from.y + 7 * down, to.y - 7 * down];
  const tip = to.x + side * to.half;
  const turn = (y, way) => `Q${lane},${y} ${way}`;
  const d = [
    `M${from.x + side * from.half},${start}H${lane - side * 10}`,
    turn(start, `${lane},${start + 10 * down}`),
    `V${end - 10 * down}`,
    turn(end, `${lane - side * 10},${end}`),
    `H${tip + side * 7}`,
  ];
  return { d: d.join(""), tip: [tip, end, side > 0 ? 180 : 0], at: [lane, (start + end) / 2] };
}

export function stateDiagram({ states, transitions, initial_state }, current) {
  const names = [...new Set([initial_state, ...states.map(({ name }) => name)])];
  const edges = edgesOf(transitions, names);
  const boxes = place(names, edges);
  const span = ({ source, dest }) => Math.abs(boxes.get(source).row - boxes.get(dest).row);
  const extents = [...boxes.values()].flatMap(({ x, half }) => [x - half, x + half]);
  const lanes = [];
  const arrows = edges
    .sort((a, b) => span(a) - span(b))
    .map(({ source, dest, label }) => {
      const reach = (label.length * LABEL_CHARACTER) / 2;
      const { d, tip, at } = route(boxes.get(source), boxes.get(dest), reach, boxes, lanes);
      extents.push(at[0] - reach, at[0] + reach);
      return svg(
        source === current ? "g.edge.open" : "g.edge",
        svg("path", { d }),
        svg("path.head", { d: "M0,0l-8,-4.5v9z", transform: `translate(${tip[0]},${tip[1]}) rotate(${tip[2]})` }),
        svg("text", { x: at[0], y: at[1] }, label),
      );
    });
  const nodes = [...boxes].map(([name, { x, y, half }]) => {
    const final = !edges.some(({ source }) => source === name);
    const box = {
      x: x - half,
      y: y - BOX_HEIGHT / 2,
      width: 2 * half,
      height: BOX_HEIGHT,
      rx: final ? BOX_HEIGHT / 2 : 3,
    };
    return svg(
      name === current ? "g.state.current" : "g.state",
      svg("rect", box),
      svg("text", { x, y }, clip(name, 28)),
    );
  });
  const left = Math.min(...extents) - MARGIN;
  const width = Math.max(...extents) + MARGIN - left;
  const height = Math.max(...[...boxes.values()].map(({ y }) => y)) + BOX_HEIGHT + 2 * MARGIN;
  const told = edges.map(({ source, dest, label }) => `${label} leads from ${source} to ${dest}`).join("; ");
  const picture = svg(
    "svg",
    {
      viewBox: `${left} ${-BOX_HEIGHT / 2 - MARGIN} ${width} ${height}`,
      role: "img",
      "aria-label": `State diagram${current ? `, now in ${current}` : ""}: ${told}`,
    },
    arrows,
    nodes,
  );
  Object.assign(picture.style, { maxWidth: `${width}px`, minWidth: `${width * 0.7}px` });
  return h("div.diagram", { tabindex: 0 }, picture);
}
