"""The sentence encoder, which turns texts into unit vectors that are close when they mean alike."""

import hashlib
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MODEL = "Xenova/all-MiniLM-L6-v2"
WEIGHTS_FILE = "onnx/model_quantized.onnx"
TOKENIZER_FILE = "tokenizer.json"
MAX_TOKENS = 96
BATCH_TOKENS = 512


class EncoderUnavailableError(Exception):
    """The model cannot be had; the message says why."""


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self.fingerprint = hashlib.sha256(weights.read_bytes()).hexdigest()[:16]
        self.width: int = self._session.get_outputs()[0].shape[-1]

    def embed(self, texts: Sequence[str]) -> Floats:
        encodings = [self._tokenizer.encode(text, padding=None) for text in texts]
        rows = [encoding.ids[:MAX_TOKENS] for encoding in encodings]
        vectors = np.zeros((len(rows), self.width), np.float32)
        by_length = sorted(range(len(rows)), key=lambda i: len(rows[i]))
        for length, group in groupby(by_length, key=lambda i: len(rows[i])):
            members, size = list(group), BATCH_TOKENS // length
            for start in range(0, len(members), size):
                batch = members[start : start + size]
                vectors[batch] = self._run(np.array([rows[i] for i in batch]))
        return unit(vectors)

    def _run(self, ids: NDArray[np.int64]) -> Floats:
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        pooled: Floats = self._session.run(None, feed)[0].mean(axis=1)
        return pooled


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def load_encoder(folder: Path | None = None, cache: Path | None = None) -> Encoder:
    """Load the model from `folder`, or else from the hub's cache, downloading it the first time.

    Whatever is derived from the model is kept in the folder `cache`, to make later loads quick.
    """
    weights, tokenizer = (
        _find(folder, name) if folder else _download(name)
        for name in (WEIGHTS_FILE, TOKENIZER_FILE)
    )
    try:
        return Encoder(weights, tokenizer)
    except Exception as error:  # Neither onnxruntime nor tokenizers has a narrower base class.
        raise EncoderUnavailableError(f"The judge's model cannot be loaded: {error}") from error


def _find(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise EncoderUnavailableError(f"The model folder {folder} has no {name}.")
    return folder / name


def _download(name: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MODEL, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(MODEL, name))
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        raise EncoderUnavailableError(
            f"The judge's model {MODEL} cannot be downloaded: {error}"
        ) from error
