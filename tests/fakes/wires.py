"""A loopback server that gives canned HTTP replies, and the streams that each provider's API sends."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    """A reply. With `missing`, it promises that many more bytes and hangs up."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    missing: int = 0


@dataclass
class Received:
    path: str
    headers: object
    body: dict


class Wire:
    """Model requests get `replies` in order and are kept in `requests`. Other paths are looked up in `pages`."""

    def __init__(self):
        self.replies, self.requests, self.pages = [], [], {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.wire = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def script(self, *replies):
        self.replies.extend(replies)

    def reply_to(self, body):
        return self.replies.pop(0) if self.replies else error(418, "The script has no more replies.")

    @property
    def sent(self):
        """The body of the last model request."""
        return self.requests[-1].body

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        wire, path = self.server.wire, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if path.endswith(("/completions", "/responses", "/messages", "enerateContent")):
            wire.requests.append(Received(path, self.headers, body))
            reply = wire.reply_to(body)
        else:
            reply = wire.pages.get(path, error(404, "not found"))
        reply = reply() if callable(reply) else reply
        reply = reply if isinstance(reply, Http) else Http(reply)
        data = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        data = data.encode() if isinstance(data, str) else data
        kind = "text/event-stream" if data.startswith((b"data:", b"event:")) else "application/json"
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(data) + reply.missing,
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
        self.close_connection = bool(reply.missing)

    do_POST = do_HEAD = do_GET


def error(status, message, headers=None, /, **fields):
    return Http({"type": "error", "error": {"message": message, **fields}}, status, headers or {})


def _data(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def _named(*events):
    return "".join(f"event: {event['type']}\n{_data(event)}" for event in events)


def chat(*deltas, finish="stop", model="gpt-4o-mini", **usage):
    """Chat completions, as OpenAI and Mistral stream them. A delta is a piece of text or a dict."""
    head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": model}
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, **usage}
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return _data(*({**head, **chunk} for chunk in chunks)) + "data: [DONE]\n\n"


def piece(name=None, arguments="", **fields):
    """A delta with a piece of one tool call. `fields` are its `index` and `id`, if it has them."""
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [{"type": "function", "function": function, **fields}]}


def anthropic(*blocks, stop="end_turn", **usage):
    """Anthropic's messages. A block is text or a dict; a tool's `input` is its JSON text."""
    usage = {"input_tokens": 100, "output_tokens": 1, **usage}
    message = {
        "id": "msg",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-5",
        "content": [],
    }
    events = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            start = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": block[i : i + 4]} for i in range(0, len(block), 4)]
        elif block["type"] == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": block["input"]}]
        elif block["type"] == "thinking":
            start = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        else:
            start, deltas = block, []
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    return _named(*events, ending, {"type": "message_stop"})


def gemini(*parts, finish="STOP"):
    """Gemini's streamGenerateContent. A part is text or a dict."""
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    candidates = [{"content": {"role": "model", "parts": [part]}} for part in parts]
    candidates[-1]["finishReason"] = finish
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    head = {"usageMetadata": usage, "modelVersion": "gemini-3.8-flash", "responseId": "reply"}
    return _data(*({"candidates": [candidate], **head} for candidate in candidates))


def responses(*items, status="completed", reason=None):
    """OpenAI's Responses API. An item is text or a dict. With no `status`, the stream just ends."""
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6.1-terra", "output": []}
    events = [{"type": "response.created", "response": {**head, "status": "in_progress"}}]
    for index, item in enumerate(items):
        deltas = []
        if isinstance(item, str):
            at = {"item_id": "msg_1", "output_index": index, "content_index": 0, "logprobs": []}
            deltas = [{"type": "response.output_text.delta", "delta": item, **at}]
            item = {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "content": [],
                "status": "completed",
            }
        added, done = (
            {"type": f"response.output_item.{x}", "output_index": index, "item": item}
            for x in ("added", "done")
        )
        events += [added, *deltas, done]
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 5}}
    ending = {"status": status, "usage": usage, "incomplete_details": reason and {"reason": reason}}
    events += [{"type": f"response.{status}", "response": {**head, **ending}}] if status else []
    return _named(*({**event, "sequence_number": number} for number, event in enumerate(events)))
