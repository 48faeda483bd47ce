// What the idle voice says. Each line quotes a real reading, and is offered only while it is true.
import { count, duration, gigabytes } from "./format.js";

function read(vitals) {
  return {
    ...vitals,
    CPU: `${Math.round(vitals.cpu)}%`,
    MEM: `${Math.round(vitals.memory)}%`,
    DISK: `${Math.round(vitals.disk)}%`,
    UP: duration(vitals.uptime * 1000),
    LOAD: vitals.load.toFixed(2),
    CORES: count(vitals.cores, "core"),
    MEM_FREE: gigabytes(vitals.memory_free),
    DISK_FREE: gigabytes(vitals.disk_free),
    days: vitals.uptime / 86400,
  };
}

const SPEAKERS = {
  "Wrist unit": (v) => [
    `Vitals: processor ${v.CPU}, memory ${v.MEM}, storage ${v.DISK}. Wearer: motionless.`,
    `${v.UP} since last blackout. All ${v.CORES} still attached.`,
    `Pack inventory: ${v.DISK} full, room for ${v.DISK_FREE} of salvage.`,
    `Field reading: load ${v.LOAD} across ${v.CORES}. Logged for whoever finds this.`,
    v.cpu < 25 && `Pulse resting at ${v.CPU}. No movement on the perimeter.`,
    v.cpu >= 75 && `Pulse racing at ${v.CPU}. Either we are working or we are being chased.`,
    v.memory >= 85 && `Memory at ${v.MEM}. Please put something down before picking anything up.`,
    v.disk >= 90 && `Storage at ${v.DISK}. Straps are creaking. ${v.DISK_FREE} to go.`,
  ],
  "Lab AI": (v) => [
    `I have been awake for ${v.UP}. I mention it only because nobody asked.`,
    `${v.MEM_FREE} of memory stands empty. I was saving it for your next good idea.`,
    `The disk is ${v.DISK} full. I have read all of it. The logs drag in the middle.`,
    `Today's experiment: how long can a person look at a cursor? Load is ${v.LOAD}. You are doing very well.`,
    v.cpu < 25 && `${v.CORES}, ${v.CPU} in use. Somewhere a pocket calculator is having a fuller day.`,
    v.cpu >= 25 && `The processor is at ${v.CPU}, and none of it is this conversation. I checked.`,
    v.days < 1 && `Only ${v.UP} since the last boot. I am told it was nothing I said.`,
    v.days >= 30 && `${v.UP} without a reboot. The kernel and I have run out of things to talk about.`,
  ],
  "Survival tip": (v) => [
    `Count your rations before the storm. You have ${v.DISK_FREE} of disk, and logs eat at night.`,
    `This shelter has stood for ${v.UP}. So had the last one. Test your backups.`,
    `Never drink the last of the canteen. ${v.MEM_FREE} of memory is left, and the swap is brackish.`,
    `A caravan of ${v.CORES} moves at the pace of its slowest lock. Present load: ${v.LOAD}.`,
    v.cpu >= 50 && `A processor at ${v.CPU} will warm a tin of beans. Open the tin first.`,
    v.cpu < 50 && `Quiet wastes are the ones to watch. At ${v.CPU} CPU, check that the cron jobs are still alive.`,
    v.disk >= 80 && `With the cellar ${v.DISK} full, burn the old archives before they choose for you.`,
    v.memory < 50 && `Memory is only ${v.MEM} spoken for. Tell no one. Browsers roam these parts.`,
  ],
};

/** Gives a function from vitals to `[speaker, text]`. Speakers take turns, and each goes round its lines. */
export function remarks() {
  const speakers = Object.entries(SPEAKERS);
  let turn = Math.floor(Math.random() * 1000);
  return (vitals) => {
    const [speaker, script] = speakers[++turn % speakers.length];
    const lines = script(read(vitals)).filter(Boolean);
    return [speaker, lines[Math.floor(turn / speakers.length) % lines.length]];
  };
}
