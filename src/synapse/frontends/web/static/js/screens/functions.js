// The functions: what reuse has saved, how they rank for a request, and the list of them.
import { get, path } from "../api.js";
import { chart } from "../chart.js";
import { badge, empty, facts, field, heading, inlineForm, link, meter, section, when } from "../components.js";
import { fill, fold, h } from "../dom.js";
import { count, dollars, duration, number, percent } from "../format.js";
import { functionLink } from "../run-view.js";
import { table } from "../tables.js";
import { forgottenFold, showFunction } from "./function.js";

const date = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

const COLUMNS = {
  Function: ({ name, description }) => [functionLink(name), h("small", description.split("\n")[0])],
  Effect: ({ effect }) => badge(effect),
  Record: ({ successes, failures }) => [`${successes} ok`, failures > 0 && h("span.bad", `, ${failures} failed`)],
  Takes: ({ mean_ms }) => mean_ms != null && duration(mean_ms),
  Used: ({ last_run_at }) => last_run_at && when(last_run_at),
};

const CREDITS = {
  Function: (each) => [
    functionLink(each.function),
    h("small", each.taught_by ? link(path`#/runs/${each.taught_by}`, "the run that taught it") : "not taught by a run"),
  ],
  Reused: ({ reused }) => reused.toLocaleString("en"),
  "First cost": ({ calls_each, cost_each_usd }) => `${count(calls_each, "call")}, ${dollars(cost_each_usd)}`,
  Saved: ({ model_calls_saved, cost_saved_usd }) => `${count(model_calls_saved, "call")}, ${dollars(cost_saved_usd)}`,
};

function derivation(stats) {
  const spent = `${count(stats.model_calls, "model call")} cost ${dollars(stats.cost_usd)} in these days`;
  const outside = `. ${stats.background_calls} of them, for ${dollars(stats.background_cost_usd)}, wrote functions outside any run`;
  return fold("How this is counted", () => [
    h("p", `${spent}${stats.background_calls ? outside : ""}.`),
    h(
      "p.dim",
      "Each reused answer saves what the run that taught its function cost, less any model calls of its own. ",
      "Without such a run it saves one call of average cost. An answer that is marked wrong saves nothing.",
    ),
    table(stats.by_function, CREDITS, "Nothing has been reused yet."),
  ]);
}

function savings(stats) {
  const daily = (name, value) => ({ name, points: stats.days.map((day) => [Date.parse(day.date), value(day)]) });
  const label = (at) => date.format(at);
  const answers = [daily("reused", (day) => day.reused), daily("not reused", (day) => day.requests - day.reused)];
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
    "Calls saved": stats.model_calls_saved.toLocaleString("en"),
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
    stats.requests > 0 && derivation(stats),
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

export async function show(signal, name) {
  if (name) return showFunction(signal, name);
  const [stats, all, forgotten] = await Promise.all(
    ["api/functions/_savings", "api/functions", "api/functions/_forgotten"].map((address) => get(address)),
  );
  const [learned, ready] = [false, true].map((shipped) => all.filter(({ ready_made }) => ready_made === shipped));
  return [
    heading(
      "Functions",
      `${count(stats.requests, "answer")} in ${stats.days.length} days, ${stats.reused.toLocaleString("en")} of them from a function.`,
    ),
    savings(stats),
    section("Learned", table(learned, COLUMNS, "Nothing is learned yet. Ask something in the chat.")),
    ranking(),
    ready.length > 0 && section("Ready-made", table(ready, COLUMNS)),
    forgotten.length > 0 && section("Forgotten", forgotten.map(forgottenFold)),
  ];
}
