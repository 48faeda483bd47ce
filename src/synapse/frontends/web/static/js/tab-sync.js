// Keeps this browser's tabs in step. Other browsers catch up at their next poll.
import { beat } from "./poll.js";

const channel = new BroadcastChannel("synapse");
channel.onmessage = () => beat();

/** Makes every tab, this one included, poll the server now. */
export function notifyTabs() {
  channel.postMessage(null);
  return beat();
}
