// The login screen.
import { post } from "./api.js";
import { field, form } from "./components.js";
import { h } from "./dom.js";
import { forgetOwn } from "./user.js";

export const wordmark = () => h("img.wordmark", { src: "static/wordmark.svg", alt: "Synapse" });

/** Returns why a login link was refused, if this page was opened by one, and takes that out of the address. */
export function takeRefusal() {
  if (new URLSearchParams(location.search).get("login") !== "refused") return "";
  history.replaceState(null, "", location.pathname + location.hash);
  return "The token in that link is wrong, revoked or has expired.";
}

export function loginScreen(refusal) {
  const token = h("input", {
    name: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
    autofocus: true,
  });
  const hint = "The server printed a login link when it first started. Its admin can give you a token of your own.";
  async function logIn(values) {
    await post("login", values);
    location.reload();
  }
  return h(
    "main.login",
    h("h1", wordmark()),
    h("p.dim", "Terminal locked. Identify yourself."),
    refusal && h("p.fault", { role: "alert" }, refusal),
    form(field("Token", token, hint), "Log in", logIn),
  );
}

export async function logOut() {
  await post("logout");
  forgetOwn();
  location.replace("./");
}
