// One pin on the board: its figure, chart and answer, its age or failure, and its controls.
import { get, path, post, remove, request } from "./api.js";
import { button, dangerButton, field, form, link, select, when } from "./components.js";
import { fill, fold, h, newId } from "./dom.js";
import { forPage } from "./error-messages.js";
import { argumentList, duration } from "./format.js";
import { markdown } from "./markdown.js";
import { pinChart, scaleOf, trend, valueParts, valueText } from "./pin-chart.js";
import { statusBadge } from "./schedule-status.js";
import { announce, toast } from "./toasts.js";
import { has } from "./user.js";

const INTERVALS = { 10: "10 s", 60: "minute", 300: "5 min", 900: "15 min", 3600: "hour", 86400: "day" };
const FIGURE_IS_GONE = "This answer lacks the charted figure. If it has been reworded, choose the figure again in Options.";
const intervalName = (every) => INTERVALS[every] ?? duration(every * 1000);
const stateOf = ({ error, overdue, offline, answer }) =>
  error ? "failed" : overdue || offline ? "stale" : answer == null ? "waiting" : "live";

/** A round limit above the present value, in the unit that the value is shown in. */
function suggestedLimit({ value, unit }) {
  if (unit === "%" && value < 90) return 90;
  const doubled = (2 * Math.abs(value)) / scaleOf(value, unit)[1];
  return unit === "%" && value < 100 ? Math.min(Math.ceil(value) + 2, 99.9) : Number(doubled.toPrecision(2));
}

function alertForm(pin, reload) {
  const { figure } = pin;
  const [unit, size] = figure ? scaleOf(figure.value, figure.unit) : [];
  const choices = {
    ...(pin.has_verdict && { any: "on a yes" }),
    ...(figure && { above: "above", below: "below" }),
    ...(!pin.has_verdict && { any: "on a change" }),
  };
  const rule = select("rule", choices);
  rule.ariaLabel = "When to alert";
  const limit = figure && h("input", { name: "limit", type: "number", step: "any", value: suggestedLimit(figure) });
  if (limit) limit.ariaLabel = unit ? `Limit in ${unit}` : "Limit";
  const amount = h("span.pin-limit", limit, unit);
  function showLimit() {
    amount.hidden = rule.value === "any";
    if (limit) limit.required = !amount.hidden;
  }
  rule.addEventListener("change", showLimit);
  showLimit();
  const element = form([rule, amount], "Alert me", async (values) => {
    const body = values.rule === "any" ? {} : { [values.rule]: Number(values.limit) * size };
    const added = await post(path`api/pins/${pin.id}/check`, body);
    const problem = added.problems[0]?.text;
    toast(`Scheduled every 5 minutes: ${added.request}. ${problem ?? ""}`, problem ? "warn" : "good");
    await reload();
  });
  element.classList.add("pin-alert");
  element.querySelector("button").className = "plain";
  return element;
}

function checkLine({ status, paused, problems, request: text }) {
  const silent = problems.some(({ code }) => code === "no_webhook" || code === "delivery");
  const rule = text.slice(text.lastIndexOf("”") + 2);
  return h(
    "p.pin-check",
    statusBadge(paused ? "paused" : status),
    link("#/schedules", `Alerts when it ${rule}`),
    silent && h("span.warn", "Nobody is told"),
  );
}

function options(pin, change, move, reload) {
  const figures = Object.fromEntries(pin.figures.map(({ key, label, value, unit }) => [`_${key}`, `${label} (${valueText(value, unit)})`]));
  const figure = select("figure", { ...(pin.figure_is_gone && { gone: "as before" }), ...figures, _: "no chart" });
  const every = select("every", { ...INTERVALS, [pin.every]: intervalName(pin.every) });
  const charted = pin.figure_is_gone ? "gone" : `_${pin.figure?.key ?? ""}`;
  [figure.value, every.value] = [charted, pin.every];
  const fields = [
    field("Title", h("input", { name: "title", value: pin.title, maxlength: 200 })),
    h("div.row", field("Refresh every", every), (pin.figures.length > 0 || pin.figure_is_gone) && field("Chart", figure)),
  ];
  const save = (values) =>
    change({
      title: values.title,
      every: Number(values.every),
      figure: values.figure === charted ? null : values.figure?.slice(1),
    });
  const unpin = () => remove(path`api/pins/${pin.id}`).then(reload);
  return [
    h("p.dim", link(path`#/functions/${pin.function}`, pin.function), argumentList(pin.arguments)),
    form(
      fields,
      "Save",
      save,
      button("Earlier", () => move(-1), "quiet"),
      button("Later", () => move(1), "quiet"),
      dangerButton("Unpin", `Unpin “${pin.title}” and drop its history?`, unpin),
    ),
  ];
}

