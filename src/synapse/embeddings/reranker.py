"""A cross-encoder, which reads a query and a passage together and so orders passages better."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from synapse.embeddings.encoder import EncoderUnavailable, load_files, locate_files
from synapse.errors import Unavailable

_MAX_TOKENS = 384
_MAX_QUERY_CHARS = 500


class Reranker:
    """Scores passages with `model`, a folder or a Hugging Face name. It blocks, and is thread-safe."""

    def __init__(self, model: str, threads: int = 1) -> None:
        try:
            tokenizer_file, model_file = locate_files(model)
        except EncoderUnavailable as error:
            raise Unavailable(
                str(error).replace("embedder", "reranker").replace("EMBEDDER", "RERANKER")
            ) from error
        try:
            self._tokenizer, self._session = load_files(tokenizer_file, model_file, _MAX_TOKENS, threads)
        except Exception as error:  # Neither library has an exception class of its own to catch.
            raise Unavailable(f"The reranker {model} could not be loaded: {error}") from error
        self._inputs = [each.name for each in self._session.get_inputs()]
        if len(self._session.get_outputs()[0].shape) != 2:
            raise Unavailable(f"{model} is not a cross-encoder. Check SYNAPSE_RERANKER.")

    def scores(self, query: str, passages: Sequence[str]) -> list[float]:
        """Score how well each passage answers the query, from 0 to 1."""
        return [self._score(query[:_MAX_QUERY_CHARS], passage) for passage in passages]

    def _score(self, query: str, passage: str) -> float:
        pair = self._tokenizer.encode((query, passage))
        feed = {"input_ids": pair.ids, "attention_mask": [1] * len(pair.ids), "token_type_ids": pair.type_ids}
        logits = self._session.run(None, {name: np.array([feed[name]], np.int64) for name in self._inputs})[0]
        return float(1 / (1 + np.exp(-logits[0, -1])))
