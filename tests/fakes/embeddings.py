"""A stand-in for the embedding APIs of OpenAI, Gemini and Ollama. Texts with the same words get the same vector."""

import re

from tests.fakes.sites import Reply, Site

#: So that a test can tell a match by meaning from a match by keyword.
SYNONYMS = {"automobile": "car", "physician": "doctor"}


class EmbeddingServer(Site):
    """`texts` holds every text embedded. `before(request)` may block, or return a reply to send instead."""

    def __init__(self, dimensions=64):
        super().__init__(otherwise=self._reply)
        self.dimensions = dimensions
        self.texts = []
        #: Text Embeddings Inference's default `--max-client-batch-size`. Gemini takes 100 and OpenAI 2,048.
        self.max_batch = 32
        #: Stands for llama.cpp's physical batch size, which one text must fit.
        self.max_chars = 100_000
        self._places = {}
        self.before = lambda request: None
        self.env = {"SYNAPSE_EMBEDDER": "openai:small", "SYNAPSE_EMBEDDER_URL": f"{self.url}/v1"}

    def _vector(self, model, text):
        self.texts.append(text)
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            place = self._places.setdefault((model, SYNONYMS.get(word, word)), len(self._places))
            vector[place % self.dimensions] += 3
        return vector

    def _reply(self, request):
        if instead := self.before(request):
            return instead
        body = request.json
        texts = body.get("input") or [each["content"]["parts"][0]["text"] for each in body["requests"]]
        if len(texts) > self.max_batch:
            return Reply(
                {"message": f"batch size {len(texts)} > maximum allowed batch size {self.max_batch}"}, 413
            )
        if max(map(len, texts)) > self.max_chars:
            message = "input is too large to process. increase the physical batch size"
            return Reply({"error": {"code": 500, "message": message}}, 500)
        # The docstring of `input` in OpenAI's SDK.
        if not all(texts):
            return Reply({"error": {"message": "input cannot be an empty string"}}, 400)
        if request.path == "/v1/embeddings":
            rows = [self._vector(body["model"], text) for text in body["input"]]
            return {"data": [{"index": index, "embedding": row} for index, row in enumerate(rows)][::-1]}
        if re.fullmatch(r"/v1beta/models/[\w.-]+:batchEmbedContents", request.path):
            rows = [self._vector(r["model"], r["content"]["parts"][0]["text"]) for r in body["requests"]]
            return {"embeddings": [{"values": row} for row in rows]}
        return Reply("Not found", 404)
