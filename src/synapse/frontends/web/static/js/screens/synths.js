// The screens that list the synths, and the instances of one.
import { get, path, post } from "../api.js";
import { badge, button, heading, link, section, when } from "../components.js";
import { h } from "../dom.js";
import { go } from "../router.js";
import { stateDiagram } from "../state-diagram.js";
import { table } from "../tables.js";
import { showInstance } from "./synth-instance.js";

async function start(name) {
  const { id } = await post(path`api/synths/${name}/instances`);
  go(path`#/synths/${name}/${id}`);
}

const SYNTHS = {
  Synth: ({ name, description, error }) =>
    error ? [h("strong", name), h("small.bad", error)] : [link(path`#/synths/${name}`, name), h("small", description)],
  States: ({ states }) => states?.length,
  Transitions: ({ transitions }) => transitions?.length,
  Instance: ({ name, error }) => !error && button("Start", () => start(name)),
};

const INSTANCES = {
  Instance: ({ synth, id, caller }) => [link(path`#/synths/${synth}/${id}`, id), h("small", `from ${caller}`)],
  State: ({ state }) => badge(state),
  Moved: ({ updated_at }) => when(updated_at),
};

async function showSynth(name) {
  const [synth, instances] = await Promise.all([
    get(path`api/synths/${name}`),
    get(path`api/synths/${name}/instances`),
  ]);
  return [
    heading(
      name,
      synth.description,
      button("Start", () => start(name), "primary"),
    ),
    h(
      "div.columns",
      section("Instances", table(instances, INSTANCES, "None has been started.")),
      section("States", stateDiagram(synth)),
    ),
  ];
}

export async function show(signal, name, id) {
  if (name) return id ? showInstance(signal, name, id) : showSynth(name);
  return [
    heading("Synths", "Workflows that move from state to state."),
    table(await get("api/synths"), SYNTHS, "There are none. Name their files under “synths” in the config."),
  ];
}
