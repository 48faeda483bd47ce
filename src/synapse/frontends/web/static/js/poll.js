// Asks the server every few seconds how the machine is and which runs wait for approval.
import { get } from "./api.js";

const EVERY_MS = 5000;

/** `vitals`, `waiting` and `online`, as last heard. The window gets a "pulse" event for each reply. */
export const pulse = { waiting: [], online: true };

export async function beat() {
  try {
    Object.assign(pulse, await get("terminal/pulse"), { online: true });
  } catch {
    pulse.online = false;
  }
  dispatchEvent(new Event("pulse"));
}

export async function startPulse() {
  document.addEventListener("visibilitychange", () => document.hidden || beat());
  for (;;) {
    if (!document.hidden) await beat();
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  }
}
