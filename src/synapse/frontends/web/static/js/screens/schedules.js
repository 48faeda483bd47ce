// Schedules: what each last said, whether anyone will be told, and the webhooks.
import { get, path, post, remove, request } from "../api.js";
import { button, dangerButton, empty, facts, field, form, heading, inlineForm, link, section, select, when } from "../components.js";
import { fold, h } from "../dom.js";
import { forPage } from "../error-messages.js";
import { LiveList } from "../live-list.js";
import { codePanel, markdown } from "../markdown.js";
import { statusBadge } from "../schedule-status.js";
import { toast } from "../toasts.js";
import { has } from "../user.js";

const KINDS = { "": "tell from the request", check: "check: tell me of changes", report: "report: send each answer" };

/** What a schedule's status means, in a sentence. */
function meaning({ status, kind, watches, checked_at, state, error }) {
  if (status === "alerting") return watches ? "It changed at the last run." : "The condition holds.";
  if (status === "ok" && kind === "report") return "The last run answered.";
  if (status === "ok") return watches ? "No change at the last run." : "The condition does not hold.";
  if (state === "answered") return "Its answer says neither yes nor no.";
  if (error) return "The last run gave no answer.";
  return checked_at ? "It is not running on time." : "It has not run yet.";
}

async function sendTest(address) {
  const { error } = await post(address);
  toast(error ?? "The test message arrived.", error ? "bad" : "good");
}

function webhookForm(label, address, done) {
  const input = h("input", { name: "url", type: "url", required: true, placeholder: "https://…", autocomplete: "off" });
  const element = inlineForm(field(label, input), "Set webhook", async ({ url }) => {
    await request(address, { method: "PUT", body: { url } });
    element.reset();
    toast("The webhook is set.", "good");
    await done();
  });
  return element;
}

function details(schedule, reload) {
  const { id, paused, problems, answer, error } = schedule;
  const address = path`api/schedules/${id}`;
  const silent = problems.some(({ code }) => code === "no_webhook");
  const act = (options, suffix = "") => () => request(address + suffix, options).then(reload);
  const ran = schedule.checked_at && when(schedule.checked_at);
  return h(
    "div.stack.schedule",
    h("header", h("h2", schedule.request), paused && statusBadge("paused"), statusBadge(schedule.status)),
    h("p", meaning(schedule)),
    error && h("p.fault", forPage(error)),
    problems.map(({ code, text }) => h("p.warn", text, code === "approval" && [" ", link("#/approvals", "Decide")])),
    answer && [error && h("p.label", "Last answer, ", when(schedule.answered_at)), markdown(answer, h("div.prose.schedule-answer", { tabindex: 0 }))],
    schedule.difference &&
      fold(["Last change, ", when(schedule.changed_at)], () => codePanel(schedule.difference, "diff")),
    facts({
      Owner: schedule.caller,
      Host: schedule.host,
      Cron: `${schedule.cron} (${schedule.timezone})`,
      "Last run": schedule.last_run_id ? link(path`#/runs/${schedule.last_run_id}`, ran || "under way") : ran,
      Next: !paused && when(schedule.next_at),
      Tells: silent ? "nobody" : schedule.webhook ? "its own webhook" : "the default webhook",
    }),
    h(
      "div.actions",
      button(paused ? "Resume" : "Pause", act({ method: "PATCH", body: { paused: !paused } })),
      has("moderator") && !silent && button("Send a test", () => sendTest(`${address}/test`).then(reload)),
      has("admin") && schedule.webhook && button("Use the default webhook", act({ method: "PUT", body: { url: null } }, "/webhook")),
      dangerButton("Remove", `Remove “${schedule.request}”?`, () => remove(address).then(reload)),
    ),
  );
}

/** A card whose details follow the schedule, while an address that is being typed stays as it is. */
function card(schedule, reload) {
  const list = new LiveList(h("div"), (each) => details(each, reload));
  const update = (now) => list.show([now]);
  update(schedule);
  const ownWebhook = () => webhookForm("Its address", path`api/schedules/${schedule.id}/webhook`, reload);
  const element = h("article.card.stack", list.element, has("admin") && fold("Its own webhook", ownWebhook));
  return Object.assign(element, { update });
}

function adding(reload) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const example = "tell me when the listening ports change";
  const fields = [
    field("Request", h("input", { name: "request", required: true, placeholder: example }), "It is run once, now."),
    h(
      "div.row",
      field("Cron", h("input", { name: "cron", required: true, value: "*/15 * * * *" }), "minute hour day month weekday"),
      field("Time zone", h("input", { name: "timezone", value: zone })),
      field("Kind", select("kind", KINDS)),
    ),
  ];
  const element = form(fields, "Add schedule", async ({ kind, timezone, ...rest }) => {
    const added = await post("api/schedules", { ...rest, kind: kind || null, timezone: timezone.trim() || null });
    toast(`Added. ${meaning(added)}`, added.status === "ok" ? "good" : "warn");
    element.reset();
    await reload();
  });
  return section("New schedule", element);
}

function defaultWebhook({ source, host, error }, reload) {
  const forget = () => request("api/webhook", { method: "PUT", body: { url: null } }).then(reload);
  const origin = source === "setting" ? ", as the server's SYNAPSE_WEBHOOK_URL says" : "";
  return h(
    "div.stack",
    source ? h("p", `Messages go to ${host}${origin}.`) : h("p.dim", "None is set. Slack, Discord or any JSON endpoint will do."),
    error && h("p.warn", `The last message did not arrive: the webhook ${error}.`),
    source !== "setting" && webhookForm(source ? "New address" : "Address", "api/webhook", reload),
    h(
      "div.actions",
      source && button("Test the webhook", () => sendTest("api/webhook/test").then(reload)),
      source === "stored" && dangerButton("Remove webhook", "Remove the default webhook?", forget),
    ),
  );
}

export async function show(signal) {
  const cards = new LiveList(h("div.stack"), (each) => card(each, reload));
  const webhook = new LiveList(h("div"), (each) => defaultWebhook(each, reload));
  const nothing = empty("Nothing is scheduled.");
  let asked = 0;
  async function reload() {
    const turn = ++asked;
    const [schedules, target] = await Promise.all([get("api/schedules"), has("admin") && get("api/webhook")]);
    if (turn !== asked) return;
    cards.show(schedules);
    nothing.hidden = schedules.length > 0;
    if (target) webhook.show([{ ...target, id: "default" }]);
  }
  await reload();
  // A failure shows as NO SIGNAL in the header.
  addEventListener("pulse", () => reload().catch(() => {}), { signal });
  return [
    heading("Schedules", "Requests that are asked again and again. Once learned, they cost no model call."),
    nothing,
    cards.element,
    has("moderator") && adding(reload),
    has("admin") && section("Default webhook", webhook.element),
  ];
}
