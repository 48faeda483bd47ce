// The login screen.
import { post } from "./api.js";
import { h } from "./dom.js";
import { field, form } from "./parts.js";
import { own, remember } from "./viewer.js";

export const wordmark = () => h("img.wordmark", { src: "static/wordmark.svg", alt: "Synapse" });

export function loginScreen() {
  const token = h("input", {
    name: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
    autofocus: true,
  });
  const hint = ["Use SYNAPSE_TOKEN, or make one on the server with ", h("code", "synapse token create"), "."];
  async function logIn(values) {
    await post("login", values);
    location.reload();
  }
  return h(
    "main.login",
    h("h1", wordmark()),
    h("p.dim", "Terminal locked. Identify yourself."),
    form(field("Token", token, hint), "Log in", logIn),
  );
}

export async function logOut() {
  await post("logout");
  for (const key of ["history", "draft", "session"]) remember(own(key), null);
  location.replace("./");
}
