"""Classifies a provider's error: retry it, send the request another way, or explain it in one line."""

from __future__ import annotations

import random
import re
from typing import Any

from pydantic_ai import exceptions as ai

from synapse.errors import ModelError
from synapse.models.arguments import parse_arguments
from synapse.models.messages import Prompt
from synapse.models.resolution import ModelConfig

#: A server that asks for a longer wait than this many seconds is reported instead.
MAX_WAIT = 120.0
#: The first wait after a 429 that names no time. Most limits are per minute, which three tries then outlast.
RATE_LIMIT_WAIT = 5.0

_UNSUPPORTED = (
    r"support|unknown|unrecogni[sz]ed|not (allowed|permitted|available|enabled|implemented)|"
    r"requires|no endpoints"
)
#: Some servers count the longest possible reply against a limit on tokens per minute.
_REPLY_LIMIT = r"max_?(new|output|completion)?_?tokens.*\d|tokens per minute"
#: How an error names a tool by its position: Gemini's form first, because it is nested in `tools[0]`.
_TOOL_INDEX = (r"function_?declarations\[(\d+)\]", r"""\btools(?:[.\[]|['"], )(\d+)""")


class UnsupportedFeature(ModelError):
    """The server refused one part of a request.

    `feature` is `tools`, `schema`, `force`, `prefill`, `stop`, `max_tokens`, or `tool` with the name of one in
    `tool`. Providers may also list `grammar`: the schema that constrains the JSON proxy's replies.
    """

    def __init__(self, message: str, feature: str, tool: str = "") -> None:
        super().__init__(message)
        self.feature, self.tool = feature, tool


class AbnormalEnd(ai.ModelAPIError):
    """The server answered 200, but the reply stopped before the model had finished it."""


def too_long(target: ModelConfig, detail: str) -> ModelError:
    """Return the error for a prompt that the model cannot hold. It names the setting to raise."""
    remedy = target.provider.more_context
    return ModelError(f"The prompt is too long for {target.model} ({detail}). {remedy}, or send less.")


def wait_before_retry(error: Exception, target: ModelConfig, attempt: int) -> float | None:
    """Return the seconds to wait, or None if another attempt would not help."""
    if not isinstance(error, ai.ModelAPIError) or isinstance(error, ai.ModelQuotaExceededError):
        return None
    if _malformed_call(error, target):
        return 0.0
    if (
        _overflowed(error)
        or _timed_out(error)
        or isinstance(error, ai.ModelRequestRejectedError | ai.ModelInvalidResponseError)
    ):
        return None
    if isinstance(error, ai.ModelHTTPError):
        transient = error.status_code in (408, 409, 429) or error.status_code >= 500 or error.in_stream
        if not transient or error.status_code == 501 or error.provider_retry_hint is False:
            return None
    # The standard has whole seconds or a date, but some servers send a fraction.
    stated = (getattr(error, "headers", None) or {}).get("retry-after", "")
    asked = float(stated) if re.fullmatch(r"\d+\.\d+", stated) else error.retry_after
    if asked is not None:
        return asked if asked <= MAX_WAIT else None
    if getattr(error, "status_code", None) == 429:
        return float(min(RATE_LIMIT_WAIT * 3**attempt, 60) * random.uniform(1, 1.2))
    return float(min(0.5 * 2**attempt, 16) * random.uniform(0.75, 1))


def may_be_billed(error: Exception, target: ModelConfig) -> bool:
    """Return whether the model probably read the prompt, although no part of a reply arrived."""
    return (_timed_out(error) and getattr(error, "phase", "") != "connect") or _malformed_call(error, target)


def refusal(error: Exception, target: ModelConfig, prompt: Prompt, message: str) -> UnsupportedFeature | None:
    """Return the part of the prompt that the error complains of, if there is one."""
    status = getattr(error, "status_code", 400)
    if status not in (400, 404, 413, 422, 500, 501) or isinstance(error, AbnormalEnd):
        return None
    if _malformed_call(error, target):
        return None
    said = str(getattr(error, "body", None) or error)
    if prompt.max_tokens and re.search(_REPLY_LIMIT, said, re.IGNORECASE):
        return UnsupportedFeature(message, "max_tokens")
    if _overflowed(error):
        return None
    if status != 404 and (tool := _blamed_tool(said, prompt)):
        return UnsupportedFeature(message, "tool", tool)
    said = said.lower()
    no_tools = re.search(_UNSUPPORTED, said) and re.search(
        r"\btools?\b|tool.?(use|call|choice)|function.?call", said
    )
    no_schema = re.search(r"response.?format|schema|grammar|structured.output|output.?(config|format)", said)
    complaints = {
        "force": prompt.force_tool and re.search(r"tool.?choice|forc", said),
        "prefill": prompt.prefill
        and re.search(r"prefill|final assistant|last message|end with a user", said),
        "tools": prompt.tools and no_tools,
        "stop": prompt.stop and re.search(r"\bstop(\b|_seq)", said),
        "schema": prompt.schema and no_schema,
    }
    feature = next((feature for feature, found in complaints.items() if found), None)
    return UnsupportedFeature(message, feature) if feature else None


