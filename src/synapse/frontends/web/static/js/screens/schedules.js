// Schedules.
import { get, path, post, remove, request } from "../api.js";
import { h } from "../dom.js";
import { badge, button, dangerButton, field, form, heading, link, section, select, when } from "../parts.js";
import { liveTable } from "../tables.js";
import { has } from "../viewer.js";

const KINDS = { "": "tell from the request", check: "check: tell me of changes", report: "report: send each answer" };

function adding(reload) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const fields = [
    field("Request", h("input", { name: "request", required: true, placeholder: "tell me if the disk is over 90%" })),
    h(
      "div.row",
      field(
        "Cron",
        h("input", { name: "cron", required: true, value: "*/15 * * * *" }),
        "minute hour day month weekday",
      ),
      field("Time zone", h("input", { name: "timezone", value: zone })),
      field("Kind", select("kind", KINDS)),
    ),
  ];
  const element = form(fields, "Add schedule", async ({ kind, timezone, ...rest }) => {
    await post("api/schedules", { ...rest, kind: kind || null, timezone: timezone.trim() || null });
    element.reset();
    await reload();
  });
  return section("New schedule", element);
}

export async function show(signal) {
  const reload = () => schedules.apply();
  function controls({ id, paused, request: text }) {
    const address = path`api/schedules/${id}`;
    const pause = () => request(address, { method: "PATCH", body: { paused: !paused } }).then(reload);
    const forget = () => remove(address).then(reload);
    return h(
      "div.actions",
      button(paused ? "Resume" : "Pause", pause),
      dangerButton("Remove", `Remove “${text}”?`, forget),
    );
  }
  const columns = {
    Request: (each) => [h("strong", each.request), h("small", `${each.cron} · ${each.timezone} · ${each.kind}`)],
    Last: ({ last_run_id, state }) => last_run_id && link(path`#/runs/${last_run_id}`, badge(state ?? "running")),
    Next: ({ paused, next_at }) => (paused ? badge("paused") : when(next_at)),
    Change: controls,
  };
  const schedules = await liveTable(() => get("api/schedules"), columns, "Nothing is scheduled.", signal);
  return [
    heading("Schedules", "Requests that are asked again and again. Once learned, they cost no model call."),
    schedules.element,
    has("moderator") && adding(reload),
  ];
}
