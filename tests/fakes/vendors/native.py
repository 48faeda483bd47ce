"""Strict stand-ins for the APIs of Anthropic, Gemini and OpenAI."""

import base64
import json
import re

from tests.fakes import wires
from tests.fakes.vendors.base import (
    Request,
    ThinkingSignatures,
    Vendor,
    check_claude_tool,
    check_openai_tool,
    require,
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
        # The API's own error, for the models that take no prefill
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
