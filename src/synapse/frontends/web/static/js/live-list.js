// A list of elements that follows changing data without taking the focus or closing what is unfolded.
import { fill } from "./dom.js";
import { ago } from "./format.js";

const FOCUSABLE = "a, button, input, select, textarea, summary, [tabindex]";

/** Brings each relative time under `element` up to date. */
export function updateTimes(element) {
  for (const time of element.querySelectorAll("time")) {
    const text = ago(Date.parse(time.dateTime) / 1000);
    if (time.textContent !== text) fill(time, text);
  }
}

/** Replaces an element, and moves its focus and its open folds to the same places in the new one. */
function swap(old, fresh) {
  const focused = [...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const folds = fresh.querySelectorAll("details");
  old.querySelectorAll("details").forEach((fold, index) => fold.open && folds[index]?.setAttribute("open", ""));
  old.replaceWith(fresh);
  const controls = fresh.querySelectorAll(FOCUSABLE);
  if (focused >= 0) controls[Math.min(focused, controls.length - 1)]?.focus({ preventScroll: true });
  return fresh;
}

export class LiveList {
  #shown = new Map();

  /**
   * `draw(item)` makes an item's element. If that has an `update(item)` method, it is called for each change;
   * otherwise a changed item is drawn again. Items are told apart by `id`, or else by their whole content.
   */
  constructor(element, draw) {
    Object.assign(this, { element, draw });
  }

  show(items) {
    const [before, focused] = [this.#shown, document.activeElement];
    const hadFocus = this.element.contains(focused);
    this.#shown = new Map();
    for (const item of items) {
      const json = JSON.stringify(item);
      const old = before.get(item.id ?? json);
      let element = old?.element ?? this.draw(item);
      if (old && old.json !== json) element.update ? element.update(item) : (element = swap(element, this.draw(item)));
      this.#shown.set(item.id ?? json, { json, element });
    }
    for (const [key, { element }] of before) if (!this.#shown.has(key)) element.remove();
    [...this.#shown.values()].forEach(({ element }, index) => {
      const there = this.element.children[index];
      if (there !== element) this.element.insertBefore(element, there ?? null);
    });
    if (hadFocus && !this.element.contains(document.activeElement)) {
      (focused.isConnected ? focused : this.element.closest("main"))?.focus({ preventScroll: true });
    }
    updateTimes(this.element);
  }
}
