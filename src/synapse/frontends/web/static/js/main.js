// Starts the terminal.
import "./preferences.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { startIdleVoice } from "./idle-voice.js";
import { frame } from "./layout.js";
import { loginScreen, takeRefusal } from "./login.js";
import { startPulse } from "./poll.js";
import { startRouter } from "./router.js";
import { toast } from "./toasts.js";
import { acceptDrops } from "./upload.js";
import { viewer } from "./user.js";

const RETRY_MS = 2000;

const tube = document.getElementById("tube");

const refusal = takeRefusal();

try {
  Object.assign(viewer, await get("terminal/greeting"));
  if (viewer.caller) {
    const { parts, main, voice } = frame();
    fill(tube, parts);
    addEventListener("loggedout", () => location.reload(), { once: true });
    startRouter(main);
    startPulse();
    startIdleVoice(voice);
    acceptDrops(tube);
    if (refusal) toast(`${refusal} You are still logged in as before.`, "bad");
  } else fill(tube, loginScreen(refusal));
} catch (error) {
  fill(tube, h("main.login", h("h1", "No signal"), h("p.fault", error.message), h("p.dim", "Trying again.")));
  const retry = () => get("terminal/greeting").then(() => location.reload(), () => setTimeout(retry, RETRY_MS));
  setTimeout(retry, RETRY_MS);
}
