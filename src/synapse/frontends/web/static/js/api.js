// Talks to the server. Addresses are relative, so the page also works under a proxy's prefix.
import { forPage } from "./error-messages.js";

/** `status` is 0 if no reply came. */
export class ApiError extends Error {
  constructor(message, status) {
    super(forPage(message));
    this.status = status;
    this.isTransient = [0, 429, 502, 503, 504].includes(status);
  }
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new ApiError("The server cannot be reached.", 0);
}

/** A template tag that keeps each value within its part of the path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

async function send(address, { method, query = {}, body, headers = {}, signal }) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  if (given.length) address += `?${new URLSearchParams(given)}`;
  if (body !== undefined && !(body instanceof FormData)) {
    headers = { ...headers, "Content-Type": "application/json" };
    body = JSON.stringify(body);
  }
  method ??= body === undefined ? "GET" : "POST";
  const reply = await fetch(address, { method, body, headers, signal }).catch(unreachable);
  if (reply.ok) return reply;
  if (reply.status === 401) dispatchEvent(new Event("loggedout"));
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(problem.error ?? `The server answered ${reply.status}.`, reply.status);
}

export async function request(address, options = {}) {
  const reply = await send(address, options);
  return reply.status === 204 ? null : reply.json().catch(unreachable);
}

export const get = (address, query) => request(address, { query });
export const post = (address, body = {}) => request(address, { body });
export const remove = (address, query) => request(address, { method: "DELETE", query });

/** The keys of requests that may have reached the server but got no reply, by address and body. */
const unanswered = new Map();

function newKey() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
}

/**
 * The data of each server-sent event. `EventSource` cannot POST. A request that is sent again before its first
 * event came has the same idempotency key, so the server runs it once.
 */
export async function* events(address, options = {}) {
  const headers = { Accept: "text/event-stream" };
  const sent = options.body && JSON.stringify([address, options.body]);
  if (sent) {
    if (!unanswered.has(sent)) unanswered.set(sent, newKey());
    headers["Idempotency-Key"] = unanswered.get(sent);
  }
  const reply = await send(address, { ...options, headers });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      unanswered.delete(sent);
      yield JSON.parse(line.slice(6));
    }
  }
}
