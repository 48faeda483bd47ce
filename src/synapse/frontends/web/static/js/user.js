// Who is at the terminal, and what this browser remembers for them.

/** `caller`, `host` and `version`, once logged in. */
export const viewer = {};

const ROLES = ["requester", "moderator", "admin"];
export const has = (role) => ROLES.indexOf(viewer.caller.role) >= ROLES.indexOf(role);

// Storage throws where it is blocked or full, and the terminal works without it.
export function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(`synapse.${key}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(key, value) {
  try {
    if (value == null) localStorage.removeItem(`synapse.${key}`);
    else localStorage.setItem(`synapse.${key}`, JSON.stringify(value));
  } catch {}
}

/** Removes all that this browser remembers for the caller. */
export function forgetOwn() {
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(`synapse.${own("")}`)) localStorage.removeItem(key);
  } catch {}
}

/** The key of something that another login on this browser must not see. */
export const own = (key) => `${viewer.caller.id}.${key}`;
