// Starts the terminal.
import "./switches.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { frame } from "./frame.js";
import { startIdleVoice } from "./idle.js";
import { loginScreen } from "./login.js";
import { startPulse } from "./pulse.js";
import { startRouter } from "./router.js";
import { acceptDrops } from "./uplink.js";
import { viewer } from "./viewer.js";

const tube = document.getElementById("tube");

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
  } else fill(tube, loginScreen());
} catch (error) {
  fill(tube, h("main.login", h("h1", "No signal"), h("p.fault", error.message)));
}
