// The controls and blocks that screens are made of.
import { fill, h, newId } from "./dom.js";
import { ago } from "./format.js";
import { complain } from "./toasts.js";

const TONES = {
  good: ["done", "ok", "approved", "clear", "answered", "read", "active"],
  bad: ["error", "failed", "denied", "declined", "destructive", "failing", "invalid", "unavailable"],
  warn: ["waiting", "pending", "incomplete", "write", "holds", "proposed", "unknown", "firing"],
};

export function badge(word) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "plain";
  return h(`span.badge.${tone}`, word);
}

export function when(at) {
  const date = new Date(at * 1000);
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, ago(at));
}

/** Runs `action` unless it is under way, and shows its error. Unlike `disabled`, this keeps the focus. */
async function once(element, action, onError = complain) {
  if (element.ariaDisabled === "true") return;
  element.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    element.ariaDisabled = null;
  }
}

export function button(label, action, kind = "plain") {
  const element = h(`button.${kind}`, { type: "button", onclick: () => once(element, action) }, label);
  return element;
}

/** A button for what cannot be undone. */
export const dangerButton = (label, question, action) => button(label, () => confirm(question) && action(), "danger");

export function field(label, control, hint) {
  control.id ||= newId();
  const note = hint && h("small", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** `submit` gets the named fields' values. If it fails, they are kept and the error is shown below them. */
export function form(fields, label, submit, ...otherButtons) {
  const fault = h("p.fault", { role: "alert" });
  const send = h("button.primary", label);
  const element = h("form.form", fields, h("div.actions", send, otherButtons), fault);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(element));
    fill(fault);
    once(
      send,
      () => submit(values),
      (error) => fill(fault, error.message),
    );
  });
  return element;
}

export const select = (name, options) =>
  h(
    "select",
    { name },
    Object.entries(options).map(([value, label]) => h("option", { value }, label)),
  );
export const checkbox = (name, label) => h("label.check", h("input", { type: "checkbox", name, value: "true" }), label);
export const link = (href, ...label) => h("a", { href }, label);
export const empty = (...text) => h("p.empty", text);
export const section = (title, ...body) => h("section.section", h("h2", title), body);
export const heading = (title, about, ...rest) =>
  h("header.heading", h("div", h("h1", title), about && h("p.dim", about)), h("div.actions", rest));

/** Named values. Those that are null, false or "" are left out. */
export function facts(values, kind = "facts") {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return h(
    `dl.${kind}`,
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** A form of one field, with its button beside it. */
export function inlineForm(...rest) {
  const element = form(...rest);
  element.classList.add("inline");
  return element;
}

/** A row of lamps, lit up to `share` of the way. */
export function meter(share) {
  const element = h("span.meter");
  element.style.setProperty("--share", share);
  return element;
}
