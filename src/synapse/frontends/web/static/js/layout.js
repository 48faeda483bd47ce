// What surrounds every screen: the gauges, the tabs and the switches.
import { button, link, meter } from "./components.js";
import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { logOut, wordmark } from "./login.js";
import { pulse } from "./poll.js";
import { flip, isOn } from "./preferences.js";
import { currentScreen, screenNames, titleOf } from "./router.js";
import { viewer } from "./user.js";

function gauge(label, percent) {
  const bar = meter(Math.ceil(percent / 10) / 10);
  return h(
    percent >= 90 ? "span.gauge.warn" : "span.gauge",
    h("span.dim", label),
    bar,
    h("b", `${Math.round(percent)}%`),
  );
}

function gauges() {
  const element = h("div.gauges");
  addEventListener("pulse", () => {
    if (!pulse.online) return fill(element, h("span.bad", "NO SIGNAL"));
    if (!pulse.vitals) return fill(element);
    const { cpu, memory, disk, uptime } = pulse.vitals;
    const up = h("span.gauge.uptime", h("span.dim", "UP"), duration(uptime * 1000));
    fill(element, gauge("CPU", cpu), gauge("MEM", memory), gauge("DSK", disk), up);
  });
  return element;
}

function tabs() {
  const waiting = h("span.count");
  const links = new Map(screenNames().map((name) => [name, link(`#/${name}`, titleOf(name))]));
  links.get("approvals").append(waiting);
  function mark() {
    for (const [name, tab] of links) tab.ariaCurrent = name === currentScreen() ? "page" : null;
    requestAnimationFrame(() => {
      const tab = links.get(currentScreen());
      if (tab) element.scrollLeft = tab.offsetLeft - (element.clientWidth - tab.clientWidth) / 2;
    });
  }
  for (const type of ["navigated", "resize"]) addEventListener(type, mark);
  addEventListener("pulse", () => fill(waiting, pulse.waiting.length || ""));
  const element = h("nav.tabs", { "aria-label": "Screens" }, [...links.values()]);
  mark();
  return element;
}

/** Returns a link to the approvals, for a narrow screen on which their tab is out of sight. */
function waitingLink() {
  const element = h("a.waiting", { href: "#/approvals", hidden: true });
  addEventListener("pulse", () => {
    fill(element, `${pulse.waiting.length} waiting`).hidden = !pulse.waiting.length;
  });
  return element;
}

function toggle(name) {
  const element = button(titleOf(name), () => flip(name), "switch");
  const show = () => (element.ariaPressed = isOn(name));
  addEventListener("switched", show);
  show();
  return element;
}

export function frame() {
  const { caller, host } = viewer;
  const main = h("main", { tabindex: 0 });
  const voice = h("p.voice");
  const who = h("span.who.dim", `${caller.name || caller.id}@${host} · ${caller.role}`);
  const parts = [
    h(
      "header.top",
      button("Skip to the screen", () => main.focus(), "skip"),
      wordmark(),
      h("div.readings", gauges(), waitingLink()),
      tabs(),
    ),
    main,
    h("footer.bottom", voice, who, toggle("effects"), toggle("voice"), button("Log out", logOut, "quiet")),
  ];
  return { parts, main, voice };
}
