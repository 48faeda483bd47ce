// Rewords the server's messages for the page, where they name a command of the terminal.

const REWORDINGS = [
  [/ See `synapse functions list`\./, " The Functions screen lists them."],
  [/ See `synapse schedule list`\./, " The Schedules screen lists them."],
  [/ Try: synapse "(.*)"/, " Try: $1"],
  [/run `synapse functions allow (\w+)`/, "open $1 under Functions and choose “Allow without asking”"],
  [/type `\/wrong undo` in a chat, or run `synapse wrong --undo`/, "choose Undo beside “Marked wrong”"],
  [/, or give its encoding, as in --encoding [\w-]+/, ""],
  [/To allow it: `synapse approvals approve \w+`/, "Decide it on the Approvals screen."],
  [/ `synapse token create` makes one\./, " Ask the server's admin for a new one."],
  [/ Ask it to go on, or raise SYNAPSE_MAX_ITERATIONS\./, " Ask it to go on."],
  [
    /This request needs a model, and none is set up\.[^]*/,
    "This request needs a model, and none is set up. Type /setup to see what works without one, and how to connect one.",
  ],
];
const COMMAND = /`synapse [a-z]/;

/** Returns an error or a note in the page's terms. A command that the page cannot replace is marked as the admin's. */
export function forPage(message) {
  const text = REWORDINGS.reduce((sofar, [pattern, words]) => sofar.replace(pattern, words), message);
  return COMMAND.test(text) ? `${text} An admin runs that command on the server.` : text;
}
