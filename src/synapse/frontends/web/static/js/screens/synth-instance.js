// The screen of one synth instance: its state, interface, triggers and history.
import { events, get, path, remove } from "../api.js";
import { dangerButton, heading, link, section } from "../components.js";
import { fill, fold, h } from "../dom.js";
import { valuePanel } from "../markdown.js";
import { go } from "../router.js";
import { cancelButton, follow } from "../run-stream.js";
import { RunView } from "../run-view.js";
import { stateDiagram } from "../state-diagram.js";
import { stateView, triggerForm } from "../synth-forms.js";
import { historyView } from "../synth-history.js";
import { announce } from "../toasts.js";

/** Merges the transitions that share a trigger into one form, and puts the default first. */
function triggersOf(transitions) {
  const groups = Map.groupBy(
    transitions.toSorted((a, b) => b.default - a.default),
    ({ trigger }) => trigger,
  );
  return [...groups.values()].map((group) => {
    const inputs = new Map(
      group
        .flatMap(({ inputs }) => inputs)
        .filter(({ ui_type }) => ui_type)
        .map((input) => [input.key, input]),
    );
    return { ...group[0], inputs: [...inputs.values()] };
  });
}

export async function showInstance(signal, name, id) {
  const address = path`api/synths/${name}/instances/${id}`;
  const [synth, first] = await Promise.all([get(path`api/synths/${name}`), get(address)]);
  const [state, diagram, memory, progress] = [h("span"), h("div"), h("div"), h("div")];
  const history = historyView(name, address);
  const present = h("div.stack", { tabindex: -1 });
  const forms = h("fieldset.stack");
  let shown;

  function light(current) {
    fill(state, `State: ${current}`);
    fill(diagram, stateDiagram(synth, current));
  }

  function draw(instance) {
    light(instance.state);
    // After a failure nothing has moved, and the forms keep what was typed.
    if (instance.version === shown) return;
    shown = instance.version;
    history.refresh();
    const card = (transition) =>
      h(
        "div.card",
        triggerForm(transition, instance.memory, (params) => fire(transition.trigger, params)),
      );
    fill(
      forms,
      instance.transitions.length ? triggersOf(instance.transitions).map(card) : h("p.dim", "This is a final state."),
    );
    fill(
      present,
      instance.interface.map((part) => stateView(part, instance.memory, address)),
      forms,
    );
    fill(
      memory,
      fold("Memory", () => valuePanel(instance.memory, "memory")),
    );
  }

  async function watch(start) {
    let runId = start;
    const actions = (result) => (result ? link(path`#/runs/${runId}`, "Trace") : cancelButton(() => runId));
    const view = new RunView(actions);
    fill(progress, view.element);
    view.working();
    forms.disabled = true;
    try {
      await follow(start, view, signal, ({ run_id, event }) => {
        runId = run_id;
        if (event?.[0] === "MACHINE_UPDATE") light(event[3]);
      });
      draw(await get(address));
      announce(state.textContent);
      present.focus({ preventScroll: true });
    } catch (error) {
      view.fail(error);
    }
    forms.disabled = false;
  }

  const fire = (trigger, params) => watch(events(`${address}/trigger`, { body: { trigger, params }, signal }));
  const discard = () => remove(address).then(() => go(path`#/synths/${name}`));

  draw(first);
  if (first.run_id) watch(first.run_id);
  return [
    heading(
      name,
      first.forked_from ? `A fork of ${first.forked_from.replace("@", " at version ")}.` : synth.description,
      link(path`#/synths/${name}`, "All instances"),
      dangerButton("Delete", "Delete this instance?", discard),
    ),
    h("div.columns", section(state, present, progress, memory), section("States", diagram)),
    section("History", history.element),
  ];
}
