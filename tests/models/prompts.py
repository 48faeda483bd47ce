"""Tools and prompts that the tests of models share."""

import json

from synapse.models.messages import Message, Prompt, ToolSpec

READ = ToolSpec(
    "read_file",
    "Read a file.",
    {
        "type": "object",
        "properties": {"path": {"type": "string"}, "limit": {"type": "integer", "default": 50}},
        "required": ["path"],
        "additionalProperties": False,
    },
)
EDIT = ToolSpec(
    "edit",
    "Edit a file.",
    {
        "type": "object",
        "$defs": {
            "Edit": {
                "type": "object",
                "properties": {"old": {"type": "string"}},
                "additionalProperties": False,
            }
        },
        "properties": {
            "edits": {"type": "array", "items": {"$ref": "#/$defs/Edit"}},
            "extra": {"anyOf": [{"type": "object", "additionalProperties": True}, {"type": "null"}]},
        },
    },
)
ASK = Message("user", "What is in a.txt?")
PLAIN = Prompt([ASK])
WITH_TOOLS = Prompt([ASK], "Be brief.", [READ, EDIT])


def answered(reply, result="hello"):
    """The next prompt of the run, with the reply as it comes back from the store."""
    stored = Message.from_json(json.loads(json.dumps(reply.message.to_json())))
    results = [Message("tool", result, call_id=call.id, tool=call.name) for call in stored.calls]
    return Prompt([ASK, stored, *results], WITH_TOOLS.system, WITH_TOOLS.tools)


def calls(reply):
    return [(call.name, call.arguments) for call in reply.message.calls]
