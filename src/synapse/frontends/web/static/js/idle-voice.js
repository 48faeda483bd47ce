// The idle voice. It speaks in the footer, only when the terminal is left alone, and sends nothing anywhere.
import { fill, h } from "./dom.js";
import { remarks } from "./idle-lines.js";
import { pulse } from "./poll.js";
import { isOn } from "./preferences.js";

const FIRST_AFTER_MS = 45_000;
const THEN_EVERY_MS = 60_000;

function occupied() {
  const draft = document.activeElement.matches("textarea, input:not([type=checkbox], [type=radio])");
  return (draft && document.activeElement.value) || document.querySelector("#prompt:not(:placeholder-shown), .running");
}

export function startIdleVoice(element) {
  const lines = remarks();
  let timer;

  function speak() {
    timer = setTimeout(speak, THEN_EVERY_MS);
    if (!isOn("voice") || document.hidden || !pulse.online || !pulse.vitals || occupied()) return fill(element);
    const [speaker, text] = lines(pulse.vitals);
    fill(element, h("b", speaker), h("span", text));
  }

  function hush() {
    clearTimeout(timer);
    timer = setTimeout(speak, FIRST_AFTER_MS);
    fill(element);
  }

  // Not pointerdown: on a phone the footer shrinks, which would move the target from under the finger.
  for (const type of ["keydown", "input", "click", "wheel", "touchmove", "switched"]) {
    addEventListener(type, hush, { capture: true, passive: true });
  }
  hush();
}