def _blamed_tool(said: str, prompt: Prompt) -> str | None:
    """Return the name of the tool whose definition an error refuses."""
    if not re.search(r"schema|parameters|propert", said, re.IGNORECASE):
        return None
    names = [tool.name for tool in prompt.tools]
    named = re.search(r"""(?:function|tool) \\*['"`]([\w-]+)""", said, re.IGNORECASE)
    if named and named[1] in names:
        return named[1]
    numbered = next(filter(None, (re.search(form, said, re.IGNORECASE) for form in _TOOL_INDEX)), None)
    return names[int(numbered[1])] if numbered and int(numbered[1]) < len(names) else None


def explain(error: Exception, target: ModelConfig, timeout: float) -> ModelError:
    """Return an error of one line that says what failed and what to do."""
    where, said = target.where, server_message(error, target)
    status = getattr(error, "status_code", None)
    if _timed_out(error) and getattr(error, "phase", "") != "connect":
        text = f"{where} did not answer within {timeout:g} s. Check that it is up, or raise LLM_TIMEOUT."
    elif _malformed_call(error, target) or isinstance(error, AbnormalEnd):
        text = f"{where} could not finish {target.model}'s reply ({said}). Try again, or try another model."
    elif special := target.provider.explain(target, status, fields(error), said):
        text = special
    elif isinstance(error, ai.ModelAuthenticationError) or status in (401, 403):
        text = f"{where} refused the key ({status}: {said}). Check {target.key_variable}."
    elif _overflowed(error):
        return too_long(target, said)
    elif isinstance(error, ai.ModelQuotaExceededError) or status == 402:
        text = f"{where} says that the account's quota is spent ({said}). Check its billing."
    elif status == 429:
        wait = getattr(error, "retry_after", None)
        text = f"{where} is limiting the rate ({said}). Try again {f'in {wait:.0f} s' if wait else 'later'}."
    elif status == 404 or isinstance(error, ai.ModelNotFoundError):
        also = f" and {target.url_variable}" if target.base_url else ""
        text = f"{where} has no model {target.model} ({said}). Check LLM_MODEL{also}."
    elif status and (status >= 500 or status == 408):
        text = f"{where} failed ({status}: {said}). Try again later."
    elif isinstance(error, ai.ModelConnectionError):
        remedy = f"that it is running, and {target.url_variable}" if target.is_own else "the network"
        text = f"{where} cannot be reached ({_cause(error)}). Check {remedy}."
    elif status or isinstance(error, ai.ModelRequestRejectedError | ai.UserError):
        text = f"{where} refused the request for {target.model}: {said}."
        if re.search(_REPLY_LIMIT, said, re.IGNORECASE):
            text += " Lower LLM_MAX_TOKENS."
    else:
        text = f"{where} gave no usable reply ({said}). Check {target.url_variable} and LLM_MODEL."
    return ModelError(text)


def fields(error: Exception) -> dict[str, Any]:
    """Return the `error` object of an error's body."""
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else None
    return body if isinstance(body, dict) else {}


def server_message(error: Exception, target: ModelConfig) -> str:
    """Return the server's own words as one short line, without the key."""
    body: Any = target.provider.upstream_error(fields(error)) or getattr(error, "body", None)
    body = body or getattr(error, "message", None) or str(error)
    if isinstance(body, str) and body.startswith("{"):
        body = parse_arguments(body) or body
    while isinstance(body, dict) and (
        inner := body.get("error") or body.get("message") or body.get("detail")
    ):
        body = body["message"] if isinstance(body.get("message"), str) else inner
    text = str(body)
    if re.search(r"<(!doctype|html)", text[:200], re.IGNORECASE):
        return "a web page"
    return _line(text.replace(target.key, "[secret]") if target.key and len(target.key) > 4 else text)


def _overflowed(error: Exception) -> bool:
    worded = re.search(r"exceed\w*.{0,30}context.(size|length|window)|maximum context length", str(error))
    return isinstance(error, ai.ModelContextWindowExceededError) or bool(worded)


def _timed_out(error: Exception) -> bool:
    """Return whether our own time limit ran out, as opposed to a server that answers 408."""
    return isinstance(error, TimeoutError | ai.ModelTimeoutError) and not hasattr(error, "status_code")


def _malformed_call(error: Exception, target: ModelConfig) -> bool:
    """Return whether the error is about a call that the model wrote. Its text then quotes the model."""
    return target.provider.is_malformed_call(fields(error))


def _cause(error: BaseException) -> str:
    """Return the operating system's message, which the SDKs wrap in a bare 'Connection error'."""
    said = str(error)
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
        said = "connection refused" if isinstance(error, ConnectionRefusedError) else str(error) or said
    return _line(said)


def _line(text: str) -> str:
    return " ".join(text[:1000].split())[:300].rstrip(".")
