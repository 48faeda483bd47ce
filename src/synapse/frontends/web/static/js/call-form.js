// A form that runs a stored function with the arguments typed into it.
import { get, path } from "./api.js";
import { button, field, form, select } from "./components.js";
import { h } from "./dom.js";

const asText = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));

function control({ name, type, choices, required, optional, default: fallback }, given) {
  const values = choices ?? (type === "bool" ? [true, false] : undefined);
  const text = asText(given ?? fallback);
  const options = values && [...(optional ? [""] : []), ...values.map(asText)].map((each) => [each, each]);
  const element = options
    ? select(name, Object.fromEntries(options))
    : h(text.includes("\n") ? "textarea" : "input", { name, autocomplete: "off", autocapitalize: "off" });
  element.required = required && !optional;
  if (text) element.value = text;
  return element;
}

/**
 * Returns the form for a function, filled with `values`. `run(arguments)` gets the text of each field that is not
 * empty, which the server converts. The form removes itself once the run has begun, and then calls `onClose`.
 */
export async function callForm(name, values, run, onClose) {
  const { parameters, description } = await get(path`api/functions/${name}`);
  const hint = ({ type }) => ({ list: "A JSON list", dict: "A JSON object" })[type];
  const fields = parameters.map((each) => field(each.name, control(each, values?.[each.name]), hint(each)));

  function close() {
    element.remove();
    onClose();
  }

  const submit = (typed) => run(Object.fromEntries(Object.entries(typed).filter(([, text]) => text))).then(close);
  const element = h(
    "div.card.call-form",
    { role: "group", "aria-label": `Run ${name}`, onkeydown: ({ key }) => key === "Escape" && close() },
    h("p.title", h("strong", name), h("span.dim", description.split("\n")[0])),
    form(fields.length > 0 && h("div.row", fields), "Run", submit, button("Close", close)),
  );
  return element;
}
