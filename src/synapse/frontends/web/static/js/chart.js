// Line and bar charts, drawn at the width that they are given.
import { fill, h, onWidth, svg } from "./dom.js";
import { number } from "./format.js";

const EDGE = { top: 10, right: 8, bottom: 24 };
const CHARACTER = 7;
const COLOURS = 6;

/** Round values that span `low` to `high`. */
function ticks(low, high, smallest, steps) {
  if (low === high) [low, high] = [Math.min(low, 0), Math.max(high, 0) || (low ? 0 : 1)];
  const rough = Math.max((high - low) / steps, Math.abs(high) / 1000, smallest);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

/** The value of the point nearest to a time. Series need not have points at the same times. */
function valueNear(points, at) {
  if (at < points[0][0] || at > points.at(-1)[0]) return null;
  return points.reduce((best, each) => (Math.abs(each[0] - at) < Math.abs(best[0] - at) ? each : best))[1];
}

function lineMarks(series, x, y, floor) {
  return series.map(({ points }, index) => {
    const runs = [[]];
    for (const [at, value] of points) value == null ? runs.push([]) : runs.at(-1).push([x(at), y(value)]);
    const marks = runs
      .filter((run) => run.length)
      .map((run) => [
        series.length <= 2 && svg("path.area", { d: `M${run[0][0]},${floor}L${run.join("L")}V${floor}Z` }),
        svg("path.line", { d: `M${run.join("L")}h0` }),
      ]);
    return svg(`g.s${index % COLOURS}`, marks);
  });
}

function barMarks(series, x, y, width) {
  const tops = new Map();
  return series.map(({ points }, index) => {
    const marks = points.map(([at, value]) => {
      const base = tops.get(at) ?? 0;
      tops.set(at, base + value);
      return svg("rect", { x: x(at) - width / 2, y: y(base + value), width, height: y(base) - y(base + value) });
    });
    return svg(`g.s${index % COLOURS}`, marks);
  });
}

/**
 * Each of `series` has a `name` and `points`, as `[x, value]`. Bars are stacked. The legend reads out the
 * values under the pointer, or where the arrow keys have moved to.
 */
export function chart({ title, series, label, format = number, bars = false, whole = false, height = 190 }) {
  const xs = [...new Set(series.flatMap(({ points }) => points.map(([at]) => at)))].sort((a, b) => a - b);
  const lookups = series.map(({ points }) => new Map(points));
  const values = bars
    ? [0, ...xs.map((at) => lookups.reduce((sum, lookup) => sum + lookup.get(at), 0))]
    : lookups.flatMap((lookup) => [...lookup.values()]).filter((value) => value != null);
  const levels = ticks(Math.min(...values), Math.max(...values), whole ? 1 : 0, Math.floor(height / 45));
  const cursor = svg("line.cursor", { y1: EDGE.top, y2: height - EDGE.bottom });
  const legend = h("div.legend");
  const plot = h("div.plot", {
    tabindex: 0,
    role: "slider",
    "aria-label": title,
    "aria-valuemin": 0,
    "aria-valuemax": xs.length - 1,
  });
  plot.style.height = `${height}px`;
  let x = () => 0;
  let shown;

  function point(index) {
    shown = Math.max(0, Math.min(index, xs.length - 1));
    const readings = series
      .map(({ points }) => valueNear(points, xs[shown]))
      .map((value) => (value == null ? "–" : format(value)));
    const keys = series.map(({ name }, i) => h(`span.key.s${i % COLOURS}`, h("span", name), h("b", readings[i])));
    cursor.setAttribute("transform", `translate(${x(xs[shown])})`);
    fill(legend, h("span.dim", label(xs[shown])), keys);
    plot.ariaValueNow = shown;
    plot.ariaValueText = `${label(xs[shown])}: ${series.map(({ name }, i) => `${name} ${readings[i]}`).join(", ")}`;
  }

  onWidth(plot, (width) => {
    const left = 10 + CHARACTER * Math.max(...levels.map((level) => format(level).length));
    const [right, floor] = [width - EDGE.right, height - EDGE.bottom];
    const slot = bars ? (right - left) / xs.length : 0;
    x = (at) => left + slot / 2 + ((at - xs[0]) / (xs.at(-1) - xs[0] || 1)) * (right - left - slot);
    const y = (value) => floor - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (floor - EDGE.top);
    const grid = levels.map((level) => [
      svg("line.grid", { x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    ]);
    const gaps = Math.max(1, Math.min(xs.length - 1, Math.floor(width / 170)));
    const times = Array.from({ length: gaps + 1 }, (_, index) => {
      const share = index / gaps;
      const at = bars ? xs[Math.round(share * (xs.length - 1))] : xs[0] + share * (xs.at(-1) - xs[0]);
      const anchor = index === 0 ? "start" : index === gaps ? "end" : "middle";
      return svg("text", { x: x(at), y: height - 5, "text-anchor": anchor }, label(at));
    });
    const marks = bars ? barMarks(series, x, y, slot * 0.7) : lineMarks(series, x, y, floor);
    fill(plot, svg("svg", { width, height, "aria-hidden": "true" }, grid, times, marks, cursor));
    point(shown);
  });
  plot.addEventListener("pointermove", ({ clientX }) => {
    const distances = xs.map((at) => Math.abs(x(at) - clientX + plot.getBoundingClientRect().left));
    point(distances.indexOf(Math.min(...distances)));
  });
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -xs.length, End: xs.length }[event.key];
    if (!move) return;
    event.preventDefault();
    point(shown + move);
  });
  point(xs.length);
  return h("figure.chart", h("figcaption", title), plot, legend);
}

/** Names each series by the labels that tell it from the others. */
function named(series) {
  return series.map(({ name, labels, points }) => {
    const own = Object.entries(labels ?? {}).filter(([key, value]) =>
      series.some((other) => other.labels?.[key] !== value),
    );
    const metric = String(name ?? "").split("{")[0];
    const words = own.filter(([key]) => key !== "__name__").map(([key, value]) => `${key}=${value}`);
    return { name: [metric, ...words].join(" ").trim() || "value", points };
  });
}

/** The chart of a tool's result, if that is a metric's series with something to draw. */
export function seriesChart(output) {
  if (output?.kind !== "series" || !Array.isArray(output.series)) return null;
  const isPoint = (point) => Array.isArray(point) && Number.isFinite(point[0]) && Number.isFinite(point[1] ?? 0);
  const series = output.series
    .filter((each) => Array.isArray(each?.points) && each.points.every(isPoint))
    .filter(({ points }) => points.some(([, value]) => value != null));
  if (!series.length) return null;
  const { points } = series[0];
  const days = points.at(-1)[0] - points[0][0] > 86400 && { month: "short", day: "numeric" };
  const clock = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...days });
  const part = output.total > series.length ? ` (${series.length} of ${output.total} series)` : "";
  return chart({
    title: `${output.query ?? "Series"}${part}`,
    series: named(series),
    label: (at) => clock.format(at * 1000),
  });
}
