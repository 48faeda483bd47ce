// Values as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const SPANS = { day: 86400, hour: 3600, minute: 60 };
const TURNS_ORDER_OR_HIDES = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

export const number = (value) => (value == null ? "–" : compact.format(value));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const dollars = (usd) => (usd && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd && usd < 1 ? 4 : 2)}`);
export const gigabytes = (bytes) => `${(bytes / 2 ** 30).toFixed(1)} GB`;
export const json = (value) => JSON.stringify(value, null, 2);
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export function duration(ms) {
  if (ms < 1000) return `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** Such as "5m ago" or "in 2h", from seconds since the epoch. */
export function ago(at) {
  const ahead = at - Date.now() / 1000;
  for (const [unit, size] of Object.entries(SPANS)) {
    if (Math.abs(ahead) >= size) return relative.format(Math.round(ahead / size), unit);
  }
  return ahead > 2 ? "in under 1m" : "just now";
}

/** Spells out the characters that could make a text look like another. */
export const visible = (text) =>
  text.replace(TURNS_ORDER_OR_HIDES, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

/** `(path="/var")` */
export function argumentList(values) {
  const pairs = Object.entries(values ?? {}).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return visible(`(${pairs.join(", ")})`);
}
