// One function: its code, versions, callers, examples and record, and the controls that change it.
import { get, path, post, remove, request } from "../api.js";
import { badge, button, dangerButton, empty, facts, field, form, heading, link, section, when } from "../components.js";
import { fill, fold, h, refill } from "../dom.js";
import { argumentList, count, duration } from "../format.js";
import { codePanel } from "../markdown.js";
import { confirmDiscard, go, guardEdits, refresh } from "../router.js";
import { functionLink } from "../run-view.js";
import { table } from "../tables.js";
import { toast } from "../toasts.js";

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

/** Returns an action that makes a change, says what it did and redraws the screen. It asks first if an edit is open. */
const changing = (change) => async () => {
  if (!confirmDiscard()) return;
  toast(await change());
  guardEdits(null);
  await refresh();
};

function examplesView(examples) {
  if (!examples.length) return empty("It has no examples, so only its hints or a model choose it.");
  const list = (some) =>
    h(
      "ul.examples",
      some.map((each) => h("li", each.request, h("small", argumentList(each.arguments)))),
    );
  const rest = examples.slice(FIRST_EXAMPLES);
  return [list(examples.slice(0, FIRST_EXAMPLES)), rest.length > 0 && fold(`${rest.length} more`, () => list(rest))];
}

const versionTitle = ({ version, owner, created_at, successes, failures }) =>
  h("span", `Version ${version}, by ${owner}, `, when(created_at), `: ${successes} ok, ${failures} failed`);

/** Returns a fold with a version's diff or code, and a Restore button if the version is out of use. */
function versionFold(title, { name, version, code, diff, retired }) {
  const restore = changing(async () => {
    await post(path`api/functions/${name}/restore`, { version });
    return `Restored ${name} at version ${version}.`;
  });
  return fold(title, () => [
    diff ? codePanel(diff, "diff", "from the current version to this one") : codePanel(code, "python"),
    retired && h("div.actions", button(`Restore version ${version}`, restore)),
  ]);
}

/** Returns a fold with each version of a forgotten function, since the newest may not be the one that was in use. */
export function forgottenFold({ name, owner }) {
  return fold(`${name}, from ${owner}`, () => {
    const element = h("div", { "aria-busy": "true" });
    get(path`api/functions/${name}/history`)
      .then((history) => {
        const folds = history.filter((each) => each.retired).map((each) => versionFold(versionTitle(each), each));
        if (folds.length === 1) folds[0].open = true;
        fill(element, folds);
      })
      .catch((error) => fill(element, h("p.fault", error.message)))
      .finally(() => (element.ariaBusy = null));
    return element;
  });
}

function callersView({ name, used_by: callers }) {
  const outdated = callers.filter((each) => each.outdated && each.may_change);
  const update = changing(async () => {
    const { updated, failed } = await post(path`api/functions/${name}/update-callers`);
    const faults = Object.values(failed).join(" ");
    if (!updated.length) throw new Error(faults || "Every caller is up to date.");
    return `Updated ${updated.join(", ")}. ${faults}`;
  });
  const item = (each) =>
    h("li", functionLink(each.name), each.outdated && h("span.warn", ` still calls version ${each.calls_version}`));
  return [
    h("ul.entries", callers.map(item)),
    outdated.length > 0 && h("div.actions", button(`Update ${count(outdated.length, "caller")}`, update, "primary")),
  ];
}

/** Returns the code panel, and a function that turns it into an editor. */
function codeView(found, address, signal) {
  const element = h("div.stack");
  const showCode = () => refill(element, codePanel(found.code, "python", `${found.name}.py`));

  function edit() {
    if (element.querySelector("textarea")) return element.querySelector("textarea").focus();
    const rows = Math.min(found.source.split("\n").length + 3, 30);
    const editor = h("textarea.editor", { name: "code", rows, spellcheck: "false", autocapitalize: "off" }, found.source);
    const theirs = h("div");
    guardEdits(() => !signal.aborted && editor.isConnected && editor.value !== editor.defaultValue);

    async function save(body) {
      const saved = await request(address, { method: "PUT", body }).catch(async (error) => {
        if (error.status === 409) fill(theirs, codePanel((await get(address)).source, "python", "what is stored now"));
        throw error;
      });
      const behind = saved.used_by.filter((each) => each.outdated).length;
      toast(`Saved as version ${saved.version}.${behind ? " Its callers still use an earlier one: see Used by." : ""}`);
      guardEdits(null);
      await refresh();
    }

    const hint = "The “# example:” lines are its examples. It is checked before it is stored.";
    const discard = button("Discard", () => confirmDiscard() && showCode());
    fill(element, form(field("Source", editor, hint), "Save", save, discard), theirs);
    editor.focus();
  }

  showCode();
  return { element, edit };
}

function controls(found, address, edit) {
  const { name, version } = found;
  const promote = changing(async () => {
    const { role } = await post(`${address}/promote`, { version });
    return `${name} now serves everyone up to the ${role} role.`;
  });
  const allow = changing(async () => {
    await post(`${address}/allow`, { version });
    return `Version ${version} of ${name} now runs without asking first.`;
  });
  const disallow = changing(async () => {
    await remove(`${address}/allow`);
    return `${name} asks first again.`;
  });
  async function forget() {
    await remove(address, { version });
    toast(`Forgot ${name}. It can be restored under Forgotten.`);
    guardEdits(null);
    go("#/functions");
  }
  const allowQuestion = `Let version ${version} of ${name} make changes without asking first?`;
  return [
    found.may_promote && button("Promote", promote, "primary"),
    found.may_change && [
      button("Edit", edit),
      found.allowed_by
        ? button("Ask first again", disallow)
        : found.effect !== "read" && button("Allow without asking", () => confirm(allowQuestion) && allow()),
      dangerButton("Forget", `Forget ${name} and its examples?`, forget),
    ],
  ];
}

export async function showFunction(signal, name) {
  const address = path`api/functions/${name}`;
  const found = await get(address);
  const code = codeView(found, address, signal);
  const history = found.may_change ? await get(`${address}/history`) : found.versions;
  const others = history
    .filter((each) => each.version !== found.version)
    .map((each) => versionFold(versionTitle(each), each));
  return [
    heading(name, found.description, controls(found, address, code.edit)),
    facts({
      Effect: badge(found.effect),
      "Asks first": found.effect !== "read" && (found.allowed_by ? "no" : "yes"),
      Version: found.version,
      Owner: found.ready_made ? `the ${found.owner.split(":")[1]} cartridge` : `${found.owner} (${found.role})`,
      Record: `${found.successes} ok, ${found.failures} failed`,
      Takes: found.mean_ms != null && duration(found.mean_ms),
      Calls: [...found.tools, ...found.calls].join(", "),
      Workspace: found.workspace,
    }),
    found.last_error && h("p.fault", `Last error: ${found.last_error}`),
    found.used_by.length > 0 && section("Used by", callersView(found)),
    section("Code", code.element),
    others.length > 0 && section("Other versions", h("div", others)),
    section("Examples", examplesView(found.examples)),
    section("Record", table(found.executions, EXECUTIONS, "It has not run yet.")),
  ];
}
