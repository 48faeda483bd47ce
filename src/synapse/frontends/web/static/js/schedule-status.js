// A schedule's status, as a badge.
import { h } from "./dom.js";

const TONES = { ok: "good", alerting: "bad", unknown: "warn", paused: "plain" };

export const statusBadge = (status) => h(`span.badge.${TONES[status]}`, status);