/** A card with an `update(pin)` method. A pin also has its `position`, its `check`, and `offline`. */
export function pinCard(first, reload) {
  let pin;
  const address = path`api/pins/${first.id}`;
  const [title, lamp, figure, drift] = [h("h2", { id: newId() }), h("span.pin-lamp"), h("p.pin-figure"), h("span.dim")];
  const [plot, answer, fault] = [h("div.pin-chart"), h("div.prose.pin-answer", { tabindex: 0 }), h("p.fault")];
  const [age, alerting, settings] = [h("span.pin-age.dim"), h("div"), h("div.pin-options")];

  async function refresh() {
    const fresh = await post(`${address}/refresh`);
    announce(fresh.error ?? fresh.answer ?? "");
    await reload();
  }
  const patch = (body) => request(address, { method: "PATCH", body }).then(reload);
  async function change(body) {
    await patch(body);
    drawOptions().firstChild.focus();
  }
  const move = (by) => patch({ position: Math.max(0, pin.position + by) });
  const drawOptions = () => fill(settings, fold("Options", () => options(pin, change, move, reload))).firstChild;

  async function drawChart(asked) {
    if (asked.figure_is_gone) return fill(plot, h("p.dim", FIGURE_IS_GONE));
    const history = asked.figure ? await get(`${address}/history`).catch(() => null) : [];
    if (!history || pin.refreshes !== asked.refreshes || pin.figure?.key !== asked.figure?.key) return;
    const hadFocus = plot.contains(document.activeElement);
    fill(plot, asked.figure && pinChart(asked, history));
    fill(drift, trend(history, asked.figure?.unit));
    if (hadFocus) plot.querySelector(".plot")?.focus({ preventScroll: true });
  }

  function drawAlerting() {
    const hadFocus = alerting.contains(document.activeElement);
    fill(alerting, pin.check ? checkLine(pin.check) : has("moderator") && pin.answer != null && alertForm(pin, reload));
    if (hadFocus) alerting.querySelector("a, button")?.focus({ preventScroll: true });
  }

  function update(now) {
    const before = pin;
    const differs = (part) => !before || JSON.stringify(part(before)) !== JSON.stringify(part(now));
    pin = now;
    element.dataset.state = stateOf(pin);
    element.classList.toggle("alerting", pin.check?.status === "alerting");
    fill(title, pin.title);
    fill(lamp, stateOf(pin));
    const [digits, unit] = pin.figure ? valueParts(pin.figure.value, pin.figure.unit) : [];
    fill(figure, pin.figure && [h("span.pin-value", digits, unit && h("small", unit)), drift]);
    answer.hidden = pin.answer == null;
    if (pin.answer != null) markdown(pin.answer, answer);
    fill(fault, pin.error && ["The refresh ", when(pin.checked_at), ` failed. ${forPage(pin.error)}`]);
    if (!pin.error && (pin.overdue || pin.answer == null)) fill(fault, `Waiting for a worker on ${pin.host ?? "any host"}.`);
    const took = !pin.error && pin.elapsed_ms != null && ` · ${duration(pin.elapsed_ms)}`;
    const lead = pin.error ? "Last answer " : "Updated ";
    fill(age, pin.answered_at && [lead, when(pin.answered_at), took, " · "], `every ${intervalName(pin.every)}`);
    if (differs((each) => [each.refreshes, each.figure?.key, each.figure_is_gone])) drawChart(pin);
    if (differs((each) => [each.check, each.figure?.key, each.has_verdict, each.answer == null])) drawAlerting();
    if (!before || (differs((each) => each.figure_is_gone) && !settings.firstChild.open)) drawOptions();
  }

  const element = h(
    "article.pin.card",
    { "aria-labelledby": title.id },
    h("header", title, lamp),
    fault,
    figure,
    plot,
    answer,
    h("footer", h("div.pin-status", age, button("Refresh", refresh, "quiet")), alerting, settings),
  );
  update(first);
  return Object.assign(element, { update });
}
