// One function: its code, examples and record, and changing it.
import { get, path, post, remove, request } from "../api.js";
import { fill, fold, h } from "../dom.js";
import { argumentList, duration } from "../format.js";
import { codePanel } from "../markup.js";
import { toast } from "../notices.js";
import { badge, button, dangerButton, empty, facts, field, form, heading, link, section, when } from "../parts.js";
import { go, refresh } from "../router.js";
import { table } from "../tables.js";

const FIRST_EXAMPLES = 8;

const EXECUTIONS = {
  Arguments: (use) => [
    link(path`#/runs/${use.run_id}`, argumentList(use.arguments)),
    use.error && h("small.bad", use.error),
  ],
  Status: ({ status }) => badge(status),
  Match: ({ how }) => how,
  Version: ({ version }) => version,
  Took: ({ elapsed_ms }) => duration(elapsed_ms),
  When: ({ at }) => when(at),
};

function examplesView(examples) {
  if (!examples.length) return empty("It has no examples, so only the model chooses it.");
  const list = (some) =>
    h(
      "ul.examples",
      some.map((each) => h("li", each.request, h("small", argumentList(each.arguments)))),
    );
  const rest = examples.slice(FIRST_EXAMPLES);
  return [list(examples.slice(0, FIRST_EXAMPLES)), rest.length > 0 && fold(`${rest.length} more`, () => list(rest))];
}

/** A version's code behind a fold, with a button that restores it if it is retired. */
export function versionFold(title, { name, version, code, retired }) {
  async function restore() {
    await post(path`api/functions/${name}/restore`, { version });
    toast(`Restored ${name} at version ${version}.`);
    await refresh();
  }
  return fold(title, () => [codePanel(code, "python"), retired && button(`Restore version ${version}`, restore)]);
}

export async function showFunction(name) {
  const address = path`api/functions/${name}`;
  const found = await get(address);
  const code = h("div");
  const showCode = () => fill(code, codePanel(found.code, "python", `${name}.py`));

  function edit() {
    const rows = Math.min(found.source.split("\n").length + 3, 30);
    const editor = h(
      "textarea.editor",
      { name: "code", rows, spellcheck: "false", autocapitalize: "off" },
      found.source,
    );
    async function save(body) {
      toast(`Saved as version ${(await request(address, { method: "PUT", body })).version}.`);
      await refresh();
    }
    const hint = "The “# example:” lines are its examples. It is checked before it is stored.";
    fill(code, form(field("Source", editor, hint), "Save", save, button("Discard", showCode)));
    editor.focus();
  }

  async function promote() {
    const { role } = await post(`${address}/promote`, { version: found.version });
    toast(`${name} now serves everyone up to the ${role} role.`);
    await refresh();
  }

  async function forget() {
    await remove(address, { version: found.version });
    toast(`Forgot ${name}.`);
    go("#/functions");
  }

  showCode();
  const history = found.may_change ? await get(`${address}/history`) : found.versions;
  const older = history
    .filter((each) => each.version !== found.version)
    .map((each) => versionFold(`Version ${each.version}: ${each.successes} ok, ${each.failures} failed`, each));
  return [
    heading(
      name,
      found.description,
      found.may_promote && button("Promote", promote, "primary"),
      found.may_change && [button("Edit", edit), dangerButton("Forget", `Forget ${name} and its examples?`, forget)],
    ),
    facts({
      Effect: badge(found.effect),
      Version: found.version,
      From: found.ready_made ? "a cartridge" : `${found.owner} (${found.role})`,
      Record: `${found.successes} ok, ${found.failures} failed`,
      Takes: found.mean_ms != null && duration(found.mean_ms),
      Calls: [...found.tools, ...found.calls].join(", "),
      Workspace: found.workspace,
    }),
    found.last_error && h("p.fault", `Last error: ${found.last_error}`),
    section("Code", code, older),
    section("Examples", examplesView(found.examples)),
    section("Record", table(found.executions, EXECUTIONS, "It has not run yet.")),
  ];
}
