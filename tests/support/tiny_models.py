"""One tiny model for each family, variant and file form. After a change, run tests/reference/record.py.

Configs with `torch_dtype` are in transformers 4's form, and those with `dtype` in transformers 5's.
"""

from typing import Any

from support.checkpoints import TinyModel
from support.tiny_tokenizer import END_TOKEN, TOKEN_COUNT
from support.tiny_weights import in_original_gpt2_layout

_COMMON = {"vocab_size": TOKEN_COUNT, "bos_token_id": END_TOKEN, "eos_token_id": END_TOKEN}


def _gpt2(hidden: int, heads: int, **fields: Any) -> dict[str, Any]:
    sizes = {"n_embd": hidden, "n_head": heads, "n_layer": 2, "n_positions": 256}
    return {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], **_COMMON, **sizes, **fields}


def _decoder(family: str, hidden: int, heads: int, kv_heads: int | None, **fields: Any) -> dict[str, Any]:
    return {
        "model_type": family.lower(),
        "architectures": [f"{family}ForCausalLM"],
        **_COMMON,
        "hidden_size": hidden,
        "intermediate_size": 2 * hidden + 7,
        "num_hidden_layers": 2,
        "num_attention_heads": heads,
        **({"num_key_value_heads": kv_heads} if kv_heads else {}),
        "max_position_embeddings": 2048,
        **fields,
    }


def _rope_v4(scaling: dict[str, Any], **fields: Any) -> TinyModel:
    form = {"torch_dtype": "float32", "rope_theta": 5000.0, "rope_scaling": scaling}
    return TinyModel(_decoder("Llama", 96, 4, 2, **form, **fields))


def _rope_v5(scaling: dict[str, Any], **fields: Any) -> TinyModel:
    form = {"dtype": "float32", "rope_parameters": {"rope_theta": 5000.0, **scaling}}
    return TinyModel(_decoder("Llama", 96, 4, 2, **form, **fields))


def _plain_rope(theta: float) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": "default", "rope_theta": theta}}


_LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
_QWEN_WINDOW = {"sliding_window": 21, "max_window_layers": 1}

TINY_MODELS = {
    "gpt2": TinyModel(_gpt2(72, 3, dtype="float32", n_inner=None)),
    "gpt2-original-layout": TinyModel(_gpt2(40, 5, layer_norm_epsilon=0.02), edit=in_original_gpt2_layout),
    "gpt2-scaled-by-layer": TinyModel(
        _gpt2(64, 4, torch_dtype="float16", n_layer=3, n_inner=101, scale_attn_by_inverse_layer_idx=True),
        shards=2,
    ),
    "gpt2-unscaled": TinyModel(_gpt2(48, 2, dtype="bfloat16", scale_attn_weights=False)),
    # Multi-head attention and RoPE's base are left to the defaults, as in the first Llama 2 configs.
    "llama2": TinyModel(
        _decoder("Llama", 160, 2, None, torch_dtype="float16", rope_scaling=None, rms_norm_eps=0.02), shards=3
    ),
    "llama3": TinyModel(_decoder("Llama", 64, 8, 4, dtype="bfloat16", **_plain_rope(500000.0))),
    "llama-biases": TinyModel(
        _decoder("Llama", 40, 5, 1, torch_dtype="float32", attention_bias=True, mlp_bias=True)
    ),
    "rope-linear-v4": _rope_v4({"type": "linear", "factor": 2.5}),
    "rope-linear-v5": _rope_v5({"rope_type": "linear", "factor": 4.0}),
    "rope-llama3-v4": _rope_v4(_LLAMA3_SCALING, head_dim=64, tie_word_embeddings=True),
    "rope-llama3-v5": _rope_v5(_LLAMA3_SCALING),
    "rope-yarn-v4": _rope_v4({"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}),
    "rope-yarn-attention-factor": _rope_v5(
        {**_YARN, "attention_factor": 0.8, "beta_fast": 8, "beta_slow": 2}
    ),
    "rope-yarn-mscale": _rope_v4({**_YARN, "mscale": 1.5, "mscale_all_dim": 0.7}),
    "rope-yarn-untruncated": _rope_v5({**_YARN, "truncate": False}),
    "mistral": TinyModel(
        _decoder("Mistral", 128, 2, 1, torch_dtype="bfloat16", rope_theta=1e6, sliding_window=37), shards=2
    ),
    "mistral-no-window": TinyModel(
        _decoder("Mistral", 50, 6, 3, dtype="float16", head_dim=24, sliding_window=None, **_plain_rope(1e6))
    ),
    # Published Qwen2 configs state a window that they do not use. Their embeddings have spare rows.
    "qwen2": TinyModel(
        _decoder("Qwen2", 112, 14, 2, torch_dtype="bfloat16", rope_theta=1e6, **_QWEN_WINDOW)
    ).with_config(use_sliding_window=False, tie_word_embeddings=True, vocab_size=301),
    "qwen2-window": TinyModel(
        _decoder("Qwen2", 96, 6, 2, torch_dtype="float32", use_sliding_window=True, **_QWEN_WINDOW)
    ).with_config(num_hidden_layers=3),
    "qwen3": TinyModel(
        _decoder("Qwen3", 72, 4, 2, torch_dtype="bfloat16", head_dim=128, rope_theta=1e6), shards=2
    ).with_config(tie_word_embeddings=True),
    "qwen3-layer-types": TinyModel(
        _decoder("Qwen3", 64, 6, 3, dtype="float32", head_dim=24, **_plain_rope(1e6), **_QWEN_WINDOW)
    ).with_config(use_sliding_window=True, layer_types=["sliding_attention", "full_attention"]),
}
