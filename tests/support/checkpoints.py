"""Writes a seeded model as a Hugging Face folder."""

import json
import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from support.tiny_encoder_decoder_weights import seeded_encoder_decoder_tensors
from support.tiny_tokenizer import END_TEXT, END_TOKEN, tokenizer_json
from support.tiny_weights import Tensors, seeded_tensors


@dataclass(frozen=True)
class TinyModel:
    config: dict[str, Any]
    shards: int = 1
    edit: Callable[[Tensors], Tensors] | None = None  # Changes the tensors before they are stored.
    # With None there is no such file, and the defaults are those of config.json.
    generation_config: dict[str, Any] | None = field(default_factory=lambda: {"eos_token_id": END_TOKEN})

    @property
    def dtype(self) -> str:
        return self.config.get("dtype") or self.config.get("torch_dtype") or "float32"

    @property
    def query_heads(self) -> int:
        keys = ("num_attention_heads", "n_head", "num_heads", "decoder_attention_heads")
        return next(self.config[key] for key in keys if key in self.config)

    @property
    def has_encoder(self) -> bool:
        return self.config.get("is_encoder_decoder", False)

    def with_config(self, **changes: Any) -> Self:
        return replace(self, config={**self.config, **changes})

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        _write_json(folder / "config.json", self.config)
        if self.generation_config is not None:
            _write_json(folder / "generation_config.json", self.generation_config)
        _write_json(folder / "tokenizer.json", tokenizer_json())
        _write_json(folder / "tokenizer_config.json", {"eos_token": END_TEXT})
        tensors = (seeded_encoder_decoder_tensors if self.has_encoder else seeded_tensors)(self.config)
        if self.edit:
            tensors = self.edit(tensors)
        if self.shards == 1:
            write_safetensors(folder / "model.safetensors", tensors, self.dtype)
        else:
            self._write_shards(folder, tensors)
        return folder

    def _write_shards(self, folder: Path, tensors: Tensors) -> None:
        """Tensors are dealt in turn, so that every layer spans files."""
        weight_map: dict[str, str] = {}
        for index in range(self.shards):
            file = f"model-{index + 1:05}-of-{self.shards:05}.safetensors"
            names = list(tensors)[index :: self.shards]
            write_safetensors(folder / file, {name: tensors[name] for name in names}, self.dtype)
            weight_map |= dict.fromkeys(names, file)
        _write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": weight_map})


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2))


def _stored(tensor: np.ndarray, dtype: str) -> tuple[str, bytes]:
    if dtype == "bfloat16":
        return "BF16", (tensor.view(np.uint32) >> np.uint32(16)).astype("<u2").tobytes()
    code, layout = {"float32": ("F32", "<f4"), "float16": ("F16", "<f2")}[dtype]
    return code, tensor.astype(layout).tobytes()


def write_safetensors(path: Path, tensors: Tensors, dtype: str) -> None:
    """Stores fp32 tensors as `dtype`. The safetensors library cannot do it, since numpy has no bf16."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = bytearray()
    for name, tensor in tensors.items():
        code, content = _stored(tensor, dtype)
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": code, "shape": tensor.shape, "data_offsets": offsets}
        data += content
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
