// Builds elements. A string is always a text node, so nothing here can be read as HTML.

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** `h("p.note", {title: "…"}, child, [children])`. Attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replaces an element's children. Null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Replaces an element's children like `fill`. If the focus was among them, it moves to the first new control. */
export function refill(element, ...children) {
  const hadFocus = element.contains(document.activeElement);
  fill(element, children);
  if (!hadFocus || element.contains(document.activeElement)) return element;
  const control = element.querySelector("button, input, summary, [tabindex]") ?? element.querySelector("a");
  (control ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
  return element;
}

/** Returns a function that calls `action` once the calls to it have paused. */
export function debounced(action, ms = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  };
}

let ids = 0;
export const newId = () => `e${++ids}`;

/** A `<details>` whose body is made when it is first opened. */
export function fold(summary, makeBody) {
  const element = h("details.fold", h("summary", summary));
  element.addEventListener("toggle", () => element.append(fill(h("div"), makeBody())), { once: true });
  return element;
}

/** Calls `draw(width)` whenever an element's width changes. */
export function onWidth(element, draw) {
  let drawn = 0;
  new ResizeObserver(([{ contentRect }]) => {
    const width = Math.floor(contentRect.width);
    if (width && width !== drawn) requestAnimationFrame(() => draw((drawn = width)));
  }).observe(element);
}
