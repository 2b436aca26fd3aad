"""Configs with the sizes of published models, for plans and for benchmarks on random weights."""

from typing import Any


def _llama(hidden: int, inner: int, layers: int, heads: int, kv_heads: int, **fields: Any) -> dict[str, Any]:
    return {
        "model_type": "llama",
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": 32000,
        "max_position_embeddings": 4096,
        "torch_dtype": "float16",
        **fields,
    }


LLAMA_2_13B = _llama(5120, 13824, 40, 40, 40)
LLAMA_2_70B = _llama(8192, 28672, 80, 64, 8)
LLAMA_3_8B = _llama(
    4096, 14336, 32, 32, 8, vocab_size=128256, max_position_embeddings=131072, torch_dtype="bfloat16"
)
T5_BASE = {
    "model_type": "t5",
    "is_encoder_decoder": True,
    "d_model": 768,
    "d_ff": 3072,
    "d_kv": 64,
    "num_layers": 12,
    "num_heads": 12,
    "vocab_size": 32128,
    "decoder_start_token_id": 0,
    "pad_token_id": 0,
    "eos_token_id": 1,
    "torch_dtype": "bfloat16",
}
