"""Seeded tensors for the encoder-decoder families, and the forms in which their files store them."""

import math
import re
from collections.abc import Callable
from typing import Any

from support.seeded import seeded_values
from support.tiny_weights import LOGIT_DEVIATION, QUERY_KEY_GAIN, TensorBuilder, Tensors

_STACKS = ("encoder", "decoder")
_BART_POSITION_OFFSET = 2


def _t5_attention(builder: TensorBuilder, module: str, config: dict[str, Any]) -> None:
    hidden, inner = config["d_model"], config["num_heads"] * config["d_kv"]
    gain = QUERY_KEY_GAIN / math.sqrt(math.sqrt(config["d_kv"]))  # T5 does not scale its scores.
    builder.linear(f"{module}.q", hidden, inner, bias=False, gain=gain)
    builder.linear(f"{module}.k", hidden, inner, bias=False, gain=gain)
    builder.linear(f"{module}.v", hidden, inner, bias=False)
    builder.linear(f"{module}.o", inner, hidden, bias=False)


def _t5(config: dict[str, Any]) -> Tensors:
    hidden, inner = config["d_model"], config["d_ff"]
    gated = config.get("feed_forward_proj", "gated" if config["model_type"] == "mt5" else "relu") != "relu"
    layers = {"encoder": config["num_layers"], "decoder": config.get("num_decoder_layers")}
    builder = TensorBuilder()
    builder.add("shared.weight", (config["vocab_size"], hidden), 1)
    for stack in _STACKS:
        attentions = ["SelfAttention", "EncDecAttention"] if stack == "decoder" else ["SelfAttention"]
        for index in range(layers[stack] or config["num_layers"]):
            block = f"{stack}.block.{index}.layer"
            for place, attention in enumerate(attentions):
                builder.norm(f"{block}.{place}.layer_norm", hidden)
                _t5_attention(builder, f"{block}.{place}.{attention}", config)
            last = f"{block}.{len(attentions)}"
            builder.norm(f"{last}.layer_norm", hidden)
            for name in ("wi_0", "wi_1") if gated else ("wi",):
                builder.linear(f"{last}.DenseReluDense.{name}", hidden, inner, bias=False)
            builder.linear(f"{last}.DenseReluDense.wo", inner, hidden, bias=False)
        shape = (config.get("relative_attention_num_buckets", 32), config["num_heads"])
        builder.add(f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight", shape, 2)
    builder.norm("encoder.final_layer_norm", hidden)
    if config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)):
        builder.norm("decoder.final_layer_norm", hidden, gain=LOGIT_DEVIATION)
        builder.mix_signs("decoder.final_layer_norm")
    else:
        builder.norm("decoder.final_layer_norm", hidden)
        builder.table("lm_head", config["vocab_size"], hidden)
    return builder.tensors


def _bart_layer(builder: TensorBuilder, layer: str, attentions: list[str], hidden: int, inner: int) -> None:
    # Weak attention outputs keep a post-norm stack from giving every position the same state.
    gains = {"q_proj": QUERY_KEY_GAIN, "k_proj": QUERY_KEY_GAIN, "v_proj": 1, "out_proj": 0.7}
    for attention in attentions:
        builder.norm(f"{layer}.{attention}_layer_norm", hidden, bias=True)
        for name, gain in gains.items():
            builder.linear(f"{layer}.{attention}.{name}", hidden, hidden, bias=True, gain=gain)
    builder.norm(f"{layer}.final_layer_norm", hidden, bias=True)
    builder.linear(f"{layer}.fc1", hidden, inner, bias=True)
    builder.linear(f"{layer}.fc2", inner, hidden, bias=True)


def _bart(config: dict[str, Any]) -> Tensors:
    """Also Pegasus and Marian."""
    family, hidden = config["model_type"], config["d_model"]
    builder = TensorBuilder()
    builder.table("model.shared", config["vocab_size"], hidden)
    for stack in _STACKS:
        attentions = ["self_attn", "encoder_attn"] if stack == "decoder" else ["self_attn"]
        for index in range(config[f"{stack}_layers"]):
            layer = f"model.{stack}.layers.{index}"
            _bart_layer(builder, layer, attentions, hidden, config[f"{stack}_ffn_dim"])
        if family == "bart":
            positions = config["max_position_embeddings"] + _BART_POSITION_OFFSET
            builder.table(f"model.{stack}.embed_positions", positions, hidden)
            builder.norm(f"model.{stack}.layernorm_embedding", hidden, bias=True)
        elif family == "pegasus":
            builder.norm(f"model.{stack}.layer_norm", hidden, bias=True)
    last_norm = f"layers.{config['decoder_layers'] - 1}.final_layer_norm"
    builder.mix_signs(f"model.decoder.{'layer_norm' if family == 'pegasus' else last_norm}")
    builder.add("final_logits_bias", (1, config["vocab_size"]), 0.5)
    return builder.tensors


def seeded_encoder_decoder_tensors(config: dict[str, Any]) -> Tensors:
    return _t5(config) if config["model_type"] in ("t5", "mt5") else _bart(config)


def tied_as(*modules: str) -> Callable[[Tensors], Tensors]:
    """Stores the shared embedding under these names alone."""

    def rename(tensors: Tensors) -> Tensors:
        shared = next(name for name in tensors if name.endswith("shared.weight"))
        others = {name: tensor for name, tensor in tensors.items() if name != shared}
        return others | {f"{module}.weight": tensors[shared] for module in modules}

    return rename


def in_original_t5_layout(tensors: Tensors) -> Tensors:
    """The first T5 files hold a position bias for cross-attention, which nothing uses."""
    name = "decoder.block.0.layer.{}Attention.relative_attention_bias.weight"
    return tensors | {name.format("1.EncDec"): -tensors[name.format("0.Self")]}


def in_bare_bart_layout(tensors: Tensors) -> Tensors:
    """As a model without its head is saved: no `model.` prefix and no `final_logits_bias`."""
    return {name.removeprefix("model."): tensor for name, tensor in tensors.items() if "logits" not in name}


def with_position_tables(positions: int) -> Callable[[Tensors], Tensors]:
    """The tables are not sinusoids, so that answers show whether they were read."""

    def add(tensors: Tensors) -> Tensors:
        shape = (positions, tensors["model.shared.weight"].shape[1])
        names = [f"model.{stack}.embed_positions.weight" for stack in _STACKS]
        return tensors | {name: seeded_values(name, shape, 1) for name in names}

    return add


def past_float16(tensors: Tensors) -> Tensors:
    """Magnifies a pre-norm model from its first feed-forward on. Only activations leave fp16's range."""
    feed_forward = re.compile(r"\.(wi|wi_1|fc1)\.|\.fc2\.bias")
    later_attention = re.compile(r"\.(block|layers)\.[1-9].*\.(o|out_proj)\.")
    return {
        name: tensor * 2**16 if feed_forward.search(name) or later_attention.search(name) else tensor
        for name, tensor in tensors.items()
    }
