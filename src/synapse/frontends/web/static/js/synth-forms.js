// Builds a synth's forms from its transitions' inputs, and its views from a state's interface.
import { path } from "./api.js";
import { field, form, link } from "./components.js";
import { h } from "./dom.js";
import { json } from "./format.js";
import { markdown, valuePanel } from "./markdown.js";

const text = (value) => (typeof value === "string" ? value : json(value ?? null));

/** Shows an item of a definition list, by its `titleKey`, `subtitleKey` and `textKeys`. */
function entry(item, { titleKey, subtitleKey, textKeys } = {}) {
  if (item === null || typeof item !== "object") return h("span", text(item));
  const named = [titleKey, subtitleKey, textKeys].flat().filter((key) => key in item);
  const [title, ...rest] = (named.length ? named.map((key) => item[key]) : Object.values(item)).map(text);
  return h(
    "span.entry",
    h("strong", title),
    rest.map((line) => h("span.dim", line)),
  );
}

function choiceInput({ key, description, ui_params }, choices) {
  const type = ui_params.multiple === true ? "checkbox" : "radio";
  const boxes = choices.map(() => h("input", { type, name: key, required: type === "radio" }));
  const rows = boxes.map((box, index) => h("label.check", box, entry(choices[index], ui_params)));
  const read = () => choices.filter((_, index) => boxes[index].checked);
  return { element: h("fieldset", h("legend", description ?? key), rows), read };
}

function textInput({ key, description, ui_type, schema, examples }, current) {
  const options = schema?.enum ?? (schema?.type === "boolean" && [true, false]);
  const control = options
    ? h(
        "select",
        options.map((option) => h("option", text(option))),
      )
    : h(ui_type === "textarea" ? "textarea" : "input", { rows: ui_type === "textarea" && 4 });
  if (current != null) control.value = text(current);
  function read() {
    // The server converts text to the input's type.
    return options ? options[control.selectedIndex] : control.value;
  }
  const hint = Array.isArray(examples) && examples.length > 0 && `For example: ${examples.map(text).join("; ")}`;
  return { element: field(description ?? key, control, hint), read };
}

/** Returns a trigger's form. `fire(params)` gets the inputs by key. */
export function triggerForm({ trigger, inputs, approval }, memory, fire) {
  const asked = inputs
    .filter((input) => input.ui_type)
    .map((input) => {
      const choices = memory[String(input.ui_params.values).replace(/\.\*$/, "")];
      const isChoice = input.ui_type === "definition-list-select" && Array.isArray(choices) && choices.length;
      return { key: input.key, ...(isChoice ? choiceInput(input, choices) : textInput(input, memory[input.key])) };
    });
  const submit = () => fire(Object.fromEntries(asked.map(({ key, read }) => [key, read()])));
  const note = approval && h("span.dim", `needs approval by the ${approval} role`);
  return form(
    asked.map(({ element }) => element),
    trigger,
    submit,
    note,
  );
}

function picture(value, key, address) {
  if (typeof value?.file_name === "string")
    return h("img.picture", { src: address + path`/files/${value.file_name}`, alt: key });
  // The page loads nothing from other hosts.
  const url = value?.url ?? value;
  return /^https?:\/\//.test(url) ? link(String(url), `[image: ${key}]`) : valuePanel(value, key);
}

/** Shows one part of a state's interface. `address` is the instance's API path. */
export function stateView({ componentName, key, ui_params }, memory, address) {
  const value = memory[key];
  if (value == null) return null;
  if (componentName === "Markdown" && typeof value === "string") return markdown(value);
  if (componentName === "RenderImage") return [value].flat().map((each) => picture(each, key, address));
  if (componentName !== "DefinitionList") return valuePanel(value, key);
  return h(
    "ul.entries",
    [value].flat().map((item) => h("li", entry(item, ui_params ?? {}))),
  );
}
