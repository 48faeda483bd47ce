"""What a provider's error means: try again, try another way, or tell the user in one line."""

from __future__ import annotations

import random
import re
from typing import Any

from pydantic_ai import exceptions as ai

from synapse.errors import ModelError
from synapse.models.arguments import parse_arguments
from synapse.models.resolution import ModelConfig

#: A server that asks for a longer wait than this many seconds is reported instead.
MAX_WAIT = 60.0

_UNSUPPORTED = (
    r"support|unknown|unrecogni[sz]ed|not (allowed|permitted|available|enabled|implemented)|"
    r"requires|no endpoints"
)
#: Groq counts the longest possible reply against its tokens per minute.
_REPLY_LIMIT = r"max_?(new|output|completion)?_?tokens.*\d|tokens per minute"


class UnsupportedFeature(ModelError):
    """The server will not take a feature of the request: `tools`, `schema`, `force`, `prefill` or `stop`."""

    def __init__(self, message: str, feature: str) -> None:
        super().__init__(message)
        self.feature = feature


class Unfinished(ai.ModelAPIError):
    """The server answered 200, but gave up before the reply was whole."""


def too_long(target: ModelConfig, detail: str) -> ModelError:
    """The error for a prompt that the model cannot hold. It names the setting to raise."""
    remedy = target.provider.more_context
    return ModelError(f"The prompt is too long for {target.model} ({detail}). {remedy}, or send less.")


def wait_before_retry(error: Exception, attempt: int) -> float | None:
    """Seconds to wait, or None if another try would not help."""
    if not isinstance(error, ai.ModelAPIError) or isinstance(error, ai.ModelQuotaExceededError):
        return None
    if _fumbled(error):
        return 0.0
    if (
        _overflowed(error)
        or _out_of_time(error)
        or isinstance(error, ai.ModelRequestRejectedError | ai.ModelInvalidResponseError)
    ):
        return None
    if isinstance(error, ai.ModelHTTPError):
        passing = error.status_code in (408, 409, 429) or error.status_code >= 500 or error.in_stream
        if not passing or error.status_code == 501 or error.provider_retry_hint is False:
            return None
    # The standard has whole seconds or a date, but some servers send a fraction.
    stated = (getattr(error, "headers", None) or {}).get("retry-after", "")
    asked = float(stated) if re.fullmatch(r"\d+\.\d+", stated) else error.retry_after
    if asked is not None:
        return asked if asked <= MAX_WAIT else None
    return float(min(0.5 * 2**attempt, 16) * random.uniform(0.75, 1))


def refused_feature(error: Exception, used: set[str]) -> str | None:
    """Which of the features that the request used the error complains of."""
    status = getattr(error, "status_code", 400)
    if status not in (400, 404, 422, 500, 501) or _overflowed(error):
        return None
    if _fumbled(error) or isinstance(error, Unfinished):
        return None
    said = str(getattr(error, "body", None) or error).lower()
    unsupported = re.search(_UNSUPPORTED, said)
    complaints = {
        "force": re.search(r"tool.?choice|forc", said),
        "prefill": re.search(r"prefill|final assistant|last message|end with a user", said),
        "tools": unsupported and re.search(r"\btools?\b|tool.?(use|call|choice)|function.?call", said),
        "stop": re.search(r"\bstop(\b|_seq)", said),
        "schema": re.search(
            r"response.?format|schema|grammar|structured.output|output.?(config|format)", said
        ),
    }
    return next((feature for feature, found in complaints.items() if found and feature in used), None)


def rejected_call(error: Exception) -> tuple[str, Any] | None:
    """The name and arguments of a call that Groq checked against the tools itself, and sent as an error."""
    written = parse_arguments(_fields(error).get("failed_generation")) if _fumbled(error) else None
    if written and isinstance(written.get("name"), str) and "arguments" in written:
        return written["name"], written["arguments"]
    return None


def explain(error: Exception, target: ModelConfig, timeout: float) -> ModelError:
    """One line that says what failed and what to do."""
    where, said = target.where, _said(error, target)
    status = getattr(error, "status_code", None)
    if _out_of_time(error) and getattr(error, "phase", "") != "connect":
        text = f"{where} did not answer within {timeout:g} s. Check that it is up, or raise LLM_TIMEOUT."
    elif _fumbled(error) or isinstance(error, Unfinished):
        text = f"{where} could not finish {target.model}'s reply ({said}). Try again, or try another model."
    elif status == 403 and _metadata(error).get("reasons"):
        text = f"{where} declined: {said}."
    elif isinstance(error, ai.ModelAuthenticationError) or status in (401, 403):
        text = f"{where} refused the key ({status}: {said}). Check {target.key_variable}."
    elif _overflowed(error):
        return too_long(target, said)
    elif isinstance(error, ai.ModelQuotaExceededError) or status == 402:
        text = f"{where} says that the account's quota is spent ({said}). Check its billing."
    elif status == 429:
        wait = getattr(error, "retry_after", None)
        text = f"{where} is limiting the rate ({said}). Try again {f'in {wait:.0f} s' if wait else 'later'}."
    elif status == 404 and target.provider.name == "ollama":
        text = f"{where} answered 404 ({said}). Run `ollama pull {target.model}`, or set LLM_MODEL."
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


def _overflowed(error: Exception) -> bool:
    worded = re.search(r"exceed\w*.{0,30}context.(size|length|window)|maximum context length", str(error))
    return isinstance(error, ai.ModelContextWindowExceededError) or bool(worded)


def _out_of_time(error: Exception) -> bool:
    """LLM_TIMEOUT ran out, as against a server that says 408."""
    return isinstance(error, TimeoutError | ai.ModelTimeoutError) and not hasattr(error, "status_code")


def _fumbled(error: Exception) -> bool:
    """The server could not use a call that the model wrote. The error quotes it, so its words mean nothing."""
    fields = _fields(error)
    unparsed = str(fields.get("message")).startswith("error parsing tool call")
    return unparsed or fields.get("code") == "tool_use_failed"


def _fields(error: Exception) -> dict[str, Any]:
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else None
    return body if isinstance(body, dict) else {}


def _metadata(error: Exception) -> dict[str, Any]:
    """Where OpenRouter puts a moderator's `reasons`, and the `raw` error behind "Provider returned error"."""
    metadata = _fields(error).get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _cause(error: BaseException) -> str:
    """The operating system's own words, which the SDKs wrap in a bare 'Connection error'."""
    said = str(error)
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
        said = "connection refused" if isinstance(error, ConnectionRefusedError) else str(error) or said
    return _line(said)


def _said(error: Exception, target: ModelConfig) -> str:
    body: Any = _metadata(error).get("raw") or getattr(error, "body", None)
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
    return _line(text.replace(target.key, "[secret]") if target.key and len(target.key) > 8 else text)


def _line(text: str) -> str:
    return " ".join(text[:1000].split())[:300].rstrip(".")
