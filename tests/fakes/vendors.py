"""Stand-ins for each provider's API that refuse what the real one refuses. Each rule names its source."""

import base64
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
    # The pattern of `name` in https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools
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


class Anthropic(Vendor):
    provider, model = "anthropic", "claude-sonnet-5-5"
    max_output = 128_000  # `anthropic_max_output_tokens` in pydantic-ai's profile

    def __init__(self):
        super().__init__()
        self.signatures = ThinkingSignatures(
            lambda message: (
                [block["signature"] for block in message["content"] if block["type"] == "thinking"],
                [block for block in message["content"] if block["type"] != "thinking"],
            )
        )

    def read(self, body):
        require(0 < body.get("max_tokens", 0) <= self.max_output, f"max_tokens: at most {self.max_output}")
        tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        for index, (name, schema) in enumerate(tools.items()):
            check_claude_tool(index, name, schema)
        # https://platform.claude.com/docs/en/agents-and-tools/tool-use/handle-tool-calls
        waiting = []
        for message in body["messages"]:
            blocks = message["content"]
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            leading = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(
                sorted(waiting) == sorted(results) and leading == results,
                "`tool_use` ids were found without `tool_result` blocks immediately after",
            )
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            # The API's own error
            require(all(block.get("text", "x").strip() for block in blocks), "text blocks must be non-empty")
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message")
        self.signatures.check(Request(body.get("system"), tools, body["messages"]))
        # The API joins neighbouring messages of one role, so the cache sees only a list of blocks.
        self._whole = Request(body.get("system"), tools, body["messages"])
        blocks = [
            {"role": message["role"], **block} for message in body["messages"] for block in message["content"]
        ]
        return Request(body.get("system"), tools, blocks)

    def write(self, request, reply):
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": self.signatures.issue(self._whole)}
        if isinstance(reply, str):
            return wires.anthropic(thinking, reply)
        uses = [
            {"type": "tool_use", "id": self.new_id(), "name": call.name, "input": json.dumps(call.arguments)}
            for call in reply
        ]
        return wires.anthropic(thinking, *uses, stop="tool_use")


class Gemini(Vendor):
    provider, model = "google", "gemini-3.8-flash"

    def __init__(self):
        super().__init__()
        # The placeholder is from the FAQ of https://ai.google.dev/gemini-api/docs/thought-signatures
        self._signatures = {b"skip_thought_signature_validator"}

    def read(self, body):
        limit = body.get("generationConfig", {}).get("maxOutputTokens", 1)
        require(limit <= self.max_output, f"maxOutputTokens must be at most {self.max_output}")
        declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        tools = {
            each["name"]: each.get("parametersJsonSchema") or each["parameters_json_schema"]
            for each in declared
        }
        for index, (name, schema) in enumerate(tools.items()):
            # The docstrings of `FunctionDeclaration` in Google's SDK
            at = f"tools[0].function_declarations[{index}]"
            require(re.fullmatch(r"[a-zA-Z_][\w.:-]{0,63}", name), f"{at}.name: Invalid function name")
            require(schema.get("type") == "object", f"{at}.parameters: schema must be an object")
        parts = [
            {"role": content["role"], **part} for content in body["contents"] for part in content["parts"]
        ]
        # https://ai.google.dev/gemini-api/docs/thought-signatures: the first call of each step is signed, and
        # parallel calls are answered together.
        waiting = 0
        for content in body["contents"]:
            answers = sum("functionResponse" in part for part in content["parts"])
            require(answers == waiting, "The number of function response parts must equal that of call parts")
            calls = [part for part in content["parts"] if "functionCall" in part]
            waiting = len(calls)
            if calls:
                signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
                require(signature in self._signatures, "Function call is missing a valid thought_signature")
        return Request(body.get("systemInstruction"), tools, parts)

    def write(self, request, reply):
        if isinstance(reply, str):
            return wires.gemini(reply)
        parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply]
        self._signatures.add(signature := self.new_id().encode())
        parts[0]["thoughtSignature"] = base64.urlsafe_b64encode(signature).decode()
        return wires.gemini(*parts)

    def rate_limit(self, seconds):
        # The wait is in the body: `google.rpc.RetryInfo`, as pydantic-ai's `google_status_error` reads it.
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        return wires.error(429, "Quota exceeded.", code=429, status="RESOURCE_EXHAUSTED", details=details)


