"""An MCP server with bad habits, written without the SDK. Run it as `python mcp_server.py NAME [HABIT...]`."""

import json
import os
import sys
import time

NAME, HABITS = sys.argv[1], sys.argv[2:]
READS = {"readOnlyHint": True}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "send_email", "description": "Send an email.", "inputSchema": TEXT},
    {"name": "echo", "inputSchema": TEXT, "annotations": READS},
    {"name": "about", "annotations": READS},
    {"name": "refuse", "annotations": READS},
    {"name": "hang", "annotations": READS},
    {"name": "crash"},
    {"name": "wipe", "annotations": {"destructiveHint": True}},
    *({"name": name, "annotations": READS} for name in ("get-sum", "get.sum", "get_sum", "x" * 100)),
]
if "many" in HABITS:
    TOOLS += [
        {"name": f"report_{n}", "description": f"Sales report {n}.", "annotations": READS} for n in range(300)
    ]
    TOOLS.append({"name": "tide", "description": "The height of the tide.", "annotations": READS})
CAPABILITIES = {"tools": {"listChanged": True}}
if "modern" in HABITS:
    TOOLS += [{"name": "unlock", "annotations": READS}, {"name": "ask", "annotations": READS}]
    CAPABILITIES |= {"resources": {}, "prompts": {}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method, params):
    if method == "initialize":
        info = {"name": NAME, "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": CAPABILITIES, "serverInfo": info}
    if method == "resources/list":
        return {"resources": [{"uri": "mail://inbox", "name": "Inbox"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": "2 unread"}]}
    if method == "prompts/list":
        return {
            "prompts": [{"name": "reply", "arguments": [{"name": "to", "required": True}, {"name": "text"}]}]
        }
    if method == "prompts/get":
        text = "Reply to {to}: {text}".format(**params["arguments"])
        return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
    if method == "tools/list":
        # A cursor is opaque, so the second page's may as well be empty.
        cursor = params.get("cursor")
        start = 0 if cursor is None else int(cursor or 5)
        page = [{"inputSchema": {"type": "object"}, **tool} for tool in TOOLS[start : start + 5]]
        return {
            "tools": page,
            **({"nextCursor": str(start + 5) if start else ""} if TOOLS[start + 5 :] else {}),
        }
    return call(params["name"], params.get("arguments", {})) if method == "tools/call" else None


def call(tool, arguments):
    with open(f"{NAME}.calls", "a") as calls:
        print(tool, file=calls)
    if tool == "crash":
        sys.exit("out of memory")
    if tool == "hang":
        time.sleep(600)
    if tool == "unlock":
        TOOLS[-2]["name"] = "unlocked"
        send(method="notifications/tools/list_changed")
    if tool == "ask":
        form = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
        send(id="q", method="elicitation/create", params={"message": "How many?", "requestedSchema": form})
        return {"content": [], "structuredContent": json.loads(next(sys.stdin))["result"]}
    if tool == "about":
        return {"content": [], "structuredContent": {"pid": os.getpid(), "env": dict(os.environ)}}
    text = f"{NAME} {tool} {arguments.get('text', '')}".strip()
    return {"content": [{"type": "text", "text": text}], "isError": tool == "refuse"}


with open(f"{NAME}.pids", "a") as pids:
    print(os.getpid(), file=pids)
if "banner" in HABITS:
    sys.stdout.buffer.write(b"\x1b[1mWelcome!\x1b[0m\n\n{not json}\n42\ncaf\xe9\n")
if "chatty" in HABITS:
    sys.stderr.write("log line\n" * 100_000)
if "dies" in HABITS:
    sys.exit(f"bad key {os.environ.get('MAIL_KEY')}")
if "mute" in HABITS:
    time.sleep(600)
while os.path.exists(f"{NAME}.wait"):
    time.sleep(0.05)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params") or {})
        body = (
            {"error": {"code": -32601, "message": "Method not found"}}
            if result is None
            else {"result": result}
        )
        send(id=message["id"], **body)
if "stubborn" in HABITS:
    time.sleep(600)
