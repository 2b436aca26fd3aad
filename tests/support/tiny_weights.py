"""Seeded tensors for a config.json, under the names that transformers gives them.

The scales keep activations near 1, spread the logits, and make attention sharp, so that a mistake in
positions or masks changes the answers.
"""

import math
from typing import Any

import numpy as np

from support.seeded import seeded_values

Tensors = dict[str, np.ndarray]

QUERY_KEY_GAIN = 1.5
LOGIT_DEVIATION = 3.0


class TensorBuilder:
    def __init__(self) -> None:
        self.tensors: Tensors = {}

    def add(self, name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> None:
        self.tensors[name] = seeded_values(name, shape, deviation, mean)

    def table(self, module: str, rows: int, width: int) -> None:
        self.add(f"{module}.weight", (rows, width), LOGIT_DEVIATION / math.sqrt(width))

    def norm(self, module: str, width: int, *, bias: bool = False, gain: float = 1) -> None:
        self.add(f"{module}.weight", (width,), 0.2 * gain, mean=gain)
        if bias:
            self.add(f"{module}.bias", (width,), 0.1)

    def mix_signs(self, module: str) -> None:
        """For the norm before a tied head, which would otherwise favour the input token for ever."""
        name = f"{module}.weight"
        self.tensors[name] *= np.sign(seeded_values(f"{name} signs", self.tensors[name].shape, 1))

    def linear(self, module: str, inputs: int, outputs: int, *, bias: bool, gain: float = 1) -> None:
        self.add(f"{module}.weight", (outputs, inputs), gain / math.sqrt(inputs))
        if bias:
            self.add(f"{module}.bias", (outputs,), 0.2)

    def conv1d(self, module: str, inputs: int, outputs: int, gain: float = 1) -> None:
        self.add(f"{module}.weight", (inputs, outputs), gain / math.sqrt(inputs))
        self.add(f"{module}.bias", (outputs,), 0.2)


def _gpt2(config: dict[str, Any]) -> Tensors:
    hidden = config["n_embd"]
    inner = config.get("n_inner") or 4 * hidden
    scaled = config.get("scale_attn_weights", True)
    gain = QUERY_KEY_GAIN / (1 if scaled else math.sqrt(math.sqrt(hidden / config["n_head"])))
    builder = TensorBuilder()
    builder.table("transformer.wte", config["vocab_size"], hidden)
    builder.table("transformer.wpe", config["n_positions"], hidden)
    for index in range(config["n_layer"]):
        layer = f"transformer.h.{index}"
        builder.norm(f"{layer}.ln_1", hidden, bias=True)
        builder.conv1d(f"{layer}.attn.c_attn", hidden, 3 * hidden, gain)
        builder.conv1d(f"{layer}.attn.c_proj", hidden, hidden)
        builder.norm(f"{layer}.ln_2", hidden, bias=True)
        builder.conv1d(f"{layer}.mlp.c_fc", hidden, inner)
        builder.conv1d(f"{layer}.mlp.c_proj", inner, hidden)
    builder.norm("transformer.ln_f", hidden, bias=True)
    builder.mix_signs("transformer.ln_f")
    return builder.tensors


def _llama(config: dict[str, Any]) -> Tensors:
    hidden, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    head_dim = config.get("head_dim") or hidden // heads
    queries, keys = heads * head_dim, config.get("num_key_value_heads", heads) * head_dim
    output_bias, mlp_bias = config.get("attention_bias", False), config.get("mlp_bias", False)
    input_bias = output_bias or config["model_type"] == "qwen2"
    builder = TensorBuilder()
    builder.table("model.embed_tokens", config["vocab_size"], hidden)
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        builder.norm(f"{layer}.input_layernorm", hidden)
        builder.linear(f"{layer}.self_attn.q_proj", hidden, queries, bias=input_bias, gain=QUERY_KEY_GAIN)
        builder.linear(f"{layer}.self_attn.k_proj", hidden, keys, bias=input_bias, gain=QUERY_KEY_GAIN)
        builder.linear(f"{layer}.self_attn.v_proj", hidden, keys, bias=input_bias)
        builder.linear(f"{layer}.self_attn.o_proj", queries, hidden, bias=output_bias)
        if config["model_type"] == "qwen3":
            builder.norm(f"{layer}.self_attn.q_norm", head_dim, gain=QUERY_KEY_GAIN)
            builder.norm(f"{layer}.self_attn.k_norm", head_dim, gain=QUERY_KEY_GAIN)
        builder.norm(f"{layer}.post_attention_layernorm", hidden)
        builder.linear(f"{layer}.mlp.gate_proj", hidden, inner, bias=mlp_bias)
        builder.linear(f"{layer}.mlp.up_proj", hidden, inner, bias=mlp_bias)
        builder.linear(f"{layer}.mlp.down_proj", inner, hidden, bias=mlp_bias)
    builder.norm("model.norm", hidden)
    if config.get("tie_word_embeddings", False):
        builder.mix_signs("model.norm")
    else:
        builder.table("lm_head", config["vocab_size"], hidden)
    return builder.tensors


def seeded_tensors(config: dict[str, Any]) -> Tensors:
    return _gpt2(config) if config["model_type"] == "gpt2" else _llama(config)


def in_original_gpt2_layout(tensors: Tensors) -> Tensors:
    """As openai-community/gpt2 is stored: no `transformer.` prefix, and mask buffers in every layer."""
    stored = {name.removeprefix("transformer."): tensor for name, tensor in tensors.items()}
    positions = len(stored["wpe.weight"])
    for name in list(stored):
        if name.endswith(".c_attn.bias"):
            attention = name.removesuffix(".c_attn.bias")
            stored[f"{attention}.bias"] = np.tri(positions, dtype=np.float32)[None, None]
            stored[f"{attention}.masked_bias"] = np.array(-1e4, dtype=np.float32)
    return stored
