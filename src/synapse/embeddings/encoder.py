"""A sentence encoder on ONNX Runtime. It blocks, so async callers run it in a thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from synapse.errors import SynapseError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER_FILES = ("tokenizer.json",)
_BATCH_TOKENS = 1024

Vectors = NDArray[np.float32]


class EncoderUnavailable(SynapseError):
    """The encoder's files are not on this machine and could not be fetched."""


@dataclass(frozen=True)
class Reading:
    """A text's encoding: a unit vector for the whole text, and a vector for each word."""

    sentence: Vectors
    words: Vectors


class Encoder:
    """Turns text into unit vectors, reading the first `MAX_TOKENS` tokens of each text.

    `model` is a folder or a Hugging Face name. Files that are already cached are used with no
    network call; with `download=False`, nothing is ever fetched. `threads=0` uses every core.
    An encoder can be shared between threads.
    """

    def __init__(self, model: str = DEFAULT_MODEL, *, threads: int = 1, download: bool = True) -> None:
        self.name = model
        tokenizer_file, model_file = locate_files(model, download)
        try:
            self._tokenizer, self._session = load_files(tokenizer_file, model_file, MAX_TOKENS, threads)
        except Exception as error:  # Neither library has an exception class of its own to catch.
            raise EncoderUnavailable(f"The embedder {model} could not be loaded: {error}") from error
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._frame = self._tokenizer.encode("").ids
        self.dimensions: int = self._run([self._frame])[0].shape[-1]

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Return one unit vector for each text, in order."""
        tokens = [self._tokenizer.encode(_encodable(text)).ids for text in texts]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for batch in _batches_by_length(tokens):
            for index, states in zip(batch, self._run([tokens[index] for index in batch]), strict=True):
                vectors[index] = _unit(states.mean(axis=0))
        return vectors

    def read(self, words: Sequence[str]) -> Reading:
        """Encode a text that is already cut into words, and give each word's vector in its context.

        A word past `MAX_TOKENS`, or one that the tokenizer drops, gets a row of zeros.
        """
        pieces = [self._tokenizer.encode(_encodable(word), add_special_tokens=False).ids for word in words]
        opening, closing = self._frame[:1], self._frame[1:]
        body = [token for piece in pieces for token in piece][: MAX_TOKENS - len(self._frame)]
        states = self._run([opening + body + closing])[0]
        inner = states[len(opening) : len(opening) + len(body)]
        rows = np.zeros((len(words), self.dimensions), np.float32)
        start = 0
        for row, piece in zip(rows, pieces, strict=True):
            if piece and start < len(inner):
                row[:] = inner[start : start + len(piece)].mean(axis=0)
            start += len(piece)
        return Reading(_unit(states.mean(axis=0)), rows)

    def _run(self, batch: Sequence[Sequence[int]]) -> list[Vectors]:
        """Return the last layer's vector for each token of each text, without the padding."""
        ids = np.zeros((len(batch), max(map(len, batch))), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return [states[row, : len(tokens)] for row, tokens in enumerate(batch)]


def _encodable(text: str) -> str:
    # A file name that is not UTF-8 reaches Python with lone surrogates, which the tokenizer refuses.
    return text.encode(errors="replace").decode()


def _unit(vector: Vectors) -> Vectors:
    return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)


def _batches_by_length(tokens: Sequence[Sequence[int]]) -> list[list[int]]:
    """Group indexes into batches of texts of similar length, to minimise padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(tokens)), key=lambda index: len(tokens[index])):
        if not batches or (len(batches[-1]) + 1) * len(tokens[index]) > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(index)
    return batches


def load_files(tokenizer_file: Path, model_file: Path, max_tokens: int, threads: int) -> tuple[Any, Any]:
    """Load a model's tokenizer and ONNX session."""
    try:
        import onnxruntime
    except ImportError:
        raise EncoderUnavailable(
            "ONNX Runtime is not installed. Run `pip install onnxruntime`; if it has no build for this "
            "Python yet, use Python 3.14, or set SYNAPSE_EMBEDDER to a hosted one or to none."
        ) from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Idle workers would otherwise spin, and take cores from the services that Synapse looks after.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=max_tokens)
    session = onnxruntime.InferenceSession(str(model_file), options, ["CPUExecutionProvider"])
    return tokenizer.compile(), session


def locate_files(model: str, download: bool = True) -> tuple[Path, Path]:
    """Find a model's tokenizer file and ONNX file."""
    return _locate(model, _TOKENIZER_FILES, download), _locate(model, _MODEL_FILES, download)


def _locate(model: str, names: Sequence[str], download: bool) -> Path:
    """Find the first of `names` that the model has: in its folder, in the hub's cache, or on the hub."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _cached_snapshot(model)
    for name in names:
        if (folder / name).is_file():
            return folder / name
    if Path(model).expanduser().is_dir():
        raise EncoderUnavailable(f"The embedder folder {model} has no {names[-1]}. Check SYNAPSE_EMBEDDER.")
    if not download:
        raise EncoderUnavailable(f"The embedder {model} has not been downloaded yet.")
    return _download(model, names)


def _cached_snapshot(model: str) -> Path:
    # The hub's own look-up imports its HTTP client, which takes longer than loading the model.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE) / f"models--{model.replace('/', '--')}"
    reference = repository / "refs" / "main"
    return repository / "snapshots" / (reference.read_text().strip() if reference.is_file() else "main")


def _download(model: str, names: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for name in names:
        try:
            return Path(hf_hub_download(model, name))
        except RemoteEntryNotFoundError:
            continue
        except Exception as error:  # The hub client raises its own, its HTTP client's and OS errors.
            raise EncoderUnavailable(
                f"The embedder {model} could not be downloaded ({type(error).__name__}). "
                "Check the network, or set SYNAPSE_EMBEDDER to a folder that holds it."
            ) from error
    raise EncoderUnavailable(f"{model} has no {names[-1]}. Set SYNAPSE_EMBEDDER to an ONNX model.")