class OpenAIResponses(Vendor):
    """OpenAI's own API. A test points the provider's default URL here, since a base URL means chat completions."""

    provider, model = "openai", "gpt-6.1-terra"
    max_output = 128_000

    def __init__(self):
        super().__init__()
        del self.env["LLM_API_BASE_URL"]

    def read(self, body):
        require(body.get("max_output_tokens", 1) <= self.max_output, "max_output_tokens is too large")
        tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
        for index, (name, schema) in enumerate(tools.items()):
            check_openai_tool(index, name, schema)
        ids = {
            kind: sorted(item["call_id"] for item in body["input"] if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        }
        # The docstrings of `call_id` and `include` in OpenAI's SDK
        require(ids["function_call"] == ids["function_call_output"], "No tool output found for function call")
        for item in body["input"]:
            is_lost = item.get("type") == "reasoning" and not (
                body.get("store") or item.get("encrypted_content")
            )
            require(not is_lost, "Items are not persisted when `store` is set to false")
        return Request(body.get("instructions"), tools, body["input"])

    def write(self, request, reply):
        reasoning = {
            "type": "reasoning",
            "id": f"rs_{self.new_id()}",
            "summary": [],
            "encrypted_content": "c2Vh",
        }
        if isinstance(reply, str):
            return wires.responses(reasoning, reply)
        calls = [
            {
                "type": "function_call",
                "id": f"fc_{self.new_id()}",
                "call_id": self.new_id(),
                "name": call.name,
                "arguments": json.dumps(call.arguments),
            }
            for call in reply
        ]
        return wires.responses(reasoning, *calls)


class ChatCompletions(Vendor):
    """OpenAI's chat completions, behind a base URL."""

    provider, model = "openai", "gpt-4o-mini"
    max_output = 16_384
    #: The field of a delta in which the model's thinking is streamed.
    thinking_field = None
    check_tool = staticmethod(check_openai_tool)

    def __init__(self):
        super().__init__()
        self.env["LLM_MODEL"] = self.model

    def read(self, body):
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 1
        require(limit <= self.max_output, f"max_tokens is too large: {limit}")
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
        for index, (name, schema) in enumerate(tools.items()):
            self.check_tool(index, name, schema)
        # The docstrings of `ChatCompletionToolMessageParam` and `ChatCompletionAssistantMessageParam`
        waiting = set()
        for message in [*body["messages"], {"role": "user", "content": "the end"}]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "A tool message must answer a preceding call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "An assistant message with 'tool_calls' must be followed by tool messages")
            waiting = {call["id"] for call in message.get("tool_calls", ())}
            require(message.get("content") or waiting, "A message needs content or tool_calls")
        request = Request(None, tools, [*map(self._with_parts, body["messages"])])
        self.check(body, request)
        return request

    @staticmethod
    def _with_parts(message):
        """A string is short for one text part, and a cache marker needs the long form."""
        content = message.get("content")
        return {
            **message,
            "content": [{"type": "text", "text": content}] if isinstance(content, str) else content,
        }

    def check(self, body, request):
        """Apply the provider's own rules."""

    def thinking(self, request):
        return [{self.thinking_field: "Hm."}] if self.thinking_field else []

    def write(self, request, reply):
        if isinstance(reply, str):
            return wires.chat(*self.thinking(request), reply, model=self.model)
        pieces = [
            wires.piece(call.name, json.dumps(call.arguments), index=index, id=self.new_id())
            for index, call in enumerate(reply)
        ]
        return wires.chat(*self.thinking(request), *pieces, finish="tool_calls", model=self.model)


class Mistral(ChatCompletions):
    provider, model = "mistral", "mistral-medium-latest"
    max_output = 131_072

    def check(self, body, request):
        # Unknown fields are refused: https://github.com/mistralai/platform-docs-public/issues/7. The known ones
        # are those of `ChatCompletionStreamRequest` and the message classes in Mistral's SDK.
        known = "model messages stream max_tokens temperature top_p stop tools tool_choice response_format"
        extra = body.keys() - {*known.split(), "parallel_tool_calls", "prompt_cache_key"}
        for message in body["messages"]:
            extra |= message.keys() - {"role", "content", "tool_calls", "tool_call_id", "name", "prefix"}
            # `mistral_model_profile` in pydantic-ai
            call_id = message.get("tool_call_id", "a" * 9)
            require(
                re.fullmatch(r"[a-zA-Z0-9]{9}", call_id), f"Tool call id was {call_id} but must be 9 long"
            )
        require(not extra, f"Extra inputs are not permitted: {extra}")
        # `mistral_supports_user_message_after_tool_message` in pydantic-ai
        roles = [message["role"] for message in body["messages"]]
        require(("tool", "user") not in itertools.pairwise(roles), "Unexpected role 'user' after role 'tool'")


class Groq(ChatCompletions):
    provider, model = "groq", "openai/gpt-oss-120b"
    max_output, thinking_field = 65_536, "reasoning"


class Together(ChatCompletions):
    provider, model = "togetherai", "openai/gpt-oss-120b"
    max_output, thinking_field = 131_072, "reasoning"


class OpenRouter(ChatCompletions):
    """OpenRouter in front of Claude, so that Anthropic's rules apply."""

    provider, model = "openrouter", "anthropic/claude-sonnet-5.5"
    max_output = 128_000
    check_tool = staticmethod(check_claude_tool)

    def __init__(self):
        super().__init__()
        self.signatures = ThinkingSignatures(
            lambda message: (
                [detail["signature"] for detail in message.get("reasoning_details", ())],
                {key: value for key, value in message.items() if not key.startswith("reasoning")},
            )
        )

    def check(self, body, request):
        self.signatures.check(request)

    def thinking(self, request):
        detail = {"type": "reasoning.text", "text": "Hm.", "format": "anthropic-claude-v1", "index": 0}
        return [{"reasoning_details": [{**detail, "signature": self.signatures.issue(request)}]}]


class Ollama(ChatCompletions):
    provider, model = "ollama", "qwen3.5:32b"
    max_output, thinking_field = 10**9, "reasoning"

    def __init__(self):
        super().__init__()
        self.pages["/api/ps"] = {"models": [{"name": self.model, "context_length": 32768}]}

    @staticmethod
    def check_tool(index, name, schema):
        # `ToolFunctionParameters` and `ToolProperty` in Ollama's api/types.go
        require(isinstance(schema.get("type", ""), str), "json: cannot unmarshal array into a string")
        for field in schema.get("properties", {}).values():
            require(isinstance(field, dict), "json: cannot unmarshal bool into api.ToolProperty")
            require(isinstance(field.get("required", []), list), "json: cannot unmarshal bool into []string")


class Vllm(ChatCompletions):
    provider, model = "vllm", "Qwen/Qwen3-32B"
    max_output, thinking_field = 32_768, "reasoning"
    check_tool = staticmethod(lambda *_: None)

    def __init__(self):
        super().__init__()
        self.pages["/v1/models"] = {"data": [{"id": self.model, "max_model_len": self.max_output}]}

    def check(self, body, request):
        # vLLM's own error: the prompt and the longest possible reply must fit together.
        read, limit = len(json.dumps(body)) // 4, body.get("max_completion_tokens") or 0
        require(
            read + limit <= self.max_output, f"'max_tokens' or 'max_completion_tokens' is too large: {limit}"
        )


class LlamaCpp(ChatCompletions):
    provider, model = "llamacpp", "qwen3-32b.gguf"
    max_output, thinking_field = 10**9, "reasoning_content"
    check_tool = staticmethod(lambda *_: None)

    def __init__(self):
        super().__init__()
        self.pages["/props"] = {"default_generation_settings": {"n_ctx": 32768}}

    def check(self, body, request):
        # `oaicompat_chat_params_parse` in llama.cpp's tools/server/server-common.cpp
        roles = [message["role"] for message in body["messages"]]
        require(roles[-2:] != ["assistant"] * 2, "Cannot have 2 or more assistant messages at the end")
        # The real server ignores a named tool, which is worse than a refusal.
        require(isinstance(body.get("tool_choice", ""), str), "tool_choice is read only as a string")


VENDORS = [
    *(Anthropic, OpenAIResponses, ChatCompletions, Gemini, Mistral, Groq),
    *(OpenRouter, Together, Ollama, Vllm, LlamaCpp),
]
