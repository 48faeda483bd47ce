// The two switches, effects and voice. Each is mirrored on <html>, for the style sheets.
import { recall, remember } from "./user.js";

const calm = matchMedia("(prefers-reduced-motion: reduce), (prefers-contrast: more)");
const root = document.documentElement;

export const isOn = (name) => root.dataset[name] === "on";

function show(name, on) {
  root.dataset[name] = on ? "on" : "off";
  dispatchEvent(new Event("switched"));
}

export function flip(name) {
  remember(name, !isOn(name));
  show(name, !isOn(name));
  return isOn(name);
}

show("voice", recall("voice", true));
calm.onchange = () => show("effects", recall("effects", !calm.matches));
calm.onchange();
