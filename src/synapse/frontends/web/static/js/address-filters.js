// A form of filters whose values live in the address, so that a link, a reload and Back all keep them.
import { field, select } from "./components.js";
import { h } from "./dom.js";
import { complain } from "./toasts.js";

const TYPING_PAUSE_MS = 250;

/** The filters in the present address, of those that `names` lists. */
export function filtersInAddress(names) {
  const given = new URLSearchParams(location.hash.split("?").slice(1).join("?"));
  return Object.fromEntries([...given].filter(([name, value]) => names.includes(name) && value));
}

/** Fills the `fields` with `values`, and on each change writes them to the address and calls `apply(values)`. */
export function addressFilters(fields, values, apply, signal) {
  const element = h("form.filters", { role: "search" }, fields, h("button", { hidden: true }));
  for (const [name, value] of Object.entries(values)) {
    const control = element.elements[name];
    if (control?.type === "checkbox") control.checked = value === control.value;
    else if (control) control.value = value;
  }
  let timer;
  function changed() {
    const now = [...new FormData(element)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    const query = String(new URLSearchParams(now));
    if (signal.aborted) return;
    history.replaceState(history.state, "", location.hash.split("?")[0] + (query && `?${query}`));
    apply(Object.fromEntries(now)).catch(complain);
  }
  element.addEventListener("input", ({ target }) => {
    clearTimeout(timer);
    if (target.type === "search") timer = setTimeout(changed, TYPING_PAUSE_MS);
    else changed();
  });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(timer);
    changed();
  });
  return element;
}

export const searchBox = (name, placeholder) => h("input", { name, type: "search", maxlength: 500, placeholder });

/** The main search of a screen, named `q`. */
export function searchField(placeholder) {
  const element = field("Search", searchBox("q", placeholder));
  element.classList.add("search");
  return element;
}

/** A choice of any, or one of `words`. */
export const oneOf = (name, words) => select(name, { "": "any", ...Object.fromEntries(words.map((each) => [each, each])) });
