"""samples/gpt2, in this process. bridge.cpp is the other end."""

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/samples/gpt2/gpt2"
BITS = {"f32": 32, "int8": 8, "int4": 4}

_library = ctypes.CDLL(str(ROOT / "build/lib/libgpt2_bridge.so"))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((name, _library))


_load = _function("gpt2_load", c_void_p, c_char_p, c_int, c_int, c_double)
_clear = _function("gpt2_clear", None, c_void_p)
_read = _function("gpt2_read", c_int64, c_void_p, c_void_p, c_size_t)
_logits = _function("gpt2_logits", c_void_p, c_void_p)
_load_tokenizer = _function("gpt2_load_tokenizer", c_void_p, c_char_p)
_encode = _function("gpt2_encode", c_size_t, c_void_p, c_char_p, c_size_t, c_void_p)


class Tokenizer:
    def __init__(self, folder: str) -> None:
        self._handle = _load_tokenizer(folder.encode())

    def encode(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (c_int64 * len(data))()
        return list(tokens[: _encode(self._handle, data, len(data), tokens)])


class Model:
    def __init__(self, folder: str, config: Any, precision: str, tuning: float = 0) -> None:
        self._handle = _load(folder.encode(), BITS[precision], torch.get_num_threads(), tuning)
        memory = (ctypes.c_float * config.vocab_size).from_address(_logits(self._handle))
        # Each read overwrites them.
        self.logits = torch.frombuffer(memory, dtype=torch.float32)

    def clear(self) -> None:
        _clear(self._handle)

    def read(self, tokens: Sequence[int]) -> int:
        """Appends to the text, and gives the likeliest token to follow."""
        return int(_read(self._handle, (c_int64 * len(tokens))(*tokens), len(tokens)))


def error_of(logits: Any, expected: Any) -> float:
    """As a fraction of the expected norm."""
    return float((logits.double() - expected).norm() / expected.norm())
