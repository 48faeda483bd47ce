// Passing messages: toasts for everyone, and announcements for screen readers.
import { h } from "./dom.js";

export function toast(text, tone = "good") {
  const element = h(`p.toast.${tone}`, { onclick: () => element.remove() }, text);
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), 4000 + text.length * 60);
}

export function complain(error) {
  if (error.name !== "AbortError") toast(error.message, "bad");
}

export function announce(text) {
  document.getElementById("announcer").replaceChildren(h("p", text));
}
