import socket

import pytest

from tests.support.stack import MODEL_CACHE
from tracewatch_learning.judging import EncoderUnavailableError, load_encoder
from tracewatch_learning.settings import LearningSettings


def test_a_model_that_is_already_here_loads_without_the_network(encoder, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    again = load_encoder(LearningSettings.load().model_dir, MODEL_CACHE)
    assert (again.fingerprint, attempts) == (encoder.fingerprint, [])


def test_a_folder_without_the_model_names_the_missing_file(tmp_path):
    with pytest.raises(EncoderUnavailableError, match=r"has no onnx/model_quantized\.onnx"):
        load_encoder(tmp_path)


def test_a_damaged_model_is_reported(tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("junk")
    with pytest.raises(EncoderUnavailableError, match="cannot be loaded"):
        load_encoder(tmp_path)
