// A pin's figure: its value with a unit, and its chart over time.
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { duration } from "./format.js";

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const SCALES = {
  bytes: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [name, 1024 ** power]),
  seconds: Object.entries({ ms: 0.001, s: 1, min: 60, h: 3600, d: 86400 }),
};

/** The `[name, size]` of the unit in which a value reads best. */
export function scaleOf(value, unit) {
  const scales = SCALES[unit] ?? [[unit, 1]];
  return scales.findLast(([, size]) => Math.abs(value) >= size) ?? scales[0];
}

const withUnit = (text, name) => (name.length && name !== "%" ? `${text} ${name}` : text + name);

/** A value's digits and its unit. Counts and percentages are exact. */
export function valueParts(value, unit) {
  const [name, size] = scaleOf(value, unit);
  return [(unit in SCALES ? digits : exact).format(value / size), name];
}

export const valueText = (value, unit) => withUnit(...valueParts(value, unit));

/** How far the figure has moved over its history, such as "▲ 2.5 in 3 h 0 min". */
export function trend(history, unit) {
  const known = history.filter(([, value]) => value != null);
  if (known.length < 2) return "";
  const [[from, first], [to, last]] = [known[0], known.at(-1)];
  const span = to - from < 60 ? "under 1 min" : duration((to - from) * 1000);
  if (first === last) return `${known.every(([, value]) => value === last) ? "steady for" : "no net change in"} ${span}`;
  const [amount, name] = valueParts(Math.abs(last - first), unit);
  return `${last > first ? "▲" : "▼"} ${withUnit(amount, name === "%" ? "pt" : name)} in ${span}`;
}

/** Breaks the line wherever refreshes stopped for a while. */
function withGaps(history, every) {
  const steps = history.slice(1).map(([at], index) => at - history[index][0]);
  const longest = 3 * Math.max(every, steps.toSorted((a, b) => a - b)[steps.length >> 1]);
  return history.flatMap((point, index) => (steps[index] > longest ? [point, [point[0] + every, null]] : [point]));
}

export function pinChart({ title, every, figure }, history) {
  const values = history.map(([, value]) => value).filter((value) => value != null);
  if (values.length < 2) return h("p.pin-waiting.dim", "The chart starts with the next refresh.");
  const [name, size] = scaleOf(Math.max(...values.map(Math.abs)), figure.unit);
  const span = history.at(-1)[0] - history[0][0];
  const detail = span > 86400 ? { month: "short", day: "numeric" } : span < 600 && { second: "2-digit" };
  const clock = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...detail });
  const points = withGaps(history, every).map(([at, value]) => [at, value == null ? null : value / size]);
  return chart({
    title: `${title}, over time`,
    series: [{ name: "", points }],
    label: (at) => clock.format(at * 1000),
    format: (value) => withUnit(exact.format(value), name),
    whole: size === 1 && values.every(Number.isInteger),
    height: 128,
  });
}
