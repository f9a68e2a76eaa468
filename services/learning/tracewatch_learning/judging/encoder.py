"""The sentence encoder, which turns texts into unit vectors that are close when they mean alike."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

MODEL = "Xenova/all-MiniLM-L6-v2"
WEIGHTS_FILE = "onnx/model_quantized.onnx"
TOKENIZER_FILE = "tokenizer.json"
WIDTH = 384
MAX_TOKENS = 96
BATCH_TOKENS = 512
# A longer row goes without the closing token, which saves a twelfth of the time and ranks as well.
CLOSED_TOKENS = 3


class EncoderUnavailableError(Exception):
    """The model cannot be had; the message says why."""


class Encoder:
    """Reads text closely with the transformer, or skims it with vectors of single tokens."""

    def __init__(self, weights: Path, tokenizer: Path, cache: Path | None) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._open, self._close = self._tokenizer.encode("", padding=None).ids
        with weights.open("rb") as file:
            self.fingerprint = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        self._table = self._token_table(cache)

    def tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, padding=None).ids[:MAX_TOKENS]

    def embed(self, texts: Sequence[str]) -> Floats:
        return self.read([self.tokenize(text) for text in texts])

    def embed_words(self, words: Sequence[str]) -> Floats:
        return unit(self.embed(words) - self._centre)

    def read(self, rows: Sequence[list[int]]) -> Floats:
        """Unit vectors from the transformer. Rows of one length run together, unpadded."""
        vectors = np.zeros((len(rows), WIDTH), np.float32)
        by_length = sorted(range(len(rows)), key=lambda i: len(rows[i]))
        for length, group in groupby(by_length, key=lambda i: len(rows[i])):
            members, size = list(group), BATCH_TOKENS // (length + 2)
            close = [self._close] if length <= CLOSED_TOKENS else []
            for start in range(0, len(members), size):
                batch = members[start : start + size]
                ids = np.array([[self._open, *rows[i], *close] for i in batch])
                feed = {
                    "input_ids": ids,
                    "attention_mask": np.ones_like(ids),
                    "token_type_ids": np.zeros_like(ids),
                }
                vectors[batch] = self._session.run(None, feed)[0].mean(axis=1)
        return unit(vectors)

    def skim(self, rows: Sequence[list[int]]) -> Floats:
        """Unit vectors that ignore word order, at a small fraction of the cost of reading."""
        sums = [self._table[row].sum(axis=0, dtype=np.int16) for row in rows]
        return unit(np.array(sums, np.float32).reshape(-1, WIDTH))

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def similar_words(self, word: str, floor: float) -> dict[str, float]:
        """The vocabulary's words whose cosine with `word` is over `floor`."""
        vector = self.embed_words([word])[0]
        parts = (part.astype(np.float32) for part in np.array_split(self._table, 64))
        cosines = np.concatenate([p @ vector / np.sqrt(np.vecdot(p, p) + 1e-9) for p in parts])
        close = {
            self._tokenizer.id_to_token(i): cosines[i]
            for i in np.flatnonzero(cosines > floor).tolist()
        }
        return {
            token: float(cosine) for token, cosine in close.items() if token and token.isalpha()
        }

    @cached_property
    def _centre(self) -> Floats:
        """What all single tokens have in common."""
        sample = range(0, self._tokenizer.get_vocab_size(), 100)
        centre: Floats = self.read([[token] for token in sample]).mean(axis=0)
        return centre

    def _token_table(self, cache: Path | None) -> NDArray[np.int8]:
        if cache is None:
            return self._distil()
        path = cache / f"tokens-{self.fingerprint}.npy"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=cache, delete=False) as file:
                np.save(file, self._distil())
            Path(file.name).replace(path)
        return np.asarray(np.load(path, mmap_mode="r"))

    def _distil(self) -> NDArray[np.int8]:
        """A vector for each token, short for the common ones, which a vocabulary lists first."""
        tokens = np.arange(self._tokenizer.get_vocab_size())
        vectors = unit(self.read([[token] for token in tokens.tolist()]) - self._centre)
        rank = np.maximum(tokens - (self._tokenizer.token_to_id("the") or 0), 0) + 30
        rarity = rank / (rank + 300)
        return np.array(np.rint(vectors * rarity[:, None] * 400).clip(-127, 127), np.int8)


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
        return Encoder(weights, tokenizer, cache)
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
