"""The model of the benchmark: any OpenAI-compatible server, whose replies are recorded; or a recording."""

import json

import httpx2

from tests.fakes.model import Call, ScriptedModel

_NO_REPLY = "No reply is recorded for this."


class RecordedModel(ScriptedModel):
    """Answers Synapse from a recording. With `upstream` (a URL, a model and a key), it makes the recording."""

    def __init__(self, file, seed, upstream=None):
        super().__init__(otherwise=self._reply)
        self._file, self._upstream, self._replies = file, upstream, None
        self.recording = json.loads(file.read_text()) if file.exists() else {"seed": seed, "replies": {}}

    def begin(self, incident):
        """Answer for this incident from now on. None is the second staging, which has no model to ask."""
        self.requests.clear()
        if incident and self._upstream:
            self._replies = self.recording["replies"][incident] = []
        else:
            self._replies = list(self.recording["replies"].get(incident, ())) or None

    def _reply(self, body):
        if self._replies is None:
            return _NO_REPLY
        if self._upstream:
            self._replies.append(reply := self._ask(body))
            self._file.write_text(json.dumps(self.recording, indent=1) + "\n")
        else:
            reply = self._replies.pop(0) if self._replies else _NO_REPLY
        return reply if isinstance(reply, str) else [Call(**each) for each in reply]

    def _ask(self, body):
        url, model, key = self._upstream
        request = {name: value for name, value in body.items() if not name.startswith("stream")} | {
            "model": model
        }
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        response = httpx2.post(
            f"{url.rstrip('/')}/chat/completions", json=request, headers=headers, timeout=3000
        )
        message = response.raise_for_status().json()["choices"][0]["message"]
        calls = [each["function"] for each in message.get("tool_calls") or ()]
        named = [{"name": each["name"], "arguments": json.loads(each["arguments"] or "{}")} for each in calls]
        return named or message.get("content") or ""
