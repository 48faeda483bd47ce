"""What the strict stand-ins share: the server, and the rules on schemas and thinking."""

import hashlib
import itertools
import json
import re
from dataclasses import dataclass

from tests.fakes import wires
from tests.fakes.wires import Http, Wire


@dataclass
class Request:
    """A request in one form for every API. Cache markers are left out, since they move and are no content."""

    system: object
    #: Each tool's schema, by name.
    tools: dict
    messages: list

    def continues(self, earlier):
        """Whether a prompt cache that holds `earlier` serves the start of this request."""
        start = [self.system, self.tools, self.messages[: len(earlier.messages)]]
        return json.dumps(start) == json.dumps([earlier.system, earlier.tools, earlier.messages])


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def subschemas(schema):
    yield schema
    if isinstance(schema, dict):
        children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
        for child in [*children, *([schema["items"]] if "items" in schema else [])]:
            yield from subschemas(child)


def _unmarked(value):
    if isinstance(value, dict):
        markers = ("cache_control", "prompt_cache_breakpoint")
        return {key: _unmarked(item) for key, item in value.items() if key not in markers}
    return [*map(_unmarked, value)] if isinstance(value, list) else value


def _digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Vendor(Wire):
    """Checks each request, then answers with `respond(request)`: text, a list of calls, or an `Http`.

    `accepted` holds each `Request` that passed, and `refused` the message for each that did not.
    """

    provider = model = ""
    #: The most tokens that a request may ask for.
    max_output = 65_536

    def __init__(self):
        super().__init__()
        self.respond = lambda request: "Hello."
        self.accepted, self.refused = [], []
        self._numbers = itertools.count(1)
        self.env = {"LLM_PROVIDER": self.provider, "LLM_API_KEY": "a-key", "LLM_API_BASE_URL": self.url}

    def reply_to(self, body):
        try:
            request = self.read(_unmarked(body))
        except Refusal as refusal:
            self.refused.append(str(refusal))
            return wires.error(400, str(refusal), type="invalid_request_error")
        self.accepted.append(request)
        reply = self.respond(request)
        return reply if isinstance(reply, Http) else self.write(request, reply)

    def new_id(self):
        return f"id{next(self._numbers):07}"

    def rate_limit(self, seconds):
        """The reply to a client that must wait."""
        return wires.error(429, "Rate limit reached.", {"Retry-After": seconds}, type="rate_limit_error")


def check_claude_tool(index, name, schema):
    at = f"tools.{index}.custom"
    # The table of a tool's parameters in Anthropic's guide to tool use
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"{at}.name: String should match pattern")
    # The error in https://github.com/anthropics/claude-code/issues/5973, and `InputSchema` in Anthropic's SDK
    require(schema.get("type") == "object", f"{at}.input_schema.type: Input should be 'object'")
    require(
        not {"oneOf", "allOf", "anyOf"} & schema.keys(),
        f"{at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
    )
    # The API's own error, which quotes the pattern
    for key in schema.get("properties", {}):
        require(
            re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key),
            f"{at}.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'",
        )


def check_openai_tool(index, name, schema):
    # The docstring of `FunctionDefinition.name` in OpenAI's SDK
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"Invalid 'tools[{index}].function.name'")
    # https://github.com/langchain-ai/langchainjs/issues/9804
    require(
        schema.get("type") == "object" and not {"oneOf", "anyOf", "allOf", "enum", "not"} & schema.keys(),
        f"Invalid schema for function '{name}': schema must have type 'object' and not have 'oneOf'/'anyOf'",
    )
    # https://github.com/sigoden/aichat/pull/1049
    for each in subschemas(schema):
        is_bare = isinstance(each, dict) and each.get("type") == "array" and "items" not in each
        require(not is_bare, f"Invalid schema for function '{name}': array schema missing items")


class ThinkingSignatures:
    """Claude's prefix check: https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks

    A block is bound to the system prompt, the tools, the messages before it and the thinking block before it.
    Earlier thinking is no part of the prefix, and blocks may be removed from the start of the history only.
    """

    def __init__(self, split):
        #: Gives a message's signatures, and the message without its thinking.
        self._split, self._issued = split, {}

    def _prefix(self, request, end):
        parts = [self._split(message) for message in request.messages[:end]]
        earlier = [signature for signatures, _ in parts for signature in signatures]
        return _digest(request.system, request.tools, [plain for _, plain in parts]), earlier[-1:]

    def issue(self, request):
        signature = f"signature{len(self._issued)}"
        self._issued[signature] = self._prefix(request, None)
        return signature

    def check(self, request):
        for index, message in enumerate(request.messages):
            for signature in self._split(message)[0]:
                digest, previous = self._prefix(request, index)
                signed = self._issued.get(signature, (None, None))
                require(
                    signed[0] == digest and previous in ([], signed[1]),
                    f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation.",
                )
