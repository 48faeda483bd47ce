"""A scripted model behind a loopback server that speaks OpenAI's chat completions."""

import json
import socket
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    name: str
    arguments: dict


class Paused(str):
    """A reply in text that stops streaming at its "|" until `release` is called."""

    def __init__(self, text):
        self._released = threading.Event()
        self.release = self._released.set

    def pieces(self):
        before, after = self.split("|")
        yield before
        self._released.wait(120)
        yield after


def call(tool, /, **arguments):
    """A reply that calls a tool. A list of them is one reply with several calls."""
    return Call(tool, arguments)


def define(code, final=True, **arguments):
    """A reply that defines a function and runs it with these arguments."""
    return call("define_function", code=code, arguments=arguments, final=final)


def is_short_call(body):
    """Whether a request offers nothing but `run_function` and a few near functions."""
    tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    return tools == ["run_function"] and 'reply "none"' in body["messages"][0]["content"]


class ScriptedModel:
    """Gives `script`'s replies in order: text, a call, a list of calls, or a function of the request's body.

    When the script is spent, `otherwise(body)` answers if it is set. A request with no tool list gets calls
    in the JSON proxy's form. `requests` holds each body received. A short call is declined, and kept in
    `declined` instead, unless the script's next reply runs a function.
    """

    def __init__(self, *replies, otherwise=None, delay=0.0):
        self.replies = list(replies)
        self.otherwise = otherwise
        self.delay = delay
        self.requests = []
        self.declined = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.env = {
            "LLM_PROVIDER": "openai",
            "LLM_MODEL": "gpt-4o-mini",
            "LLM_API_KEY": "scripted-model-key",
            "LLM_API_BASE_URL": self.url,
        }

    def script(self, *replies):
        self.replies.extend(replies)

    @property
    def last_message(self):
        """The text of the last message that the model was sent: a request, or a tool's result."""
        return self.requests[-1]["messages"][-1]["content"]

    @property
    def offered(self):
        """The names of the tools in the last request."""
        return [tool["function"]["name"] for tool in self.requests[-1].get("tools", [])]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        import sys

        # A client that is killed leaves its request unfinished.
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if model.replies and is_short_call(body) and getattr(model.replies[0], "name", "") != "run_function":
            model.declined.append(body)
            reply = "none"
        else:
            model.requests.append(body)
            reply = model.replies.pop(0) if model.replies else model.otherwise
        if fault := _unanswered(body["messages"]) or (reply is None and "The script has no more replies."):
            return self._send(400, "application/json", json.dumps({"error": {"message": fault}}))
        if isinstance(reply, Paused):
            return self._stream(reply.pieces(), body["model"])
        message = _message(reply(body) if callable(reply) else reply, native="tools" in body)
        time.sleep(model.delay)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        head = {"id": "reply", "created": 1, "model": body["model"]}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
            return self._send(200, "application/json", json.dumps(whole))
        text = message["content"] or ""
        deltas = [{"role": "assistant", "content": text[i : i + 24]} for i in range(0, len(text), 24)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas or [message]]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
        lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        return self._send(200, "text/event-stream", "".join(f"data: {x}\n\n" for x in [*lines, "[DONE]"]))

    def _stream(self, pieces, name):
        def write(**choice):
            chunk = {"id": "reply", "created": 1, "model": name, "object": "chat.completion.chunk"}
            self.wfile.write(
                f"data: {json.dumps({**chunk, 'choices': [{'index': 0, **choice}]})}\n\n".encode()
            )

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for piece in pieces:
            write(delta={"role": "assistant", "content": piece})
        write(delta={}, finish_reason="stop")
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _message(reply, native):
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    calls = reply if isinstance(reply, list) else [reply]
    if not native:
        tools = [{"name": each.name, "params": each.arguments} for each in calls]
        return {"role": "assistant", "content": json.dumps({"tools": tools})}
    tool_calls = [
        {
            "index": index,
            "id": f"call_{uuid.uuid4().hex[:12]}",
            "type": "function",
            "function": {"name": each.name, "arguments": json.dumps(each.arguments)},
        }
        for index, each in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


def _unanswered(messages):
    """Like the real API, refuses a call without its result and a result without its call."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "A tool message answers no call."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {each["id"] for each in message.get("tool_calls") or []}
    return "A tool call has no result." if waiting else None
