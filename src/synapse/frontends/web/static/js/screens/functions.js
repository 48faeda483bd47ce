// The functions: what reuse has saved, how they rank for a request, and the list of them.
import { get } from "../api.js";
import { chart } from "../chart.js";
import { fill, fold, h } from "../dom.js";
import { count, dollars, duration, number, percent } from "../format.js";
import { badge, empty, facts, field, heading, inlineForm, meter, section, when } from "../parts.js";
import { functionLink } from "../run.js";
import { table } from "../tables.js";
import { showFunction, versionFold } from "./function.js";

const date = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

const COLUMNS = {
  Function: ({ name, description }) => [functionLink(name), h("small", description.split("\n")[0])],
  Effect: ({ effect }) => badge(effect),
  Record: ({ successes, failures }) => [`${successes} ok`, failures > 0 && h("span.bad", `, ${failures} failed`)],
  Takes: ({ mean_ms }) => mean_ms != null && duration(mean_ms),
  Used: ({ last_run_at }) => last_run_at && when(last_run_at),
};

function savings(stats) {
  const daily = (name, value) => ({ name, points: stats.days.map((day) => [Date.parse(day.date), value(day)]) });
  const label = (at) => date.format(at);
  const answers = [daily("reused", (day) => day.reused), daily("by the model", (day) => day.requests - day.reused)];
  // A local model has no price, so its savings are counted in calls.
  const priced = stats.cost_usd > 0 || stats.cost_saved_usd > 0;
  const [saved, spent] = priced ? ["cost_saved_usd", "cost_usd"] : ["model_calls_saved", "model_calls"];
  const running =
    (key, sum = 0) =>
    (day) =>
      (sum += day[key]);
  const totals = [daily("saved", running(saved)), daily("spent", running(spent))];
  const tiles = {
    Reused: percent(stats.reuse_rate),
    "Calls saved": number(stats.model_calls_saved),
    "Cost saved": dollars(stats.cost_saved_usd),
    "Time saved": stats.seconds_saved ? duration(stats.seconds_saved * 1000) : "0 s",
  };
  const format = (value) => (priced ? "$" : "") + number(value);
  return [
    facts(tiles, "tiles"),
    stats.requests > 0 &&
      h(
        "div.columns",
        chart({ title: "Answers a day", series: answers, label, bars: true, whole: true }),
        chart({ title: `${priced ? "Cost" : "Model calls"}, running total`, series: totals, label, format }),
      ),
  ];
}

function reasons({ ranker, features, contributions }) {
  const parts = Object.entries(contributions).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const largest = Math.abs(parts[0]?.[1]) || 1;
  const row = ([name, share]) =>
    h(
      share < 0 ? "tr.warn" : "tr",
      h("td", name.replaceAll("_", " ")),
      h("td", features[name]?.toFixed(2)),
      h("td", meter(Math.abs(share) / largest), ` ${share < 0 ? "" : "+"}${share.toFixed(3)}`),
    );
  const titles = ["Feature", "Value", "Adds"].map((title) => h("th", { scope: "col" }, title));
  return h(
    "table.reasons",
    h("caption", `By the ${ranker} ranker`),
    h("thead", h("tr", titles)),
    h("tbody", parts.map(row)),
  );
}

function ranking() {
  const found = h("div", { "aria-live": "polite" });
  const input = h("input", { name: "query", type: "search", required: true, placeholder: "is /var nearly full?" });
  const entry = (ranked) =>
    h(
      "li",
      h("p.title", functionLink(ranked.name), h("span.dim", ranked.description.split("\n")[0])),
      fold(`Why it scored ${ranked.score.toFixed(3)}`, () => reasons(ranked)),
    );
  async function search({ query }) {
    const ranked = await get("api/functions/_search", { query });
    fill(found, ranked.length ? h("ol.ranking", ranked.map(entry)) : empty("No function fits that."));
  }
  return section("Ranking", inlineForm(field("Which functions fit this request?", input), "Rank", search), found);
}

export async function show(_, name) {
  if (name) return showFunction(name);
  const [stats, all, forgotten] = await Promise.all(
    ["api/functions/_stats", "api/functions", "api/functions/_forgotten"].map((address) => get(address)),
  );
  const [learned, ready] = [false, true].map((shipped) => all.filter(({ ready_made }) => ready_made === shipped));
  return [
    heading(
      "Functions",
      `${count(stats.requests, "answer")} in ${stats.days.length} days, ${stats.reused} of them with no model call.`,
    ),
    savings(stats),
    section("Learned", table(learned, COLUMNS, "Nothing is learned yet. Ask something in the chat.")),
    ranking(),
    ready.length > 0 && section("Ready-made", table(ready, COLUMNS)),
    forgotten.length > 0 &&
      section("Forgotten", forgotten.map((each) => versionFold(`${each.name}, from ${each.owner}`, each))),
  ];
}
